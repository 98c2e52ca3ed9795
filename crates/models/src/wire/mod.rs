//! The three wire protocols. Each has a `write` module, which builds requests, and a `read`
//! module, which takes in a stream's events. Neither does any I/O.

mod chat;
mod messages;
mod reading;
mod responses;
mod writing;

use std::sync::Arc;

use kernel::Prompt;
use kernel::message::Message;
use kernel::model::Effort;
use serde_json::Value;

pub use self::reading::{Reader, Seen};
use crate::settings::{Api, Dialect};

/// All that decides how a conversation is encoded, apart from its prompt.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape {
    pub api: Api,
    pub dialect: Dialect,
    pub provider: String,
    pub model: String,
    pub effort: Option<Effort>,
    pub thinking_budget: Option<u64>,
    pub accepts_images: bool,
    pub cache_key: Arc<str>,
}

impl Shape {
    /// The body without the conversation. Its last field is the list that the conversation joins.
    pub fn head(&self, prompt: &Prompt) -> Value {
        match self.api {
            Api::Messages => messages::write::head(self, prompt),
            Api::Chat => chat::write::head(self, prompt),
            Api::Responses => responses::write::head(self, prompt),
        }
    }

    /// The entries of that list for one reply, or a run of user messages or of tool results.
    pub fn items(&self, run: &[Arc<Message>]) -> Vec<Value> {
        let turn = self.turn(run);
        match self.api {
            Api::Messages => vec![messages::write::message(self, turn)],
            Api::Chat => chat::write::messages(turn),
            Api::Responses => responses::write::items(self, turn),
        }
    }

    pub fn limit_key(&self) -> &'static str {
        match (self.api, self.dialect) {
            (Api::Responses, _) => "max_output_tokens",
            (Api::Chat, Dialect::OpenAi) => "max_completion_tokens",
            (Api::Chat | Api::Messages, _) => "max_tokens",
        }
    }

    pub fn headers(&self) -> Vec<(&'static str, &'static str)> {
        match self.api {
            Api::Messages => messages::write::headers(self),
            Api::Chat | Api::Responses => Vec::new(),
        }
    }

    pub fn reader(&self, max_tokens: u64) -> Box<dyn Reader> {
        match self.api {
            Api::Messages => Box::<messages::read::Stream>::default(),
            Api::Chat => Box::<chat::read::Stream>::default(),
            Api::Responses => Box::new(responses::read::Stream::new(max_tokens)),
        }
    }
}
