//! What each model request cost.

use kernel::PluginEvent;
use kernel::model::Usage;
use serde::{Deserialize, Serialize};

/// Logged for every request that produced anything, a plugin's own included.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestUsage {
    pub provider: String,
    pub model: String,
    pub usage: Usage,
    /// Whether the tokens are a guess, because the stream broke or the server counted none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// Why this request could not reuse the provider's cache of the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_break: Option<String>,
}

impl PluginEvent for RequestUsage {
    const KIND: &str = "request/usage";
}
