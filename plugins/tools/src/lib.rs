//! The built-in tools, with dsh's names, parameters and result markers.

mod files;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    files::install(catalog);
}
