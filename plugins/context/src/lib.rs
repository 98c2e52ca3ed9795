//! What the model is told, and how much of it.

mod clip;
mod compaction;
mod documents;
mod instructions;
mod skills;
mod spill;
mod spill_policy;
mod system_prompt;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(system_prompt::SystemPrompt).add(spill::SpillPlugin).add(compaction::Compaction);
    catalog.add(spill_policy::SpillPolicy).add(instructions::Instructions);
    skills::install(catalog);
}
