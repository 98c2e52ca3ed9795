//! Every change to a goal. Who may make which is for the callers to say.

use kernel::event::now;
use kernel::message::{Source, UserMessage};
use kernel::tool::invalid_arguments;
use kernel::{Agent, Result};
use services::{BlockedReason, Goal, GoalChange, GoalPhase};

/// How many rounds the goal gets again when it is resumed with none left.
const ALLOWANCE: &str = "allowance";
const MAX_OBJECTIVE_KIB: usize = 16;

pub(super) enum Change {
    Edit { objective: Option<String>, rounds: Option<u32> },
    Pause,
    Resume,
    Complete,
    Block(BlockedReason),
}

impl Change {
    pub(super) fn block(code: &str, message: String) -> Self {
        Self::Block(BlockedReason { code: code.into(), message })
    }
}

/// The goal, unless it is complete.
pub(super) fn open(agent: &Agent) -> Option<Goal> {
    Goal::of(agent).filter(|goal| goal.phase != GoalPhase::Complete)
}

pub(super) fn create(agent: &Agent, objective: &str, rounds: u32) -> Result<Goal> {
    let goal = Goal {
        id: format!("goal-{:x}", now()),
        revision: 1,
        objective: checked(objective)?,
        phase: GoalPhase::Active,
        rounds_started: 0,
        max_goal_rounds: rounds,
        blocked_reason: None,
    };
    agent.remember(Goal::KEY, ALLOWANCE, &rounds)?;
    commit(agent, "create", Some(goal.clone())).map(|()| goal)
}

pub(super) fn apply(agent: &Agent, mut goal: Goal, change: Change) -> Result<Goal> {
    let (operation, phase, reason) = match change {
        Change::Edit { objective, rounds } => {
            goal.objective = checked(&objective.unwrap_or(goal.objective))?;
            if let Some(rounds) = rounds {
                goal.max_goal_rounds = rounds;
                agent.remember(Goal::KEY, ALLOWANCE, &rounds)?;
            }
            ("edit", goal.phase, goal.blocked_reason.take())
        }
        Change::Pause => ("pause", GoalPhase::Paused, None),
        Change::Resume => {
            if goal.rounds_started >= goal.max_goal_rounds {
                let more = agent.recall(Goal::KEY, ALLOWANCE).unwrap_or(goal.max_goal_rounds);
                goal.max_goal_rounds = goal.rounds_started.saturating_add(more);
            }
            ("resume", GoalPhase::Active, None)
        }
        Change::Complete => ("complete", GoalPhase::Complete, None),
        Change::Block(reason) => ("block", GoalPhase::Blocked, Some(reason)),
    };
    let goal = Goal { revision: goal.revision + 1, phase, blocked_reason: reason, ..goal };
    commit(agent, operation, Some(goal.clone())).map(|()| goal)
}

pub(super) fn clear(agent: &Agent) -> Result<()> {
    commit(agent, "clear", None)
}

pub(super) fn count_round(agent: &Agent, goal: &mut Goal) -> Result<()> {
    goal.rounds_started += 1;
    agent.remember(Goal::KEY, Goal::KEY, goal)
}

pub(super) fn opens_round(message: &UserMessage) -> bool {
    matches!(&message.source, Source::Plugin(name) if name == Goal::ROUND)
}

pub(super) fn withdraw_round(agent: &Agent) -> Result<()> {
    agent.withdraw(|queued| opens_round(&queued.message))
}

fn commit(agent: &Agent, operation: &str, goal: Option<Goal>) -> Result<()> {
    agent.remember(Goal::KEY, Goal::KEY, &goal)?;
    // A round that is queued speaks of the goal as it was.
    withdraw_round(agent)?;
    agent.emit(&GoalChange { operation: operation.into(), goal })
}

fn checked(objective: &str) -> Result<String> {
    match objective.trim() {
        "" => Err(invalid_arguments("the objective is blank")),
        long if long.len() > MAX_OBJECTIVE_KIB << 10 => {
            Err(invalid_arguments(format_args!("the objective is over {MAX_OBJECTIVE_KIB} KiB"))
                .hint("Put the details in a file, and name that."))
        }
        objective => Ok(objective.into()),
    }
}
