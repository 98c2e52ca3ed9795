//! What rows need to know of an agent that works in a worktree of its own.

use std::path::PathBuf;

use kernel::Agent;

use crate::Errand;

/// Starts the name under which a repository knows each of Jackline's worktrees.
pub const WORKTREE_PREFIX: &str = "jackline-";

pub fn is_in_worktree(agent: &Agent) -> bool {
    agent.cwd() != agent.root().cwd() || Errand::of(agent).is_some()
}

/// The user's own directory: the agent's, or the one that its worktree stands for.
pub fn original_cwd(agent: &Agent) -> PathBuf {
    Errand::of(agent).map_or_else(|| agent.root().cwd().into(), |errand| errand.original)
}

/// For its commands. A borrowed editable install would import the original's Python packages.
pub fn worktree_env(agent: &Agent) -> Option<(String, String)> {
    const NAME: &str = "PYTHONPATH";
    let own = is_in_worktree(agent).then(|| agent.cwd().display())?;
    let inherited = std::env::var(NAME).map(|paths| format!(":{paths}")).unwrap_or_default();
    Some((NAME.into(), format!("{own}/src:{own}{inherited}")))
}
