//! `hooks-claude-code` and `hooks-codex`: the command hooks that a user has set up for those hosts.

mod answer;
mod dialect;
mod listeners;
mod matcher;
mod protect;
mod settings;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use kernel::world::Mode;
use kernel::{Agent, Context, Plugin, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{Capture, project_root};

use self::answer::{Answer, Stance};
use self::dialect::Dialect;
use self::matcher::Subject;
pub use self::settings::project_files;
use self::settings::{Action, Hook, Settings};
use crate::event::{Event, permission_mode, with};
use crate::runner::{self, Failure, Run, Runner, located};
use crate::session::Sessions;

/// Of one text from a hook. The rest goes to a spill file.
const MAX_TEXT_BYTES: usize = 10_000;

const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);
const END_TIMEOUT: Duration = Duration::from_millis(1500);

const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";

pub(crate) struct ClaudeCodePlugin;
pub(crate) struct CodexPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The one file to read, instead of the host's usual ones. A relative path needs trust.
    config_path: Option<PathBuf>,
    /// Folders outside the workspace that the user's own hooks may write.
    state_dirs: Vec<PathBuf>,
    /// Lets the user's own PermissionRequest hooks approve calls, and not only refuse them.
    may_approve: bool,
    /// For a hook that sets no `timeout`.
    default_timeout_ms: u64,
    /// How much of a hook's stderr the log keeps.
    stderr_summary_max_chars: usize,
    /// The value of `CLAUDE_PROJECT_DIR`. By default, the project's root.
    project_dir: Option<PathBuf>,
    /// The value of `CLAUDE_PLUGIN_ROOT`.
    plugin_root: Option<PathBuf>,
    /// What hooks are told the model is. By default, the one in use.
    model: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            config_path: None,
            state_dirs: Vec::new(),
            may_approve: false,
            default_timeout_ms: 600_000,
            stderr_summary_max_chars: runner::SUMMARY_CHARS,
            project_dir: None,
            plugin_root: None,
            model: None,
        }
    }
}

impl Plugin for ClaudeCodePlugin {
    const NAME: &str = Dialect::ClaudeCode.plugin();
    const NEEDS: &[&str] = runner::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        load(ctx, Dialect::ClaudeCode, config)
    }
}

impl Plugin for CodexPlugin {
    const NAME: &str = Dialect::Codex.plugin();
    const NEEDS: &[&str] = runner::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        load(ctx, Dialect::Codex, config)
    }
}

fn load(ctx: &Context, dialect: Dialect, config: Config) -> Result<()> {
    let mut runner = Runner::new(ctx, dialect.name(), &config.state_dirs)?;
    runner.summary_chars = config.stderr_summary_max_chars;
    let sources = settings::sources(dialect, &runner.launch, config.config_path.as_deref());
    let Settings { hooks, notices } = Settings::read(dialect, &runner.launch, &sources)?;
    protect::register(ctx, &runner, sources.into_iter().map(|source| source.path).collect());
    if !hooks.is_empty() || !notices.is_empty() {
        let sessions = Sessions { row: ctx.id().into() };
        let said = Mutex::default();
        listeners::register(ctx, Hooks { dialect, config, hooks, notices, runner, sessions, said });
    }
    Ok(())
}

struct Hooks {
    dialect: Dialect,
    config: Config,
    hooks: Vec<Hook>,
    /// What was left out of the settings.
    notices: Vec<String>,
    runner: Runner,
    sessions: Sessions,
    said: Mutex<HashSet<String>>,
}

impl Hooks {
    fn has(&self, event: Event) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    /// Runs the event's hooks side by side, and passes their messages on to the person.
    async fn hear(
        self: &Arc<Self>,
        agent: &Agent,
        event: Event,
        subject: Subject<'_>,
        details: impl FnOnce() -> Value,
    ) -> Result<Answer> {
        let mut chosen: Vec<usize> = (0..self.hooks.len()).collect();
        chosen.retain(|index| {
            let hook = &self.hooks[*index];
            hook.event == event && hook.matcher.matches(self.dialect, subject)
        });
        // Under `jackline hook`, the host runs its hooks itself.
        if chosen.is_empty() || agent.is_hosted() {
            return Ok(Answer::default());
        }
        let input = self.input(agent, event, details());
        let mut actions = Vec::new();
        chosen.retain(|index| {
            let Hook { condition, action, .. } = &self.hooks[*index];
            let applies =
                condition.as_ref().is_none_or(|it| it.holds(subject, &input["tool_input"]));
            let is_new = applies && !actions.contains(&action);
            actions.extend(is_new.then_some(action));
            is_new
        });
        // At the end of the session there is no later step to report to.
        let (detached, awaited): (Vec<_>, Vec<_>) = chosen
            .into_iter()
            .partition(|it| self.hooks[*it].is_async && event != Event::SessionEnd);
        for index in detached {
            let (hooks, owner, input) = (self.clone(), agent.clone(), input.clone());
            self.sessions.detach(agent, async move {
                // A log that fails stops the turn at its next event.
                if let Ok(answer) = hooks.run(&owner, &hooks.hooks[index], &input).await {
                    let _ = hooks.sessions.inject(&owner, event, &answer.context);
                }
            });
        }
        let runs = awaited.into_iter().map(|index| self.run(agent, &self.hooks[index], &input));
        let mut all = Answer::default();
        try_join_all(runs).await?.into_iter().for_each(|answer| all.join(answer));
        Ok(all)
    }

