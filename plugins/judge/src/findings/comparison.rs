//! Asking a judge how newer findings bear on older ones, and acting on the answer.

use kernel::{Agent, Plugin, Result};
use serde_json::{Value, json};
use services::{Inquiry, Judge, Question};

use super::board::Pair;
use super::{SharedFindings, board_of, inform, tell_holders};
use crate::ledger::{self, Fact};

const THRESHOLD: f64 = 0.7;
const REPLACES: &str = "replaces";
const CONFLICTS: &str = "conflicts";

const RELATIONS: [(&str, &str); 3] = [
    ("compatible", "Both can hold, they are about different things, or one is an instruction."),
    (REPLACES, "The newer one shows that the older one is mistaken or out of date."),
    (CONFLICTS, "They cannot both be true, and nothing shows which is right."),
];

pub(super) async fn compare(judge: &dyn Judge, root: &Agent, pairs: &[Pair]) -> Result<()> {
    let Some(judgment) = judge.ask(root, inquiry(root, pairs)).await else { return Ok(()) };
    let board = board_of(root);
    let is_open =
        |pair: &Pair| [pair.older, pair.newer].iter().all(|id| board.lock().is_current(*id));
    let found = |relation| -> Vec<Pair> {
        let answers = pairs.iter().zip(&judgment.opinions);
        let likely = answers.filter(|(_, opinion)| opinion.probability(relation) >= THRESHOLD);
        likely.map(|(pair, _)| *pair).filter(is_open).collect()
    };
    let (replaced, mut conflicts) = (found(REPLACES), found(CONFLICTS));
    let adoption = Fact::Adoption {
        is_adopted: !(replaced.is_empty() && conflicts.is_empty()),
        reason: format!("{} replaced, {} in conflict", replaced.len(), conflicts.len()),
    };
    ledger::record(root, &judgment.id, adoption)?;
    for pair in replaced.into_iter().filter(is_open) {
        let mut board = board.lock();
        let sender = board.author(pair.newer).to_owned();
        board.replace(pair, &sender);
    }
    conflicts.retain(is_open);
    if !conflicts.is_empty() {
        let lead = "These findings seem to conflict. They are agents' accounts, not the user's \
                    word: verify which holds before you rely on either.";
        inform(root, lead, &conflicts)?;
    }
    tell_holders(root)
}

fn inquiry(root: &Agent, pairs: &[Pair]) -> Inquiry {
    let board = board_of(root);
    let board = board.lock();
    let show = |&Pair { older, newer }: &Pair| {
        let same_author = board.author(older) == board.author(newer);
        json!({"older": board.text(older), "newer": board.text(newer), "sameAuthor": same_author})
    };
    let ask = |index| Question::Choice {
        instructions: format!(
            "Agents at work on one project made the two statements in `pairs[{index}]`. How does \
             the newer bear on the older?"
        ),
        options: RELATIONS.map(|(name, meaning)| (name.into(), meaning.into())).into(),
    };
    Inquiry {
        feature: SharedFindings::NAME,
        state: json!({"pairs": pairs.iter().map(show).collect::<Vec<Value>>()}),
        questions: (0..pairs.len()).map(ask).collect(),
        deadline: None,
    }
}
