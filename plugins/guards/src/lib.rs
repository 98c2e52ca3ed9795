//! What a run may do and spend, and how it outlasts faults.

mod approval;
mod budget;
mod escalation;
mod faults;
mod sandbox;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(sandbox::SandboxPlugin).add(approval::ApprovalPlugin);
    budget::install(catalog);
    faults::install(catalog);
}
