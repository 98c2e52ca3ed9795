//! What a workflow logs beside its phases and lines, under dsh's names.

use kernel::PluginEvent;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunStart {
    pub(super) run_id: String,
    pub(super) name: String,
}

impl PluginEvent for RunStart {
    const KIND: &str = "tool-workflow/run-start";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunEnd {
    pub(super) run_id: String,
    pub(super) stop_reason: Outcome,
}

impl PluginEvent for RunEnd {
    const KIND: &str = "tool-workflow/run-end";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AgentStart {
    pub(super) run_id: String,
    pub(super) seq: usize,
    pub(super) label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) phase: Option<String>,
}

impl PluginEvent for AgentStart {
    const KIND: &str = "tool-workflow/agent-start";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AgentEnd {
    pub(super) run_id: String,
    pub(super) seq: usize,
    pub(super) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) child_id: Option<String>,
}

impl PluginEvent for AgentEnd {
    const KIND: &str = "tool-workflow/agent-end";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Completed,
    Cancelled,
    /// Of an agent.
    Failed,
    /// Of a run.
    Error,
}
