//! Running a check on other files than the workspace has now.
//!
//! The copy's sandbox hides the workspace, all but its dependency folders. So an editable install
//! or an absolute path cannot make the copy test the new code: it fails instead, in its own way.

use std::path::Path;
use std::sync::Arc;

use kernel::world::{Mode, Policy};
use kernel::{OrFault, Result};
use services::Snapshot;

use crate::discover::Check;
use crate::evidence::{Origin, Run, runs_of};
use crate::exam::Exam;
use crate::runner::Site;

impl Exam<'_> {
    /// The check's result at the start, from a run before the first change if there was one.
    pub(crate) async fn baseline(&self, check: &Check) -> Result<Option<Arc<Run>>> {
        if !self.work.is_complete {
            return Ok(None);
        }
        match self.known_baseline(check) {
            Some(run) => Ok(Some(run)),
            None => self.run_on_copy(check, &self.work.start).await,
        }
    }

    pub(crate) fn known_baseline(&self, check: &Check) -> Option<Arc<Run>> {
        let ran_at_start = |run: &Arc<Run>| {
            self.is_alike(&self.work.start, &run.before) && !self.reached_workspace(run)
        };
        runs_of(self.agent, check).into_iter().find(ran_at_start)
    }

    /// `None` if the copy could not be made, or did not keep to itself.
    pub(crate) async fn run_on_copy(
        &self,
        check: &Check,
        files: &Snapshot,
    ) -> Result<Option<Arc<Run>>> {
        for run in runs_of(self.agent, check)
            .into_iter()
            .filter(|run| matches!(run.origin, Origin::Copy(_)))
        {
            if self.is_alike(files, &run.before) {
                return Ok(Some(run).filter(|run| !self.reached_workspace(run)));
            }
        }
        // Elsewhere nothing hides the workspace from a copy, so a new failure could look old.
        if self.verifier.world.mirror(self.agent.cwd()).await.map_or(true, |it| it.is_some()) {
            return Ok(None);
        }
        match self.unpack(files).await {
            Ok((site, _folder)) => Ok(Some(self.run_at(check, site.with_paths_for(check)).await?)
                .filter(|run| !self.reached_workspace(run))),
            Err(fault) => {
                self.agent
                    .kernel()
                    .notice(&format!("There is no baseline for the checks: {fault}"));
                Ok(None)
            }
        }
    }

    async fn unpack(&self, files: &Snapshot) -> Result<(Site, tempfile::TempDir)> {
        let (parent, workspace) = (self.verifier.launch.cache().join("copies"), self.agent.cwd());
        let attempt = || format!("cannot make a copy in {}", parent.display());
        std::fs::create_dir_all(&parent).or_fault("BASELINE", attempt)?;
        sweep(&parent);
        let folder = tempfile::Builder::new()
            .prefix("copy")
            .tempdir_in(&parent)
            .or_fault("BASELINE", attempt)?;
        // Some projects depend on their folder's name.
        let root = folder
            .path()
            .canonicalize()
            .or_fault("BASELINE", attempt)?
            .join(workspace.file_name().unwrap_or("root".as_ref()));
        std::fs::create_dir(&root).or_fault("BASELINE", attempt)?;
        let dependencies = self.verifier.snapshots.export(files, &root).await?;

        let own = self.verifier.sandbox.policy(self.agent);
        let mut policy = Policy {
            mode: Mode::WorkspaceWrite,
            workspace: root.clone(),
            writable: Vec::new(),
            ..own
        };
        policy.hidden.push(workspace.into());
        policy.readable.extend(dependencies);
        Ok((Site { root, policy, env: Vec::new(), copy_of: Some(files.clone()) }, folder))
    }

    fn reached_workspace(&self, run: &Run) -> bool {
        let workspace = self.agent.cwd().to_string_lossy();
        let is_refusal = |line: &str| {
            line.contains(&*workspace) && line.to_lowercase().contains("permission denied")
        };
        matches!(run.origin, Origin::Copy(_))
            && run.shell.stdout.text.lines().chain(run.shell.stderr.text.lines()).any(is_refusal)
    }
}

impl Site {
    /// Puts the copy's Python packages ahead of an editable install, and keeps its build apart from
    /// the workspace's, whose products would look fresh to it.
    pub(crate) fn with_paths_for(mut self, check: &Check) -> Self {
        let package = self.root.join(&check.folder);
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        let sources = [package.join("src"), package.clone()].map(|path| shown(&path));
        self.env = vec![
            ("PYTHONPATH".into(), sources.join(":")),
            ("CARGO_TARGET_DIR".into(), shown(&package.join("target"))),
        ];
        self
    }
}

/// Removes what a killed run left behind.
fn sweep(parent: &Path) {
    let is_old = |entry: &std::fs::DirEntry| {
        let age = entry
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > std::time::Duration::from_hours(24))
    };
    for entry in std::fs::read_dir(parent).into_iter().flatten().flatten().filter(is_old) {
        let _ = std::fs::remove_dir_all(entry.path());
    }
}
