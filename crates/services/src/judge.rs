//! Asking a model for an opinion where no rule can decide.

use std::collections::BTreeMap;
use std::time::Duration;

use kernel::{Agent, Result, Service, async_trait};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It is provided only while the judge is turned on.
#[async_trait]
pub trait Judge: Send + Sync {
    /// Masks secrets, batches, caches, retries, keeps the deadline and the budget, and writes the
    /// question and the answer (or the failure) to the ledger before it returns.
    ///
    /// `None` for any fault: the caller goes on by its rule. It is safe to cancel.
    async fn ask(&self, agent: &Agent, inquiry: Inquiry) -> Option<Judgment>;

    /// Asks a question that holds nothing of the project, and says who answered.
    async fn check(&self, agent: &Agent) -> Result<String>;
}

impl Service for dyn Judge {
    const NAME: &str = "judge";
}

#[derive(Debug, Clone)]
pub struct Inquiry {
    /// The id of the row that asks.
    pub feature: &'static str,
    /// The evidence: a string, an object or a list. Keep it under 48 KB.
    pub state: Value,
    /// Any number. Each is judged alone, against the same state.
    pub questions: Vec<Question>,
    /// It can only shorten the judge's own.
    pub deadline: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    YesNo(String),
    Choice {
        instructions: String,
        /// Each a name and a description.
        options: Vec<(String, String)>,
    },
}

impl Question {
    pub fn instructions(&self) -> &str {
        let (Self::YesNo(instructions) | Self::Choice { instructions, .. }) = self;
        instructions
    }

    /// The names of the possible answers.
    pub fn options(&self) -> Vec<&str> {
        match self {
            Self::YesNo(_) => vec!["yes", "no"],
            Self::Choice { options, .. } => options.iter().map(|(name, _)| &**name).collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Judgment {
    /// What the ledger knows it by.
    pub id: String,
    /// One for each question, in order.
    pub opinions: Vec<Opinion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    /// The likeliest option: `yes` or `no` for [`Question::YesNo`].
    pub choice: String,
    pub probabilities: BTreeMap<String, f64>,
}

impl Opinion {
    pub fn probability(&self, option: &str) -> f64 {
        self.probabilities.get(option).copied().unwrap_or_default()
    }
}
