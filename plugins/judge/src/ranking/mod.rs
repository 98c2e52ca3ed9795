//! What matters to the work under way, among many skills or files: by BM25, then by the judge.

mod files;
mod skills;

use std::time::Duration;

use kernel::message::Message;
use kernel::{Agent, Catalog};
use serde_json::{Value, json};
use services::{Inquiry, Judge, Question};

use crate::evidence::{excerpt, shown_request};
use crate::ledger::{self, Fact};

const MAX_LAST_WORDS_BYTES: usize = 2000;

/// What the model said longer ago is about something else.
const RECENT_MESSAGES: usize = 20;

/// However patient the judge is, the catalog has to be ready within a listener's 30 seconds.
const DEADLINE: Option<Duration> = Some(Duration::from_secs(20));

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(skills::SkillSelection).add(files::FileRanking);
}

/// What an agent is working on, within a bound.
struct Focus {
    request: Vec<String>,
    last_words: String,
}

impl Focus {
    fn new(agent: &Agent, requests: &[String]) -> Self {
        let last_words = agent.state(|state| {
            let mut recent = state.history.transcript().iter().rev().take(RECENT_MESSAGES);
            recent.find_map(|message| match &**message {
                Message::Assistant(reply) => Some(reply.text()).filter(|it| !it.trim().is_empty()),
                Message::User(_) | Message::Tool(_) => None,
            })
        });
        Self {
            request: shown_request(agent, requests),
            last_words: excerpt(agent, &last_words.unwrap_or_default(), MAX_LAST_WORDS_BYTES),
        }
    }

    fn into_state(self) -> Value {
        json!({"request": self.request, "agentLastWords": self.last_words})
    }
}

/// The positions of all `count` items: the `first`, then the others as they were.
fn completed(mut first: Vec<usize>, count: usize) -> Vec<usize> {
    let mut is_placed = vec![false; count];
    first.iter().for_each(|position| is_placed[*position] = true);
    first.extend((0..count).filter(|position| !is_placed[*position]));
    first
}

/// Asks one yes/no of each candidate, and gives them with the probability of yes, likeliest first.
/// Ties keep their order. `None` leaves the matter to the rule.
async fn weighed(
    judge: &dyn Judge,
    agent: &Agent,
    feature: &'static str,
    state: Value,
    candidates: &[usize],
    question: impl Fn(usize) -> String + Send,
) -> Option<Vec<(usize, f64)>> {
    let questions = candidates.iter().map(|at| Question::YesNo(question(*at))).collect();
    let judgment =
        judge.ask(agent, Inquiry { feature, state, questions, deadline: DEADLINE }).await?;
    let reason = format!("it orders {} candidates", candidates.len());
    ledger::record(agent, &judgment.id, Fact::Adoption { is_adopted: true, reason }).ok()?;
    let probabilities = judgment.opinions.iter().map(|opinion| opinion.probability("yes"));
    let mut weighed: Vec<_> = candidates.iter().copied().zip(probabilities).collect();
    weighed.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    Some(weighed)
}
