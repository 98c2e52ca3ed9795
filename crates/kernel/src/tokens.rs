//! Guessing token counts, for what no provider has counted yet.

use crate::Prompt;
use crate::message::{Block, Message, Part};

const PER_IMAGE: u64 = 1100;
const PER_MESSAGE: u64 = 4;

/// 0.3 of a token for an ASCII character, and 0.6 for any other.
pub fn estimate(text: &str) -> u64 {
    let ascii =
        if text.is_ascii() { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
    let other = text.chars().count() - ascii;
    (3 * ascii + 6 * other).div_ceil(10) as u64
}

impl Message {
    pub fn estimated_tokens(&self) -> u64 {
        let part = |part: &Part| match part {
            Part::Text(text) => estimate(text),
            Part::Image(_) => PER_IMAGE,
        };
        let content: u64 = match self {
            Self::User(user) => user.content.iter().map(part).sum(),
            Self::Tool(result) => result.content.iter().map(part).sum(),
            Self::Assistant(reply) => reply.blocks.iter().map(Block::estimated_tokens).sum(),
        };
        PER_MESSAGE + content
    }
}

impl Block {
    pub fn estimated_tokens(&self) -> u64 {
        match self {
            Self::Text { text, .. } | Self::Reasoning { text, .. } => estimate(text),
            Self::Call(call) => PER_MESSAGE + estimate(&call.name) + estimate(&call.arguments),
        }
    }
}

impl Prompt {
    pub fn estimated_tokens(&self) -> u64 {
        estimate(&serde_json::to_string(self).unwrap_or_default())
    }
}
