//! Asking a judge which of the doubtful blocks can go. Failures and summaries are not on offer.

use std::time::Duration;

use kernel::ToolContext;
use reports::log::{Doubt, Excerpt};
use serde_json::json;
use services::{Inquiry, Judge, Question};

use super::ROW;
use crate::evidence;
use crate::ledger::{Fact, record};

const DEADLINE: Duration = Duration::from_secs(4);
const MAX_DOUBTS: usize = 24;
const MAX_TEXT_BYTES: usize = 4000;
/// How sure the judge must be that a block is of no use.
const CERTAINTY: f64 = 0.8;

/// Returns the judgment's id, if there was one.
pub(super) async fn refine(
    judge: &dyn Judge,
    cx: &ToolContext,
    request: &str,
    command: Option<&str>,
    excerpt: &mut Excerpt,
) -> Option<String> {
    let mut doubts = excerpt.doubts();
    doubts.truncate(MAX_DOUBTS);
    if doubts.is_empty() {
        return None;
    }
    let name = |doubt: &Doubt| format!("lines {}-{}", doubt.lines.start(), doubt.lines.end());
    let question = |doubt| {
        Question::YesNo(format!(
            "Does the block `{}` help to explain the command's outcome, or to carry out the request?",
            name(doubt)
        ))
    };
    let blocks: serde_json::Map<_, _> =
        doubts.iter().map(|doubt| (name(doubt), doubt.text.as_str().into())).collect();
    let bounded = |text| evidence::excerpt(&cx.agent, text, MAX_TEXT_BYTES);
    let state = json!({
        "request": bounded(request),
        "command": command.map(bounded),
        "log": excerpt.to_string(),
        "blocks": blocks,
    });
    let questions = doubts.iter().map(question).collect();
    let inquiry = Inquiry { feature: ROW, state, questions, deadline: Some(DEADLINE) };
    let judgment = cx.cancel.run_until_cancelled(judge.ask(&cx.agent, inquiry)).await??;

    let verdicts = doubts.iter().zip(&judgment.opinions);
    let useless: Vec<_> = verdicts.filter(|(_, it)| it.probability("no") >= CERTAINTY).collect();
    let reason = format!("{} of {} doubtful blocks left out", useless.len(), doubts.len());
    let adoption = Fact::Adoption { is_adopted: !useless.is_empty(), reason };
    record(&cx.agent, &judgment.id, adoption).ok()?;
    useless.iter().for_each(|(doubt, _)| excerpt.omit(doubt));
    Some(judgment.id)
}
