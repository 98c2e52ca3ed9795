//! Whether a feature has a judge to ask.

use std::sync::Arc;

use kernel::Agent;
use services::Judge;

/// The judge, if it is on and the feature's own switch, `judged` in its config, allows it.
pub(crate) fn judge(agent: &Agent, is_judged: bool) -> Option<Arc<dyn Judge>> {
    is_judged.then(|| agent.kernel().service().ok())?
}
