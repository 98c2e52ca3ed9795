//! What each model request cost.

use kernel::model::Usage;
use kernel::{Agent, PluginEvent, Result, Service};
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
    /// What it was for, if it was no part of the conversation: such as `judge`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<String>,
}

impl PluginEvent for RequestUsage {
    const KIND: &str = "request/usage";
}

/// The run's budget, for a paid request that does not go through [`Agent::complete`].
pub trait Allowance: Send + Sync {
    /// Sets `dollars` aside until the result is dropped, or fails if they are not there. Log the
    /// [`RequestUsage`] before that.
    fn reserve(&self, agent: &Agent, dollars: f64) -> Result<Box<dyn Send>>;
}

impl Service for dyn Allowance {
    const NAME: &str = "allowance";
}
