//! JavaScript at work: workflows, Code Mode, and plugins that need no recompiling.

mod plugin;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    plugin::install(catalog);
}
