//! The files as they were when a task started, in a form that outlasts the run.

use std::collections::BTreeSet;
use std::path::Path;

use kernel::{Agent, Result};
use serde::{Deserialize, Serialize};
use services::{Change, Snapshot, Snapshots, Work};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Baseline {
    /// Without one, only the changes of the present session can be told.
    pub(super) commit: Option<String>,
    /// A mark for each file that already differed from the commit.
    uncommitted: BTreeSet<String>,
    /// The digest of all files.
    pub(super) content: String,
}

impl Baseline {
    pub(super) async fn take(snapshots: &dyn Snapshots, agent: &Agent) -> Result<Self> {
        let commit = git(agent.cwd(), &["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]);
        let mut baseline = Self { commit, ..Self::default() };
        let Work { start, now, .. } = baseline.work(snapshots, agent).await?;
        if baseline.commit.is_some() {
            for change in snapshots.changes(&start, &now)? {
                baseline.uncommitted.insert(mark(snapshots, agent, &now, &change)?);
            }
        }
        Ok(Self { content: snapshots.digest(&now)?, ..baseline })
    }

    /// The files now, and as they would be without the task.
    pub(super) async fn work(&self, snapshots: &dyn Snapshots, agent: &Agent) -> Result<Work> {
        let Some(commit) = &self.commit else { return snapshots.work(agent, 0).await };
        let work = snapshots.work_since_revision(agent, commit).await?;
        if self.uncommitted.is_empty() {
            return Ok(work);
        }
        let mut older = Vec::new();
        for change in snapshots.changes(&work.start, &work.now)? {
            if self.uncommitted.contains(&mark(snapshots, agent, &work.now, &change)?) {
                older.push(change.path);
            }
        }
        Ok(Work { start: snapshots.blend(&work.start, &work.now, &older)?, ..work })
    }
}

fn mark(snapshots: &dyn Snapshots, agent: &Agent, now: &Snapshot, it: &Change) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(agent.cwd().join(&it.path).as_os_str().as_encoded_bytes());
    hasher.update(&[0, it.kind as u8]);
    hasher.update(&snapshots.read(now, &it.path)?.unwrap_or_default());
    Ok(hasher.finalize().to_hex()[..16].into())
}

/// `None` if no branch is checked out.
pub(super) fn branch(folder: &Path) -> Option<String> {
    git(folder, &["symbolic-ref", "--quiet", "HEAD"])?.strip_prefix("refs/heads/").map(Into::into)
}

/// What git prints, if it succeeds.
pub(crate) fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = config::git::command(folder).ok()?.args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
