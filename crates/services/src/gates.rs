//! What gates have found.

use kernel::PluginEvent;
use serde::{Deserialize, Serialize};

/// Logged whenever a gate advises or blocks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateFinding {
    pub gate: String,
    pub message: String,
    pub blocked: bool,
}

impl PluginEvent for GateFinding {
    const KIND: &str = "gate/finding";
}
