//! A session's state, as a fold over its events.
//!
//! A live session and a resumed one run the same fold, so they cannot differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::{Position, StateSet};
use crate::message::Message;
use crate::{Delivery, Event, History, Prompt, Queued, Transcript};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SessionState {
    pub prompt: Option<Arc<Prompt>>,
    pub history: History,
    pub inbox: Vec<Queued>,
    pub position: Position,
    pub turn_open: bool,
    /// Calls that have reached the pipeline and have no result yet.
    pub running: Vec<String>,
    /// The provider's last count, for as long as history has only grown since.
    pub counted: Option<Counted>,
    /// What plugins remember, by space and key.
    pub values: BTreeMap<String, BTreeMap<String, Value>>,
}

/// A request's size as the provider counted it, beside the estimate for its history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counted {
    pub prompt_tokens: u64,
    pub history_estimate: u64,
}

impl SessionState {
    /// The tokens of a request with this session's prompt and `transcript`: the provider's last
    /// count, corrected by an estimate for what differs.
    pub fn prompt_tokens(&self, transcript: &Transcript) -> u64 {
        let estimate = transcript.estimated_tokens();
        match self.counted {
            Some(counted) => {
                (counted.prompt_tokens + estimate).saturating_sub(counted.history_estimate)
            }
            None => self.prompt.as_ref().map_or(0, |prompt| prompt.estimated_tokens()) + estimate,
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Prompt(prompt) => self.prompt = Some(prompt),
            Event::Queued(queued) => self.inbox.push(queued),
            Event::Dropped(dropped) => {
                self.inbox.retain(|queued| !dropped.ids.contains(&queued.id))
            }
            Event::Deferred(deferred) => {
                if let Some(queued) = self.inbox.iter_mut().find(|it| it.id == deferred.id) {
                    queued.delivery = Delivery::Followup;
                }
            }
            Event::TurnStart(start) => {
                self.position = Position { turn: start.turn, step: 0 };
                self.turn_open = true;
            }
            Event::TurnEnd(_) => {
                self.turn_open = false;
                self.running.clear();
            }
            Event::StepStart(position) => self.position = position,
            Event::User(said) => {
                self.inbox.retain(|queued| Some(queued.id) != said.queued);
                self.history.push(Arc::new(Message::User(said.message)));
            }
            Event::Assistant(said) => {
                if let Some(prompt_tokens) =
                    said.usage.map(|usage| usage.prompt_tokens()).filter(|tokens| *tokens > 0)
                {
                    let history_estimate = self.history.transcript().estimated_tokens();
                    self.counted = Some(Counted { prompt_tokens, history_estimate });
                }
                self.history.push(Arc::new(Message::Assistant(said.message)));
            }
            Event::ToolCall(call) => self.running.push(call.call_id),
            Event::ToolResult(result) => {
                self.running.retain(|id| *id != result.call_id);
                self.history.push(Arc::new(Message::Tool(result)));
            }
            Event::State(StateSet { space, key, value }) => {
                let space = self.values.entry(space).or_default();
                match value {
                    Value::Null => space.remove(&key),
                    value => space.insert(key, value),
                };
            }
            Event::Checkpoint(checkpoint) => *self = checkpoint.state,
            Event::StepEnd(_)
            | Event::ApprovalAsked(_)
            | Event::ApprovalDecided(_)
            | Event::Other(_) => {}
        }
    }
}
