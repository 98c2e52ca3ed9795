//! Whether a feature has a judge to ask.

use std::sync::Arc;

use kernel::Agent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::Judge;

/// The config of a feature that has no other setting.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Switch {
    /// Whether a judge refines the rule.
    pub(crate) judged: bool,
}

impl Default for Switch {
    fn default() -> Self {
        Self { judged: true }
    }
}

/// The judge, if it is on and the feature's own switch, `judged` in its config, allows it.
pub(crate) fn judge(agent: &Agent, is_judged: bool) -> Option<Arc<dyn Judge>> {
    is_judged.then(|| agent.kernel().service().ok())?
}
