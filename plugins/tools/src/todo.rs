//! The model's todo list. The last write wins, and the session keeps it.

use std::collections::HashSet;
use std::sync::Arc;

use kernel::tool::invalid_arguments;
use kernel::{Agent, Context, Effect, Output, Plugin, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::Recap;

pub(crate) struct TodoPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    allow_parallel_in_progress: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { allow_parallel_in_progress: true }
    }
}

impl Plugin for TodoPlugin {
    const NAME: &str = "tool-todo";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.register::<dyn Recap>(Arc::new(Self));
        ctx.tool(TodoWrite(config))
    }
}

impl Recap for TodoPlugin {
    fn recap(&self, agent: &Agent) -> Option<String> {
        let todos: Vec<Todo> = agent.recall(Self::NAME, "todos")?;
        let lines = todos.iter().map(|todo| match todo.status {
            Status::Pending => format!("\n[ ] {}", todo.content),
            Status::InProgress => format!("\n[in progress] {}", todo.content),
            Status::Completed => format!("\n[done] {}", todo.content),
        });
        (!todos.is_empty()).then(|| format!("Your todo list:{}", lines.collect::<String>()))
    }
}

struct TodoWrite(Config);

#[derive(Deserialize, JsonSchema)]
struct TodoArgs {
    todos: Vec<Todo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Todo {
    content: String,
    status: Status,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

impl Tool for TodoWrite {
    const NAME: &str = "todo_write";
    const DESCRIPTION: &str = "Replace your todo list. Worth it only for work of many steps.";
    type Args = TodoArgs;

    fn effect(&self, _: &TodoArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, TodoArgs { todos }: TodoArgs) -> Result<Output> {
        let mut seen = HashSet::from([""]);
        if let Some(todo) = todos.iter().find(|todo| !seen.insert(todo.content.trim())) {
            return Err(invalid_arguments(format_args!(
                "the todo {:?} is blank or repeated",
                todo.content
            )));
        }
        let [pending, in_progress, completed] =
            [Status::Pending, Status::InProgress, Status::Completed]
                .map(|status| todos.iter().filter(|todo| todo.status == status).count());
        if in_progress > 1 && !self.0.allow_parallel_in_progress {
            return Err(invalid_arguments("only one todo may be in progress"));
        }
        cx.agent.remember(TodoPlugin::NAME, "todos", &todos)?;
        let counts = format!(
            "Updated todo list: {pending} pending, {in_progress} in progress, {completed} completed."
        );
        Ok(Output::text(counts).with_value(todos))
    }
}
