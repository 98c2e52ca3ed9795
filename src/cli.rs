//! The command line. Its doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use config::{Override, Sources};
use kernel::{Fault, Result};
use serde_json::{Value, json};

use crate::doctor::DoctorArgs;
use crate::sessions::SessionsArgs;

/// The code of a fault that exits with 2.
pub(crate) const USAGE: &str = "USAGE";

const PROFILES: &[(&str, &str)] = &[
    (
        "advanced",
        concat!(include_str!("../profiles/headless.yml"), include_str!("../profiles/advanced.yml")),
    ),
    ("headless", include_str!("../profiles/headless.yml")),
    (
        "hook",
        concat!(include_str!("../profiles/headless.yml"), include_str!("../profiles/hook.yml")),
    ),
    ("minimal", include_str!("../profiles/minimal.yml")),
];

const E2B: &str = include_str!("../profiles/e2b.yml");

const MODES: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];

/// A coding agent for runs that nobody watches.
///
/// The answer goes to stdout, and all else to stderr. Exit codes: 0 verified, unchanged or
/// unverified; 1 error; 2 wrong usage; 3 failed; 4 needs review; 5 stopped; 130 interrupted.
#[derive(Parser)]
#[command(
    name = "jackline",
    version,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    // A subcommand that takes these has its own.
    mut_args = |arg| arg.global(false)
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
}

// Only the flags of the one that is named are built. A doc comment on a struct of flags would then
// replace its subcommand's help.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Watch a replayed model fix a small project. Needs no key
    Demo,
    /// Work at an objective in rounds, with a fresh agent in each, until the checks agree
    Ralph(Box<crate::orders::RalphArgs>),
    /// Run a script that starts agents and gathers their results
    Workflow(Box<crate::orders::WorkflowArgs>),
    /// Run a file of tasks, each in a worktree of its own, and print a JSON line with each patch
    ///
    /// A rerun skips what is finished. --max-cost is for all tasks together, and the other limits
    /// are for each attempt. The exit code is the first of 130, 1, 5, 3 and 4 that a task has.
    Batch(Box<crate::batch::BatchArgs>),
    /// Show what the last turn changed in this directory, as a patch
    Diff(crate::undo::DiffArgs),
    /// Take back the last turn that changed files here, and keep your own edits
    ///
    /// Again, it takes back the turn before. It exits with 4 if it had to leave something as it is.
    Undo(crate::undo::UndoArgs),
    /// Take back the last undo
    Redo(Layers),
    /// Run the checks and compare the tests with a commit, whoever changed the files
    Verify(Box<crate::verify::VerifyArgs>),
    /// Keep a goal with a scope and acceptance commands across sessions, and score the work
    #[command(disable_help_subcommand = true)]
    Task(Box<crate::tasks::TasksArgs>),
    /// Confine the model's changes in this project to some paths
    Freeze(crate::freeze::FreezeArgs),
    /// List and restore the changes that a freeze or the file sentinel put back
    #[command(disable_help_subcommand = true)]
    Quarantine(crate::freeze::QuarantineArgs),
    /// Show the gates, recent verdicts, time per interception point and the trend of scores
    Status(crate::status::StatusArgs),
    /// List, show and sum up what the judge was asked, and what was shortened
    #[command(disable_help_subcommand = true)]
    Judgments(crate::judgments::JudgmentsArgs),
    /// Give Claude Code, Codex or dsh the gates, snapshots and checks; reads their event on stdin
    #[command(disable_help_subcommand = true)]
    Hook(Box<crate::hook::HookArgs>),
    /// Show what a shell command would run and could destroy, without running it
    ///
    /// It exits with 3 if the command is a hazard.
    Explain(crate::explain::ExplainArgs),
    /// List a profile's plugins, and add or remove one
    #[command(disable_help_subcommand = true)]
    Plugin(crate::plugin::PluginArgs),
    /// Show this project's own settings, and let them count in full until they change
    Trust(crate::trust::TrustArgs),
    /// Check the config, the key, the endpoint and the sandbox, and say how to fix them
    Doctor(Box<DoctorArgs>),
    /// List, show, search, fork, export and remove sessions
    #[command(disable_help_subcommand = true)]
    Sessions(SessionsArgs),
}

