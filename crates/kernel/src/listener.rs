//! What happens when a listener fails, panics or takes too long.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use crate::{Entry, Fault, Result};

/// An interception point, implemented for the `dyn` type of its listener trait.
pub trait Point: Send + Sync + 'static {
    const NAME: &str;
    /// The terms of a listener that states none.
    const TERMS: Terms;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub stakes: Stakes,
    pub deadline: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stakes {
    /// Its failure is never a pass: a tool call is asked about, and anything else fails.
    Safety,
    /// Its failure is counted, and the run goes on without it.
    Advisory,
}

impl Terms {
    const DEADLINE: Option<Duration> = Some(Duration::from_secs(30));

    pub const SAFETY: Self = Self { stakes: Stakes::Safety, deadline: Self::DEADLINE };
    pub const ADVISORY: Self = Self { stakes: Stakes::Advisory, deadline: Self::DEADLINE };

    /// For a listener that waits for a person, a model or a test suite.
    pub const fn without_deadline(self) -> Self {
        Self { deadline: None, ..self }
    }
}

impl<P: Point + ?Sized> Entry<P> {
    /// Awaits this listener's answer under its terms. `None` means that it was skipped.
    pub async fn consult<T>(&self, answer: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let started = Instant::now();
        let answer = contain(answer);
        let outcome = match self.terms.deadline {
            Some(deadline) => tokio::time::timeout(deadline, answer).await.unwrap_or_else(|_| {
                let message =
                    format!("{} gave no answer at {} in {deadline:?}", self.owner, P::NAME);
                Err(Fault::new("LISTENER_TIMEOUT", message))
            }),
            None => answer.await,
        };
        let mut tally = self.tally.lock();
        tally.calls += 1;
        tally.time += started.elapsed();
        outcome.map(Some).or_else(|fault| {
            tally.failures += 1;
            tally.last_failure = Some(fault.message.clone());
            match self.terms.stakes {
                Stakes::Safety => Err(fault),
                Stakes::Advisory => Ok(None),
            }
        })
    }
}

/// Turns a panic in a plugin into a fault, so that it ends at most the turn.
pub(crate) async fn contain<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Fault::new("PANIC", format!("a plugin panicked: {text}")))
    })
}
