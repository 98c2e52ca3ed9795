//! Starts a round after each completed turn, and stops the run when the goal is blocked.

use kernel::event::TurnEnd;
use kernel::message::UserMessage;
use kernel::model::Finish;
use kernel::points::{
    Observer, PreStep, SessionStart, Start, StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{Agent, Delivery, Event, Record, Result, TurnEnding, async_trait};
use parking_lot::Mutex;
use serde_json::json;
use services::{Goal, GoalPhase, GoalSupervisor};

use super::Config;
use super::changes::{self, Change};
use crate::headway::Headway;

pub(super) struct Driver(pub(super) Config);

/// What this run has seen. The numbers are turns.
#[derive(Default)]
struct Watch {
    /// The session was resumed, and the user has not spoken since.
    awaits_user: bool,
    asked_in: u64,
    /// The last turn in which a step met an active goal.
    active_in: u64,
    measured_in: u64,
    headway: Headway,
}

fn watch<T>(agent: &Agent, with: impl FnOnce(&mut Watch) -> T) -> T {
    with(&mut agent.local::<Mutex<Watch>>().lock())
}

/// Whether the user has spoken in this turn.
pub(super) fn is_asked(agent: &Agent) -> bool {
    let turn = agent.position().turn;
    watch(agent, |watch| watch.asked_in == turn)
}

fn has_queued(agent: &Agent, delivery: Delivery) -> bool {
    agent.state(|state| state.inbox.iter().any(|queued| queued.delivery == delivery))
}

#[async_trait]
impl SessionStart for Driver {
    async fn started(&self, agent: &Agent, start: Start) -> Result<()> {
        watch(agent, |watch| watch.awaits_user = start == Start::Resume);
        changes::withdraw_round(agent)
    }
}

#[async_trait]
impl PreStep for Driver {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let turn = agent.position().turn;
        let user_is_back = incoming.iter().any(UserMessage::is_human)
            && watch(agent, |watch| {
                (watch.asked_in, watch.headway) = (turn, Headway::default());
                std::mem::take(&mut watch.awaits_user)
            });
        let Some(mut goal) = changes::open(agent) else { return Ok(StepDecision::Enter) };
        if user_is_back && goal.phase == GoalPhase::Blocked {
            goal = changes::apply(agent, goal, Change::Resume)?;
        }
        if goal.phase == GoalPhase::Active {
            watch(agent, |watch| watch.active_in = turn);
        }
        if incoming.iter().any(changes::opens_round) {
            changes::count_round(agent, &mut goal)?;
        }
        Ok(agent.keep_informed(Goal::KEY, &statement(&goal)))
    }
}

#[async_trait]
impl TurnStopping for Driver {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        let turn = agent.position().turn;
        let goes_on = stopping.may_send_back && has_queued(agent, Delivery::Steer);
        let is_at_work = watch(agent, |watch| watch.active_in == turn);
        if goes_on || !is_at_work || stopping.finish == Finish::MaxTokens {
            return Ok(StopDecision::Allow);
        }
        let Some(mut goal) = changes::open(agent) else { return Ok(StopDecision::Allow) };
        if goal.phase == GoalPhase::Active
            && let Some(block) = self.limit_met(agent, &goal, &stopping.answer).await?
            // The user may have changed it while a supervisor was heard.
            && Goal::of(agent).as_ref() == Some(&goal)
        {
            goal = changes::apply(agent, goal, block)?;
        }
        if let Some(reason) = goal.blocked_reason {
            agent.stop(format!("the goal is blocked: {}", reason.message));
            // The loop hears of a stop only while it waits.
            tokio::task::yield_now().await;
        }
        Ok(StopDecision::Allow)
    }
}

impl Driver {
    async fn limit_met(&self, agent: &Agent, goal: &Goal, answer: &str) -> Result<Option<Change>> {
        if goal.rounds_started >= goal.max_goal_rounds {
            let message = format!("the rounds ran out after round {}", goal.rounds_started);
            return Ok(Some(Change::block("round-limit", message)));
        }
        // A later listener may have sent the turn back, and it is still one round.
        let turn = agent.position().turn;
        if watch(agent, |watch| std::mem::replace(&mut watch.measured_in, turn)) == turn {
            return Ok(None);
        }
        let mut headway = watch(agent, |watch| std::mem::take(&mut watch.headway));
        let stale = headway.measure(agent).await?;
        watch(agent, |watch| watch.headway = headway);
        if stale >= self.0.max_stale_rounds.max(1) {
            let message = format!("no progress in {stale} rounds");
            return Ok(Some(Change::block("no-progress", message)));
        }
        for supervisor in agent.kernel().all::<dyn GoalSupervisor>().iter() {
            if let Ok(Some(reason)) = supervisor.after_round(agent, goal, answer).await {
                return Ok(Some(Change::Block(reason)));
            }
        }
        Ok(None)
    }
}

/// The round is queued before the agent can go idle, so a front that waits for that sees all rounds.
impl Observer for Driver {
    fn event(&self, agent: &Agent, record: &Record) {
        if let Event::TurnEnd(TurnEnd { reason: TurnEnding::Completed, .. }) = record.event
            && let Some(goal) = Goal::of(agent)
            && goal.phase == GoalPhase::Active
            && agent.parent().is_none()
            && !has_queued(agent, Delivery::Followup)
            && let Err(fault) = agent.followup(UserMessage::news(Goal::ROUND, round(&goal)))
        {
            agent.kernel().notice(&fault.report());
        }
    }
}

/// It names all that `update_goal` needs, since that tool is not declared in every request.
fn statement(Goal { id, revision, objective, phase, .. }: &Goal) -> String {
    let arguments = json!({"goal_id": id, "revision": revision, "action": "complete"});
    format!(
        "This session's goal is {}: {}\nWhen all of it is achieved, call update_goal with \
         {arguments}. The checks then have to agree.",
        json!(phase).as_str().unwrap_or_default(),
        json!(objective),
    )
}

fn round(goal: &Goal) -> String {
    format!(
        "<goal_round>\nObjective: {}\nRound: {}/{}\n\nThe goal is still open. See how the files \
         stand now, then take it further. If all of it is achieved, mark it complete with \
         update_goal. If only the user can help, mark it blocked and say why. Otherwise another \
         round follows.\n</goal_round>",
        json!(goal.objective),
        goal.rounds_started + 1,
        goal.max_goal_rounds,
    )
}
