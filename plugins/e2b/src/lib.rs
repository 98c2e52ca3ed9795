//! Files, search and processes in an E2B sandbox.

mod control;
mod envd;
mod life;
mod sandbox;
mod settings;
mod sync;
mod wire;
mod world;

pub use crate::sandbox::Sandbox;
pub use crate::settings::{KEY, Settings};
pub use crate::world::Remote;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut kernel::Catalog) {
    catalog.add(sync::E2bPlugin);
}

const CODE: &str = "E2B";

/// A name that no other run, here or elsewhere, will choose.
fn nonce() -> String {
    // fastrand is seeded from the clock, which two runs can share.
    let random = || getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    format!("{:016x}{:016x}", random(), random())
}
