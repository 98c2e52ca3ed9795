//! The messages that the model sees.
//!
//! Whatever is pushed, in whatever order, the result is one that providers accept: it opens with
//! a user message, call ids are unique, every call is answered before anything else follows, and
//! no message is empty.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::message::{AssistantMessage, Block, Message, Part, Source, ToolResult, UserMessage};
use crate::slots::Slots;

/// The shortest limit among providers.
const MAX_CALL_ID_BYTES: usize = 40;

/// A view of history that is free to clone.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    messages: Arc<Vec<Arc<Message>>>,
    memos: Arc<Slots>,
    estimated_tokens: u64,
}

impl Transcript {
    pub fn estimated_tokens(&self) -> u64 {
        self.estimated_tokens
    }

    /// A value shared by every view of one history for as long as it is only appended to.
    /// A client keeps its encoded prefix here, so that a step costs what it adds.
    pub fn memo<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.memos.get()
    }
}

impl Deref for Transcript {
    type Target = [Arc<Message>];

    fn deref(&self) -> &Self::Target {
        &self.messages
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Arc<Message>>")]
pub struct History {
    transcript: Transcript,
    call_ids: HashSet<String>,
    unanswered: Vec<String>,
    latest_news: HashMap<String, Arc<Message>>,
}

impl History {
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// The ids of the last reply's calls that have no result yet.
    pub fn unanswered(&self) -> &[String] {
        &self.unanswered
    }

    /// The last thing that a plugin said, if it is still in history.
    pub fn latest_news(&self, plugin: &str) -> Option<&UserMessage> {
        match &**self.latest_news.get(plugin)? {
            Message::User(news) => Some(news),
            Message::Assistant(_) | Message::Tool(_) => None,
        }
    }

    pub fn push(&mut self, mut message: Arc<Message>) {
        match &*message {
            Message::User(user) if user.content.iter().all(is_blank) => return,
            Message::User(user) => {
                self.close_calls();
                if let Source::Plugin(plugin) = &user.source {
                    self.latest_news.insert(plugin.clone(), message.clone());
                }
            }
            Message::Assistant(reply) if reply.is_empty() => return,
            Message::Assistant(reply) => {
                self.close_calls();
                if self.transcript.is_empty() {
                    let opening =
                        UserMessage::news("kernel", "(The start of this session is lost.)");
                    self.append(Arc::new(Message::User(opening)));
                }
                if let Some(renamed) = self.with_usable_ids(reply) {
                    message = Arc::new(Message::Assistant(renamed));
                }
            }
            Message::Tool(result) => {
                let Some(index) = self.unanswered.iter().position(|id| *id == result.call_id)
                else {
                    return;
                };
                self.unanswered.remove(index);
            }
        }
        if let Message::Assistant(reply) = &*message {
            self.unanswered.extend(reply.calls().map(|call| call.id.clone()));
            self.call_ids.extend(self.unanswered.iter().cloned());
        }
        self.append(message);
    }

    /// A copy of `reply` with its empty, repeated or odd call ids replaced, if it has any.
    pub(crate) fn with_usable_ids(&self, reply: &AssistantMessage) -> Option<AssistantMessage> {
        let mut renamed = None;
        let mut taken = HashSet::new();
        let mut spare = (self.call_ids.len()..).map(|number| format!("call_{number:04}"));
        for (index, block) in reply.blocks.iter().enumerate() {
            let Block::Call(call) = block else { continue };
            let mut claim = |id: &String| !self.call_ids.contains(id) && taken.insert(id.clone());
            if is_portable(&call.id) && claim(&call.id) {
                continue;
            }
            let copy: &mut AssistantMessage = renamed.get_or_insert_with(|| reply.clone());
            if let (Block::Call(call), Some(id)) = (&mut copy.blocks[index], spare.find(claim)) {
                call.id = id;
            }
        }
        renamed
    }

    fn close_calls(&mut self) {
        for id in std::mem::take(&mut self.unanswered) {
            self.append(Arc::new(Message::Tool(ToolResult::failed(id, &outcome_unknown()))));
        }
    }

    fn append(&mut self, message: Arc<Message>) {
        self.transcript.estimated_tokens += message.estimated_tokens();
        Arc::make_mut(&mut self.transcript.messages).push(message);
    }
}

pub(crate) fn outcome_unknown() -> Fault {
    Fault::new("TOOL_OUTCOME_UNKNOWN", "outcome unknown: the run was cut off during this call")
        .hint("It may have had its effect. Check before you repeat it.")
}

fn is_portable(id: &str) -> bool {
    (1..=MAX_CALL_ID_BYTES).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

fn is_blank(part: &Part) -> bool {
    matches!(part, Part::Text(text) if text.trim().is_empty())
}

/// A copy may grow apart from its original, so it shares no memos with it.
impl Clone for History {
    fn clone(&self) -> Self {
        Self::from(self.transcript.to_vec())
    }
}

impl From<Vec<Arc<Message>>> for History {
    fn from(messages: Vec<Arc<Message>>) -> Self {
        let mut history = Self::default();
        messages.into_iter().for_each(|message| history.push(message));
        history
    }
}

impl Serialize for History {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.transcript.messages.serialize(serializer)
    }
}
