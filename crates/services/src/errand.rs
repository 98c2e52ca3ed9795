//! What rows need to know of a root agent that is one task of a batch.

use std::path::PathBuf;
use std::sync::OnceLock;

use kernel::Agent;

#[derive(Clone)]
pub struct Errand {
    /// Never runs. Rows keep on it what all the batch's tasks share.
    pub batch: Agent,
    /// The user's directory that the task's worktree stands for.
    pub original: PathBuf,
    /// Counts as one more `--check`.
    pub check: Option<String>,
}

impl Errand {
    /// That of the agent's whole tree.
    pub fn of(agent: &Agent) -> Option<Self> {
        agent.root().local::<OnceLock<Self>>().get().cloned()
    }

    pub fn give_to(self, root: &Agent) {
        root.local::<OnceLock<Self>>().get_or_init(|| self);
    }
}

/// Why a batch's total budget covers no further request.
#[derive(Default)]
pub struct Shortfall(OnceLock<String>);

impl Shortfall {
    pub fn of(batch: &Agent) -> Option<String> {
        batch.local::<Self>().0.get().cloned()
    }

    /// Returns the first reason given, which every task that it stops ends with.
    pub fn declare(batch: &Agent, reason: String) -> String {
        batch.local::<Self>().0.get_or_init(|| reason).clone()
    }
}
