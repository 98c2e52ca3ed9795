//! `jackline task`. The doc comments are the help text.

use std::sync::Arc;

use clap::{Args, Subcommand};
use config::Override;
use gates::{Amendment, Author, Brief, Desk, Task};
use headless::Console;
use kernel::{Agent, Catalog, Result};
use serde_json::json;

use crate::cli::Layers;
use crate::status::{Reply, as_user};

const BY: Author = Author::User;

#[derive(Args)]
pub(crate) struct TasksArgs {
    #[command(subcommand)]
    action: Action,
    /// Print JSON lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Subcommand)]
enum Action {
    /// Start a task. Every session in this project is told of it, until it is closed
    Start {
        #[arg(required = true, value_name = "GOAL")]
        words: Vec<String>,
        #[command(flatten)]
        details: Details,
        /// Wait until this task is complete; repeatable
        #[arg(long, value_name = "ID")]
        depends_on: Vec<u64>,
        /// Where its commits belong [default: the branch that is checked out]
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,
    },
    /// Show a task and its score
    Status {
        /// [default: the active task]
        id: Option<u64>,
    },
    /// Change a task
    Update {
        /// [default: the active task]
        id: Option<u64>,
        #[command(flatten)]
        details: Details,
        /// Remove the acceptance command or blocker with this text; repeatable
        #[arg(long, value_name = "TEXT")]
        remove: Vec<String>,
    },
    /// Run the checks and the active task's acceptance commands. Exits as a run does
    Verify {
        /// Accept tests that were removed, skipped or loosened
        #[arg(long)]
        allow_test_changes: bool,
    },
    /// Close the active task, if it passed `verify` on the files as they are
    Complete,
    /// Close a task unfinished. No file is changed
    Abort {
        /// [default: the active task]
        id: Option<u64>,
    },
    /// List this project's tasks. A star marks the active one
    List,
}

#[derive(Args)]
struct Details {
    /// A file, folder or glob that the task may change; repeatable
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// A command that has to pass, and after ` :: ` text that it must print; repeatable
    #[arg(long, value_name = "CMD")]
    accept: Vec<String>,
    /// Record a decision; repeatable
    #[arg(long, value_name = "TEXT")]
    decision: Vec<String>,
    /// Record what keeps the task from being completed; repeatable
    #[arg(long, value_name = "TEXT")]
    blocker: Vec<String>,
}

impl Details {
    fn removing(self, remove: Vec<String>) -> Amendment {
        let Self { scope, accept, decision: decisions, blocker: blockers } = self;
        Amendment { scope, accept, decisions, blockers, remove }
    }
}

pub(crate) async fn run(args: TasksArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let TasksArgs { action, json, layers } = args;
    let mut sources = layers.sources();
    if let Action::Verify { allow_test_changes: true } = action {
        let (origin, config) = ("--allow-test-changes".into(), json!({"allowTestChanges": true}));
        sources.overrides.push(Override { origin, row: "verify", config });
    }
    as_user(sources, json, catalog, console, async |agent| perform(action, agent).await).await
}

async fn perform(action: Action, agent: &Agent) -> Result<Reply> {
    let desk = Desk::new(agent, BY)?;
    // A task's files are those under the folder that it was started in.
    let folder = desk.folder()?.unwrap_or_else(|| agent.cwd().into());
    let there = Agent::unrecorded(agent.kernel(), folder);
    let task = match action {
        Action::Start { words, details, depends_on, branch } => {
            let brief = Brief { goal: words.join(" "), branch, depends_on };
            desk.start(brief, details.removing(Vec::new())).await?
        }
        Action::Status { id } => desk.get(id)?,
        Action::Update { id, details, remove } => desk.amend(id, details.removing(remove))?,
        Action::Complete => Desk::new(&there, BY)?.complete().await?,
        Action::Abort { id } => desk.abort(id)?,
        Action::Verify { .. } => {
            let verified = Desk::new(&there, BY)?.verify().await;
            there.close().await?;
            let (task, receipt) = verified?;
            let mut json = task.to_json();
            json["receipt"] = json!(receipt);
            let reply = Reply::new(task.findings(&receipt, BY), json);
            return Ok(Reply { exit_code: receipt.exit_code, ..reply });
        }
        Action::List => {
            let (tasks, active) = desk.list()?;
            let json = tasks.iter().map(|task| {
                let mut json = task.to_json();
                json["active"] = json!(Some(task.id()) == active);
                json
            });
            return Ok(Reply::lines(Task::table(&tasks, active, BY), json.collect()));
        }
    };
    Ok(Reply::new(task.report(BY), task.to_json()))
}
