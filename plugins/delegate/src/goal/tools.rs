//! `create_goal`, `get_goal` and `update_goal`, and what the model may do with them.

use kernel::tool::invalid_arguments;
use kernel::{Agent, Effect, Fault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use services::{Checks, Goal, GoalPhase, GoalSupervisor};

use super::changes::{self, Change};
use super::{Config, rounds};

const ROUNDS_BEFORE_BLOCKED: u32 = 3;

pub(super) struct CreateGoal(pub(super) Config);

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateArgs {
    objective: String,
    max_goal_rounds: Option<f64>,
}

impl Tool for CreateGoal {
    const NAME: &str = "create_goal";
    const DESCRIPTION: &str = "Set a long objective that the user asked for. You then get round after round in this conversation, until it is complete.";
    type Args = CreateArgs;

    fn effect(&self, _: &CreateArgs) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        agent.parent().is_none()
    }

    async fn call(&self, cx: &ToolContext, args: CreateArgs) -> Result<Output> {
        require_user(&cx.agent)?;
        if let Some(Goal { id, .. }) = changes::open(&cx.agent) {
            return Err(Fault::new("GOAL_ALREADY_EXISTS", format!("{id} is not complete"))
                .hint("Change it with update_goal."));
        }
        let rounds = self.0.rounds(args.max_goal_rounds)?.unwrap_or(self.0.max_rounds);
        changes::create(&cx.agent, &args.objective, rounds).map(Some).map(shown)
    }
}

pub(super) struct GetGoal;

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoArgs {}

impl Tool for GetGoal {
    const NAME: &str = "get_goal";
    const DESCRIPTION: &str = "Read this session's goal, with its id and revision.";
    type Args = NoArgs;

    fn effect(&self, _: &NoArgs) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        agent.parent().is_none()
    }

    async fn call(&self, cx: &ToolContext, _: NoArgs) -> Result<Output> {
        Ok(shown(Goal::of(&cx.agent)))
    }
}

pub(super) struct UpdateGoal(pub(super) Config);

#[derive(Deserialize, JsonSchema)]
pub(super) struct UpdateArgs {
    goal_id: String,
    revision: f64,
    action: Action,
    /// For edit.
    objective: Option<String>,
    /// For edit.
    max_goal_rounds: Option<f64>,
    /// For blocked: what you need from the user.
    blocked_reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Edit,
    Pause,
    Resume,
    Complete,
    Blocked,
}

impl Tool for UpdateGoal {
    const NAME: &str = "update_goal";
    const DESCRIPTION: &str = "Change the goal. `complete` counts only if the checks agree, and `blocked` only from round 3. Edit, pause and resume only when the user asks.";
    type Args = UpdateArgs;

    fn effect(&self, _: &UpdateArgs) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        agent.parent().is_none()
    }

    async fn call(&self, cx: &ToolContext, args: UpdateArgs) -> Result<Output> {
        let mut goal = current(&cx.agent, &args)?;
        if !matches!(args.action, Action::Complete | Action::Blocked) {
            require_user(&cx.agent)?;
        }
        let change = match args.action {
            Action::Edit => self.edit(&args)?,
            Action::Pause => Change::Pause,
            Action::Resume => Change::Resume,
            Action::Blocked => block(&goal, &args)?,
            Action::Complete => {
                require_agreement(cx, &goal).await?;
                hear_supervisors(cx, &goal).await?;
                // The user may have changed it while the checks ran.
                goal = current(&cx.agent, &args)?;
                Change::Complete
            }
        };
        changes::apply(&cx.agent, goal, change).map(Some).map(shown)
    }
}

impl UpdateGoal {
    fn edit(&self, args: &UpdateArgs) -> Result<Change> {
        match (given(&args.objective), self.0.rounds(args.max_goal_rounds)?) {
            (None, None) => Err(invalid_arguments("edit needs `objective` or `max_goal_rounds`")),
            (objective, rounds) => Ok(Change::Edit { objective, rounds }),
        }
    }
}

impl Config {
    /// Some models fill in every parameter, so 0 counts as none.
    fn rounds(&self, asked: Option<f64>) -> Result<Option<u32>> {
        match asked.filter(|rounds| *rounds != 0.0) {
            Some(rounds) if rounds < 1.0 || rounds.fract() != 0.0 => {
                Err(invalid_arguments("`max_goal_rounds` must be a whole number above 0"))
            }
            asked => Ok(asked.map(|rounds| self.max_rounds.min(rounds as u32))),
        }
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.trim().is_empty())
}

fn current(agent: &Agent, args: &UpdateArgs) -> Result<Goal> {
    let goal = changes::open(agent)
        .ok_or_else(|| Fault::new("GOAL_NOT_FOUND", "there is no open goal"))?;
    if goal.id == args.goal_id && f64::from(goal.revision) == args.revision {
        return Ok(goal);
    }
    let message = format!("stale revision: the goal is {}, revision {}", goal.id, goal.revision);
    Err(Fault::new("GOAL_STALE_REVISION", message).hint("Read it again with get_goal."))
}

fn block(goal: &Goal, args: &UpdateArgs) -> Result<Change> {
    let message = given(&args.blocked_reason)
        .ok_or_else(|| invalid_arguments("blocked needs `blocked_reason`"))?;
    if goal.rounds_started < ROUNDS_BEFORE_BLOCKED {
        let message = format!("a goal can be blocked only from round {ROUNDS_BEFORE_BLOCKED}");
        return Err(Fault::new("GOAL_BLOCKED_TOO_SOON", message).hint("Try another way first."));
    }
    Ok(Change::block("model-reported", message))
}

fn require_user(agent: &Agent) -> Result<()> {
    if rounds::is_asked(agent) {
        return Ok(());
    }
    Err(Fault::new("GOAL_NEEDS_USER", "this needs a message from the user in the current turn")
        .hint("In a round you can only mark the goal complete or blocked."))
}

/// To call a goal complete is to claim what its objective says.
async fn require_agreement(cx: &ToolContext, goal: &Goal) -> Result<()> {
    if cx.agent.is_held() {
        return Err(Fault::new(
            "GOAL_NOT_MET",
            "subagents are still at work, so the goal stays open",
        )
        .hint("Wait for their reports, or interrupt them."));
    }
    let Ok(checks) = cx.agent.kernel().service::<dyn Checks>() else { return Ok(()) };
    match cx.cancel.run_until_cancelled(checks.objection(&cx.agent, &goal.objective)).await {
        None => Err(Fault::new("ABORTED", "the checks were interrupted")),
        Some(objection) => objection?.map_or(Ok(()), |objection| {
            let message = format!("the checks do not agree, so the goal stays open.\n{objection}");
            Err(Fault::new("GOAL_NOT_MET", message))
        }),
    }
}

async fn hear_supervisors(cx: &ToolContext, goal: &Goal) -> Result<()> {
    for supervisor in cx.agent.kernel().all::<dyn GoalSupervisor>().iter() {
        match cx.cancel.run_until_cancelled(supervisor.objection(&cx.agent, goal)).await {
            None => return Err(Fault::new("ABORTED", "the review was interrupted")),
            Some(Ok(Some(objection))) => return Err(Fault::new("GOAL_NOT_MET", objection)),
            Some(Ok(None) | Err(_)) => {}
        }
    }
    Ok(())
}

fn shown(goal: Option<Goal>) -> Output {
    let value = match goal {
        None => json!({"goal": null}),
        Some(goal) => {
            let activation = if goal.phase == GoalPhase::Active { "armed" } else { "disarmed" };
            json!({"goal": goal, "activation": activation})
        }
    };
    Output::text(value.to_string()).with_value(value)
}
