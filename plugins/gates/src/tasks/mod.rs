//! `tasks`: a goal with a scope and acceptance commands, which outlasts sessions.
//!
//! Tasks are kept in the home, where the model's commands cannot reach. Checks are run by whoever
//! provides [`services::Checks`].

pub(crate) mod baseline;
mod board;
pub(crate) mod drift;
pub(crate) mod evidence;
pub(crate) mod guard;
pub(crate) mod place;
mod progress;
mod scope;
pub(crate) mod task;
mod tool;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Guard, PreStep, StepDecision};
use kernel::{
    Agent, Catalog, Context, NoConfig, Plugin, Result, Service, Store, ToolContext, async_trait,
    need,
};
use services::{Requirement, Requirements};
use syntax::shell::{Args, is_among};

use self::board::Shelf;
use self::place::{Place, own_commands};
pub use self::progress::Desk;
pub use self::task::{Amendment, Author, Brief, Task};
use self::task::{split_acceptance, users_own};

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(TasksPlugin).add(guard::TaskGuardPlugin).add(drift::DriftPlugin);
}

struct TasksPlugin;

impl Plugin for TasksPlugin {
    const NAME: &str = "tasks";
    const NEEDS: &[&str] = &[need::<dyn Store>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let tasks = Arc::new(Tasks { shelf: Shelf(ctx.storage()?) });
        ctx.on::<dyn PreStep>(tasks.clone());
        ctx.on::<dyn Guard>(tasks.clone());
        ctx.register::<dyn Requirements>(tasks.clone());
        ctx.tool(tool::TaskTool)?;
        ctx.provide(tasks)
    }
}

pub(crate) struct Tasks {
    shelf: Shelf,
}

impl Service for Tasks {
    const NAME: &str = "tasks";
}

impl Tasks {
    fn active(&self, agent: &Agent) -> Result<Option<Arc<Task>>> {
        self.shelf.active(agent)
    }
}

/// The active task as of this step. There is none while the row `tasks` is disabled.
pub(crate) fn active(agent: &Agent) -> Result<Option<Arc<Task>>> {
    agent.kernel().service::<Tasks>().map_or(Ok(None), |tasks| tasks.active(agent))
}

/// Says `fact` if the model does not know it. Once there is none, says `farewell` if it knew one.
pub(crate) fn inform(
    agent: &Agent,
    topic: &str,
    fact: Option<String>,
    farewell: &str,
) -> StepDecision {
    match fact {
        Some(fact) => agent.keep_informed(topic, &fact),
        None if agent.state(|state| state.history.latest_news(topic).is_some()) => {
            agent.keep_informed(topic, farewell)
        }
        None => StepDecision::Enter,
    }
}

impl Task {
    /// The absolute path of its folder.
    fn home(&self, agent: &Agent) -> PathBuf {
        Place::of(agent).root.join(&self.folder).components().collect()
    }

    /// Whether an absolute path is in the project, and outside the task's scope if it has one.
    pub(crate) fn excludes(&self, agent: &Agent, path: &Path) -> bool {
        !self.scope.globs.is_empty()
            && path.starts_with(Place::of(agent).root)
            && !path.strip_prefix(self.home(agent)).is_ok_and(|path| self.scope.holds(path))
    }
}

#[async_trait]
impl PreStep for Tasks {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        // The user may change an active task at any time. A new one is noticed when they speak.
        let seen = if incoming.iter().any(UserMessage::is_human) {
            None
        } else {
            Some(self.active(agent)?)
        };
        let task = match seen {
            Some(None) => None,
            _ => self.shelf.look_again(agent)?,
        };
        let means = if agent.is_hosted() { "`jackline task`" } else { "the `task` tool" };
        let fact = task.map(|task| {
            format!(
                "This project has an active task.\n{}\n\
                 Its acceptance commands are run when you stop. With {means} you can record \
                 decisions and blockers (`update`), then `verify` and `complete` it.",
                task.outline(Author::Model)
            )
        });
        Ok(inform(agent, TasksPlugin::NAME, fact, "No task is active now."))
    }
}

/// Under another harness the model has no `task` tool, and its shell may reach the home. It can
/// use the command line, but not to get out of the task that is active.
impl Guard for Tasks {
    fn check(&self, cx: &ToolContext) -> Result<()> {
        let escapes = |words: &Vec<String>| {
            let (_, words) = Args::leading(words, "patch profile");
            let undoes = Args::parse(words, "").has("scope remove");
            words.first().is_some_and(|action| undoes || is_among(action, "start abort"))
        };
        if cx.agent.is_hosted()
            && own_commands(cx, "task").iter().any(escapes)
            && let Some(task) = self.active(&cx.agent)?
        {
            return Err(users_own(&format!("task {}", task.id)));
        }
        Ok(())
    }
}

impl Requirements for Tasks {
    fn required(&self, agent: &Agent) -> Result<Vec<Requirement>> {
        // A worktree holds only a part of the work.
        let task = self.active(agent)?.filter(|_| !services::is_in_worktree(agent));
        let Some(task) = task else { return Ok(Vec::new()) };
        let requirements = task.acceptance.iter().map(|item| {
            let (command, expected) = split_acceptance(&item.text);
            Requirement {
                command: command.into(),
                folder: task.home(agent),
                expected: expected.map(Into::into),
                by_user: item.by == Author::User,
            }
        });
        Ok(requirements.collect())
    }
}
