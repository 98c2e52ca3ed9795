//! What the judge needs from a back end: one attempt at one batch.

use std::time::Duration;

use kernel::model::{ErrorKind, ModelError};
use kernel::{Agent, Fault, async_trait};
use serde_json::Value;
use services::Question;

pub(super) const CODE: &str = "JUDGE";

/// What the judge's requests are called in the run's usage.
pub(super) const PURPOSE: &str = "judge";

/// The probability of each of a question's options, in their order.
pub(super) type Odds = Vec<f64>;

#[async_trait]
pub(super) trait Backend: Send + Sync {
    /// As `PROVIDER/ID`.
    fn name(&self, agent: &Agent) -> String;

    /// The deadline for a whole judgment, unless the config sets one.
    fn patience(&self) -> Duration;

    fn capacity(&self, agent: &Agent) -> Capacity;

    /// Answers all of `questions`, or none. It adds to `bill` even if the reply is unusable.
    async fn answer(
        &self,
        agent: &Agent,
        state: &Value,
        questions: &[Question],
        bill: &mut Bill,
    ) -> Result<Vec<Odds>, Failure>;
}

/// Of one request.
pub(super) struct Capacity {
    pub(super) questions: usize,
    /// The state included.
    pub(super) tokens: u64,
    /// How many requests may be under way together.
    pub(super) at_once: usize,
}

#[derive(Default)]
pub(super) struct Bill {
    pub(super) model: Option<String>,
    pub(super) cost: f64,
}

pub(super) enum Failure {
    /// Another try may work, after the wait that the server asked for, if any.
    Passing(Fault, Option<Duration>),
    /// Fewer questions may fit.
    TooLarge(Fault),
    /// The judge is there, but this judgment came to nothing.
    Unusable(Fault),
    /// No judgment will work until something changes, such as the key or the budget.
    Refused(Fault),
    Late(Fault),
}

impl Failure {
    pub(super) fn nonsense(what: &str) -> Self {
        Self::Unusable(
            Fault::new(CODE, format!("the reply is unusable: {what}"))
                .hint("Check the base URL, or give the row `judge` another `model`."),
        )
    }

    pub(super) fn fault(&self) -> &Fault {
        let (Self::Passing(fault, _)
        | Self::TooLarge(fault)
        | Self::Unusable(fault)
        | Self::Refused(fault)
        | Self::Late(fault)) = self;
        fault
    }

    pub(super) fn into_fault(self) -> Fault {
        self.fault().clone()
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        use ErrorKind::*;
        let (kind, wait) = (error.kind, error.retry_after);
        let fault = error.into();
        match kind {
            RateLimit | Server | Transport | Timeout | StreamClosed => Self::Passing(fault, wait),
            ContextWindowExceeded { .. } => Self::TooLarge(fault),
            ContentFiltered | InvalidRequest | MalformedResponse | EmptyResponse => {
                Self::Unusable(fault)
            }
            NoAdapter | MissingCredential | Auth | Quota => Self::Refused(fault),
        }
    }
}
