//! JavaScript at work: workflows, Code Mode, and plugins that need no recompiling.

mod code;
mod plugin;
mod run;
mod shown;
mod workflow;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(code::CodeRuntime).add(workflow::WorkflowPlugin);
    plugin::install(catalog);
}
