//! What a run may do: its sandbox policy and its approvals.

mod approval;
mod escalation;
mod sandbox;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(sandbox::SandboxPlugin).add(approval::ApprovalPlugin);
}
