//! `jackline hook`: the gates, snapshots and verified stop, for Claude Code, Codex and dsh.
//!
//! A host starts a process for each event, but a tool call spans two of them, and a snapshot is
//! cheap only while a watcher lives. So each process is a thin [`client`], and the first of a
//! session leaves a [`server`] behind. There a real agent shadows the host's, and every plugin
//! works unchanged.

mod calls;
pub mod client;
mod dialect;
mod event;
pub mod install;
pub mod server;
mod shadow;

pub use crate::dialect::Host;

rust_i18n::i18n!("locales", fallback = "en");

const CODE: &str = "HOOK";
