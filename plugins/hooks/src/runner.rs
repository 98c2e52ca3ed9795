//! Running one hook: JSON on stdin, a deadline, bounded output, and two lines in the log.
//!
//! A hook is confined as the model's commands are. Even the user's own may run what the model
//! wrote, as `npm test` does, so none is let out of the sandbox. What its output means is for its
//! dialect to say.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use kernel::world::{Exit, Kind, Mode, Policy, Program};
use kernel::{Agent, Context, PluginEvent, Result, World, need};
use rust_i18n::t;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use services::{Launch, Running, Sandbox, Spill};

use crate::event::Event;

pub(crate) const NEEDS: &[&str] =
    &[need::<dyn World>(), need::<dyn Sandbox>(), need::<dyn Spill>(), need::<Launch>()];

pub(crate) const SUMMARY_CHARS: usize = 500;

/// Of each stream.
const MAX_OUTPUT_MIB: usize = 1;

pub(crate) struct Runner {
    pub world: Arc<dyn World>,
    pub sandbox: Arc<dyn Sandbox>,
    pub spill: Arc<dyn Spill>,
    pub launch: Arc<Launch>,
    pub summary_chars: usize,
    dialect: &'static str,
    state_dirs: Vec<PathBuf>,
    count: AtomicU64,
}

pub(crate) struct Run<'a> {
    pub event: Event,
    pub matcher: &'a str,
    /// What the log calls it.
    pub command: &'a str,
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub input: &'a Value,
    pub policy: Policy,
    pub timeout: Duration,
}

pub(crate) struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Why a hook gave no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    NotStarted(String),
    TimedOut(Duration),
    Killed(String),
    /// With the start of its stderr.
    Exited(i32, String),
    Unreadable,
}

impl Failure {
    pub fn describe(&self, locale: &str) -> String {
        match self {
            Self::NotStarted(cause) => t!("failure.not_started", locale = locale, cause = cause),
            Self::TimedOut(limit) => {
                t!("failure.timed_out", locale = locale, ms = limit.as_millis())
            }
            Self::Killed(signal) => t!("failure.killed", locale = locale, signal = signal),
            Self::Exited(code, stderr) if stderr.is_empty() => {
                t!("failure.exited", locale = locale, code = code)
            }
            Self::Exited(code, stderr) => {
                t!("failure.exited_saying", locale = locale, code = code, stderr = stderr)
            }
            Self::Unreadable => t!("failure.unreadable", locale = locale, mib = MAX_OUTPUT_MIB),
        }
        .into_owned()
    }
}

impl Finished {
    pub fn failure(&self) -> Failure {
        Failure::Exited(self.code, start_of(&self.stderr, SUMMARY_CHARS))
    }
}

/// A dialect's reading of a hook's output.
pub(crate) trait Reading {
    /// One word for the log.
    fn decision(&self) -> &'static str;
}

impl Runner {
    pub fn new(ctx: &Context, dialect: &'static str, state_dirs: &[PathBuf]) -> Result<Self> {
        let launch = ctx.service::<Launch>()?;
        Ok(Self {
            world: services::HostWorld::of(ctx.kernel())?,
            sandbox: ctx.service()?,
            spill: ctx.service()?,
            summary_chars: SUMMARY_CHARS,
            dialect,
            state_dirs: state_dirs.iter().map(|path| located(&launch, path)).collect(),
            launch,
            count: AtomicU64::new(0),
        })
    }

    pub fn has_state_dirs(&self) -> bool {
        !self.state_dirs.is_empty()
    }

    /// Opens the row's state folders, and creates those that are missing.
    pub async fn grant_state(&self, policy: &mut Policy) {
        let models = Policy { mode: Mode::WorkspaceWrite, ..policy.clone() };
        for path in &self.state_dirs {
            // The model could have made such a folder a link to anywhere.
            if path.starts_with(&policy.workspace) || self.may_replace(&models, path).await {
                continue;
            }
            // A hook that cannot do without it fails, and that is reported.
            let _ = fs::create_dir_all(path);
            policy.writable.extend(path.canonicalize());
        }
    }

