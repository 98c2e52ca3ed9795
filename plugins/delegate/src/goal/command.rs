//! `/goal`: the user's own hand on the goal.

use kernel::message::UserMessage;
use kernel::{Agent, Command, Fault, Result, async_trait};
use rust_i18n::t;
use services::{Goal, GoalPhase};

use super::Config;
use super::changes::{self, Change};

pub(super) struct GoalCommand(pub(super) Config);

#[async_trait]
impl Command for GoalCommand {
    fn name(&self) -> &str {
        "goal"
    }

    fn description(&self) -> &str {
        "Show the goal, or give an objective, `pause`, `resume` or `clear`."
    }

    async fn run(&self, agent: &Agent, arguments: &str) -> Result<String> {
        let open = || {
            changes::open(agent).ok_or_else(|| {
                Fault::new("GOAL_NOT_FOUND", t!("goal.none_open")).hint(t!("goal.how"))
            })
        };
        match arguments.trim() {
            "" | "show" => {}
            "pause" => _ = changes::apply(agent, open()?, Change::Pause)?,
            "resume" => {
                changes::apply(agent, open()?, Change::Resume)?;
                agent.followup(UserMessage::human("Go on with the goal."))?;
            }
            "clear" => {
                if changes::open(agent).is_some() {
                    agent.inject(UserMessage::news(Goal::KEY, "The user cleared the goal."))?;
                }
                changes::clear(agent)?;
            }
            objective => {
                changes::create(agent, objective, self.0.max_rounds)?;
                // As the user's words, so that the checks take it for the request.
                agent.followup(UserMessage::human(objective))?;
            }
        }
        Ok(Goal::of(agent).map_or_else(|| t!("goal.none").into(), describe))
    }
}

fn describe(goal: Goal) -> String {
    let phase = match goal.phase {
        GoalPhase::Active => t!("goal.active"),
        GoalPhase::Paused => t!("goal.paused"),
        GoalPhase::Complete => t!("goal.complete"),
        GoalPhase::Blocked => {
            t!("goal.blocked", why = goal.blocked_reason.map(|it| it.message).unwrap_or_default())
        }
    };
    let (round, rounds) = (goal.rounds_started, goal.max_goal_rounds);
    t!("goal.shown", objective = goal.objective, phase = phase, round = round, rounds = rounds)
        .into()
}
