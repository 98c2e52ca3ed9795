//! The model's way to tasks.

use kernel::{Effect, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;

use super::progress::Desk;
use super::task::{Amendment, Author, Brief, Task};

const BY: Author = Author::Model;

pub(super) struct TaskTool;

#[derive(Deserialize, JsonSchema)]
pub(super) struct TaskArgs {
    action: Action,
    /// For status, update and abort. By default, the active task.
    id: Option<u64>,
    /// For start.
    #[serde(default)]
    goal: String,
    /// For start: tasks that have to be complete first.
    #[serde(default)]
    depends_on: Vec<u64>,
    #[serde(flatten)]
    amendment: Amendment,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Start,
    Status,
    Update,
    Verify,
    Complete,
    Abort,
    List,
}

impl Tool for TaskTool {
    const NAME: &str = "task";
    const DESCRIPTION: &str = "Keep a goal, scope, acceptance commands, decisions and blockers across sessions.\n\
        `verify` runs the checks and acceptance commands; `complete` needs a pass on the same files. \
        What the user set, you cannot change.";
    type Args = TaskArgs;

    /// Its commands run as calls of their own.
    fn effect(&self, _: &TaskArgs) -> Effect {
        Effect::Session
    }

    /// From a worktree, a task would be judged by files that the project may never get.
    fn is_available(&self, agent: &kernel::Agent) -> bool {
        !services::is_in_worktree(agent)
    }

    async fn call(&self, cx: &ToolContext, args: TaskArgs) -> Result<Output> {
        let TaskArgs { action, id, goal, depends_on, amendment } = args;
        // Some models fill in every parameter.
        let id = id.filter(|id| *id != 0);
        let desk = Desk::new(&cx.agent, BY)?;
        let task = match action {
            Action::Start => {
                desk.start(Brief { goal, branch: None, depends_on }, amendment).await?
            }
            Action::Update => desk.amend(id, amendment)?,
            Action::Complete => desk.complete().await?,
            Action::Abort => desk.abort(id)?,
            Action::Status => return Ok(Output::text(desk.get(id)?.report(BY))),
            Action::Verify => {
                let (task, receipt) = desk.verify().await?;
                return Ok(Output::text(task.findings(&receipt, BY)).with_value(task.to_json()));
            }
            Action::List => {
                let (tasks, active) = desk.list()?;
                return Ok(Output::text(Task::table(&tasks, active, BY)));
            }
        };
        // The rest of an active task is said before the next step.
        Ok(Output::text(task.summary(BY)).with_value(task.to_json()))
    }
}
