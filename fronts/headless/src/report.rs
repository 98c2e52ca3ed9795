//! How a run came out, and the closing lines that say so.

use std::collections::BTreeMap;

use kernel::model::Usage;
use kernel::{Fault, TurnEnding};
use rust_i18n::t;
use services::{Receipt, RequestUsage, Verdict};

use crate::{INTERRUPTED, receipt};

pub(crate) struct Outcome {
    ending: Ending,
    /// What was observed, if the profile observes. Its verdict counts only if the run was judged.
    pub(crate) receipt: Option<Receipt>,
}

pub(crate) enum Ending {
    Finished,
    Stopped(String),
    Error(Fault),
    Interrupted,
}

impl Ending {
    pub(crate) fn of(ending: Option<TurnEnding>, has_answer: bool) -> Self {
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
    pub(crate) fn new(ending: Ending, receipt: Option<Receipt>) -> Self {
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
    pub(crate) fn judged(&self) -> Option<&Receipt> {
        self.receipt
            .as_ref()
            .filter(|_| matches!(self.ending, Ending::Finished | Ending::Stopped(_)))
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match (self.judged(), &self.ending) {
            (Some(receipt), _) => receipt.exit_code,
            (None, Ending::Interrupted) => INTERRUPTED,
            (None, _) => 1,
        }
    }

    pub(crate) fn headline(&self) -> String {
        match (self.judged(), &self.ending) {
            (Some(receipt), _) => t!("run.verdict", conclusion = receipt.conclusion()).into(),
            (None, Ending::Error(fault)) => explain(fault),
            (None, _) => t!("run.interrupted").into(),
        }
    }

    /// For a terminal, with `footer` last.
    pub(crate) fn text(&self, footer: &[String]) -> String {
        let lines =
            [self.headline()].into_iter().chain(self.receipt.iter().flat_map(receipt::lines));
        lines.chain(footer.iter().cloned()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn markdown(&self, footer: &[String]) -> String {
        receipt::markdown(&self.headline(), self.receipt.as_ref(), footer)
    }
}

/// Its cause and its hint, labelled in the person's language.
pub(crate) fn explain(fault: &Fault) -> String {
    let hint = fault.hint.iter().map(|hint| t!("run.hint", text = hint));
    [t!("run.error", text = fault.message)].into_iter().chain(hint).collect::<Vec<_>>().join("\n")
}

#[derive(Default)]
pub(crate) struct Spending {
    pub(crate) usage: Usage,
    /// The parts of `usage` that were spent beside the conversation, by purpose.
    asides: BTreeMap<String, Usage>,
    cache_breaks: BTreeMap<String, usize>,
}

impl Spending {
    pub(crate) fn add(&mut self, request: RequestUsage) {
        self.usage += request.usage;
        if let Some(purpose) = request.aside {
            *self.asides.entry(purpose).or_default() += request.usage;
        }
        if let Some(cause) = request.cache_break {
            *self.cache_breaks.entry(cause).or_default() += 1;
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        let Usage { cache_read_tokens, output_tokens, cost, .. } = self.usage;
        let prompt = self.usage.prompt_tokens();
        let price = |cost: Option<f64>| {
            cost.map_or_else(|| t!("run.no_price").into(), |cost| format!("${cost:.4}"))
        };
        let asides = self.asides.iter().map(|(purpose, usage)| {
            let tokens = usage.prompt_tokens() + usage.output_tokens;
            t!("run.aside", purpose = purpose, tokens = tokens, cost = price(usage.cost))
        });
        let cost = price(cost) + &asides.collect::<String>();
        let usage = (100 * cache_read_tokens).checked_div(prompt).map(|cached| {
            t!("run.usage", input = prompt, cached = cached, output = output_tokens, cost = cost)
                .into()
        });
        let breaks: Vec<_> =
            self.cache_breaks.iter().map(|(cause, count)| format!("{cause} ({count})")).collect();
        usage.into_iter().chain(
            (!breaks.is_empty()).then(|| t!("run.cache_breaks", causes = breaks.join(", ")).into()),
        )
    }
}
