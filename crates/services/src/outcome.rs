//! How a root agent's work came out, for any front to report.

use kernel::model::Finish;
use kernel::{Agent, Event, Fault, Result, TurnEnding};

use crate::{Answer, Checks, LeftoverJob, Receipt, Verdict};

/// The exit code after a signal, or after the reader of stdout has gone.
pub const INTERRUPTED: u8 = 130;

pub struct Outcome {
    pub ending: Ending,
    /// What was observed, if the profile observes. Its verdict counts only if the run was judged.
    pub receipt: Option<Receipt>,
}

pub enum Ending {
    Finished,
    Stopped(String),
    Error(Fault),
    Interrupted,
}

impl Ending {
    pub fn of(ending: Option<TurnEnding>, has_answer: bool) -> Self {
        let error =
            |code, message: &str, hint: &str| Self::Error(Fault::new(code, message).hint(hint));
        match ending {
            Some(TurnEnding::Completed) if has_answer => Self::Finished,
            Some(TurnEnding::Completed) | None => error(
                "NO_ANSWER",
                "the model ended its turn without an answer",
                "Ask it to go on, with --continue.",
            ),
            Some(TurnEnding::MaxTokens) => error(
                "MAX_TOKENS",
                "the answer was cut off at the model's output limit",
                "Ask it to go on, with --continue, or raise `maxTokens` in row `agent-default-model`.",
            ),
            Some(TurnEnding::Stopped { reason }) => Self::Stopped(reason),
            Some(TurnEnding::Blocked { reason }) => Self::Error(Fault::new("BLOCKED", reason)),
            Some(TurnEnding::Error { error }) => Self::Error(error),
            Some(TurnEnding::Aborted | TurnEnding::Interrupted) => Self::Interrupted,
        }
    }
}

impl Outcome {
    pub fn new(ending: Ending, receipt: Option<Receipt>) -> Self {
        let unobserved = || Receipt::new(Verdict::Unverified, "this profile runs no checks");
        let receipt = match &ending {
            Ending::Finished => Some(receipt.unwrap_or_else(unobserved)),
            Ending::Stopped(reason) => {
                let (verdict, reason) = (Verdict::Stopped, reason.clone());
                Some(Receipt {
                    verdict,
                    reason,
                    exit_code: verdict.exit_code(),
                    ..receipt.unwrap_or_else(unobserved)
                })
            }
            Ending::Error(_) | Ending::Interrupted => receipt,
        };
        Self { ending, receipt }
    }

    /// The receipt, unless the run ended before it could be judged.
    pub fn judged(&self) -> Option<&Receipt> {
        self.receipt
            .as_ref()
            .filter(|_| matches!(self.ending, Ending::Finished | Ending::Stopped(_)))
    }

    pub fn exit_code(&self) -> u8 {
        match (self.judged(), &self.ending) {
            (Some(receipt), _) => receipt.exit_code,
            (None, Ending::Interrupted) => INTERRUPTED,
            (None, _) => 1,
        }
    }

    /// Stops the jobs that the agent left running, and asks for its receipt.
    pub async fn of(agent: &Agent, ending: Ending) -> Self {
        let stopped = LeftoverJob::stop_all(agent).await;
        let receipt = match agent.kernel().service::<dyn Checks>() {
            Ok(checks) => checks.receipt(agent).await.map(Some),
            Err(_) => Ok(None),
        };
        match stopped.and(receipt) {
            Ok(receipt) => Self::new(ending, receipt),
            Err(fault) => Self::new(ending, None).unless(Err(fault)),
        }
    }

    /// The same, unless a step after the work has failed.
    #[must_use]
    pub fn unless(self, step: Result<()>) -> Self {
        match (self.ending, step) {
            (ending, Ok(())) => Self { ending, receipt: self.receipt },
            (Ending::Finished, Err(fault)) => Self::new(Ending::Error(fault), None),
            // The first trouble is the one to report.
            (ending, Err(_)) => Self::new(ending, None),
        }
    }
}

/// What an agent said last, whether or not that was in its last reply.
#[derive(Default)]
pub struct LastWords {
    pub text: String,
    /// Whether they were its last reply, and a whole one that calls no tool.
    pub is_answer: bool,
}

impl LastWords {
    pub fn hear(&mut self, event: &Event) {
        if let Event::Assistant(said) = event {
            let text = said.message.text();
            let spoke = !text.trim().is_empty();
            self.is_answer = spoke
                && said.finish != Finish::Interrupted
                && said.message.calls().next().is_none();
            if spoke {
                self.text = text;
            }
        } else if let Some(Answer { text }) = event.read() {
            *self = Self { text, is_answer: true };
        }
    }
}
