//! New files in a worktree that are no part of the work, though git does not ignore them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernel::{Agent, Result};
use services::{Checks, Snapshots};

/// Those of `added` that checks made, or that lie in dependency and build folders.
pub(super) async fn among(mut added: Vec<PathBuf>, worker: &Agent) -> Result<Vec<PathBuf>> {
    let snapshots = worker.kernel().service::<dyn Snapshots>()?;
    let work = snapshots.work(worker, 0).await?;
    let mut litter = HashSet::new();
    // A receipt leaves them out. But the user's own starts afresh with each request.
    if let Ok(checks) = worker.kernel().service::<dyn Checks>()
        && (services::is_in_worktree(worker) || worker.position().turn <= 1)
    {
        litter.extend(snapshots.changes(&work.start, &work.now)?.into_iter().map(|it| it.path));
        for change in checks.receipt(worker).await?.files {
            litter.remove(&change.path);
        }
    }
    let mut sources = HashSet::new();
    for folder in added.iter().filter_map(|path| path.parent()).collect::<HashSet<&Path>>() {
        let names = snapshots.list(&work.now, folder)?;
        sources.extend((!names.is_empty()).then(|| folder.to_owned()));
    }
    let is_generated =
        |path: &Path| work.is_complete && path.parent().is_some_and(|it| !sources.contains(it));
    added.retain(|path| litter.contains(path) || is_generated(path));
    Ok(added)
}
