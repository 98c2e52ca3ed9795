//! Running a check: in the sandbox, through the tool pipeline, and with a deadline.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::message::text_of;
use kernel::world::Policy;
use kernel::{Result, Tool};
use serde_json::json;
use services::{CheckTool, ShellResult, Snapshot, Stream};

use crate::company::Visit;
use crate::discover::Check;
use crate::evidence::{self, Origin, Run};
use crate::exam::Exam;

pub(crate) const NAME: &str = CheckTool::NAME;

/// Where a check runs.
pub(crate) struct Site {
    pub(crate) root: PathBuf,
    pub(crate) policy: Policy,
    pub(crate) env: Vec<(String, String)>,
    /// What the copy there holds, unless it is the workspace itself.
    pub(crate) copy_of: Option<Snapshot>,
}

impl Exam<'_> {
    pub(crate) async fn run_here(&self, check: &Check) -> Result<Arc<Run>> {
        let (root, policy) = (self.agent.cwd().into(), self.verifier.sandbox.policy(self.agent));
        let site = Site { root, policy, env: Vec::new(), copy_of: None };
        let is_apart = services::is_in_worktree(self.agent);
        self.run_at(check, if is_apart { site.with_paths_for(check) } else { site }).await
    }

    pub(crate) async fn run_at(&self, check: &Check, site: Site) -> Result<Arc<Run>> {
        let Self { verifier, agent, .. } = self;
        let folder = site.root.join(&check.folder);
        let stale_junit = verifier.junit_files(agent, check, &folder).await;
        let workdir = folder.strip_prefix(agent.cwd()).map_or(&*folder, |inside| inside);
        let tool = CheckTool {
            world: verifier.world.clone(),
            spill: verifier.spill.clone(),
            policy: site.policy,
            env: site.env,
            deadline: Duration::from_millis(verifier.config.timeout_ms),
        };
        let arguments = json!({"command": check.command, "workdir": lossy(workdir)});
        let (started, visit) = (Instant::now(), Visit::begin(agent));
        let (call_id, output) = agent.call_own_tool("verify", Arc::new(tool), &arguments).await?;
        let took = started.elapsed();

        let shell = output.value::<ShellResult>().cloned().unwrap_or_else(|| ShellResult {
            stderr: Stream { text: text_of(&output.content), ..Stream::default() },
            ..ShellResult::default()
        });
        let ((before, after), origin) = match site.copy_of {
            Some(copy) => ((copy.clone(), copy), Origin::Copy(site.root)),
            None => {
                let unchanged = || (self.work.now.clone(), self.work.now.clone());
                (
                    verifier.snapshots.around(agent, &call_id).unwrap_or_else(unchanged),
                    Origin::Harness,
                )
            }
        };
        let (line, report) = (check.command.clone(), Default::default());
        let run = Run {
            line,
            folder: check.folder.clone(),
            before,
            after,
            shell,
            took,
            origin,
            commands_before: evidence::commands_run(agent),
            report,
        };
        let mut junit = verifier.junit_files(agent, check, &folder).await;
        junit.retain(|file| !stale_junit.contains(file));
        verifier.report(agent, &run, junit.into_iter().map(|(_, text)| text).collect()).await;
        Ok(evidence::keep(agent, run, &visit))
    }
}

fn lossy(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
