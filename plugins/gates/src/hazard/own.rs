//! Which uncommitted files hold nothing but the agent's own work.

use std::collections::HashSet;
use std::path::PathBuf;

use kernel::{Agent, Result};
use services::{ChangeKind, Snapshots};

/// By absolute path. Without snapshots, nothing is known to be the agent's.
pub(super) async fn files(agent: &Agent) -> HashSet<PathBuf> {
    find(agent.root()).await.unwrap_or_default()
}

async fn find(agent: &Agent) -> Result<HashSet<PathBuf>> {
    let snapshots = agent.kernel().service::<dyn Snapshots>()?;
    if !snapshots.has_changes(agent, 0)? {
        return Ok(HashSet::new());
    }
    let work = snapshots.work(agent, 0).await?;
    let mut changes = snapshots.changes(&work.start, &work.now)?;
    if changes.iter().any(|change| change.kind != ChangeKind::Added) {
        // A file that differed from the commit before the agent came holds the user's work too.
        let committed = snapshots.work_since_revision(agent, "HEAD").await;
        let theirs =
            committed.and_then(|committed| snapshots.changes(&committed.start, &work.start));
        let theirs: Option<HashSet<_>> =
            theirs.ok().map(|all| all.into_iter().map(|it| it.path).collect());
        changes.retain(|change| {
            change.kind == ChangeKind::Added
                || theirs.as_ref().is_some_and(|it| !it.contains(&change.path))
        });
    }
    Ok(changes.into_iter().map(|change| agent.cwd().join(change.path)).collect())
}
