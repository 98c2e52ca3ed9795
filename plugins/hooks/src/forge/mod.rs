//! `forge-quality`: drives a `forge` binary. All judging is Forge's; whatever goes wrong with it
//! lets the work through, and is counted.

mod batching;
mod listeners;
mod roster;
mod status;
mod verdict;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::world::{Mode, Policy, Program};
use kernel::{Agent, Context, Plugin, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::batching::Batching;
use self::roster::{Group, ROSTER};
use self::status::{GroupRun, History, Status};
use self::verdict::Verdict;
use crate::event::{Event, with};
use crate::runner::{self, Failure, Run, Runner, located};
use crate::session::Sessions;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const BATCH: &str = "batch";

pub(crate) struct ForgePlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The program. By default `$FORGE_BIN`, else `forge` in `PATH`.
    forge_bin: Option<String>,
    /// For each hook, or each batch.
    timeout_ms: u64,
    /// How long the first step waits for the session-start hooks.
    start_wait_ms: u64,
    /// Whether a group of hooks runs in one process.
    batch: Batch,
    /// The version of Forge that `batch: auto` batches for.
    batch_version: Option<String>,
    /// Folders outside the workspace that Forge may write.
    state_dirs: Vec<PathBuf>,
    /// Whether a new session says that Forge is at work, and mentions its skills.
    welcome: bool,
    /// Accepted for Forge's own patches. No outside host is ever asked.
    check_latest: bool,
    enabled: bool,
    /// The language of this row's messages.
    locale: Locale,
    /// Reports each failure of Forge as it happens.
    debug: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `auto`, `true` or `false`")]
enum Batch {
    Fixed(bool),
    Auto(Auto),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Auto {
    Auto,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Locale {
    Auto,
    En,
    Zh,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            forge_bin: None,
            timeout_ms: 30_000,
            start_wait_ms: 1500,
            batch: Batch::Auto(Auto::Auto),
            batch_version: None,
            state_dirs: vec!["~/.forge".into()],
            welcome: true,
            check_latest: true,
            enabled: true,
            locale: Locale::Auto,
            debug: false,
        }
    }
}

impl Plugin for ForgePlugin {
    const NAME: &str = "forge-quality";
    const NEEDS: &[&str] = runner::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if !config.enabled {
            return Ok(());
        }
        let runner = Runner::new(ctx, "forge", &config.state_dirs)?;
        let named = config.forge_bin.clone().or_else(|| env::var("FORGE_BIN").ok());
        let mut program = named.filter(|name| !name.is_empty()).unwrap_or_else(|| "forge".into());
        if program.contains('/') {
            program = located(&runner.launch, Path::new(&program)).to_string_lossy().into_owned();
        }
        let sessions = Sessions { row: ctx.id().into() };
        let forge = Arc::new(Forge { config, program, runner, sessions, state: Mutex::default() });
        ctx.command(Status(forge.clone()));
        listeners::register(ctx, forge);
        Ok(())
    }
}

struct Forge {
    config: Config,
    program: String,
    runner: Runner,
    sessions: Sessions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What `--version` printed.
    probe: Option<Result<String, Failure>>,
    batching: Batching,
    history: History,
    has_offered_skills: bool,
}

