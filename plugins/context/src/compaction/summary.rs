//! Asking the model for a summary.
//!
//! The request is the session's own with one message added, so the provider's cache pays for it.

use std::sync::Arc;

use kernel::message::{Block, Message, UserMessage};
use kernel::model::{ErrorKind, Finish, ModelError, Reply, Request};
use kernel::tokens::estimate;
use kernel::{Agent, History};
use services::Window;

use super::NAME;
use super::gauge::Size;
use super::layout::{Layout, is_reply};

const INSTRUCTION: &str = include_str!("instruction.md");

/// The output limit covers reasoning too, so it is this many times the summary's own.
const REASONING_FACTOR: u64 = 4;

pub(super) struct Summary {
    pub(super) text: String,
    /// How many messages, from the start of history, the model was shown.
    pub(super) covers: usize,
}

pub(super) enum Failure {
    /// The provider is down or refuses this account, so any request would fail.
    Provider(ModelError),
    /// Why no summary is to be had.
    Unusable(String),
}

pub(super) struct Summariser<'a> {
    pub(super) agent: &'a Agent,
    pub(super) layout: &'a Layout,
    pub(super) window: &'a Window,
    pub(super) size: Size,
    pub(super) max_tokens: u64,
    pub(super) retries: usize,
}

impl Summariser<'_> {
    pub(super) async fn run(&self) -> Result<Summary, Failure> {
        let output = self.window.output.min(self.max_tokens * REASONING_FACTOR);
        let output = output.min(self.window.total / 6);
        let mut room = (self.size.estimate_for(self.window.total - output))
            .saturating_sub(self.size.fixed + estimate(INSTRUCTION) + self.window.total / 64);
        let mut problem = String::from("too little of the conversation fits in a request");
        for _ in 0..=self.retries {
            let shown = self.layout.start_within(room);
            if !shown.iter().any(|message| is_reply(message)) {
                break;
            }
            problem = match self.ask(shown, output).await.map(|reply| self.accept(&reply)) {
                Ok(Ok(text)) => return Ok(Summary { text, covers: shown.len() }),
                Ok(Err(problem)) => problem.into(),
                Err(error) => match error.kind {
                    ErrorKind::ContextWindowExceeded { .. } => {
                        room = room.min(self.size.history) / 2;
                        error.message
                    }
                    ErrorKind::ContentFiltered
                    | ErrorKind::InvalidRequest
                    | ErrorKind::MalformedResponse
                    | ErrorKind::EmptyResponse => error.message,
                    _ => return Err(Failure::Provider(error)),
                },
            };
        }
        Err(Failure::Unusable(problem))
    }

    async fn ask(&self, shown: &[Arc<Message>], output: u64) -> Result<Reply, ModelError> {
        // Notes are dense with names, which take more tokens than prose.
        let words = self.max_tokens / 3;
        let instruction = INSTRUCTION.trim_end().replace("{{words}}", &words.to_string());
        let mut history = History::from(shown.to_vec());
        history.push(Arc::new(Message::User(UserMessage::news(NAME, instruction))));
        let usual = self.agent.request().await;
        let usual = usual.map_err(|fault| ModelError::new(ErrorKind::NoAdapter, fault.message))?;
        let mut request = Request { transcript: history.transcript().clone(), ..{ usual } };
        request.route.max_tokens = Some(output);
        self.agent.complete(&request, &|_| {}).await
    }

    fn accept(&self, reply: &Reply) -> Result<String, &'static str> {
        let text: String = reply.blocks.iter().filter_map(Block::prose).collect();
        if reply.blocks.iter().any(|block| matches!(block, Block::Call(_))) {
            Err("the model called a tool instead")
        } else if text.trim().is_empty() {
            Err("the summary was empty")
        } else if reply.finish != Finish::Stop || estimate(&text) > self.max_tokens {
            Err("the summary was too long")
        } else {
            Ok(text.trim().into())
        }
    }
}
