//! Running users' Claude Code, Codex and Forge hooks at our points.

mod commands;
mod event;
mod forge;
mod runner;
mod session;

use kernel::Catalog;

pub use crate::commands::project_files;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    catalog.add(commands::ClaudeCodePlugin).add(commands::CodexPlugin).add(forge::ForgePlugin);
}
