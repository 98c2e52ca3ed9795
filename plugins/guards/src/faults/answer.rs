//! Replies that end a turn without being an answer.
//!
//! One that is empty or is call markup is discarded like a failed request, so that history does not
//! teach the model to do it again. One that is cut off, or only announces a step, is sent back.

use std::sync::Arc;

use kernel::message::{Block, Message, UserMessage};
use kernel::model::{ErrorKind, Finish, ModelError, Reply, Request, Sink};
use kernel::points::{AroundStream, NextStream, StopDecision, Stopping, TurnStopping};
use kernel::{Agent, Context, Fault, NoConfig, Plugin, Result, async_trait};
use parking_lot::Mutex;

use super::markup;

const MAX_SEND_BACKS_IN_A_ROW: usize = 2;

pub(crate) struct AnswerCheck;

impl Plugin for AnswerCheck {
    const NAME: &str = "answer-check";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.on::<dyn AroundStream>(Arc::new(Self));
        ctx.on::<dyn TurnStopping>(Arc::new(Self));
        Ok(())
    }
}

/// How often the agent has been sent back since it last called a tool.
#[derive(Default)]
struct SentBack(Mutex<usize>);

#[async_trait]
impl AroundStream for AnswerCheck {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError> {
        let reply = next.run(agent, request, sink).await?;
        if agent.is_aside(request) {
            return Ok(reply);
        }
        if reply.blocks.iter().any(|block| matches!(block, Block::Call(_))) {
            *agent.local::<SentBack>().0.lock() = 0;
            return Ok(reply);
        }
        let mut texts = reply.blocks.iter().filter_map(Block::prose).map(markup::after_thinking);
        let is_call = |text| {
            markup::has_call_markup(text)
                || markup::bare_call(text).is_some_and(|name| agent.tool(&name).is_ok())
        };
        let (kind, problem, correction) = if texts.clone().any(is_call) {
            let correction =
                "Your last reply wrote a tool call as text, so nothing ran. Make a real tool call.";
            (ErrorKind::MalformedResponse, "the model wrote a tool call as text", correction)
        } else if texts.any(|text| !text.trim().is_empty()) {
            return Ok(reply);
        } else if reply.finish == Finish::MaxTokens {
            let correction = "Your last reply spent its whole output limit on reasoning. Think briefly, then act.";
            (ErrorKind::EmptyResponse, "the model reasoned up to its output limit", correction)
        } else {
            let correction =
                "Your last reply was empty. Go on with the task, or give your final answer.";
            (ErrorKind::EmptyResponse, "the model's reply was empty", correction)
        };
        Err(ModelError::new(kind, problem)
            .correction(correction)
            .hint("Go on with --continue, perhaps with another --model."))
    }
}

#[async_trait]
impl TurnStopping for AnswerCheck {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        let sent_back = agent.local::<SentBack>();
        let mut sent_back = sent_back.0.lock();
        let times = std::mem::take(&mut *sent_back);
        let is_cut = stopping.finish == Finish::MaxTokens;
        // A call that ends the turn is the step that its reply announced.
        let ended_by_call = agent.state(|state| {
            state.history.transcript().last().is_some_and(|last| matches!(**last, Message::Tool(_)))
        });
        if ended_by_call || !is_cut && !markup::ends_in_announcement(&stopping.answer) {
            return Ok(StopDecision::Allow);
        }
        if stopping.may_send_back && times < MAX_SEND_BACKS_IN_A_ROW {
            *sent_back = times + 1;
            let request = if is_cut {
                "Your reply was cut off at the output limit. Give the whole answer again, shorter."
            } else {
                "You announced a step and stopped. Take it now, or say that you are finished."
            };
            return Ok(StopDecision::SendBack(UserMessage::news(Self::NAME, request)));
        }
        if is_cut {
            return Ok(StopDecision::Allow);
        }
        Err(Fault::new("NO_ANSWER", "the model kept announcing a step without taking it")
            .hint("Go on with --continue, perhaps with another --model."))
    }
}
