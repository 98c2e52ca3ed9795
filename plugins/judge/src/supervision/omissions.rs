//! Asking a judge which requirements the finished work leaves out.

use kernel::{Agent, Result};
use serde_json::Value;
use services::{Assignment, Inquiry, Judge, Question};

use super::quote;
use crate::evidence::{Evidence, prose};

const OMITTED: &str = "omitted";
const QUESTION: &str = "An agent says that it has finished `request`. Going by `diff`, \
    `latestCalls` and the harness's `receipt`, how does this part of the request stand? The \
    agent's `answer` is only its own account, and counts where an answer is what was asked for.";
const OPTIONS: [(&str, &str); 4] = [
    ("met", "It was done, or kept to."),
    (OMITTED, "It was left out, done only in part, or broken."),
    ("not-required", "It asks for nothing, or a later message withdraws it."),
    ("unknown", "The evidence does not show it, as with a file in `notInDiff`."),
];

pub(super) struct Omissions {
    /// The judgment's.
    pub(super) id: String,
    /// Each requirement, quoted, with the probability that it is left out.
    odds: Vec<(String, f64)>,
}

impl Omissions {
    /// `more` is added to the evidence. `None` if the judge has no answer.
    pub(super) async fn find(
        judge: &dyn Judge,
        agent: &Agent,
        feature: &'static str,
        assignment: &Assignment,
        more: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Result<Option<Self>> {
        let requirements = prose::requirements(&assignment.requests);
        let quotes: Vec<_> = requirements.iter().map(|words| quote(agent, words)).collect();
        if quotes.is_empty() {
            return Ok(None);
        }
        let mut state = Evidence::gather(agent, assignment).await?.into_state().await?;
        more.into_iter().for_each(|(key, value)| state[key] = value);
        let questions = quotes.iter().map(|it| choice(format!("{QUESTION}\n{it}"), &OPTIONS));
        let inquiry = Inquiry { feature, state, questions: questions.collect(), deadline: None };
        Ok(judge.ask(agent, inquiry).await.map(|judgment| {
            let odds = judgment.opinions.iter().map(|opinion| opinion.probability(OMITTED));
            Self { odds: quotes.into_iter().zip(odds).collect(), id: judgment.id }
        }))
    }

    pub(super) fn at_least(&self, probability: f64) -> Vec<String> {
        let likely = self.odds.iter().filter(|(_, odds)| *odds >= probability);
        likely.map(|(quote, _)| quote.clone()).collect()
    }
}

pub(super) fn choice(instructions: String, options: &[(&str, &str)]) -> Question {
    let options = options.iter().map(|(name, meaning)| ((*name).into(), (*meaning).into()));
    Question::Choice { instructions, options: options.collect() }
}
