//! What is said of a task on stdout.

use serde::{Deserialize, Serialize};
use services::{Ending, Outcome, Verdict};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Line {
    pub(crate) id: String,
    pub(crate) verdict: Standing,
    pub(crate) reason: String,
    pub(crate) exit_code: u8,
    /// US dollars, over all attempts. `None` if a price is unknown.
    pub(crate) cost: Option<f64>,
    pub(crate) attempts: u32,
    pub(crate) session: Option<String>,
    pub(crate) patch: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Standing {
    Error,
    Interrupted,
    #[serde(untagged)]
    Judged(Verdict),
}

impl Line {
    pub(crate) fn new(id: &str, outcome: &Outcome) -> Self {
        let (verdict, reason) = match (outcome.judged(), &outcome.ending) {
            (Some(receipt), _) => (Standing::Judged(receipt.verdict), receipt.reason.clone()),
            (None, Ending::Error(fault)) => (Standing::Error, fault.message.clone()),
            (None, _) => (Standing::Interrupted, "the batch was interrupted".into()),
        };
        let (id, exit_code, patch) = (id.into(), outcome.exit_code(), String::new());
        Self { id, verdict, reason, exit_code, cost: Some(0.0), attempts: 0, session: None, patch }
    }

    pub(crate) fn is_verified(&self) -> bool {
        self.verdict == Standing::Judged(Verdict::Verified)
    }

    /// Which of several attempts is kept. One that changed nothing does not hide one that failed.
    pub(crate) fn merit(&self) -> u8 {
        match self.verdict {
            Standing::Judged(Verdict::Verified) => 5,
            Standing::Judged(Verdict::Unverified) => 4,
            Standing::Judged(Verdict::NeedsReview) => 3,
            Standing::Judged(Verdict::Failed) => 2,
            Standing::Judged(Verdict::Stopped) => 1,
            Standing::Judged(Verdict::Unchanged) | Standing::Error | Standing::Interrupted => 0,
        }
    }
}

/// A sum is unknown if any of its parts is.
pub(crate) fn add_costs(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    Some(a? + b?)
}
