//! A provider that says that the request is too large: learn its window, then ask for less output
//! or compact.

use kernel::model::{ErrorKind, ModelError, Route};
use kernel::points::{Recovery, RequestError, Routing};
use kernel::{Agent, Fault, Result, async_trait};
use services::Window;

use super::gauge::Size;
use super::{Compactor, NAME, Outcome, Patience};

/// How often a summary is tried again while the provider fails.
const MAX_WAITS: usize = 4;

impl Routing for Compactor {
    fn route(&self, agent: &Agent, route: &mut Route) -> Result<()> {
        // An unknown provider is reported by the request itself.
        let Ok(window) = Window::on(agent, route) else { return Ok(()) };
        let mut output = window.output;
        if output > window.total / 2 {
            let left = window.total.saturating_sub(Size::of(agent).tokens + self.headroom(&window));
            output = output.min(left.max(window.total / 2));
        }
        if route.max_tokens.is_some() || output < agent.model(route)?.info(&route.model).max_tokens
        {
            route.max_tokens = Some(output);
        }
        Ok(())
    }
}

#[async_trait]
impl RequestError for Compactor {
    async fn recover(&self, agent: &Agent, failures: &[ModelError]) -> Result<Recovery> {
        let Some(failure) = failures.last() else { return Ok(Recovery::Pass) };
        let ErrorKind::ContextWindowExceeded { window: named, prompt } = failure.kind else {
            return Ok(Recovery::Pass);
        };
        let assumed = Window::of(agent)?;
        let give_up = || {
            assumed.learn(agent, None)?;
            Err(Fault::from(failure.clone()).hint(
                "The request cannot be made small enough. Choose a model with a larger window, \
                 or --profile minimal, whose prompt is shorter.",
            ))
        };
        let overflows = failures.iter().filter(|it| it.kind.code() == failure.kind.code()).count();
        if overflows > self.config.max_overflow_retries {
            return give_up();
        }
        let mut size = Size::of(agent);
        size.tokens = prompt.unwrap_or(size.tokens);
        let real = named.filter(|real| *real > 0);
        let real = real.unwrap_or_else(|| guess(size.tokens, assumed.output));
        if real < assumed.total {
            assumed.learn(agent, Some(real))?;
            agent.kernel().notice(&format!(
                "The server takes fewer than {} tokens. This session keeps to {real}.",
                assumed.total
            ));
        }
        let window = Window::of(agent)?;
        let asks_for_less = window.output < assumed.output;
        if asks_for_less && size.tokens <= self.limit(&window) {
            return Ok(Recovery::Retry);
        }
        if !self.config.auto {
            return Ok(if asks_for_less { Recovery::Retry } else { Recovery::Pass });
        }
        // If it seemed to fit, it is larger than it seemed.
        size.tokens = size.tokens.max(self.limit(&window));
        match self.compact_now(agent, size).await? {
            Outcome::Compacted(_) => {
                Ok(self.stalled(agent).map_or(Recovery::Retry, Recovery::Stop))
            }
            _ if asks_for_less => Ok(Recovery::Retry),
            _ => give_up(),
        }
    }
}

impl Compactor {
    /// For when no step can go first. It waits out a failing provider as a step would.
    pub(super) async fn compact_now(&self, agent: &Agent, size: Size) -> Result<Outcome> {
        let mut failures = Vec::new();
        loop {
            let patience =
                if failures.len() < MAX_WAITS { Patience::Postpone } else { Patience::Spent };
            match self.compact(agent, size, 0, patience).await? {
                Outcome::Postponed(failure) => failures.push(failure),
                outcome => return Ok(outcome),
            }
            wait(agent, &failures).await?;
        }
    }
}

async fn wait(agent: &Agent, failures: &[ModelError]) -> Result<()> {
    let listeners = agent.kernel().all::<dyn RequestError>();
    for listener in listeners.iter() {
        if listener.recover(agent, failures).await? == Recovery::Retry {
            return Ok(());
        }
    }
    let unexplained = || Fault::new("COMPACTION", format!("{NAME} got no summary"));
    Err(failures.last().cloned().map_or_else(unexplained, Fault::from))
}

/// A window for a server that names none. Where output is the bulk of what was refused, halving
/// costs no context.
fn guess(prompt: u64, output: u64) -> u64 {
    if output > prompt { (prompt + output) / 2 } else { (prompt + output) * 3 / 4 }
}
