//! What of the stored conversation its destination is given, whatever the protocol.

use std::borrow::Cow;
use std::sync::Arc;

use kernel::message::{AssistantMessage, Block, Image, Message, Part, ToolCall, ToolResult};
use kernel::model::Effort;
use serde_json::{Map, Value, json};

use super::Shape;
use crate::settings::{Dialect, canonical};

const MAX_TOOL_NAME_CHARS: usize = 64;

pub enum Turn<'a> {
    User(Vec<Content<'a>>),
    Assistant(Vec<Piece<'a>>),
    Results(Vec<(&'a ToolResult, Vec<Content<'a>>)>),
}

/// A text is never blank.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Text(&'a str),
    Image(&'a Image),
}

/// `opaque` is null unless the destination issued it.
pub enum Piece<'a> {
    Text { text: &'a str, opaque: &'a Value },
    Reasoning { text: &'a str, opaque: &'a Value },
    Call { call: Call<'a>, opaque: &'a Value },
}

/// A call as providers take it back, however the model garbled it.
pub struct Call<'a> {
    pub id: &'a str,
    pub name: Cow<'a, str>,
    pub arguments: &'a str,
    pub input: Map<String, Value>,
}

impl Shape {
    pub(super) fn turn<'a>(&self, run: &'a [Arc<Message>]) -> Turn<'a> {
        let (mut words, mut results) = (Vec::new(), Vec::new());
        for message in run {
            match &**message {
                Message::Assistant(reply) => return Turn::Assistant(self.pieces(reply)),
                Message::User(user) => words.extend(self.content(&user.content)),
                Message::Tool(result) => {
                    let mut content = self.content(&result.content);
                    if content.is_empty() {
                        content.push(Content::Text("(no output)"));
                    }
                    results.push((result, content));
                }
            }
        }
        if results.is_empty() { Turn::User(words) } else { Turn::Results(results) }
    }

    /// The effort in the destination's words, or `None` to leave it to the server.
    pub(super) fn effort_name(&self) -> Option<&'static str> {
        Some(match (self.effort?, self.dialect) {
            (Effort::Off, _) => "none",
            (Effort::Low, _) => "low",
            (Effort::Medium, Dialect::DeepSeek) | (Effort::High, _) => "high",
            (Effort::Medium, _) => "medium",
            (Effort::Max, Dialect::DeepSeek | Dialect::Anthropic) => "max",
            (Effort::Max, Dialect::OpenAi | Dialect::OpenRouter) => "xhigh",
            (Effort::Max, Dialect::Plain) => "high",
        })
    }

    pub(super) fn may_think(&self) -> bool {
        self.effort != Some(Effort::Off)
    }

    pub(super) fn thinking_switch(&self) -> Value {
        json!({"type": if self.may_think() { "enabled" } else { "disabled" }})
    }

    fn content<'a>(&self, parts: &'a [Part]) -> Vec<Content<'a>> {
        let content = parts.iter().filter_map(|part| match part {
            Part::Text(text) => (!text.trim().is_empty()).then_some(Content::Text(text)),
            Part::Image(image) if self.accepts_images => Some(Content::Image(image)),
            Part::Image(_) => Some(Content::Text("[image left out: this model reads only text]")),
        });
        content.collect()
    }

    fn pieces<'a>(&self, reply: &'a AssistantMessage) -> Vec<Piece<'a>> {
        let is_deepseek = self.dialect == Dialect::DeepSeek;
        let is_same_provider = canonical(&reply.provider) == self.provider;
        let is_issuer = is_same_provider && reply.model == self.model;
        let takes_reasoning = is_issuer || (is_same_provider && is_deepseek);
        let own = |opaque: &'a Option<Box<Value>>| {
            opaque.as_deref().filter(|_| is_issuer).unwrap_or(&Value::Null)
        };
        let pieces = reply.blocks.iter().filter_map(|block| match block {
            Block::Text { text, opaque } => {
                (!text.trim().is_empty()).then(|| Piece::Text { text, opaque: own(opaque) })
            }
            Block::Reasoning { text, opaque } => {
                takes_reasoning.then(|| Piece::Reasoning { text, opaque: own(opaque) })
            }
            Block::Call(call) => Some(Piece::Call { call: call.into(), opaque: own(&call.opaque) }),
        });
        let mut pieces: Vec<_> = pieces.collect();
        let is_reasoning = |piece: &Piece| matches!(piece, Piece::Reasoning { .. });
        // Providers refuse reasoning that leads to nothing.
        while pieces.pop_if(|piece| is_reasoning(piece)).is_some() {}
        // DeepSeek refuses a turn with no reasoning, but takes an empty one.
        if is_deepseek && self.may_think() && !pieces.iter().any(is_reasoning) {
            pieces.insert(0, Piece::Reasoning { text: "", opaque: &Value::Null });
        }
        pieces
    }
}

impl<'a> From<&'a ToolCall> for Call<'a> {
    fn from(call: &'a ToolCall) -> Self {
        let (arguments, input) = match serde_json::from_str(&call.arguments) {
            Ok(input) => (call.arguments.as_str(), input),
            Err(_) => ("{}", Map::new()),
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let name = match call.name.as_str() {
            "" => "unnamed".into(),
            name if name.len() <= MAX_TOOL_NAME_CHARS && name.chars().all(is_allowed) => {
                name.into()
            }
            name => (name.chars().take(MAX_TOOL_NAME_CHARS))
                .map(|c| if is_allowed(c) { c } else { '_' })
                .collect(),
        };
        Self { id: &call.id, name, arguments, input }
    }
}

/// A lone text as a string, which every server takes; anything else as a list of parts.
pub fn string_or_parts(content: &[Content], part: fn(Content) -> Value) -> Value {
    match content {
        [Content::Text(text)] => (*text).into(),
        _ => content.iter().copied().map(part).collect(),
    }
}

/// For protocols whose results hold only text: an item for each result, and then the content of a
/// user message that shows their images, which is empty if there are none.
pub fn results_then_images<'a>(
    results: Vec<(&'a ToolResult, Vec<Content<'a>>)>,
    item: fn(&str, String) -> Value,
) -> (Vec<Value>, Vec<Content<'a>>) {
    let mut images = Vec::new();
    let items = results.into_iter().map(|(result, content)| {
        let lines = content.into_iter().map(|content| match content {
            Content::Text(text) => text,
            Content::Image(_) => {
                images.push(content);
                "[image: it follows the results]"
            }
        });
        item(&result.call_id, lines.collect::<Vec<_>>().join("\n"))
    });
    let items = items.collect();
    if !images.is_empty() {
        images.insert(0, Content::Text("The images from the tool results above, in order:"));
    }
    (items, images)
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// Sets `key` only to a value that is there: servers refuse nulls and empty lists.
pub fn set_if_any(object: &mut Value, key: &str, value: impl Into<Value>) {
    let value = value.into();
    if !value.is_null() && value != "" && !value.as_array().is_some_and(Vec::is_empty) {
        object[key] = value;
    }
}
