//! What scripts share with other rows and with fronts.

use kernel::{PluginEvent, Service};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the model reaches its tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolMode {
    /// By calling them.
    #[default]
    Native,
    /// Only from a script.
    Code,
    /// The same as `code`.
    Ptc,
    Both,
}

impl ToolMode {
    /// The tool that runs such a script.
    pub const RUN_CODE: &str = "run_code";

    pub fn is_code_only(self) -> bool {
        matches!(self, Self::Code | Self::Ptc)
    }

    /// Whether the model calls this tool itself in every mode.
    pub fn is_direct(tool: &str) -> bool {
        matches!(tool, Self::RUN_CODE | "structured_output")
    }
}

impl Service for ToolMode {
    const NAME: &str = "tool-mode";
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowPhase {
    pub run_id: String,
    pub title: String,
}

impl PluginEvent for WorkflowPhase {
    const KIND: &str = "tool-workflow/phase";
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowLog {
    pub run_id: String,
    pub message: String,
}

impl PluginEvent for WorkflowLog {
    const KIND: &str = "tool-workflow/log";
}
