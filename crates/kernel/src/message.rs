//! The conversation, in a form that belongs to no provider.
//!
//! These types are stored in session logs: a field may be added, but not renamed or removed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Fault;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    Tool(ToolResult),
}

/// Anything said to the model outside a tool result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub source: Source,
    pub content: Vec<Part>,
}

/// Who is speaking. Only [`Source::User`] carries the user's authority.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    User,
    /// The harness, a piped file, another agent or a stranger, by the name of what relays it.
    Plugin(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Text(String),
    Image(Image),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    /// Who wrote it. Opaque fields are replayed to this provider and model alone.
    pub provider: String,
    pub model: String,
    pub blocks: Vec<Block>,
}

/// One piece of a reply. `opaque` holds what the provider wants back verbatim, such as a signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Block {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Box<Value>>,
    },
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Box<Value>>,
    },
    Call(ToolCall),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Non-empty and unique in the history by the time that it is logged.
    pub id: String,
    pub name: String,
    /// The text that the model wrote, which may not be valid JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Box<Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub call_id: String,
    pub content: Vec<Part>,
    /// The fault's code, if the call failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl UserMessage {
    /// The user's own words.
    pub fn human(text: impl Into<String>) -> Self {
        Self { source: Source::User, content: vec![Part::Text(text.into())] }
    }

    /// News from a plugin, which does not speak for the user.
    pub fn news(plugin: impl Into<String>, text: impl Into<String>) -> Self {
        Self { source: Source::Plugin(plugin.into()), content: vec![Part::Text(text.into())] }
    }

    pub fn is_human(&self) -> bool {
        self.source == Source::User
    }

    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), opaque: None }
    }

    pub fn prose(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            Self::Reasoning { .. } | Self::Call(_) => None,
        }
    }
}

impl AssistantMessage {
    /// The prose, without reasoning or calls.
    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::prose).collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            Block::Text { .. } | Block::Reasoning { .. } => None,
        })
    }

    /// Whether it neither says nor calls anything. Providers refuse such a message in history.
    pub fn is_empty(&self) -> bool {
        self.calls().next().is_none()
            && self.blocks.iter().filter_map(Block::prose).all(|text| text.trim().is_empty())
    }
}

impl ToolResult {
    pub fn failed(call_id: impl Into<String>, fault: &Fault) -> Self {
        Self {
            call_id: call_id.into(),
            content: vec![Part::Text(fault.report())],
            error: Some(fault.code.to_string()),
        }
    }

    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

/// The text parts, a line apart.
pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Image(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
