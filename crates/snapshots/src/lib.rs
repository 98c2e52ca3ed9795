//! Workspace history: capture, diff, restore.
//!
//! [`Workspace`] is the whole of it, and needs no agent. The `snapshots` row calls it around every
//! tool call, and provides the services `Snapshots` and `Undo`.
//!
//! Capture is `tracker` (where to look) and `scan` (looking), into a `tree` in the `store`. The
//! `journal` says whose each change is. `revert` works out a tree without some changes, and
//! `restore` writes it to disk.

mod coverage;
mod disk;
mod expiry;
mod files;
mod git;
mod journal;
mod log;
mod patch;
mod presence;
mod restore;
mod revert;
mod row;
mod scan;
mod store;
mod tracker;
mod tree;
mod undo;
mod workspace;

pub use crate::coverage::{Limits, generated_names};
pub use crate::files::some_of;
pub use crate::journal::Author;
pub use crate::workspace::{Options, Running, Workspace};

pub fn install(catalog: &mut kernel::Catalog) {
    catalog.add(row::SnapshotsPlugin);
}
