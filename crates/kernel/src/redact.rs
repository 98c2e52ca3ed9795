//! Offers every piece of free text to the [`Redact`] listeners on its way into the log.
//!
//! History, requests and fronts are all derived from the log, so they see only what comes out.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::message::{AssistantMessage, Block, Message, Part};
use crate::points::Redact;
use crate::registry::Entries;
use crate::{ApprovalOutcome, Event, Fault, Kernel, TurnEnding};

pub(crate) struct Redactor(Entries<dyn Redact>);

impl Kernel {
    /// `text` as it would be logged, if that differs. A plugin needs this only for text that
    /// leaves by another way than the log.
    pub fn redact(&self, text: &str) -> Option<String> {
        self.redactor().rewritten(text)
    }

    /// Does the same to every string in `value`.
    pub fn redact_json(&self, value: &mut Value) {
        self.redactor().value(value);
    }

    pub(crate) fn redactor(&self) -> Redactor {
        Redactor(self.all())
    }
}

impl Redactor {
    pub(crate) fn event(&self, mut event: Event) -> Event {
        if self.0.is_empty() {
            return event;
        }
        match &mut event {
            Event::Prompt(prompt) => {
                if let Some(system) = self.rewritten(&prompt.system) {
                    Arc::make_mut(prompt).system = system;
                }
            }
            Event::Queued(queued) => self.parts(&mut queued.message.content),
            Event::User(said) => self.parts(&mut said.message.content),
            Event::Assistant(said) => self.reply(&mut said.message),
            Event::ToolCall(call) => self.arguments(&mut call.arguments),
            Event::ToolResult(result) => self.parts(&mut result.content),
            Event::TurnEnd(end) => self.ending(&mut end.reason),
            Event::ApprovalAsked(approval) => {
                self.text(&mut approval.subject);
                self.fault(&mut approval.concern);
            }
            Event::ApprovalDecided(decided) => {
                if let ApprovalOutcome::Rejected(reason) = &mut decided.outcome {
                    self.text(reason);
                }
            }
            Event::State(set) => _ = self.value(&mut set.value),
            Event::Checkpoint(checkpoint) => {
                let history = &mut checkpoint.state.history;
                let messages = history.transcript().iter().map(|message| self.message(message));
                *history = messages.collect::<Vec<_>>().into();
            }
            Event::Other(other) => {
                let json = self.json(other.data.get()).ok().flatten();
                if let Some(Ok(data)) = json.map(RawValue::from_string) {
                    other.data = data;
                }
            }
            Event::Deferred(_) => {}
            Event::Dropped(_) | Event::TurnStart(_) | Event::StepStart(_) | Event::StepEnd(_) => {}
        }
        event
    }

    pub(crate) fn ending(&self, ending: &mut TurnEnding) {
        match ending {
            TurnEnding::Blocked { reason } | TurnEnding::Stopped { reason } => {
                self.text(reason);
            }
            TurnEnding::Error { error } => self.fault(error),
            TurnEnding::Completed
            | TurnEnding::MaxTokens
            | TurnEnding::Aborted
            | TurnEnding::Interrupted => {}
        }
    }

    fn message(&self, message: &Message) -> Arc<Message> {
        let mut message = message.clone();
        match &mut message {
            Message::User(user) => self.parts(&mut user.content),
            Message::Assistant(reply) => self.reply(reply),
            Message::Tool(result) => self.parts(&mut result.content),
        }
        Arc::new(message)
    }

    fn reply(&self, reply: &mut AssistantMessage) {
        for block in &mut reply.blocks {
            match block {
                // The provider signed it, and would refuse it changed.
                Block::Reasoning { opaque: Some(_), .. } => {}
                Block::Text { text, .. } | Block::Reasoning { text, .. } => _ = self.text(text),
                Block::Call(call) => self.arguments(&mut call.arguments),
            }
        }
    }

    /// A model's arguments need not be valid JSON.
    fn arguments(&self, arguments: &mut String) {
        if let Some(new) = self.json(arguments).unwrap_or_else(|_| self.rewritten(arguments)) {
            *arguments = new;
        }
    }

    /// Listeners see the strings without their escapes, and cannot break the syntax.
    fn json(&self, json: &str) -> serde_json::Result<Option<String>> {
        let mut value = serde_json::from_str(json)?;
        Ok(self.value(&mut value).then(|| value.to_string()))
    }

    fn value(&self, value: &mut Value) -> bool {
        let visit = |changed, value: &mut Value| self.value(value) | changed;
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().fold(false, visit),
            Value::Object(fields) => fields.values_mut().fold(false, visit),
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }

    fn fault(&self, fault: &mut Fault) {
        for text in [&mut fault.message].into_iter().chain(&mut fault.hint) {
            self.text(text);
        }
    }

    fn parts(&self, parts: &mut [Part]) {
        for part in parts {
            if let Part::Text(text) = part {
                self.text(text);
            }
        }
    }

    /// Returns whether it changed.
    fn text(&self, text: &mut String) -> bool {
        self.rewritten(text).map(|new| *text = new).is_some()
    }

    fn rewritten(&self, text: &str) -> Option<String> {
        self.0.iter().fold(None, |so_far: Option<String>, listener| {
            listener.redact(so_far.as_deref().unwrap_or(text)).or(so_far)
        })
    }
}
