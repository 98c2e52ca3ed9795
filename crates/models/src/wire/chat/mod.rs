//! OpenAI chat completions, and the many servers that follow it loosely.

pub mod read;
pub mod write;