#[derive(Args, Default)]
pub(crate) struct TaskArgs {
    /// What to do. `-` reads it from stdin; beside a task, a pipe on stdin is material for it
    #[arg(value_name = "TASK")]
    pub(crate) words: Vec<String>,
    /// Accept the files as they are, which closes the session's open findings
    #[arg(long, requires = "resume")]
    pub(crate) accept: bool,
    /// Play the model's side of a session log through the real tools
    #[arg(long, value_name = "LOG", conflicts_with = "model")]
    pub(crate) replay: Option<PathBuf>,
    /// Print every row and value with its origin, and exit
    #[arg(long)]
    pub(crate) dump_config: bool,
    /// Print the JSON Schema of patch files, and exit
    #[arg(long)]
    pub(crate) dump_config_schema: bool,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

// Flags of any run that has a session.
#[derive(Args, Default)]
pub(crate) struct RunArgs {
    /// Print events as JSON lines instead of the answer
    #[arg(long)]
    pub(crate) json: bool,
    /// Go on with this directory's newest session
    #[arg(long = "continue", short = 'c', group = "resume")]
    pub(crate) newest: bool,
    /// Go on with this session
    #[arg(long, value_name = "ID", group = "resume")]
    pub(crate) session_id: Option<String>,
    /// Also write the receipt as Markdown
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

impl RunArgs {
    pub(crate) fn resumes(&self) -> bool {
        self.newest || self.session_id.is_some()
    }
}

// Flags that choose the config's files.
#[derive(Args, Default)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Layers {
    /// The set of plugins: `headless` (default), `advanced`, `minimal`, or one of your own
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) profile: Option<String>,
    /// A further patch layer; repeatable
    #[arg(long, value_name = "FILE", global = true)]
    patch: Vec<PathBuf>,
}

impl Layers {
    pub(crate) fn sources(&self) -> Sources {
        let profile = self.profile.clone().unwrap_or_else(|| "headless".into());
        let (patches, overlays, overrides) = (self.patch.clone(), Vec::new(), Vec::new());
        Sources { profile, shipped: PROFILES, patches, overlays, overrides }
    }
}

// Flags that shape the config. Beyond the layers, each is sugar for a patch row.
#[derive(Args, Default)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Settings {
    #[command(flatten)]
    pub(crate) layers: Layers,
    /// Such as `deepseek-v4-pro`, `openai/ID` or `ollama/ID`
    #[arg(long, short, value_name = "[PROVIDER/]ID")]
    model: Option<String>,
    /// A command that has to pass, instead of the checks that are found; repeatable
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: Vec<String>,
    /// Let the model remove, skip or loosen tests
    #[arg(long)]
    allow_test_changes: bool,
    /// Exit with 3 if the changes could not be verified
    #[arg(long)]
    require_verified: bool,
    /// Stop before spending more US dollars than this [default: 10]
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    max_cost: Option<f64>,
    /// Stop after this many replies from the model
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Stop after this long: seconds, or such as `45m` or `8h`
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<f64>,
    /// What tools may write [default: workspace-write]
    #[arg(long, value_name = "MODE", value_parser = MODES)]
    permission_mode: Option<String>,
    /// Let tools write here too; repeatable
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Let tools read this hidden path; repeatable
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Approve commands that match, in advance. `*` is any text within one command; repeatable
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,
    /// Whether commands may use the network [default: on]
    #[arg(long, value_parser = ["on", "off"], value_name = "SWITCH")]
    network: Option<String>,
    /// Where tools and checks run. `e2b` needs E2B_API_KEY [default: local]
    #[arg(long, value_parser = ["local", "e2b"], value_name = "PLACE")]
    sandbox: Option<String>,
    /// On E2B, start with an empty workspace and bring nothing back
    #[arg(long)]
    no_sync: bool,
    /// Let a judge refine the rules: System One if TYPESAFE_API_KEY is set, else the run's model
    #[arg(long)]
    judge: bool,
    /// Make a plan and change nothing. The session stays so until --no-plan
    #[arg(long)]
    plan: bool,
    /// End plan mode
    #[arg(long, conflicts_with = "plan")]
    no_plan: bool,
}