    /// Whether any of `words` names a file that the model can change, directly or through `PATH`.
    pub async fn names_models_file(&self, agent: &Agent, words: &[String]) -> bool {
        let policy = Policy { mode: Mode::WorkspaceWrite, ..self.sandbox.policy(agent) };
        let mut paths = Vec::new();
        for word in words {
            paths.push(agent.resolve(word.as_ref()));
            paths.extend(on_path(word).map(|path| agent.resolve(&path)));
        }
        for (path, stat) in paths.iter().zip(self.world.stat(&paths).await) {
            if stat.is_some_and(|stat| matches!(stat.kind, Kind::File { .. } | Kind::Link(_)))
                && path.is_file()
                && (self.world.may_write(&policy, path).await
                    || self.may_replace(&policy, path).await)
            {
                return true;
            }
        }
        false
    }

    async fn may_replace(&self, policy: &Policy, path: &Path) -> bool {
        self.world.may_write(policy, path.parent().unwrap_or(path)).await
    }

    /// An `Err` means that the log failed.
    pub async fn run<R: Reading>(
        &self,
        agent: &Agent,
        run: Run<'_>,
        read: impl FnOnce(&Finished) -> Result<R, Failure>,
    ) -> Result<Result<R, Failure>> {
        let Run { event, matcher, command, argv, env, input, policy, timeout } = run;
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let handler = Handler {
            turn: agent.position().turn,
            point: event,
            handler_id: format!("{}:{event}:{number}", self.dialect),
        };
        agent.emit(&Invoked {
            handler: handler.clone(),
            dialect: self.dialect.into(),
            matcher: (!matcher.is_empty()).then(|| matcher.into()),
            command: command.into(),
        })?;
        agent.sync()?;

        let started = Instant::now();
        let stdin = format!("{input}\n").into_bytes();
        let program = Program { argv, cwd: agent.cwd().into(), env, stdin };
        let finished = self.finish(agent, &policy, program, timeout).await;
        let reading = finished.as_ref().map_err(Failure::clone).and_then(read);
        let stderr = finished.as_ref().ok().map(|it| start_of(&it.stderr, self.summary_chars));
        agent.emit(&Ended {
            handler,
            decision: reading.as_ref().map_or("error", R::decision).into(),
            exit_code: finished.ok().map(|it| it.code),
            stderr_summary: stderr.filter(|text| !text.is_empty()),
            error: reading.as_ref().err().map(|failure| failure.describe("en")),
            duration_ms: started.elapsed().as_millis() as u64,
        })?;
        Ok(reading)
    }

    /// Runs a program to its end. Past the deadline, it and all that it started are killed.
    pub async fn finish(
        &self,
        agent: &Agent,
        policy: &Policy,
        program: Program,
        timeout: Duration,
    ) -> Result<Finished, Failure> {
        let process = self.world.spawn(policy, program).await;
        let process = process.map_err(|error| Failure::NotStarted(error.to_string()))?;
        let mut running = Running::new(process, &self.spill, MAX_OUTPUT_MIB << 20);
        match tokio::time::timeout(timeout, running.exit()).await {
            Err(_) => Err(Failure::TimedOut(timeout)),
            Ok(Exit::Signal(signal)) => Err(Failure::Killed(signal)),
            Ok(Exit::Code(code)) => {
                let result = running.result();
                // Masked before it is cut for a summary, since half a secret is not recognised.
                let stderr =
                    agent.kernel().redact(&result.stderr.text).unwrap_or(result.stderr.text);
                let tidy = |text: &str| text.trim_start_matches('\u{FEFF}').trim().to_owned();
                Ok(Finished { code, stdout: tidy(&result.stdout.text), stderr: tidy(&stderr) })
            }
        }
    }
}

/// A path from the config, made absolute.
pub(crate) fn located(launch: &Launch, path: &Path) -> PathBuf {
    let path = match (path.strip_prefix("~"), &launch.user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => launch.workspace.join(path),
    };
    path.components().collect()
}

/// Where `PATH` would have a program of that name looked for.
pub(crate) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().filter(|_| !name.contains('/')).map(move |folder| folder.join(name))
}

fn start_of(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handler {
    turn: u64,
    point: Event,
    /// Pairs a result with its start.
    handler_id: String,
}

#[derive(Serialize, Deserialize)]
struct Invoked {
    #[serde(flatten)]
    handler: Handler,
    dialect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<String>,
    command: String,
}

impl PluginEvent for Invoked {
    const KIND: &str = "hook/invoked";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ended {
    #[serde(flatten)]
    handler: Handler,
    decision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr_summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    duration_ms: u64,
}

impl PluginEvent for Ended {
    const KIND: &str = "hook/result";
}
