//! Few, short tools: a request declares the everyday ones, and `more_tools` reaches the rest.
//!
//! The declared list is frozen with the session. A tool that arrives later is announced as news.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Assemble, PreStep, StepDecision};
use kernel::tool::{DynTool, invalid_arguments};
use kernel::{
    Agent, Context, Effect, Entry, Output, Plugin, Prompt, Result, Tool, ToolContext, async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A longer list of names is left to `more_tools` itself.
const MAX_NAMES_ANNOUNCED: usize = 40;

pub(crate) struct MorePlugin;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The tools that every request declares. The others cost no tokens until they are used.
    declare: Vec<String>,
}

impl Plugin for MorePlugin {
    const NAME: &str = "tools";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let config = Arc::new(config);
        ctx.on::<dyn Assemble>(config.clone());
        ctx.on::<dyn PreStep>(config);
        ctx.tool(MoreTools)
    }
}

#[async_trait]
impl Assemble for Config {
    async fn assemble(&self, agent: &Agent, prompt: &mut Prompt) -> Result<()> {
        prompt
            .tools
            .retain(|tool| tool.name == MoreTools::NAME || self.declare.contains(&tool.name));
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

fn undeclared(agent: &Agent, prompt: &Prompt) -> Vec<Arc<Entry<dyn DynTool>>> {
    let mut tools = agent.kernel().all::<dyn DynTool>().to_vec();
    tools.retain(|tool| {
        prompt.tools.iter().all(|spec| spec.name != tool.name()) && tool.is_available(agent)
    });
    tools.sort_by(|a, b| a.name().cmp(b.name()));
    tools
}

fn announcement(agent: &Agent, prompt: &Prompt) -> Option<String> {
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
            (Some(name), Some(arguments)) => {
                cx.agent.call_tool(&cx.call.id, name, &arguments.into(), &cx.cancel).await
            }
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