impl Settings {
    pub(crate) fn sources(&self) -> Result<Sources> {
        let mut overrides = Vec::new();
        let mut set = |origin: &str, row, key: &str, value: Value| {
            if !value.is_null() && value != json!([]) {
                overrides.push(Override {
                    origin: origin.into(),
                    row,
                    config: json!({key: value}),
                });
            }
        };
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect();
        let inherited_mode =
            std::env::var("DSH_PERMISSION_MODE").ok().filter(|mode| !mode.is_empty());
        set("DSH_PERMISSION_MODE", "sandbox-policy", "mode", json!(inherited_mode));
        // A host's own mode is in its hooks' environment, and `minimal` is native already.
        let tools_mode = std::env::var("DSH_TOOLS_MODE").ok().filter(|mode| {
            let profile = self.layers.profile.as_deref();
            !matches!((profile, &**mode), (_, "") | (Some("hook"), _) | (Some("minimal"), "native"))
        });
        set("DSH_TOOLS_MODE", "tools", "mode", json!(tools_mode));
        set("--permission-mode", "sandbox-policy", "mode", json!(self.permission_mode));
        set("--add-dir", "sandbox-policy", "addDirs", paths(&self.add_dir));
        set("--allow-read", "sandbox-policy", "allowRead", paths(&self.allow_read));
        set("--network", "sandbox-policy", "network", json!(self.network));
        set("--no-sync", "e2b", "sync", json!(self.no_sync.then_some(false)));
        set("--judge", "judge", "enabled", json!(self.judge.then_some(true)));
        set("--plan", "plan-mode", "active", json!(self.plan.then_some(true)));
        set("--no-plan", "plan-mode", "active", json!(self.no_plan.then_some(false)));
        set("--check", "verify", "required", json!(self.check));
        set(
            "--allow-test-changes",
            "verify",
            "allowTestChanges",
            json!(self.allow_test_changes.then_some(true)),
        );
        set(
            "--require-verified",
            "verify",
            "requireVerified",
            json!(self.require_verified.then_some(true)),
        );
        set("--max-cost", "budget", "maxCost", json!(self.max_cost));
        // A limit that the user names is held against the worst case.
        set("--max-cost", "token-meter", "presumeCache", json!(self.max_cost.map(|_| false)));
        set("--max-steps", "budget", "maxSteps", json!(self.max_steps));
        set("--max-time", "budget", "maxTime", json!(self.max_time));
        set("--allow", "approval", "allow", json!(self.allow));
        if let Some(choice) = &self.model {
            let (provider, model) =
                choice.split_once('/').map_or((None, &**choice), |(a, b)| (Some(a), b));
            if model.is_empty() || provider == Some("") {
                return Err(Fault::new(USAGE, format!("--model {choice:?} is incomplete"))
                    .hint("Write PROVIDER/ID, such as `deepseek/deepseek-flash`."));
            }
            set("--model", "agent-default-model", "provider", json!(provider));
            set("--model", "agent-default-model", "model", json!(model));
            set("--model", "agent-default-model", "remember", json!(true));
        }
        let on_e2b = self.sandbox.as_deref() == Some("e2b");
        let overlays = on_e2b.then_some(("--sandbox e2b", E2B)).into_iter().collect();
        Ok(Sources { overlays, overrides, ..self.layers.sources() })
    }
}

pub(crate) fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount| (0.0..1e15).contains(amount))
        .ok_or("write a number such as 2.5")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let with_unit = || humantime::parse_duration(text).ok().map(|time| time.as_secs_f64());
    amount(text).ok().or_else(with_unit).ok_or("write seconds, or a time such as 45m or 8h")
}
