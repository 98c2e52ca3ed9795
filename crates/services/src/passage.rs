//! A session as a person reads it: what was said, called and returned.

use kernel::event::Position;
use kernel::message::{Block, Part, Source};
use kernel::{Event, TurnEnding};
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Passage {
    #[serde(flatten)]
    pub at: Position,
    pub voice: Voice,
    /// The tool that was called, the plugin that speaks, or the code of an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Voice {
    User,
    News,
    Reasoning,
    Assistant,
    /// Its text is the arguments, as the model wrote them.
    Call,
    Result,
    /// Something that happened to the session. Nobody said it.
    Note,
}

impl Passage {
    /// Reads one event. `at` follows the session, from one event to the next.
    pub fn of(event: Event, at: &mut Position) -> Vec<Self> {
        match event {
            Event::TurnStart(start) => *at = Position { turn: start.turn, step: 1 },
            Event::StepStart(position) => *at = position,
            _ => {}
        }
        let passage = |voice, name, text| Self { at: *at, voice, name, text };
        let mut passages = match event {
            Event::User(said) => {
                let (voice, name) = match said.message.source {
                    Source::User => (Voice::User, None),
                    Source::Plugin(plugin) => (Voice::News, Some(plugin)),
                };
                vec![passage(voice, name, text_of(said.message.content))]
            }
            Event::Assistant(said) => {
                let of_block = |block| match block {
                    Block::Text { text, .. } => passage(Voice::Assistant, None, text),
                    Block::Reasoning { text, .. } => passage(Voice::Reasoning, None, text),
                    Block::Call(call) => passage(Voice::Call, Some(call.name), call.arguments),
                };
                said.message.blocks.into_iter().map(of_block).collect()
            }
            // The model's own calls are in its message.
            Event::ToolCall(call) if call.parent.is_some() => {
                vec![passage(Voice::Call, Some(call.name), call.arguments)]
            }
            Event::ToolResult(result) => {
                vec![passage(Voice::Result, result.error, text_of(result.content))]
            }
            Event::Checkpoint(checkpoint) => {
                let text = format!("History was rewritten: {}", checkpoint.reason);
                vec![passage(Voice::Note, None, text)]
            }
            Event::TurnEnd(end) => {
                Vec::from_iter(remark(end.reason).map(|text| passage(Voice::Note, None, text)))
            }
            _ => Vec::new(),
        };
        passages.retain(|passage| passage.name.is_some() || !passage.text.trim().is_empty());
        passages
    }

    /// The text in pieces, with no JSON left in them: each argument of a call under its name.
    pub fn fields(&self) -> Vec<(Option<String>, String)> {
        let arguments = (self.voice == Voice::Call).then(|| serde_json::from_str(&self.text));
        let Some(Ok(Value::Object(arguments))) = arguments else {
            return vec![(None, self.text.clone())];
        };
        let mut fields = Vec::new();
        for (name, value) in arguments {
            flatten(name, value, &mut fields);
        }
        fields
    }

    /// Such as `user` or `call bash`.
    pub fn label(&self) -> String {
        let voice = format!("{:?}", self.voice).to_lowercase();
        self.name.iter().fold(voice, |voice, name| format!("{voice} {name}"))
    }
}

fn flatten(name: String, value: Value, fields: &mut Vec<(Option<String>, String)>) {
    match value {
        Value::Object(members) => members
            .into_iter()
            .for_each(|(member, value)| flatten(format!("{name}.{member}"), value, fields)),
        Value::Array(items) => (items.into_iter().enumerate())
            .for_each(|(index, value)| flatten(format!("{name}[{index}]"), value, fields)),
        Value::String(text) => fields.push((Some(name), text)),
        scalar => fields.push((Some(name), scalar.to_string())),
    }
}

fn text_of(parts: Vec<Part>) -> String {
    let text = |part| match part {
        Part::Text(text) => text,
        Part::Image(image) => format!("[{}]", image.media_type),
    };
    parts.into_iter().map(text).collect::<Vec<_>>().join("\n")
}

fn remark(ending: TurnEnding) -> Option<String> {
    Some(match ending {
        TurnEnding::Completed => return None,
        TurnEnding::Blocked { reason } => format!("The turn was blocked: {reason}"),
        TurnEnding::Stopped { reason } => format!("The turn was stopped: {reason}"),
        TurnEnding::MaxTokens => "The answer hit the output limit.".into(),
        TurnEnding::Aborted => "The turn was cancelled.".into(),
        TurnEnding::Interrupted => "The run died during this turn.".into(),
        TurnEnding::Error { error } => error.report(),
    })
}
