//! Facts that a compaction records beside its summary.

use kernel::Agent;

/// Register one with `ctx.register::<dyn Recap>(…)`. A fact that the model must always have in
/// its latest form is better said with [`Agent::keep_informed`], which also outlasts compaction.
pub trait Recap: Send + Sync {
    /// A heading and a few lines, if there is anything to record.
    fn recap(&self, agent: &Agent) -> Option<String>;
}
