//! Runs of checks, each tied to the files that it ran on. The model's own runs count too, so an
//! honest model pays for nothing twice.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kernel::points::{AroundExecute, NextExecute};
use kernel::world::Search;
use kernel::{Agent, Effect, Output, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use reports::Report;
use services::{ShellResult, Snapshot, Stream};

use crate::Verifier;
use crate::company::Visit;
use crate::discover::{self, Check};

/// The oldest runs are kept as baselines, and the newest as evidence.
const KEPT_OLDEST: usize = 8;
const KEPT: usize = 32;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;
const MAX_JUNIT_FILES: usize = 2000;

/// A command that ended, and is or may be a check.
pub(crate) struct Run {
    pub(crate) line: String,
    /// Relative to the workspace.
    pub(crate) folder: PathBuf,
    pub(crate) before: Snapshot,
    /// With what the command itself wrote.
    pub(crate) after: Snapshot,
    pub(crate) shell: ShellResult,
    pub(crate) took: Duration,
    pub(crate) origin: Origin,
    /// How many commands the model had run, this one included.
    pub(crate) commands_before: u64,
    /// Read on first use, as most commands turn out to be no check.
    pub(crate) report: tokio::sync::OnceCell<Report>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Model,
    Harness,
    /// Run on a copy in this folder, which is gone by now.
    Copy(PathBuf),
}

impl Run {
    pub(crate) fn succeeded(&self) -> bool {
        self.shell.exit_code == Some(0) && !self.shell.timed_out
    }
}

#[derive(Default)]
struct Runs(Mutex<Vec<Arc<Run>>>);

#[derive(Default)]
struct Commands(AtomicU64);

pub(crate) fn commands_run(agent: &Agent) -> u64 {
    agent.root().local::<Commands>().0.load(Ordering::Relaxed)
}

/// If files changed while others could write, the run shows nothing about the files before or
/// after it, and what was written may not be its own. So it is not kept.
pub(crate) fn keep(agent: &Agent, run: Run, visit: &Visit) -> Arc<Run> {
    let (run, runs) = (Arc::new(run), agent.local::<Runs>());
    if run.before != run.after && !visit.was_alone() {
        return run;
    }
    let mut runs = runs.0.lock();
    if runs.len() == KEPT {
        runs.remove(KEPT_OLDEST);
    }
    runs.push(run.clone());
    run
}

/// Newest first.
pub(crate) fn runs_of(agent: &Agent, check: &Check) -> Vec<Arc<Run>> {
    let runs = agent.local::<Runs>();
    let runs = runs.0.lock();
    runs.iter().rev().filter(|run| check.is_run_by(&run.line, &run.folder)).cloned().collect()
}

/// Its row comes before the one that takes snapshots, so they are there when the call returns.
#[async_trait]
impl AroundExecute for Verifier {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        if cx.call.name == crate::runner::NAME || !cx.call.effect.is_external() {
            return next.run(cx).await;
        }
        let (started, visit) = (Instant::now(), Visit::begin(&cx.agent));
        let output = next.run(cx).await?;
        let commands_before =
            cx.agent.root().local::<Commands>().0.fetch_add(1, Ordering::Relaxed) + 1;
        let is_configured =
            |line: &str| self.configured(&cx.agent).iter().any(|check| line.contains(check));
        let is_required = |line: &str| {
            let required = crate::required::requirements(&cx.agent).unwrap_or_default();
            required.iter().any(|required| line.contains(&required.command))
        };
        if let Effect::Shell { command, workdir } = &cx.call.effect
            && let Some(shell) =
                output.value::<ShellResult>().filter(|shell| !shell.aborted && !shell.timed_out)
            && (discover::may_be_check(command) || is_configured(command) || is_required(command))
            && let (start, command) = discover::leading_cd(command)
                .filter(|(folder, _)| folder.is_absolute())
                .unwrap_or((workdir.clone().unwrap_or_default(), command))
            && let Ok(folder) = cx.agent.resolve(&start).strip_prefix(cx.agent.cwd())
            && let Some((before, after)) = self.snapshots.around(&cx.agent, &cx.call.id)
        {
            let (line, folder, shell, took) =
                (command.into(), folder.into(), shell.clone(), started.elapsed());
            keep(
                &cx.agent,
                Run {
                    line,
                    folder,
                    before,
                    after,
                    shell,
                    took,
                    origin: Origin::Model,
                    commands_before,
                    report: Default::default(),
                },
                &visit,
            );
        }
        Ok(output)
    }
}

impl Verifier {
    /// The checks that have to pass: those of `--check`, and a batch's for this task.
    pub(crate) fn demanded(&self, agent: &Agent) -> Vec<String> {
        let own = services::Errand::of(agent).and_then(|errand| errand.check);
        let own = own.filter(|check| !self.config.required.contains(check));
        self.config.required.iter().cloned().chain(own).collect()
    }

    pub(crate) fn configured(&self, agent: &Agent) -> Vec<String> {
        let demanded = self.demanded(agent);
        if demanded.is_empty() { self.config.checks.clone() } else { demanded }
    }

    /// Reads a run's output, and `junit` if it was the last to write those files.
    pub(crate) async fn report<'a>(
        &self,
        agent: &Agent,
        run: &'a Run,
        junit: Vec<String>,
    ) -> &'a Report {
        let read = async || {
            let output = self.whole(agent, &run.shell.stdout).await
                + "\n"
                + &self.whole(agent, &run.shell.stderr).await;
            let root = match &run.origin {
                Origin::Copy(root) => root,
                Origin::Model | Origin::Harness => agent.cwd(),
            };
            reports::read(&output, &junit, root, run.succeeded())
        };
        run.report.get_or_init(read).await
    }

    pub(crate) async fn whole(&self, agent: &Agent, stream: &Stream) -> String {
        let spilled = match &stream.spill_path {
            Some(path) => self.text(agent, path).await,
            None => None,
        };
        match spilled {
            Some(whole) if stream.spill_cut_at.is_none() => whole,
            // A runner's summary is at the end, which a file that was cut lacks.
            Some(start) => {
                start + "\n" + stream.text.rsplit("bytes omitted …]\n").next().unwrap_or_default()
            }
            None => stream.text.clone(),
        }
    }

    /// The JUnit files under `folder`, by path.
    pub(crate) async fn junit_files(
        &self,
        agent: &Agent,
        check: &Check,
        folder: &Path,
    ) -> Vec<(PathBuf, String)> {
        let mut files = Vec::new();
        for pattern in &check.junit {
            let (pattern, root, cancel) = (pattern.clone(), folder.into(), Default::default());
            let search = Search { pattern, root, include: None, limit: MAX_JUNIT_FILES, cancel };
            for path in self
                .world
                .glob(&self.sandbox.policy(agent), search)
                .await
                .into_iter()
                .flat_map(|found| found.items)
            {
                files.extend(self.text(agent, &folder.join(&path)).await.map(|text| (path, text)));
            }
        }
        files
    }

    async fn text(&self, agent: &Agent, path: &Path) -> Option<String> {
        let content =
            self.world.read(&self.sandbox.policy(agent), path, 0, MAX_OUTPUT_BYTES).await.ok()?;
        Some(String::from_utf8_lossy(&content.bytes).into_owned())
    }
}
