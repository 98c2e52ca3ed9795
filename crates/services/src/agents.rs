//! Handing work to child agents.

use std::path::{Path, PathBuf};

use kernel::{Agent, CancellationToken, PluginEvent, Result, Service, async_trait};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Change;

#[async_trait]
pub trait Agents: Send + Sync {
    /// Runs a child to its end, once the parent has a free place for one. An error means that it
    /// could not start. Dropping the future cancels the child.
    async fn run(&self, parent: &Agent, brief: Brief, cancel: &CancellationToken)
    -> Result<Report>;

    /// Like [`Agents::run`], but noted in the parent's session under a key. Given that key again,
    /// also after a crash, a child that finished is not rerun, and one that did not goes on.
    async fn run_once(
        &self,
        parent: &Agent,
        journal: &str,
        key: &str,
        brief: Brief,
        cancel: &CancellationToken,
    ) -> Result<Report>;

    /// Drops all the keys of a journal.
    fn forget(&self, parent: &Agent, journal: &str) -> Result<()>;

    /// What a child was started with. A root has none.
    fn brief(&self, agent: &Agent) -> Option<Brief>;

    /// Whether this agent is high enough in its tree to have children.
    fn may_delegate(&self, agent: &Agent) -> bool;
}

impl Service for dyn Agents {
    const NAME: &str = "agents";
}

/// What a child is to do, and on what terms. It is stored in the child's session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Brief {
    pub label: String,
    /// It does not carry the user's authority.
    pub prompt: String,
    /// By default, the parent's.
    pub provider: Option<String>,
    /// An id, or `PROVIDER/ID`. By default, the parent's.
    pub model: Option<String>,
    /// The JSON Schema of an object that the child has to answer with.
    pub schema: Option<Value>,
    pub is_read_only: bool,
    /// It works in a git worktree of its own, which is merged back when it has finished.
    pub is_isolated: bool,
    /// It starts with a copy of the parent's conversation.
    pub is_fork: bool,
}

/// How a child's work ended. The parent's session logs one each time that a child settles.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// Its session.
    pub id: String,
    pub label: String,
    /// Its last words, even if it did not finish. They are its own account, not a checked one.
    pub text: String,
    /// Its answer, if the brief has a schema.
    pub value: Option<Value>,
    /// Why it did not finish, or why its work is not in the parent's files.
    pub trouble: Option<String>,
    /// The files that came back from its worktree.
    pub merged: Vec<Change>,
    /// Its worktree, if that was not merged.
    pub unmerged: Option<String>,
}

impl PluginEvent for Report {
    const KIND: &str = "subagent/settled";
}

/// Separate checkouts of a workspace.
#[async_trait]
pub trait Worktrees: Send + Sync {
    /// A new git worktree with `owner`'s files as they are now, uncommitted work included.
    /// Returns the folder in it that stands for `owner`'s directory.
    async fn create(&self, owner: &Agent) -> Result<PathBuf>;

    /// Like [`Worktrees::create`], but a directory that has no commit, or is ignored, is just copied.
    async fn copy(&self, owner: &Agent) -> Result<PathBuf>;

    /// Brings what has changed in `folder` into `owner`'s files, all of it or nothing, and removes
    /// the worktree. After an error, such as a conflict, the worktree is still there, and the fault
    /// says how to get at the work.
    async fn merge(&self, owner: &Agent, folder: &Path) -> Result<Vec<Change>>;

    /// Writes what a merge would bring as a patch in UTF-8, and returns that file. It goes with the
    /// worktree.
    async fn patch(&self, owner: &Agent, folder: &Path) -> Result<PathBuf>;

    /// Drops the worktree and its changes: at once, or when the agent that works in it closes.
    async fn remove(&self, owner: &Agent, folder: &Path) -> Result<()>;
}

impl Service for dyn Worktrees {
    const NAME: &str = "worktrees";
}
