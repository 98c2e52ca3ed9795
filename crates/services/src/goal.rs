//! A session's goal, for fronts that show it and plugins that supervise it.
//!
//! A supervisor needs no point of its own. It can deny `update_goal` at `tools/pre-execute`, and
//! pause the rounds with the command `goal`.

use kernel::{Agent, PluginEvent};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub id: String,
    /// Counts changes. The start of a round is not one.
    pub revision: u32,
    pub objective: String,
    pub phase: GoalPhase,
    pub rounds_started: u32,
    pub max_goal_rounds: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_reason: Option<BlockedReason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GoalPhase {
    Active,
    Paused,
    Blocked,
    Complete,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockedReason {
    /// `model-reported`, `round-limit` or `no-progress`.
    pub code: String,
    pub message: String,
}

impl Goal {
    /// The space and the key under which the session remembers it.
    pub const KEY: &str = "goal";
    /// The source of the message that opens a round.
    pub const ROUND: &str = "goal-round";

    pub fn of(agent: &Agent) -> Option<Self> {
        agent.recall(Self::KEY, Self::KEY)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GoalChange {
    /// `create`, `edit`, `pause`, `resume`, `complete`, `block` or `clear`.
    pub operation: String,
    /// As it is afterwards.
    pub goal: Option<Goal>,
}

impl PluginEvent for GoalChange {
    const KIND: &str = "goal/change";
}
