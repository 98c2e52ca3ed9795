//! `subagent` and `subagent_fork`.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::points::SessionStart;
use kernel::tool::invalid_arguments;
use kernel::{
    Agent, Context, Effect, Fault, NoConfig, Output, Plugin, Result, Tool, ToolContext, need,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use services::{Agents, Brief, Handover, HandoverForm};

use super::roster;
use crate::children::Children;

pub(crate) struct SubagentTool;

impl Plugin for SubagentTool {
    const NAME: &str = "tool-subagent";
    const NEEDS: &[&str] = &[need::<Children>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.on::<dyn SessionStart>(Arc::new(roster::Roll));
        ctx.tool(Start::<false>(ctx.service()?))
    }
}

pub(crate) struct ForkTool;

impl Plugin for ForkTool {
    const NAME: &str = "tool-subagent-fork";
    const NEEDS: &[&str] = &[need::<Children>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.tool(Start::<true>(ctx.service()?))
    }
}

struct Start<const IS_FORK: bool>(Arc<Children>);

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few words.
    description: Option<String>,
    prompt: String,
    /// By default its report comes later, as a message. False waits for it.
    run_in_background: Option<bool>,
    model: Option<String>,
    #[schemars(skip)]
    provider: Option<String>,
    /// The JSON Schema of an object to answer with.
    #[serde(alias = "output_schema", alias = "outputSchema")]
    schema: Option<Map<String, Value>>,
    /// "worktree" gives it a checkout of its own, merged back at the end.
    isolation: Option<String>,
    read_only: Option<bool>,
    #[schemars(skip)]
    cwd: Option<PathBuf>,
}

impl<const IS_FORK: bool> Tool for Start<IS_FORK> {
    const NAME: &str = if IS_FORK { "subagent_fork" } else { "subagent" };
    const DESCRIPTION: &str = if IS_FORK {
        "Hand a task to an agent that starts with a copy of this conversation."
    } else {
        "Hand a self-contained task to a fresh agent, which sees only the prompt."
    };
    type Args = Args;

    /// The child's own calls are judged one by one, and several children may work side by side.
    fn effect(&self, _: &Args) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.0.may_delegate(agent)
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let in_background = args.run_in_background.unwrap_or(true);
        let brief = Brief { is_fork: IS_FORK, ..args.into_brief(&cx.agent)? };
        let prompt = brief.prompt.clone();
        let child = self.0.open(&cx.agent, brief).await?;
        let form = if IS_FORK { HandoverForm::Fork } else { HandoverForm::Prompt };
        Handover { from: cx.agent.id(), to: &child, form, text: &prompt }.announce();
        let id = child.id().to_owned();
        if in_background {
            roster::run_in_background(self.0.clone(), cx, child);
            let value = json!({"kind": "background", "agentId": id});
            return Ok(Output::text(format!("started subagent {id}")).with_value(value));
        }
        let report = roster::run_now(&self.0, &cx.agent, child, &cx.cancel).await?;
        let account = roster::account(&report);
        if report.trouble.is_some() {
            let message = format!("subagent {id} did not finish.\n{account}");
            // Going on in the same worktree mends no conflict.
            let hint = report.unmerged.is_none().then(|| "send_message makes it go on.".into());
            return Err(Fault { hint, ..Fault::new("SUBAGENT_FAILED", message) });
        }
        let value = json!({"kind": "foreground", "agentId": id, "text": report.text, "value": report.value});
        Ok(Output::text(account).with_value(value))
    }
}

impl Args {
    fn into_brief(self, parent: &Agent) -> Result<Brief> {
        let is_isolated = match self.isolation.as_deref() {
            Some("worktree") => true,
            None | Some("" | "none") => false,
            Some(_) => {
                return Err(invalid_arguments("`isolation` must be \"worktree\", or left out"));
            }
        };
        // A child's workspace is what it may write, so it stays the parent's.
        let folder = parent.resolve(&self.cwd.unwrap_or_default());
        let inside = folder.strip_prefix(parent.cwd()).ok();
        let prompt = match inside.filter(|inside| inside.iter().all(|name| name != "..")) {
            Some(inside) if inside.as_os_str().is_empty() => self.prompt,
            Some(inside) => format!("{}\n\nWork in the folder {}.", self.prompt, inside.display()),
            None => return Err(invalid_arguments("`cwd` must be inside the workspace")),
        };
        Ok(Brief {
            label: self.description.unwrap_or_default(),
            prompt,
            provider: self.provider,
            model: self.model,
            schema: self.schema.filter(|schema| !schema.is_empty()).map(Value::Object),
            is_read_only: self.read_only.unwrap_or_default(),
            is_isolated,
            is_fork: false,
        })
    }
}
