//! The judgment layer. Each feature works by rule where an honest rule exists, and a judge refines
//! it when one is turned on. The ledger records what was asked, answered, adopted and done.

mod ledger;
mod switch;

use kernel::Catalog;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
}
