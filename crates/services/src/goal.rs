//! A session's goal, for fronts that show it and plugins that supervise it.

use kernel::{Agent, PluginEvent, Result, async_trait};
use serde::{Deserialize, Serialize};

/// Heard after the goal's own rules, so it can only tighten them. If it fails, it is skipped.
/// Register one with `ctx.register::<dyn GoalSupervisor>(…)`.
#[async_trait]
pub trait GoalSupervisor: Send + Sync {
    /// Why no round should follow the one that has just ended with `answer`.
    async fn after_round(
        &self,
        agent: &Agent,
        goal: &Goal,
        answer: &str,
    ) -> Result<Option<BlockedReason>>;

    /// Why the goal is not complete, although the checks agree.
    async fn objection(&self, agent: &Agent, goal: &Goal) -> Result<Option<String>>;
}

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
    /// `model-reported`, `round-limit`, `no-progress` or `needs-user`.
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
