//! How a run came out, and the closing lines that say so.

use std::collections::BTreeMap;

use kernel::model::Usage;
use kernel::{Fault, TurnEnding};
use services::{RequestUsage, Verdict};

use crate::INTERRUPTED;

pub(crate) enum Outcome {
    /// With the reason, if it needs one.
    Verdict(Verdict, Option<String>),
    Error(Fault),
    Interrupted,
}

impl Outcome {
    pub(crate) fn of(ending: Option<TurnEnding>, has_answer: bool) -> Self {
        let error =
            |code, message: &str, hint: &str| Self::Error(Fault::new(code, message).hint(hint));
        match ending {
            Some(TurnEnding::Completed) if has_answer => Self::Verdict(Verdict::Unverified, None),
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
            Some(TurnEnding::Stopped { reason }) => Self::Verdict(Verdict::Stopped, Some(reason)),
            Some(TurnEnding::Blocked { reason }) => Self::Error(Fault::new("BLOCKED", reason)),
            Some(TurnEnding::Error { error }) => Self::Error(error),
            Some(TurnEnding::Aborted | TurnEnding::Interrupted) => Self::Interrupted,
        }
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Verdict(verdict, _) => verdict.exit_code(),
            Self::Error(_) => 1,
            Self::Interrupted => INTERRUPTED,
        }
    }

    pub(crate) fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Verdict(verdict, _) => Some(*verdict),
            Self::Error(_) | Self::Interrupted => None,
        }
    }

    pub(crate) fn headline(&self) -> String {
        match self {
            Self::Verdict(verdict, None) => format!("verdict: {verdict}"),
            Self::Verdict(verdict, Some(reason)) => format!("verdict: {verdict} ({reason})"),
            Self::Error(fault) => fault.report(),
            Self::Interrupted => "Interrupted. Go on with --continue.".into(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Spending {
    pub(crate) usage: Usage,
    cache_breaks: BTreeMap<String, usize>,
}

impl Spending {
    pub(crate) fn add(&mut self, request: RequestUsage) {
        self.usage += request.usage;
        if let Some(cause) = request.cache_break {
            *self.cache_breaks.entry(cause).or_default() += 1;
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        let Usage { cache_read_tokens, output_tokens, cost, .. } = self.usage;
        let prompt = self.usage.prompt_tokens();
        let cost = cost.map_or_else(|| "price unknown".into(), |cost| format!("${cost:.4}"));
        let usage = (100 * cache_read_tokens).checked_div(prompt).map(|cached| {
            format!("usage: {prompt} tokens in ({cached}% cached), {output_tokens} out, {cost}")
        });
        let breaks: Vec<_> =
            self.cache_breaks.iter().map(|(cause, count)| format!("{cause} ({count})")).collect();
        usage
            .into_iter()
            .chain((!breaks.is_empty()).then(|| format!("cache breaks: {}", breaks.join(", "))))
    }
}
