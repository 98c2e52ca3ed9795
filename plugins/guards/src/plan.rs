//! Plan mode: the agent and its children look and think, and change nothing until a person agrees.
//!
//! Commands run under a read-only policy. Every other call with an effect outside is denied.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Guard, PreStep, SessionStart, Start, StepDecision};
use kernel::tool::invalid_arguments;
use kernel::world::Mode;
use kernel::{
    Agent, ApprovalOutcome, Command, Context, Effect, Fault, Output, Plugin, Result, Terms, Tool,
    ToolContext, async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Answer, Ceiling, Confinement, Sandbox};

/// The code of the question that only a person can answer.
pub(crate) const REVIEW: &str = "PLAN_REVIEW";

const ACTIVE: &str = "active";

const ON: &str = "Plan mode is on: you can read, search and run commands, but change nothing. \
    Work out what to do, then give the whole plan to exit_plan_mode.";
const OFF: &str = "Plan mode is off: you may make changes.";

pub(crate) struct PlanMode;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Turns plan mode on or off as a run starts. Unless set, a session stays as it was.
    #[schemars(extend("x-project" = {"only": true}))]
    active: Option<bool>,
    /// Lets commands use the network while planning, and so change things elsewhere.
    #[schemars(extend("x-project" = {"only": false}))]
    network: bool,
}

impl Plugin for PlanMode {
    const NAME: &str = "plan-mode";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if config.active == Some(true) {
            ctx.kernel().agents().iter().try_for_each(|agent| switch(agent.root(), true))?;
        }
        let config = Arc::new(config);
        ctx.on_terms::<dyn SessionStart>(Terms::SAFETY, config.clone());
        ctx.on::<dyn PreStep>(config.clone());
        ctx.on::<dyn Guard>(config.clone());
        ctx.register::<dyn Confinement>(config);
        ctx.command(PlanCommand);
        ctx.tool(ExitPlanMode)
    }
}

fn is_planning(agent: &Agent) -> bool {
    agent.recall(PlanMode::NAME, ACTIVE) == Some(true) || agent.parent().is_some_and(is_planning)
}

fn switch(agent: &Agent, active: bool) -> Result<()> {
    if is_planning(agent) == active {
        return Ok(());
    }
    agent.remember(PlanMode::NAME, ACTIVE, &active)
}

fn refusal() -> Fault {
    Fault::new("PLAN_MODE", "nothing can be changed in plan mode")
        .hint("Put this step in your plan.")
}

#[async_trait]
impl SessionStart for Config {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        match self.active {
            _ if agent.parent().is_some() => {}
            Some(active) => switch(agent, active)?,
            None if is_planning(agent) => agent.kernel().notice(
                "This session is still in plan mode, so nothing will change. --no-plan ends that.",
            ),
            None => {}
        }
        Ok(())
    }
}

#[async_trait]
impl PreStep for Config {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let was_told = || agent.state(|state| state.history.latest_news(PlanMode::NAME).is_some());
        Ok(match is_planning(agent) {
            true if agent.parent().is_some() => StepDecision::Enter,
            true => agent.keep_informed(PlanMode::NAME, ON),
            false if was_told() => agent.keep_informed(PlanMode::NAME, OFF),
            false => StepDecision::Enter,
        })
    }
}

impl Confinement for Config {
    fn ceiling(&self, agent: &Agent) -> Option<Ceiling> {
        let network = self.network;
        is_planning(agent).then(|| Ceiling { mode: Mode::ReadOnly, network, refusal: refusal() })
    }
}

impl Guard for Config {
    fn check(&self, cx: &ToolContext) -> Result<()> {
        // Another row may provide the sandbox, and know nothing of ceilings.
        let is_confined = || {
            let sandbox = cx.agent.kernel().service::<dyn Sandbox>();
            sandbox.is_ok_and(|sandbox| sandbox.policy(&cx.agent).mode == Mode::ReadOnly)
        };
        match &cx.call.effect {
            effect if !effect.is_external() || !is_planning(&cx.agent) => Ok(()),
            Effect::Shell { .. } if is_confined() => Ok(()),
            _ => Err(refusal()),
        }
    }
}

struct ExitPlanMode;

#[derive(Deserialize, JsonSchema)]
struct ExitArgs {
    /// The whole plan, in Markdown.
    plan: String,
}

impl Tool for ExitPlanMode {
    const NAME: &str = "exit_plan_mode";
    const DESCRIPTION: &str = "Put your finished plan to the user. Approval ends plan mode.";
    type Args = ExitArgs;

    fn effect(&self, _: &ExitArgs) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        agent.parent().is_none() && is_planning(agent)
    }

    async fn call(&self, cx: &ToolContext, ExitArgs { plan }: ExitArgs) -> Result<Output> {
        if plan.trim().is_empty() {
            return Err(invalid_arguments("`plan` is blank"));
        }
        match cx.question(Fault::new(REVIEW, "carry out this plan")).await? {
            ApprovalOutcome::AllowedOnce => {
                switch(&cx.agent, false)?;
                Ok(Output::text("Approved. Carry it out.").with_value(json!({"approved": true})))
            }
            ApprovalOutcome::Rejected(reason) => {
                Err(Fault::new(REVIEW, format!("the plan was not approved: {reason}"))
                    .hint("Revise it, and put it again."))
            }
            ApprovalOutcome::Cancelled => Err(Fault::new("ABORTED", "the question was cancelled")),
            ApprovalOutcome::Unavailable => {
                cx.agent.emit(&Answer { text: plan })?;
                cx.agent.kernel().notice(
                    "Only a plan was made. To carry it out: jackline --continue --no-plan \"go ahead\"",
                );
                let mut output =
                    Output::text("The user has your plan, and has not approved it yet.");
                output.ends_turn = true;
                Ok(output)
            }
        }
    }
}

struct PlanCommand;

#[async_trait]
impl Command for PlanCommand {
    fn name(&self) -> &str {
        "plan"
    }

    fn description(&self) -> &str {
        "Turn plan mode, in which nothing is changed, `on` or `off`"
    }

    async fn run(&self, agent: &Agent, arguments: &str) -> Result<String> {
        let active = match arguments.trim() {
            "" | "on" => true,
            "off" => false,
            other => {
                return Err(Fault::new("USAGE", format!("/plan does not take {other:?}"))
                    .hint("Write `/plan` or `/plan off`."));
            }
        };
        switch(agent.root(), active)?;
        Ok(match active {
            true if agent.jobs().iter().any(|job| job.is_live()) => {
                "Plan mode is on. Jobs that are already running keep their rights.".into()
            }
            true => "Plan mode is on.".into(),
            false => "Plan mode is off.".into(),
        })
    }
}
