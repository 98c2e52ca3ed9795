//! Quality gates: each is a row that can be off, advise or block.

mod edits;
mod freeze;
mod gate;
mod hazard;
mod locale;
mod phrase;
mod review;
mod scans;
mod score;
mod sentinel;
mod status;
mod subagents;
mod tasks;
mod tracking;
mod triggers;

use kernel::Catalog;

pub use self::freeze::Freeze;
pub use self::hazard::{Explanation, explain};
pub use self::sentinel::{Lot, Quarantine};
pub use self::status::Status;
pub use self::tasks::{Amendment, Author, Brief, Desk, Task};

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    edits::install(catalog);
    scans::install(catalog);
    triggers::install(catalog);
    catalog.add(hazard::HazardPlugin);
    tasks::install(catalog);
    catalog.add(freeze::FreezePlugin).add(sentinel::SentinelPlugin).add(status::StatusPlugin);
    tracking::install(catalog);
    catalog.add(review::ReviewPlugin).add(subagents::SubagentTrack);
    catalog.add(locale::LocalePlugin);
}
