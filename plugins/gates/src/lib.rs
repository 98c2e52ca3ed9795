//! Quality gates: each is a row that can be off, advise or block.

mod gate;
mod locale;

use kernel::Catalog;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    catalog.add(locale::LocalePlugin);
}