impl Forge {
    fn locale(&self) -> String {
        match (&self.config.locale, env::var("FORGE_DSH_LOCALE")) {
            (Locale::Zh, _) => "zh".into(),
            (Locale::Auto, Ok(name)) if name.starts_with("zh") => "zh".into(),
            (Locale::Auto, Err(_)) => rust_i18n::locale().to_string(),
            (Locale::En | Locale::Auto, _) => "en".into(),
        }
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.config.timeout_ms)
    }

    /// Its gates need no network.
    fn offline_policy(&self, agent: &Agent) -> Policy {
        let mut policy = self.runner.sandbox.policy(agent);
        policy.network &= policy.mode == Mode::DangerFullAccess;
        policy
    }

    /// Asks for the version, until there has been an answer.
    async fn probe(&self, agent: &Agent) -> Result<String, Failure> {
        if let Some(Ok(version)) = &self.state.lock().probe {
            return Ok(version.clone());
        }
        let argv = vec![self.program.clone(), "--version".into()];
        let program = Program { argv, cwd: agent.cwd().into(), env: Vec::new(), stdin: Vec::new() };
        let (policy, timeout) = (self.offline_policy(agent), self.timeout().min(PROBE_TIMEOUT));
        let probe = self.runner.finish(agent, &policy, program, timeout).await.and_then(|it| {
            let version = it.stdout.lines().next().unwrap_or_default();
            if it.code == 0 { Ok(version.to_owned()) } else { Err(it.failure()) }
        });
        self.state.lock().probe = Some(probe.clone());
        probe
    }

    /// To a Forge whose matchers differ from ours, a batch is an empty group: a silent allow.
    fn wants_batches(&self) -> bool {
        match (&self.config.batch, &self.state.lock().probe) {
            (Batch::Fixed(choice), _) => *choice,
            (Batch::Auto(_), Some(Ok(printed))) => {
                let mut words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
                words.any(|word| Some(word) == self.config.batch_version.as_deref())
            }
            (Batch::Auto(_), _) => false,
        }
    }

    /// Runs the group for an event, and for our name of its tool if it has one.
    async fn hear(
        &self,
        agent: &Agent,
        event: Event,
        tool: Option<&str>,
        details: impl FnOnce() -> Value,
    ) -> Result<Verdict> {
        // Under `jackline hook`, the host has its own wiring to Forge.
        let Some(index) = roster::find(event, tool).filter(|_| !agent.is_hosted()) else {
            return Ok(Verdict::default());
        };
        let (group, started) = (&ROSTER[index], Instant::now());
        let input = event.input(agent, with(json!({"forge_agent": "dsh"}), details()));
        let mut policy = self.offline_policy(agent);
        if !self.runner.names_models_file(agent, std::slice::from_ref(&self.program)).await {
            self.runner.grant_state(&mut policy).await;
        }
        let mut run = GroupRun {
            group,
            time: Duration::ZERO,
            blocker: None,
            fell_back: None,
            lost: Vec::new(),
        };
        let mut all = Verdict::default();

        let is_batched = self.wants_batches() && self.state.lock().batching.allows(index, started);
        if is_batched {
            let outcome = self.run(agent, group, BATCH, &input, &policy).await?;
            self.state.lock().batching.note(index, outcome.as_ref().err(), Instant::now());
            match outcome {
                Ok(verdict) => {
                    (run.blocker, all) = (verdict.block.as_ref().map(|_| BATCH), verdict)
                }
                Err(failure) => run.fell_back = Some(failure),
            }
        }
        // A batch that failed is no allow.
        if !is_batched || run.fell_back.is_some() {
            for hook in group.hooks.split(' ') {
                match self.run(agent, group, hook, &input, &policy).await? {
                    Ok(Verdict { block: None, context }) => all.context.extend(context),
                    Ok(Verdict { block, .. }) => {
                        (run.blocker, all.block) = (Some(hook), block);
                        break;
                    }
                    Err(failure) => run.lost.push((hook, failure)),
                }
            }
        }
        self.sessions.with(agent.root(), |it| it.lost_runs += usize::from(!run.lost.is_empty()));
        run.time = started.elapsed();
        self.state.lock().history.add(run);
        Ok(all)
    }

    async fn run(
        &self,
        agent: &Agent,
        &Group { event, matcher, .. }: &Group,
        hook: &str,
        input: &Value,
        policy: &Policy,
    ) -> Result<Result<Verdict, Failure>> {
        let mut argv = vec![self.program.clone(), "hook".into(), hook.into()];
        if hook == BATCH {
            argv.extend(["--event".into(), event.to_string()]);
            argv.extend(
                ["--matcher", matcher].into_iter().filter(|_| !matcher.is_empty()).map(Into::into),
            );
        }
        let (command, policy, timeout) = (&argv.join(" "), policy.clone(), self.timeout());
        let run = Run { event, matcher, command, argv, env: Vec::new(), input, policy, timeout };
        let outcome = self.runner.run(agent, run, Verdict::read).await?;
        if let (Err(failure), true) = (&outcome, self.config.debug) {
            let locale = &self.locale();
            let cause = failure.describe(locale);
            agent.kernel().notice(&t!("forge.lost", locale = locale, hook = hook, cause = cause));
        }
        Ok(outcome)
    }
}
