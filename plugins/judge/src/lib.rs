//! The judgment layer. Each feature works by rule where an honest rule exists, and a judge refines
//! it when one is turned on. The ledger records what was asked, answered, adopted and done.

mod admission;
mod approval;
mod evidence;
mod findings;
mod interjection;
mod ledger;
mod ranking;
mod service;
mod supervision;
mod switch;

use kernel::Catalog;

pub use crate::ledger::{facts_text, list_text, stats_text};

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    catalog.add(service::JudgePlugin);
    catalog.add(admission::AdmissionPlugin);
    catalog.add(approval::ApprovalAssistance);
    catalog.add(findings::SharedFindings);
    catalog.add(interjection::InterjectionRouting);
    ranking::install(catalog);
    supervision::install(catalog);
}
