//! OpenAI Responses, used without state on the server.

pub mod read;
pub mod write;
