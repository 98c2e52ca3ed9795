//! `structured_output`: how a child that was given a schema answers.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Assemble, PreStep, StepDecision, StopDecision, Stopping, TurnStopping};
use kernel::tool::{DynTool, ToolSpec};
use kernel::{
    Agent, Context, Effect, Output, Plugin, Prompt, Result, Tool, ToolContext, async_trait,
};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use services::ObjectSchema;

use super::terms::Terms;
use super::{Subagents, is_assignment};

const ANSWER: &str = "answer";
const MAX_REMINDERS: u32 = 2;

pub(super) fn offer(ctx: &Context) -> Result<()> {
    ctx.on::<dyn Assemble>(Arc::new(StructuredOutput));
    ctx.on::<dyn PreStep>(Arc::new(StructuredOutput));
    ctx.on::<dyn TurnStopping>(Arc::new(StructuredOutput));
    ctx.tool(StructuredOutput)
}

pub(super) fn schema_of(agent: &Agent) -> Option<Value> {
    Terms::field(agent, "/brief/schema").filter(Value::is_object)
}

pub(super) fn answer_of(agent: &Agent) -> Option<Value> {
    agent.recall(Subagents::NAME, ANSWER)
}

pub(super) fn forget_answer(agent: &Agent) -> Result<()> {
    answer_of(agent).map_or(Ok(()), |_| agent.remember(Subagents::NAME, ANSWER, &Value::Null))
}

struct StructuredOutput;

impl Tool for StructuredOutput {
    const NAME: &str = "structured_output";
    const DESCRIPTION: &str = "Give your final result. It ends your work.";
    type Args = Map<String, Value>;

    fn effect(&self, _: &Self::Args) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        schema_of(agent).is_some()
    }

    async fn call(&self, cx: &ToolContext, answer: Self::Args) -> Result<Output> {
        let answer = Value::Object(answer);
        ObjectSchema::new(&schema_of(&cx.agent).unwrap_or_default())?.check(&answer)?;
        cx.agent.remember(Subagents::NAME, ANSWER, &answer)?;
        let mut output = Output::text("Recorded.");
        output.ends_turn = true;
        Ok(output)
    }
}

/// Its parameters differ from child to child.
#[async_trait]
impl Assemble for StructuredOutput {
    async fn assemble(&self, agent: &Agent, prompt: &mut Prompt) -> Result<()> {
        if let Some(parameters) = schema_of(agent) {
            prompt.tools.retain(|tool| tool.name != Self::NAME);
            prompt.tools.push(ToolSpec { parameters, ..self.spec() });
        }
        Ok(())
    }
}

/// An answer that crossed with a message from the parent does not answer that.
#[async_trait]
impl PreStep for StructuredOutput {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        if incoming.iter().any(is_assignment) {
            forget_answer(agent)?;
        }
        Ok(StepDecision::Enter)
    }
}

#[derive(Default)]
struct Reminders(Mutex<u32>);

#[async_trait]
impl TurnStopping for StructuredOutput {
    async fn decide(&self, agent: &Agent, _: &Stopping) -> Result<StopDecision> {
        if schema_of(agent).is_none() || answer_of(agent).is_some() {
            return Ok(StopDecision::Allow);
        }
        let reminders = agent.local::<Reminders>();
        let mut reminders = reminders.0.lock();
        *reminders += 1;
        let reminder = "Only structured_output reaches your parent. Call it with your result.";
        Ok(match *reminders {
            ..=MAX_REMINDERS => StopDecision::SendBack(UserMessage::news(Self::NAME, reminder)),
            _ => StopDecision::Allow,
        })
    }
}
