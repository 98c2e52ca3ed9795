//! A session's state, as a fold over its events.
//!
//! A live session and a resumed one run the same fold, so they cannot differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::{Position, StateSet};
use crate::message::Message;
use crate::{Event, History, Prompt, Queued};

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
    /// What plugins remember, by space and key.
    pub values: BTreeMap<String, BTreeMap<String, Value>>,
}

impl SessionState {
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Prompt(prompt) => self.prompt = Some(prompt),
            Event::Queued(queued) => self.inbox.push(queued),
            Event::Dropped(dropped) => {
                self.inbox.retain(|queued| !dropped.ids.contains(&queued.id))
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
            Event::Assistant(said) => self.history.push(Arc::new(Message::Assistant(said.message))),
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
