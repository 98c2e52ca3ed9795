//! `goal-supervision`: a judge on a goal's rounds and on its completion, after the goal's own rules.

use std::sync::Arc;

use kernel::{Agent, Context, Plugin, Result, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Assignment, BlockedReason, Goal, GoalSupervisor, Inquiry};

use super::completion::MAX_ANSWER_BYTES;
use super::omissions::{Omissions, choice};
use super::{LIKELY, adopt};
use crate::evidence::{self, Evidence, calls, excerpt};
use crate::switch;

const NAME: &str = "goal-supervision";
const NO_PROGRESS: &str = "no-progress";
const NEEDS_USER: &str = "needs-user";
const MAX_REASON_BYTES: usize = 300;
const QUESTION: &str = "An agent works at `request` in rounds. The last round was `turn`: `diff` \
    is what it changed, and `answer` what the agent then said. How did that round go?";
const OPTIONS: [(&str, &str); 4] = [
    ("progress", "It came nearer to the objective, or learned something that it needs."),
    (NO_PROGRESS, "It repeated itself, or changed only what does not serve the objective."),
    (NEEDS_USER, "It cannot go on without a decision, access or facts that only the user has."),
    ("unknown", "The evidence does not show it."),
];

pub(super) struct GoalSupervision;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// Whether the judge is asked. Without it, this row does nothing.
    judged: bool,
    /// How many rounds in a row may be judged to make no progress.
    max_idle_rounds: u32,
    /// How often the completion of a goal may be refused.
    max_refusals: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { judged: true, max_idle_rounds: 3, max_refusals: 2 }
    }
}

impl Plugin for GoalSupervision {
    const NAME: &str = NAME;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        calls::keep(ctx, config.judged);
        ctx.register::<dyn GoalSupervisor>(Arc::new(Supervisor(config)));
        Ok(())
    }
}

struct Supervisor(Config);

/// Kept in the session. A change to the goal, such as resuming it, starts it afresh.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    goal: (String, u32),
    idle_rounds: u32,
    refusals: u32,
}

impl Tally {
    fn of(agent: &Agent, goal: &Goal) -> Self {
        let goal = (goal.id.clone(), goal.revision);
        let kept = agent.recall::<Self>(NAME, "tally").filter(|tally| tally.goal == goal);
        kept.unwrap_or(Self { goal, ..Self::default() })
    }

    fn save(&self, agent: &Agent) -> Result<()> {
        agent.remember(NAME, "tally", self)
    }
}

#[async_trait]
impl GoalSupervisor for Supervisor {
    async fn after_round(
        &self,
        agent: &Agent,
        goal: &Goal,
        answer: &str,
    ) -> Result<Option<BlockedReason>> {
        let Some(judge) = switch::judge(agent, self.0.judged) else { return Ok(None) };
        let round =
            Assignment { since: agent.position().turn, requests: vec![goal.objective.clone()] };
        let mut state = Evidence::gather(agent, &round).await?.into_state().await?;
        state["turn"] = json!(round.since);
        state["answer"] = json!(excerpt(agent, answer, MAX_ANSWER_BYTES));
        let questions = vec![choice(QUESTION.into(), &OPTIONS)];
        let inquiry = Inquiry { feature: NAME, state, questions, deadline: None };
        let Some(judgment) = judge.ask(agent, inquiry).await else { return Ok(None) };
        let is = |option| judgment.opinions.iter().any(|it| it.probability(option) >= LIKELY);

        let mut tally = Tally::of(agent, goal);
        tally.idle_rounds = if is(NO_PROGRESS) { tally.idle_rounds + 1 } else { 0 };
        let reason = if is(NEEDS_USER) {
            let said = excerpt(agent, answer.trim(), MAX_REASON_BYTES);
            Some((NEEDS_USER, format!("the judge finds that it needs you: {said}")))
        } else if tally.idle_rounds >= self.0.max_idle_rounds.max(1) {
            Some((
                NO_PROGRESS,
                format!("the judge saw no progress in {} rounds", tally.idle_rounds),
            ))
        } else {
            None
        };
        let outcome = match &reason {
            Some((_, message)) => message,
            None if is(NO_PROGRESS) => "counted as a round without progress",
            None => "the rounds go on",
        };
        adopt(agent, &judgment.id, reason.is_some() || is(NO_PROGRESS), outcome)?;
        tally.save(agent)?;
        Ok(reason.map(|(code, message)| BlockedReason { code: code.into(), message }))
    }

    async fn objection(&self, agent: &Agent, goal: &Goal) -> Result<Option<String>> {
        let mut tally = Tally::of(agent, goal);
        let may_refuse = tally.refusals < self.0.max_refusals;
        let Some(judge) = switch::judge(agent, self.0.judged && may_refuse) else {
            return Ok(None);
        };
        let work =
            Assignment { requests: vec![goal.objective.clone()], ..evidence::assignment(agent) };
        let more = [("receipt", json!("The checks raise no objection."))];
        let Some(found) = Omissions::find(&*judge, agent, NAME, &work, more).await? else {
            return Ok(None);
        };
        let likely = found.at_least(LIKELY);
        if likely.is_empty() {
            return adopt(agent, &found.id, false, "no omission").map(|()| None);
        }
        adopt(agent, &found.id, true, "completion refused")?;
        tally.refusals += 1;
        tally.save(agent)?;
        Ok(Some(format!(
            "the goal stays open, since a judge finds that this part of it is not met:\n- {}\n\
             Do what is missing. If nothing is, say why and mark it complete again.",
            likely.join("\n- ")
        )))
    }
}
