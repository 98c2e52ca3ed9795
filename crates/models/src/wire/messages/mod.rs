//! Anthropic Messages, which DeepSeek speaks too.

pub mod read;
pub mod write;
