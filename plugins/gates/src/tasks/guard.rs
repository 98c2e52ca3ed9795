//! `task-guard`: edits outside the active task's scope and, if it blocks, edits with no task.

use std::path::Path;
use std::sync::Arc;

use kernel::points::{Decision, PostExecute, PreExecute, Review};
use kernel::{Agent, Context, Effect, Output, Plugin, Result, ToolContext, async_trait};

use super::place::{Place, landing, listed};
use super::{Author, Task, active};
use crate::edits::Advising;
use crate::gate::{Concern, Gate, Level};
use crate::phrase::phrase;
use crate::sentinel::{self, Strays};

const CODE: &str = "TASK_GUARD";

pub(crate) struct TaskGuardPlugin;

impl Plugin for TaskGuardPlugin {
    const NAME: &str = "task-guard";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        let Some(gate) = Gate::open(ctx, Self::NAME, config.level) else { return Ok(()) };
        let guard = Arc::new(TaskGuard(gate));
        ctx.on::<dyn PreExecute>(guard.clone());
        ctx.on::<dyn PostExecute>(guard);
        Ok(())
    }
}

struct TaskGuard(Gate);

impl TaskGuard {
    fn has_a_say(&self, task: Option<&Task>) -> bool {
        task.map_or(self.0.level == Level::Block, |task| !task.scope.globs.is_empty())
    }
}

fn objects(agent: &Agent, task: Option<&Task>, path: &Path) -> bool {
    match task {
        Some(task) => task.excludes(agent, path),
        None => path.strip_prefix(Place::of(agent).root).is_ok_and(syntax::is_source),
    }
}

fn finding(task: Option<&Task>, paths: &str) -> Concern {
    match task {
        Some(task) => out_of_scope(task, paths),
        None => Concern::new(CODE, phrase!("task.needed", paths = paths))
            .hint("Start one with the `task` tool: action `start`, with a `goal`."),
    }
}

pub(crate) fn out_of_scope(task: &Task, paths: &str) -> Concern {
    let (id, globs) = (task.id, task.scope.globs.join(", "));
    let message = phrase!("task.out_of_scope", id = id, globs = globs, paths = paths);
    Concern::new(CODE, message).hint(match task.scope.by {
        Author::User => "Keep to it, or say in your answer why the task needs more.",
        Author::Model => "Keep to it, or widen it with the `task` tool.",
    })
}

#[async_trait]
impl PreExecute for TaskGuard {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let Effect::Write { path } = &cx.call.effect else { return Ok(Decision::Allow) };
        let (agent, task) = (&cx.agent, active(&cx.agent)?);
        let task = task.as_deref();
        if !self.has_a_say(task) {
            return Ok(Decision::Allow);
        }
        let path = landing(agent, path);
        if !objects(agent, task, &path) {
            return Ok(Decision::Allow);
        }
        let shown = listed([path.strip_prefix(agent.cwd()).unwrap_or(&path)]);
        self.0.before(agent, &shown, finding(task, &shown))
    }
}

#[async_trait]
impl PostExecute for TaskGuard {
    async fn review(&self, cx: &ToolContext, _: &mut Output) -> Result<Review> {
        if !matches!(cx.call.effect, Effect::Shell { .. } | Effect::Unknown) {
            return Ok(Review::Accept);
        }
        let (agent, task) = (&cx.agent, active(&cx.agent)?);
        let task = task.as_deref();
        if !self.has_a_say(task) || (task.is_some() && sentinel::quarantines(agent)) {
            return Ok(Review::Accept);
        }
        match Strays::of(cx, |path| objects(agent, task, path))? {
            Some(strays) => self.0.after(agent, &strays.listed(), &finding(task, &strays.listed())),
            None => Ok(Review::Accept),
        }
    }
}
