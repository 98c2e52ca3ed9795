//! The closing lines that say how a run came out.

use std::collections::BTreeMap;

use kernel::Fault;
use kernel::model::Usage;
use rust_i18n::t;
use services::{Ending, Outcome, RequestUsage};

use crate::receipt;

/// An outcome in the person's language.
pub(crate) trait Wording {
    fn headline(&self) -> String;
    /// For a terminal, with `footer` last.
    fn text(&self, footer: &[String]) -> String;
    fn markdown(&self, footer: &[String]) -> String;
}

impl Wording for Outcome {
    fn headline(&self) -> String {
        match (self.judged(), &self.ending) {
            (Some(receipt), _) => t!("run.verdict", conclusion = receipt.conclusion()).into(),
            (None, Ending::Error(fault)) => explain(fault),
            (None, _) => t!("run.interrupted").into(),
        }
    }

    fn text(&self, footer: &[String]) -> String {
        let lines =
            [self.headline()].into_iter().chain(self.receipt.iter().flat_map(receipt::lines));
        lines.chain(footer.iter().cloned()).collect::<Vec<_>>().join("\n")
    }

    fn markdown(&self, footer: &[String]) -> String {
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
