//! The workspace as it was, and what an agent has done to it.
//!
//! Paths are relative to the workspace. Only working files are seen here, never the repository's.

use std::path::{Path, PathBuf};

use kernel::world::Node;
use kernel::{Agent, Result, Service, async_trait};
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Snapshots: Send + Sync {
    /// Whether a tool of this agent, or of its children, may have changed a file in turn `since` or
    /// later. It takes no snapshot, so a run that only talks pays nothing.
    fn has_changes(&self, agent: &Agent, since: u64) -> Result<bool>;

    /// The files now, and as they would be without what those tools did.
    async fn work(&self, agent: &Agent, since: u64) -> Result<Work>;

    /// The files now on this machine, even if the agent's world is elsewhere.
    async fn on_host(&self, agent: &Agent) -> Result<Work>;

    /// The files now, and with those that git does not ignore as they are in a commit.
    async fn work_since_revision(&self, agent: &Agent, revision: &str) -> Result<Work>;

    /// The files just before and after a call that has just ended, if it could change any.
    fn around(&self, agent: &Agent, call_id: &str) -> Option<(Snapshot, Snapshot)>;

    /// Ordered by path. It costs what differs, not what the two have in common.
    fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>>;

    /// `None` unless it is a regular file whose content was kept.
    fn read(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<Vec<u8>>>;

    /// A file with its mode, or a link. `None` unless its content was kept.
    fn node(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<Node>>;

    /// The same for the same working files, in any run and whatever is committed. It costs a
    /// look at every name, but reads no file.
    fn digest(&self, snapshot: &Snapshot) -> Result<String>;

    /// The names in a folder, with a `/` after those of folders. A missing folder has none.
    fn list(&self, snapshot: &Snapshot, folder: &Path) -> Result<Vec<String>>;

    /// `base`, but with `paths` as they are in `other`.
    fn blend(&self, base: &Snapshot, other: &Snapshot, paths: &[PathBuf]) -> Result<Snapshot>;

    /// Writes a snapshot into an empty folder, and links the workspace's dependency folders into
    /// it, but not its build folders. Returns the absolute paths of what the links lead to.
    async fn export(&self, snapshot: &Snapshot, folder: &Path) -> Result<Vec<PathBuf>>;
}

impl Service for dyn Snapshots {
    const NAME: &str = "snapshots";
}

/// Names a state of a workspace's files, for as long as this run lasts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Snapshot(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Work {
    /// What the user changed meanwhile is in here too, so it never counts as the agent's.
    pub start: Snapshot,
    pub now: Snapshot,
    /// Whether every working file outside dependency and build folders was at least watched.
    pub is_complete: bool,
    /// What undo cannot bring back, a short phrase each.
    pub not_covered: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
