//! Stored sessions, for people to list, read, search, fork and remove.

use std::path::{Path, PathBuf};

use kernel::event::Position;
use kernel::store::Header;
use kernel::{Fault, Record, Result, Service};
use serde::Serialize;

use crate::Passage;

/// Every method blocks. An `id` may be any unique start of one, with or without `session-`.
/// A `cwd` of `None` means every directory.
pub trait Archive: Send + Sync {
    /// Reads only the start of each log.
    fn list(&self, cwd: Option<&Path>) -> Listing<SessionSummary>;

    fn find(&self, id: &str) -> Result<SessionSummary>;

    /// The sessions with a [`Passage`] that contains `phrase`, whatever its case and spacing.
    fn search(&self, cwd: Option<&Path>, phrase: &str) -> Result<Listing<Sighting>>;

    /// Feeds `each` every record, compacted or not. Returns how many damaged lines it passed over.
    fn read(&self, id: &str, each: &mut dyn FnMut(Record) -> Result<()>) -> Result<u64>;

    /// Like [`Archive::read`], but gives the lines of a log, header first.
    fn export(&self, id: &str, each: &mut dyn FnMut(&str) -> Result<()>) -> Result<u64>;

    /// Copies a session, whole or up to the end of `at`, as a new root session.
    fn fork(&self, id: &str, at: Option<ForkPoint>) -> Result<SessionSummary>;

    /// Removes a session and its descendants, unless one of them is in use. Returns their ids.
    fn remove(&self, id: &str) -> Result<Vec<String>>;
}

impl Service for dyn Archive {
    const NAME: &str = "archive";
}

pub struct Listing<T> {
    /// Newest first.
    pub items: Vec<T>,
    /// One for each log that had to be left out.
    pub unreadable: Vec<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionSummary {
    #[serde(flatten)]
    pub header: Header,
    /// The start of the first task, on one line.
    pub title: String,
    /// Milliseconds since the Unix epoch.
    pub updated_at: u64,
    pub bytes: u64,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub session: SessionSummary,
    /// How many passages match.
    pub count: u64,
    /// The first few, cut down to the words around the match.
    pub matches: Vec<Passage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForkPoint {
    Turn(u64),
    Step(Position),
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(serializer)
}
