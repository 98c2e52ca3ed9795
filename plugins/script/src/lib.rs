//! JavaScript at work: workflows, Code Mode, and plugins that need no recompiling.

use kernel::Catalog;

pub fn install(_catalog: &mut Catalog) {}
