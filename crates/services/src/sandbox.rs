//! Which [`Policy`] an agent works under.

use std::path::Path;

use kernel::world::{Access, Mode, Policy};
use kernel::{Agent, Result, Service, ToolContext, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

#[async_trait]
pub trait Sandbox: Send + Sync {
    fn policy(&self, agent: &Agent) -> Policy;

    /// The policy for one call. If the call asks for more than the agent has, that takes an
    /// approval, and is granted no wider than what was denied before.
    async fn policy_for(&self, cx: &ToolContext, escalation: &Escalation) -> Result<Policy>;

    /// Notes that this call was refused `path`, and returns what to tell the model about it.
    fn denied(&self, cx: &ToolContext, path: &Path, access: Access) -> String;
}

impl Service for dyn Sandbox {
    const NAME: &str = "sandbox";
}

/// The arguments with which a call asks for more than the sandbox allows.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Escalation {
    /// Only after a sandbox denial: asks the user for wider access, for this call.
    #[serde(default, deserialize_with = "mode_unless_blank")]
    pub sandbox_permissions: Option<Mode>,
    /// Why that is needed.
    pub justification: Option<String>,
}

/// Some models fill in every parameter.
fn mode_unless_blank<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Mode>, D::Error> {
    let name = Option::<String>::deserialize(deserializer)?.filter(|name| !name.is_empty());
    name.map(|name| Mode::deserialize(serde::de::value::StringDeserializer::new(name))).transpose()
}

/// A word as it would be typed in a shell.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// The flag that approves this call and no other: a bare `*` would be a wildcard.
pub fn allow_flag(subject: &str) -> String {
    format!("--allow {}", quoted(&subject.trim().replace('*', r"\*")))
}
