//! `send_message`, `interrupt_agent` and `list_agents`.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::tool::invalid_arguments;
use kernel::{
    Agent, Context, Effect, Fault, NoConfig, Output, Plugin, Result, Tool, ToolContext, need,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Agents, Handover, HandoverForm};

use super::roster;
use crate::children::{Children, Life, Subagents, label_of};

const MAX_MESSAGE_BYTES: usize = 256 * 1024;

pub(crate) struct ControlTools;

impl Plugin for ControlTools {
    const NAME: &str = "tool-subagent-control";
    const NEEDS: &[&str] = &[need::<Children>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.tool(SendMessage(ctx.service()?))?;
        ctx.tool(InterruptAgent(ctx.service()?))?;
        ctx.tool(ListAgents(ctx.service()?))
    }
}

/// Those that are open, oldest first.
fn descendants(agent: &Agent) -> Vec<Agent> {
    let mut agents = agent.kernel().agents();
    agents.retain(|other| other.ancestors().any(|above| above.id() == agent.id()));
    agents
}

fn unknown(id: &str) -> Fault {
    Fault::new("UNKNOWN_AGENT", format!("you have no subagent {id:?}"))
        .hint("list_agents shows them.")
}

struct SendMessage(Arc<Children>);

#[derive(Deserialize, JsonSchema)]
struct SendArgs {
    #[serde(alias = "subagent_id")]
    agent_id: String,
    message: String,
}

impl Tool for SendMessage {
    const NAME: &str = "send_message";
    const DESCRIPTION: &str = "Steer a subagent that is at work, give a settled one more to do, or tell your parent something.";
    type Args = SendArgs;

    fn effect(&self, _: &SendArgs) -> Effect {
        Effect::Session
    }

    async fn call(
        &self,
        cx: &ToolContext,
        SendArgs { agent_id: id, message }: SendArgs,
    ) -> Result<Output> {
        if message.trim().is_empty() || message.len() > MAX_MESSAGE_BYTES {
            return Err(invalid_arguments(
                "`message` must be text of at most 256 KiB, and not blank",
            ));
        }
        let (agent, text) = (&cx.agent, format!("Agent {} says:\n{message}", cx.agent.id()));
        match agent.parent().filter(|parent| parent.id() == id) {
            Some(parent) if parent.is_running() => {
                _ = parent.steer(UserMessage::news(Self::NAME, text))?
            }
            Some(parent) => _ = parent.inject(UserMessage::news(Self::NAME, text))?,
            None => self.send_down(cx, &id, UserMessage::news(Subagents::NAME, text)).await?,
        }
        if let Some(to) = agent.kernel().agents().iter().find(|other| other.id() == id) {
            Handover { from: agent.id(), to, form: HandoverForm::Message, text: &message }
                .announce();
        }
        Ok(Output::text(format!("message delivered to agent {id}"))
            .with_value(json!({"agentId": id})))
    }
}

impl SendMessage {
    async fn send_down(&self, cx: &ToolContext, id: &str, message: UserMessage) -> Result<()> {
        if let Some(open) = descendants(&cx.agent).iter().find(|child| child.id() == id) {
            if Life::deliver(open, message.clone())? {
                return Ok(());
            }
            open.local::<Life>().closed.cancelled().await;
        }
        roster::member(&cx.agent, id).ok_or_else(|| unknown(id))?;
        let child = self.0.reopen(&cx.agent, id).await?;
        let delivered = Life::deliver(&child, message);
        roster::run_in_background(self.0.clone(), cx, child);
        delivered.map(drop)
    }
}

struct InterruptAgent(Arc<Children>);

#[derive(Deserialize, JsonSchema)]
struct InterruptArgs {
    #[serde(alias = "subagent_id")]
    agent_id: String,
}

impl Tool for InterruptAgent {
    const NAME: &str = "interrupt_agent";
    const DESCRIPTION: &str =
        "Stop a subagent's work. What it has done so far is kept and reported.";
    type Args = InterruptArgs;

    fn effect(&self, _: &InterruptArgs) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.0.may_delegate(agent)
    }

    async fn call(
        &self,
        cx: &ToolContext,
        InterruptArgs { agent_id: id }: InterruptArgs,
    ) -> Result<Output> {
        let open = descendants(&cx.agent).into_iter().find(|child| child.id() == id);
        let text = match &open {
            Some(child) => {
                child.local::<Life>().interrupt.cancel();
                format!("interrupt requested for agent {id}")
            }
            None if roster::member(&cx.agent, &id).is_some() => {
                format!("agent {id} had already settled")
            }
            None => return Err(unknown(&id)),
        };
        Ok(Output::text(text).with_value(json!({"agentId": id, "wasRunning": open.is_some()})))
    }
}

struct ListAgents(Arc<Children>);

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    scope: Option<Scope>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Children,
    Descendants,
}

#[derive(Serialize)]
struct Listed {
    id: String,
    status: &'static str,
    label: String,
}

impl Tool for ListAgents {
    const NAME: &str = "list_agents";
    const DESCRIPTION: &str = "List your subagents, at work or settled.";
    type Args = ListArgs;

    fn effect(&self, _: &ListArgs) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.0.may_delegate(agent)
    }

    async fn call(&self, cx: &ToolContext, args: ListArgs) -> Result<Output> {
        let is_deep = args.scope == Some(Scope::Descendants);
        let open = if is_deep { descendants(&cx.agent) } else { cx.agent.children() };
        let running = open.iter().map(|it| Listed {
            id: it.id().into(),
            status: "running",
            label: label_of(it),
        });
        let parents = std::iter::once(&cx.agent).chain(open.iter().filter(|_| is_deep));
        let settled = parents
            .flat_map(roster::members)
            .filter(|(id, _)| open.iter().all(|it| it.id() != id))
            .map(|(id, member)| Listed { id, status: "inactive", label: member.label });
        let listed: Vec<_> = running.chain(settled).collect();
        let lines: Vec<_> = listed
            .iter()
            .map(|Listed { id, status, label }| format!("{id} [{status}] — {label}"))
            .collect();
        let text = if lines.is_empty() { "(no subagents)".into() } else { lines.join("\n") };
        Ok(Output::text(text).with_value(listed))
    }
}
