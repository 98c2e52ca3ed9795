//! What a run may do and spend, and how it outlasts faults.

mod approval;
mod budget;
mod credentials;
mod escalation;
mod faults;
mod plan;
mod protected;
mod sandbox;
mod secrets;
mod watch;

use kernel::Catalog;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    catalog.add(sandbox::SandboxPlugin).add(approval::ApprovalPlugin);
    catalog.add(plan::PlanMode);
    catalog.add(secrets::SecretsPlugin).add(protected::ProtectedPlugin);
    budget::install(catalog);
    faults::install(catalog);
}
