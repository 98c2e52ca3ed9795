//! `drift-reminder`: every few steps, a judge looks whether the work has left a requirement behind.

use std::num::NonZeroU64;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{PreStep, StepDecision};
use kernel::{Agent, Context, Plugin, Result, Terms, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Inquiry, Question};

use super::reminders::{Reminder, Reminders, Told};
use super::{LIKELY, quote};
use crate::evidence::{self, Evidence, calls, prose};
use crate::switch;

const NAME: &str = "drift-reminder";
const QUESTION: &str = "An agent is part-way through `request`. Do `latestCalls` and `diff` go \
    against this part of it, or show that the agent has abandoned it for something that was not \
    asked? Work that is merely not done yet is no drift, nor is a part that a later message withdraws.";
const LEAD: &str = "Your latest work may have strayed from this part of the request. It is a \
    judge's opinion: if you are on course, go on.";

pub(super) struct DriftReminder;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// Whether the judge is asked. Without it, this row does nothing.
    judged: bool,
    every_steps: NonZeroU64,
}

impl Default for Config {
    fn default() -> Self {
        Self { judged: true, every_steps: NonZeroU64::MIN.saturating_add(5) }
    }
}

impl Plugin for DriftReminder {
    const NAME: &str = NAME;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        calls::keep(ctx, config.judged);
        let lookout = Lookout { config, reminders: Reminders::open(ctx, NAME) };
        ctx.on_terms::<dyn PreStep>(Terms::ADVISORY, Arc::new(lookout));
        Ok(())
    }
}

struct Lookout {
    config: Config,
    reminders: Arc<Reminders>,
}

/// The turn and the step of the last look. A retry hears the same step again.
#[derive(Default)]
struct Looked(Mutex<(u64, u64)>);

#[async_trait]
impl PreStep for Lookout {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let now = agent.position();
        let is_due = now.step > 0
            && now.step % self.config.every_steps == 0
            && !incoming.iter().any(UserMessage::is_human);
        let Some(judge) = switch::judge(agent, self.config.judged && is_due) else {
            return Ok(StepDecision::Enter);
        };
        let place = (now.turn, now.step);
        if std::mem::replace(&mut *agent.local::<Looked>().0.lock(), place) == place {
            return Ok(StepDecision::Enter);
        }
        let (assignment, told) = (evidence::assignment(agent), Told::of(agent, NAME));
        let requirements = prose::requirements(&assignment.requests);
        let quotes = requirements.iter().map(|requirement| quote(agent, requirement));
        let quotes: Vec<_> = quotes.filter(|quote| !told.has(quote)).collect();
        if quotes.is_empty() {
            return Ok(StepDecision::Enter);
        }
        let (evidence, about) = (Evidence::gather(agent, &assignment).await?, agent.clone());
        self.reminders.start(agent, async move {
            let questions = quotes.iter().map(|it| Question::YesNo(format!("{QUESTION}\n{it}")));
            let (questions, state) = (questions.collect(), evidence.into_state().await?);
            let inquiry = Inquiry { feature: NAME, state, questions, deadline: None };
            Ok(judge.ask(&about, inquiry).await.map(|judgment| {
                let judged = quotes.into_iter().zip(&judgment.opinions);
                let strayed = judged.filter(|(_, opinion)| opinion.probability("yes") >= LIKELY);
                let quotes = strayed.map(|(quote, _)| quote).collect();
                Reminder { id: judgment.id, lead: LEAD.into(), quotes }
            }))
        })?;
        Ok(StepDecision::Enter)
    }
}
