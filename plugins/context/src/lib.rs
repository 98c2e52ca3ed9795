//! What the model is told, and how much of it.

mod clip;
mod compaction;
mod spill;
mod system_prompt;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(system_prompt::SystemPrompt).add(spill::SpillPlugin).add(compaction::Compaction);
}
