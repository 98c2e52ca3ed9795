//! Giving up on a stream that is alive but gets nowhere.
//!
//! The client times silence. This times content, which keep-alives do not reset.

use std::sync::Arc;
use std::time::Duration;

use kernel::model::{Delta, ErrorKind, ModelError, Reply, Request, Sink};
use kernel::points::{AroundStream, NextStream};
use kernel::{Agent, CancellationToken, Context, Plugin, Result, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::repetition::Repetition;
use super::retry::shown;

/// How often the person hears of a wait.
const NOTICE_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct StreamWatch;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// How long a request may bring no text, reasoning or arguments.
    progress_timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        // DeepSeek may queue a request for ten minutes.
        Self { progress_timeout_ms: 660_000 }
    }
}

impl Plugin for StreamWatch {
    const NAME: &str = "stream-watch";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn AroundStream>(Arc::new(config));
        Ok(())
    }
}

#[derive(Default)]
struct Seen {
    bytes: usize,
    /// Only reasoning is watched, as a task may call for a repetitive answer.
    reasoning: Repetition,
}

#[async_trait]
impl AroundStream for Config {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError> {
        let seen = Mutex::new(Seen::default());
        let looping = CancellationToken::new();
        let watched = |delta: Delta<'_>| {
            let mut seen = seen.lock();
            seen.bytes += delta.content().len();
            if matches!(delta, Delta::Reasoning(text) if seen.reasoning.push(text)) {
                looping.cancel();
            }
            sink(delta);
        };
        let outcome = tokio::select! {
            biased;
            outcome = looping.run_until_cancelled(next.run(agent, request, &watched)) => outcome,
            stalled = self.stall(agent, || seen.lock().bytes) => Some(Err(stalled)),
        };
        outcome.filter(|_| !looping.is_cancelled()).unwrap_or_else(|| {
            Err(ModelError::new(ErrorKind::MalformedResponse, "the model's reasoning kept repeating")
                .correction("Your last reply went round in circles and was cut off. Take the next concrete step."))
        })
    }
}

impl Config {
    /// Returns once `bytes` has stood still for the whole deadline.
    async fn stall(&self, agent: &Agent, bytes: impl Fn() -> usize) -> ModelError {
        let deadline = Duration::from_millis(self.progress_timeout_ms);
        let tick = (deadline / 4).clamp(Duration::from_millis(1), NOTICE_EVERY);
        let (mut last, mut waited) = (0, Duration::ZERO);
        while waited < deadline {
            tokio::time::sleep(tick).await;
            waited = if std::mem::replace(&mut last, bytes()) == last {
                waited + tick
            } else {
                Duration::ZERO
            };
            if tick == NOTICE_EVERY && !waited.is_zero() {
                agent.kernel().notice(&rust_i18n::t!("guards.waiting", wait = shown(waited)));
            }
        }
        ModelError::new(
            ErrorKind::Timeout,
            format!("the stream brought no content for {}", shown(deadline)),
        )
    }
}
