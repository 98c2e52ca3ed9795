//! Looking at what agents did to a workspace, and taking it back.
//!
//! The agent only names the workspace and what is hidden in it, so it needs no session. Paths are
//! relative to the workspace, unless they are in a repository outside it.

use std::path::PathBuf;
use std::time::SystemTime;

use kernel::event::Position;
use kernel::{Agent, Result, Service, async_trait};

use crate::Change;

#[async_trait]
pub trait Undo: Send + Sync {
    /// The steps of every session that changed something here, oldest first.
    async fn steps(&self, agent: &Agent) -> Result<Vec<RecordedStep>>;

    /// What the selected steps did to working files, without what the user did.
    async fn diff(&self, agent: &Agent, selection: &Selection) -> Result<Vec<FilePatch>>;

    /// `None` if nothing is selected.
    async fn undo(&self, agent: &Agent, selection: &Selection) -> Result<Option<Restored>>;

    /// Takes back the last undo that still stands, if there is one.
    async fn redo(&self, agent: &Agent) -> Result<Option<Restored>>;

    /// Runs `change`, which is no tool's call, as a step of the agent's turn under this name.
    async fn record(&self, agent: &Agent, name: &str, change: Changing<'_>) -> Result<()>;
}

pub type Changing<'a> = std::pin::Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

impl Service for dyn Undo {
    const NAME: &str = "undo";
}

/// By default, the last turn that changed files and is not undone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Instead, the step with this number and all later ones.
    pub from_step: Option<u64>,
    /// Only these files and folders, if any are given.
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedStep {
    /// Counts through all sessions of the workspace.
    pub number: u64,
    pub session: String,
    pub position: Position,
    pub tool: String,
    pub time: SystemTime,
    pub changed: Vec<PathBuf>,
    pub is_undone: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilePatch {
    pub change: Change,
    /// In git's format. Empty if the content was not kept.
    pub text: Vec<u8>,
    /// The lines added and removed, if it is text.
    pub lines: Option<(usize, usize)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Restored {
    /// The sessions and turns whose changes these were.
    pub turns: Vec<(String, u64)>,
    /// What was done to working files. A repository counts as one change.
    pub changes: Vec<Change>,
    /// What should have been restored, and is as it was.
    pub left: Vec<Left>,
    /// Dependency and build folders that those turns made or removed, which stay so.
    pub not_covered: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Left {
    pub path: PathBuf,
    pub reason: String,
    /// A copy of what would have been put there.
    pub wanted: Option<PathBuf>,
}