    fn input(&self, agent: &Agent, event: Event, details: Value) -> Value {
        let mode = permission_mode(&self.runner.sandbox.policy(agent));
        let mut more = json!({"permission_mode": mode});
        if self.dialect == Dialect::Codex || event == Event::SessionStart {
            let model = self.config.model.clone().or_else(|| Some(agent.route().ok()?.model));
            more["model"] = model.unwrap_or_default().into();
        }
        if self.dialect == Dialect::Codex {
            let turn = agent.position().turn.to_string();
            more = with(more, json!({"turn_id": turn, "transcript_path": null}));
        }
        event.input(agent, with(more, details))
    }

    async fn run(&self, agent: &Agent, hook: &Hook, input: &Value) -> Result<Answer> {
        let Hook { event, action: Action::Command { command, args }, .. } = hook else {
            let reasons = vec!["It is a prompt or agent hook, and those are not run here.".into()];
            return Ok(Answer { stance: Stance::Ask, reasons, ..Answer::default() });
        };
        let (event, env) = (*event, self.environment(agent));
        let (argv, words) = match args {
            Some(args) => {
                let argv = [command].into_iter().chain(args).map(|word| expanded(word, &env));
                (argv.clone().collect(), argv.collect())
            }
            None => {
                let words = shlex::split(command).unwrap_or_default();
                let words = words.iter().map(|word| expanded(word.trim_end_matches(';'), &env));
                (vec!["bash".into(), "-c".into(), command.clone()], words.collect())
            }
        };
        let may_approve = self.config.may_approve && event == Event::PermissionRequest;
        let is_users = (may_approve || self.runner.has_state_dirs())
            && self.is_users(agent, hook, command, words).await;
        let mut policy = self.runner.sandbox.policy(agent);
        // The last look at protected files is over, and the receipt is written.
        if event == Event::SessionEnd && policy.mode == Mode::WorkspaceWrite {
            policy.mode = Mode::ReadOnly;
            policy.writable.clear();
        }
        if is_users {
            self.runner.grant_state(&mut policy).await;
        }
        let (matcher, timeout) = (&hook.matcher_text, self.timeout(hook));
        let run = Run { event, matcher, command, argv, env, input, policy, timeout };
        let read = |finished: &_| Answer::read(self.dialect, event, finished);
        let mut answer = self.runner.run(agent, run, read).await?.unwrap_or_else(|failure| {
            self.report(agent, event, command, &failure);
            Answer::default()
        });
        if event == Event::PermissionRequest
            && answer.stance == Stance::Allow
            && !(may_approve && is_users)
        {
            self.say_once(
                agent,
                &t!("hook.may_not_approve", command = command, row = self.sessions.row),
            );
            answer.stance = Stance::Pass;
        }
        for text in
            [&mut answer.reasons, &mut answer.context, &mut answer.messages].into_iter().flatten()
        {
            *text = self.bounded(text);
        }
        answer.messages.iter().for_each(|message| agent.kernel().notice(message));
        Ok(answer)
    }

    /// Whether the model can change neither the file that defines the hook nor one that it names.
    async fn is_users(
        &self,
        agent: &Agent,
        hook: &Hook,
        command: &str,
        mut words: Vec<String>,
    ) -> bool {
        words.push(hook.file.to_string_lossy().into_owned());
        !command.contains("--show-toplevel") && !self.runner.names_models_file(agent, &words).await
    }

    fn environment(&self, agent: &Agent) -> Vec<(String, String)> {
        let Runner { launch, .. } = &self.runner;
        let configured = |path: &Option<PathBuf>| path.as_ref().map(|path| located(launch, path));
        let project = configured(&self.config.project_dir);
        let variables = [
            (PROJECT_DIR, project.or_else(|| Some(project_root(agent.cwd()).into()))),
            ("CLAUDE_PLUGIN_ROOT", configured(&self.config.plugin_root)),
            ("HOME", launch.user_home.clone()),
            ("PWD", Some(agent.cwd().into())),
        ];
        let set = variables.into_iter().filter_map(|(name, path)| Some((name, path?)));
        set.map(|(name, path)| (name.into(), path.to_string_lossy().into_owned())).collect()
    }

    fn timeout(&self, hook: &Hook) -> Duration {
        let usual = Duration::from_millis(self.config.default_timeout_ms);
        hook.timeout.unwrap_or(match (hook.event, self.dialect) {
            (Event::SessionEnd, _) => usual.min(END_TIMEOUT),
            (Event::UserPromptSubmit, Dialect::ClaudeCode) => usual.min(PROMPT_TIMEOUT),
            _ => usual,
        })
    }

    fn bounded(&self, text: &str) -> String {
        let mut capture = Capture::new(self.runner.spill.clone(), MAX_TEXT_BYTES);
        capture.write(text.as_bytes());
        let kept = capture.stream();
        kept.marker().map_or_else(|| text.into(), |marker| format!("{}\n{marker}", kept.text))
    }

    fn report(&self, agent: &Agent, event: Event, command: &str, failure: &Failure) {
        let cause = failure.describe(&rust_i18n::locale());
        let mut notice =
            t!("hook.failed", event = event, command = command, cause = cause).into_owned();
        if ["Permission denied", "Operation not permitted"].iter().any(|sign| cause.contains(sign))
        {
            notice = format!("{notice}\n{}", t!("hook.sandboxed", row = self.sessions.row));
        }
        self.say_once(agent, &notice);
    }

    fn say_once(&self, agent: &Agent, notice: &str) {
        if self.said.lock().insert(notice.into()) {
            agent.kernel().notice(notice);
        }
    }
}

fn expanded(word: &str, env: &[(String, String)]) -> String {
    env.iter().fold(word.into(), |word: String, (name, value)| {
        word.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    })
}
