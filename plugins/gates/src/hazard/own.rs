//! Which uncommitted files hold nothing but the agent's own work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernel::{Agent, Result};
use services::{ChangeKind, Snapshot, Snapshots};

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
        let is_theirs = |path: &PathBuf| theirs.as_ref().is_none_or(|it| it.contains(path));
        // And so does a file that the agent only moved.
        let removed =
            changes.iter().filter(|it| it.kind == ChangeKind::Deleted && is_theirs(&it.path));
        let moved: HashSet<_> =
            removed.filter_map(|it| content(&*snapshots, &work.start, &it.path)).collect();
        changes.retain(|change| match change.kind {
            ChangeKind::Added => {
                moved.is_empty()
                    || content(&*snapshots, &work.now, &change.path)
                        .is_some_and(|it| !moved.contains(&it))
            }
            ChangeKind::Modified | ChangeKind::Deleted => !is_theirs(&change.path),
        });
    }
    Ok(changes.into_iter().map(|change| agent.cwd().join(change.path)).collect())
}

fn content(snapshots: &dyn Snapshots, files: &Snapshot, path: &Path) -> Option<blake3::Hash> {
    Some(blake3::hash(&snapshots.read(files, path).ok()??))
}
