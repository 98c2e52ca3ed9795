//! What the loop needs from a model provider. Wire protocols live elsewhere.

use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::message::Block;
use crate::{Fault, Prompt, Transcript};

/// One provider. Register it with `ctx.register::<dyn Model>(…)`.
#[async_trait]
pub trait Model: Send + Sync {
    /// The name that [`Route::provider`] selects.
    fn provider(&self) -> &str;

    fn info(&self, model: &str) -> ModelInfo;

    /// In US dollars, at this hour, if the price is known.
    fn cost(&self, model: &str, usage: &Usage) -> Option<f64>;

    /// Where a request would go now, and with which key. It sends nothing.
    fn connection(&self) -> Result<Connection, ModelError> {
        Ok(Connection::default())
    }

    /// Makes one attempt. A reply is returned only if its stream ended properly.
    /// Dropping the future cancels the request.
    async fn complete(&self, request: &Request, sink: Sink<'_>) -> Result<Reply, ModelError>;
}

/// For people to read. It holds nothing secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Connection {
    pub endpoint: Option<String>,
    /// The key's name and origin.
    pub key: Option<String>,
    /// Whether the endpoint is on this machine.
    pub is_local: bool,
}

/// Which model answers, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub provider: String,
    pub model: String,
    /// Overrides the provider's setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<Effort>,
    /// Overrides [`ModelInfo::max_tokens`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ModelInfo {
    /// Tokens of prompt and output together.
    pub context_window: u64,
    /// Tokens of output that a request reserves.
    pub max_tokens: u64,
    pub accepts_images: bool,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub route: Route,
    pub prompt: Arc<Prompt>,
    pub transcript: Transcript,
    /// Steady for a session, for providers that route their cache by a key.
    pub cache_key: Arc<str>,
}

/// A fragment of a reply that is still streaming. Fragments are shown, never logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    Arguments(&'a str),
}

impl<'a> Delta<'a> {
    pub fn content(self) -> &'a str {
        let (Self::Text(content) | Self::Reasoning(content) | Self::Arguments(content)) = self;
        content
    }
}

pub type Sink<'a> = &'a (dyn Fn(Delta<'_>) + Send + Sync);

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub finish: Finish,
    /// `None` when the server reported none, which is not the same as zero.
    pub usage: Option<Usage>,
}

/// Why a reply ended. Whether tools run is decided by the calls present, not by this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    #[default]
    Stop,
    MaxTokens,
    /// The turn was cancelled while it streamed.
    Interrupted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Whether the server said how many were cached. If not, zero above means unknown.
    #[serde(skip)]
    pub counts_cache: bool,
    /// US dollars, if the model's price is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.cost = [self.cost, other.cost].into_iter().flatten().reduce(|a, b| a + b);
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// What to tell the model before another try, if it was at fault.
    pub correction: Option<String>,
    /// The wait that the server asked for.
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    NoAdapter,
    MissingCredential,
    Auth,
    Quota,
    RateLimit,
    /// With the window and the prompt's size in tokens, where the server names them.
    ContextWindowExceeded {
        window: Option<u64>,
        prompt: Option<u64>,
    },
    /// Moderation refused the request or the reply.
    ContentFiltered,
    InvalidRequest,
    Server,
    Transport,
    Timeout,
    StreamClosed,
    MalformedResponse,
    EmptyResponse,
}

impl ErrorKind {
    pub fn code(self) -> &'static str {
        match self {
            Self::NoAdapter => "NO_ADAPTER",
            Self::MissingCredential => "MISSING_CREDENTIAL",
            Self::Auth => "AUTH",
            Self::Quota => "QUOTA",
            Self::RateLimit => "RATE_LIMIT",
            Self::ContextWindowExceeded { .. } => "CONTEXT_WINDOW_EXCEEDED",
            Self::ContentFiltered => "CONTENT_FILTERED",
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::Server => "SERVER",
            Self::Transport => "TRANSPORT",
            Self::Timeout => "TIMEOUT",
            Self::StreamClosed => "STREAM_CLOSED",
            Self::MalformedResponse => "MALFORMED_RESPONSE",
            Self::EmptyResponse => "EMPTY_RESPONSE",
        }
    }
}

impl ModelError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, correction: None, retry_after: None }
    }

    #[must_use]
    pub fn correction(mut self, correction: impl Into<String>) -> Self {
        self.correction = Some(correction.into());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        Self { code: error.kind.code().into(), message: error.message, hint: error.hint }
    }
}
