//! An answer that was given through a tool.

use kernel::PluginEvent;
use serde::{Deserialize, Serialize};

/// Logged by a call that ends the turn. Fronts show it as they would the model's last words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
}

impl PluginEvent for Answer {
    const KIND: &str = "turn/answer";
}
