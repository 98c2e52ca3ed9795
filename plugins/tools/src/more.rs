//! Few, short tools: a request declares the everyday ones, and `more_tools` reaches the rest.
//!
//! The declared list is frozen with the session. A tool that arrives later is announced as news.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Assemble, Decision, PreExecute, PreStep, StepDecision};
use kernel::tool::{DynTool, ToolSpec, invalid_arguments};
use kernel::{
    Agent, Context, Effect, Entry, Fault, Output, Plugin, Point, Prompt, Result, Tool, ToolContext,
    async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use services::ToolMode;

/// A longer list of names is left to `more_tools` itself.
const MAX_NAMES_ANNOUNCED: usize = 40;

pub(crate) struct MorePlugin;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The tools that every request declares. The others cost no tokens until they are used.
    declare: Vec<String>,
    /// Whether the model calls tools itself, from `run_code` scripts, or both.
    mode: ToolMode,
}

impl Plugin for MorePlugin {
    const NAME: &str = "tools";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.provide(Arc::new(config.mode))?;
        let config = Arc::new(config);
        if config.mode.is_code_only() {
            ctx.on_first::<dyn PreExecute>(<dyn PreExecute>::TERMS, config.clone());
        }
        ctx.on::<dyn Assemble>(config.clone());
        ctx.on::<dyn PreStep>(config);
        ctx.tool(MoreTools)
    }
}

#[async_trait]
impl Assemble for Config {
    async fn assemble(&self, agent: &Agent, prompt: &mut Prompt) -> Result<()> {
        let is_code_only = self.mode.is_code_only() && declares(prompt, ToolMode::RUN_CODE);
        prompt.tools.retain(|ToolSpec { name, .. }| match &**name {
            _ if is_code_only => ToolMode::is_direct(name),
            MoreTools::NAME | ToolMode::RUN_CODE => true,
            _ => self.declare.contains(name),
        });
        if let Some(announcement) = announcement(agent, prompt) {
            prompt.system = format!("{}\n\n{announcement}", prompt.system);
        }
        Ok(())
    }
}

#[async_trait]
impl PreStep for Config {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let announcement = announcement(agent, &*agent.prompt().await?);
        Ok(announcement
            .map_or(StepDecision::Enter, |text| agent.keep_informed(MorePlugin::NAME, &text)))
    }
}

/// A session that began in another mode keeps its direct calls.
#[async_trait]
impl PreExecute for Config {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let name = &cx.call.name;
        if cx.call.parent.is_some()
            || ToolMode::is_direct(name)
            || declares(&*cx.agent.prompt().await?, MoreTools::NAME)
        {
            return Ok(Decision::Allow);
        }
        let unknown = Fault::new("UNKNOWN_TOOL", format!("unknown tool {name:?}"));
        Ok(Decision::Deny(unknown.hint(format!("In run_code, use `await tools.{name}(…)`."))))
    }
}

fn declares(prompt: &Prompt, tool: &str) -> bool {
    prompt.tools.iter().any(|spec| spec.name == tool)
}

fn undeclared(agent: &Agent, prompt: &Prompt) -> Vec<Arc<Entry<dyn DynTool>>> {
    let mut tools = agent.kernel().all::<dyn DynTool>().to_vec();
    tools.retain(|tool| !declares(prompt, tool.name()) && tool.is_available(agent));
    tools.sort_by(|a, b| a.name().cmp(b.name()));
    tools
}

fn announcement(agent: &Agent, prompt: &Prompt) -> Option<String> {
    if !declares(prompt, MoreTools::NAME) {
        return None;
    }
    let tools = undeclared(agent, prompt);
    let names = match tools.len() {
        0 => return None,
        1..=MAX_NAMES_ANNOUNCED => {
            tools.iter().map(|tool| tool.name()).collect::<Vec<_>>().join(", ")
        }
        count => format!("{count} tools"),
    };
    Some(format!("Also available, through {}: {names}.", MoreTools::NAME))
}

struct MoreTools;

#[derive(Deserialize, JsonSchema)]
struct MoreArgs {
    name: Option<String>,
    arguments: Option<Map<String, Value>>,
}

impl Tool for MoreTools {
    const NAME: &str = "more_tools";
    const DESCRIPTION: &str = "Reach tools that are not declared here. With no parameters it lists them; \
        with `name` it describes one; with `name` and `arguments` it calls it.";
    type Args = MoreArgs;

    fn effect(&self, _: &MoreArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: MoreArgs) -> Result<Output> {
        match (args.name.as_deref().filter(|name| !name.is_empty()), args.arguments) {
            (Some(Self::NAME), _) => Err(invalid_arguments("`name` must be another tool")),
            (Some(name), Some(arguments)) => services::relay(cx, name, &arguments.into()).await,
            (Some(name), None) => Ok(Output::text(json!(cx.agent.tool(name)?.spec()).to_string())),
            (None, _) => {
                let specs = undeclared(&cx.agent, &*cx.agent.prompt().await?)
                    .into_iter()
                    .map(|tool| tool.spec());
                let lines = specs.map(|spec| {
                    format!("{}: {}", spec.name, spec.description.lines().next().unwrap_or(""))
                });
                let list = lines.collect::<Vec<_>>().join("\n");
                Ok(Output::text(if list.is_empty() { "(no other tools)".into() } else { list }))
            }
        }
    }
}
