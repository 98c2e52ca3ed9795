//! `completion-review`: when an agent wants to stop, each requirement against what was done.
//!
//! It may cost the model another step, and add notes to the receipt. It never changes a verdict.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::model::Finish;
use kernel::points::{StopDecision, Stopping, TurnStopping};
use kernel::{Agent, Context, Delivery, Plugin, Result, Terms, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Agents, Checks, Finding, Goal, GoalPhase, Judge, Receipt, Verdict};

use super::omissions::Omissions;
use super::reminders::Told;
use super::rulebook::{Deed, Rulebook};
use super::{LIKELY, adopt};
use crate::evidence::{self, calls, excerpt, listed};
use crate::switch;

const NAME: &str = "completion-review";
/// From this probability on, an omission is worth a note.
const DOUBTFUL: f64 = 0.5;
pub(super) const MAX_ANSWER_BYTES: usize = 4096;

pub(super) struct CompletionReview;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// Whether the judge is asked. Without it, only broken prohibitions are noted.
    judged: bool,
    /// How often one turn is sent back.
    max_rounds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { judged: true, max_rounds: 2 }
    }
}

impl Plugin for CompletionReview {
    const NAME: &str = NAME;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        calls::keep(ctx, config.judged);
        let terms = Terms::ADVISORY.without_deadline();
        ctx.on_terms::<dyn TurnStopping>(terms, Arc::new(Reviewer(config)));
        Ok(())
    }
}

struct Reviewer(Config);

/// One turn's.
#[derive(Clone, Default)]
struct Rounds {
    turn: u64,
    count: u32,
    /// As of the last answer. They stand if the judge has none the next time.
    doubts: Vec<String>,
}

#[async_trait]
impl TurnStopping for Reviewer {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        let goes_on = stopping.may_send_back
            && agent.state(|it| it.inbox.iter().any(|it| it.delivery == Delivery::Steer));
        if goes_on || stopping.finish != Finish::Stop {
            return Ok(StopDecision::Allow);
        }
        let checks =
            agent.kernel().service::<dyn Checks>().ok().filter(|_| agent.parent().is_none());
        let receipt = match &checks {
            Some(checks) => Some(checks.receipt(agent).await?),
            None => None,
        };
        let mut notes = broken_prohibitions(agent, receipt.as_ref()).await;
        if let Some(judge) = switch::judge(agent, self.0.judged).filter(|_| claims_all(agent)) {
            if let Some(objection) = self.review(&*judge, agent, stopping, receipt.as_ref()).await?
            {
                return Ok(StopDecision::SendBack(UserMessage::news(NAME, objection)));
            }
            let doubts = agent.local::<Mutex<Rounds>>().lock().doubts.clone();
            notes.extend(doubts.iter().map(|quote| {
                note("doubt", NAME.into(), format!("the judge doubts that this was met: {quote}"))
            }));
        }
        if let Some(checks) = checks.filter(|_| !notes.is_empty()) {
            checks.annotate(agent, &notes)?;
        }
        Ok(StopDecision::Allow)
    }
}

/// A goal's round is not meant to finish the work, and a child with a schema, such as a Ralph
/// round, says there how far it got.
fn claims_all(agent: &Agent) -> bool {
    let brief = agent.kernel().service::<dyn Agents>().ok().and_then(|it| it.brief(agent));
    brief.is_none_or(|brief| brief.schema.is_none())
        && !Goal::of(agent)
            .is_some_and(|it| matches!(it.phase, GoalPhase::Active | GoalPhase::Blocked))
}

impl Reviewer {
    /// What to send back, if anything.
    async fn review(
        &self,
        judge: &dyn Judge,
        agent: &Agent,
        stopping: &Stopping,
        receipt: Option<&Receipt>,
    ) -> Result<Option<String>> {
        let (rounds, turn) = (agent.local::<Mutex<Rounds>>(), agent.position().turn);
        if rounds.lock().turn != turn {
            *rounds.lock() = Rounds { turn, ..Rounds::default() };
        }
        let shown = receipt.map(|receipt| {
            let (verdict, checks) = (receipt.verdict, listed(agent, &receipt.checks));
            json!({"verdict": verdict, "reason": receipt.reason, "checks": checks})
        });
        let answer = excerpt(agent, &stopping.answer, MAX_ANSWER_BYTES);
        let more = [("receipt", json!(shown)), ("answer", json!(answer))];
        let assignment = evidence::assignment(agent);
        let Some(found) = Omissions::find(judge, agent, NAME, &assignment, more).await? else {
            return Ok(None);
        };
        let (told, mut likely, doubts) =
            (Told::of(agent, NAME), found.at_least(LIKELY), found.at_least(DOUBTFUL));
        likely.retain(|quote| !told.has(quote));
        // The checks have given up on a failure, and this must not get round their limit.
        let goes_back = !likely.is_empty()
            && stopping.may_send_back
            && rounds.lock().count < self.0.max_rounds
            && receipt.is_none_or(|receipt| receipt.verdict != Verdict::Failed);
        let (is_adopted, reason) = match (goes_back, doubts.is_empty(), receipt) {
            (true, ..) => (true, "sent back"),
            (_, true, _) => (false, "no omission"),
            (_, _, Some(_)) => (true, "noted in the receipt"),
            (_, _, None) => (false, "doubt remains, and there is no receipt to note it in"),
        };
        adopt(agent, &found.id, is_adopted, reason)?;
        rounds.lock().doubts = doubts;
        if !goes_back {
            return Ok(None);
        }
        rounds.lock().count += 1;
        told.add(agent, NAME, &likely)?;
        Ok(Some(format!(
            "[{NAME}] This part of the request does not seem to be met:\n- {}\nIt is a judge's \
             opinion. Do what is missing, or say why nothing is. Then give your whole answer again.",
            likely.join("\n- ")
        )))
    }
}

async fn broken_prohibitions(agent: &Agent, receipt: Option<&Receipt>) -> Vec<Finding> {
    let Some(receipt) = receipt.filter(|it| !it.files.is_empty()) else { return Vec::new() };
    let book = Rulebook::of(agent).await;
    if !book.has_bans() {
        return Vec::new();
    }
    let broken = book.broken_by(&Deed::default().with_changes(agent, receipt.files.clone()));
    let noted = |(quote, path)| note("prohibited", path, format!("changed in spite of {quote}"));
    broken.into_iter().map(noted).collect()
}

fn note(kind: &str, path: String, detail: String) -> Finding {
    Finding { kind: kind.into(), path, detail, weakens: false }
}
