//! Spacing requests out: to a rate, and for a whole batch once the provider has asked one task to wait.

use std::sync::Arc;
use std::time::Duration;

use kernel::model::{ErrorKind, ModelError, Reply, Request, Sink};
use kernel::points::{AroundStream, NextStream};
use kernel::{Agent, Context, Fault, Plugin, Result, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::Errand;
use tokio::time::{Instant, sleep_until};

/// After a refusal that names no wait. It doubles while they go on.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_GUESS: Duration = Duration::from_mins(1);

/// After that, each task learns for itself whether the wait is beyond its patience.
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

pub(crate) struct Pace;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// For all agents together, evenly spaced.
    requests_per_minute: Option<u32>,
}

impl Plugin for Pace {
    const NAME: &str = "llm-pace";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let gap = config
            .requests_per_minute
            .map_or(Some(Duration::ZERO), |rate| Duration::from_mins(1).checked_div(rate));
        let gap = gap.ok_or_else(|| {
            Fault::new("CONFIG", "a rate cannot be 0").hint("Set it to null for no limit.")
        })?;
        ctx.on::<dyn AroundStream>(Arc::new(Gate { gap, ..Gate::default() }));
        Ok(())
    }
}

#[derive(Default)]
struct Gate {
    gap: Duration,
    /// Requests pass in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    opens: Option<Instant>,
    /// When the last pause began, and how long it would be if the provider did not say.
    pause: Option<(Instant, Duration)>,
}

impl Gate {
    async fn pass(&self) -> Instant {
        let _turn = self.queue.lock().await;
        let opens = || self.state.lock().opens.filter(|opens| *opens > Instant::now());
        while let Some(opens) = opens() {
            sleep_until(opens).await;
        }
        let now = Instant::now();
        self.state.lock().opens = Some(now + self.gap);
        now
    }

    fn learn(&self, sent: Instant, failure: Option<&ModelError>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        // A request from before the pause says nothing of whether the pause helped.
        let is_fresh = state.pause.is_none_or(|(began, _)| sent >= began);
        let Some(failure) =
            failure.filter(|it| it.kind == ErrorKind::RateLimit || it.retry_after.is_some())
        else {
            state.pause.take_if(|_| is_fresh);
            return;
        };
        let guess = match state.pause {
            Some((_, last)) if is_fresh => (last * 2).min(LONGEST_GUESS),
            Some((_, last)) => last,
            None => FIRST_PAUSE,
        };
        let wait = failure.retry_after.unwrap_or(guess).min(LONGEST_PAUSE);
        *state = State { opens: state.opens.max(Some(now + wait)), pause: Some((now, guess)) };
    }
}

#[async_trait]
impl AroundStream for Gate {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError> {
        let sent = self.pass().await;
        let outcome = next.run(agent, request, sink).await;
        if Errand::of(agent).is_some() {
            self.learn(sent, outcome.as_ref().err());
        }
        outcome
    }
}
