//! Trying a request again: patiently if the provider is at fault, briefly if the model is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::message::{Message, UserMessage};
use kernel::model::{ErrorKind, ModelError};
use kernel::points::{Recovery, RequestError};
use kernel::{Agent, Context, Fault, Plugin, PluginEvent, Result, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A bad reply is paid for, and a model that repeats it thrice will not stop.
const MAX_BAD_REPLIES: usize = 3;

/// An endpoint that this session has never reached is more likely a typo than an outage.
const MAX_FIRST_CONTACTS: usize = 5;

pub(crate) struct Retry;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The first wait. Each further one is twice as long.
    initial_delay_ms: u64,
    max_delay_ms: u64,
    /// How long one request is tried before the turn fails.
    patience_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { initial_delay_ms: 500, max_delay_ms: 60_000, patience_ms: 2 * 3_600_000 }
    }
}

impl Plugin for Retry {
    const NAME: &str = "llm-retry";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn RequestError>(Arc::new(config));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retrying {
    retry: usize,
    delay_ms: u64,
    failure: Fault,
}

impl PluginEvent for Retrying {
    const KIND: &str = "llm/retry";
}

/// When the current step first failed.
#[derive(Default)]
struct Outage(Mutex<Option<Instant>>);

#[async_trait]
impl RequestError for Config {
    async fn recover(&self, agent: &Agent, failures: &[ModelError]) -> Result<Recovery> {
        let Some(failure) = failures.last() else { return Ok(Recovery::Pass) };
        let outage = agent.local::<Outage>();
        let since = outage.0.lock().filter(|_| failures.len() > 1).unwrap_or_else(Instant::now);
        *outage.0.lock() = Some(since);
        let delay = match failure.kind {
            _ if is_bad_reply(failure) => {
                if failures.iter().filter(|failure| is_bad_reply(failure)).count() > MAX_BAD_REPLIES
                {
                    return Ok(Recovery::Pass);
                }
                // The reply is not in history, so the model has to be told what it did.
                if let Some(correction) = &failure.correction {
                    agent.inject(UserMessage::news(Retry::NAME, correction))?;
                }
                Duration::ZERO
            }
            ErrorKind::Transport if is_unreachable(agent, failures) => return Ok(Recovery::Pass),
            ErrorKind::RateLimit
            | ErrorKind::Server
            | ErrorKind::Transport
            | ErrorKind::Timeout
            | ErrorKind::StreamClosed => {
                // A server that asks for no wait at all must not be hammered for hours.
                let asked =
                    failure.retry_after.filter(|wait| !wait.is_zero() || failures.len() == 1);
                asked.unwrap_or_else(|| self.backoff(failures.len()))
            }
            _ => return Ok(Recovery::Pass),
        };
        if since.elapsed().saturating_add(delay) > Duration::from_millis(self.patience_ms) {
            let message = format!(
                "{failure}; gave up after {} tries, as the next was {} away",
                failures.len(),
                shown(delay)
            );
            let hint = "Go on later with --continue, or raise `patienceMs` in row `llm-retry`.";
            return Err(Fault::new(failure.kind.code(), message).hint(hint));
        }
        let retry = failures.len();
        agent.emit(&Retrying {
            retry,
            delay_ms: delay.as_millis() as u64,
            failure: failure.clone().into(),
        })?;
        agent.kernel().notice(&rust_i18n::t!(
            "guards.retry",
            failure = failure,
            retry = retry,
            wait = shown(delay)
        ));
        tokio::time::sleep(delay).await;
        Ok(Recovery::Retry)
    }
}

impl Config {
    /// With a tenth of jitter, so that runs which failed together do not come back together.
    fn backoff(&self, failures: usize) -> Duration {
        let doubled = self.initial_delay_ms.saturating_mul(1 << (failures - 1).min(32));
        Duration::from_millis(doubled.min(self.max_delay_ms)).mul_f64(0.9 + fastrand::f64() / 5.0)
    }
}

fn is_bad_reply(failure: &ModelError) -> bool {
    failure.correction.is_some()
        || matches!(failure.kind, ErrorKind::EmptyResponse | ErrorKind::MalformedResponse)
}

fn is_unreachable(agent: &Agent, failures: &[ModelError]) -> bool {
    let is_reply = |message: &Arc<Message>| matches!(**message, Message::Assistant(_));
    failures.len() >= MAX_FIRST_CONTACTS
        && failures.iter().all(|failure| failure.kind == ErrorKind::Transport)
        && !agent.state(|state| state.history.transcript().iter().any(is_reply))
}

pub(super) fn shown(wait: Duration) -> String {
    match wait.as_secs() {
        0..10 => format!("{:.1} s", wait.as_secs_f64()),
        seconds @ 10..180 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    }
}
