//! `ralph`: a fresh agent each round, until one says that the objective is met and the checks agree.
//!
//! The loop's state is in the session after every round, so it can be resumed from any of them.

mod round;

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{SessionStart, Start};
use kernel::tool::invalid_arguments;
use kernel::{
    Agent, Context, Effect, Fault, Output, Plugin, Result, Tool, ToolContext, async_trait, need,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{Agents, Answer, Checks};

use self::round::{RoundReport, Status};
use crate::headway::Headway;

const KEY: &str = "loop";

pub(crate) struct RalphPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The default number of rounds, and the most that the model may ask for.
    #[schemars(extend("x-project" = "lower"))]
    max_rounds: u32,
    /// How many rounds in a row may leave the files as they have been before.
    #[schemars(extend("x-project" = "lower"))]
    max_stale_rounds: u32,
    /// How many agents may fail at one round.
    #[schemars(extend("x-project" = "lower"))]
    max_attempts: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_rounds: 64, max_stale_rounds: 3, max_attempts: 3 }
    }
}

impl Plugin for RalphPlugin {
    const NAME: &str = "tool-ralph";
    const NEEDS: &[&str] = &[need::<dyn Agents>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn SessionStart>(Arc::new(Self));
        ctx.tool(Ralph { agents: ctx.service()?, config })
    }
}

/// A loop that has not met its objective yet.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Loop {
    objective: String,
    /// How many rounds are over.
    rounds: u32,
    last_round: u32,
    agents_started: u32,
    report: Option<RoundReport>,
    /// What the harness has to tell the next agent.
    note: Option<String>,
    /// Whether it was under way when its run ended.
    is_running: bool,
}

impl Loop {
    fn of(agent: &Agent) -> Option<Self> {
        agent.recall(RalphPlugin::NAME, KEY)
    }

    fn save(&self, agent: &Agent) -> Result<()> {
        agent.remember(RalphPlugin::NAME, KEY, self)
    }
}

#[async_trait]
impl SessionStart for RalphPlugin {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        let Some(cut) = Loop::of(agent).filter(|it| it.is_running) else { return Ok(()) };
        let news = format!(
            "A Ralph loop was cut off in round {}. `ralph` without an objective goes on from there.",
            cut.rounds + 1
        );
        agent.inject(UserMessage::news(Self::NAME, news))?;
        Loop { is_running: false, ..cut }.save(agent)
    }
}

struct Ralph {
    agents: Arc<dyn Agents>,
    config: Config,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Leave it out to go on with an unfinished loop.
    objective: Option<String>,
    #[serde(rename = "maxRounds", alias = "max_rounds")]
    max_rounds: Option<f64>,
}

/// How a loop ends, in a word and in a phrase.
struct End(&'static str, String);

impl Tool for Ralph {
    const NAME: &str = "ralph";
    const DESCRIPTION: &str = "Work at a long objective in rounds, with a fresh agent in each, until it is met and the checks agree.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.agents.may_delegate(agent)
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let mut state = self.open(cx, args)?;
        let end = self.run(cx, &mut state).await;
        state.is_running = cx.cancel.is_cancelled();
        state.save(&cx.agent)?;
        let End(status, why) = end?;
        let report = state.report.as_ref().map(|report| format!("\n{report}")).unwrap_or_default();
        let text = format!("Ralph: {status} after round {}: {why}.{report}", state.rounds);
        if status == COMPLETE {
            cx.agent.remember(RalphPlugin::NAME, KEY, &Value::Null)?;
        }
        if cx.call.is_order() {
            cx.agent.emit(&Answer { text: text.clone() })?;
            if status != COMPLETE {
                cx.agent.stop(&why);
            }
        }
        let result = json!({"status": status, "reason": why, "rounds": state.rounds, "report": state.report});
        let value =
            json!({"runId": cx.call.id, "agentsStarted": state.agents_started, "result": result});
        Ok(Output::text(text).with_value(value))
    }
}

const COMPLETE: &str = "complete";

impl Ralph {
    fn open(&self, cx: &ToolContext, args: Args) -> Result<Loop> {
        let objective = args.objective.filter(|objective| !objective.trim().is_empty());
        let mut state = match (Loop::of(&cx.agent), objective) {
            (Some(stored), None) => stored,
            (Some(stored), Some(objective)) if stored.objective == objective => stored,
            (_, Some(objective)) => {
                self.agents.forget(&cx.agent, Self::NAME)?;
                Loop { objective, ..Loop::default() }
            }
            (None, None) => {
                return Err(
                    invalid_arguments("there is no loop to go on with").hint("Give an objective.")
                );
            }
        };
        let most = if cx.call.is_order() { u32::MAX } else { self.config.max_rounds };
        let asked =
            args.max_rounds.filter(|rounds| *rounds >= 1.0).map(|rounds| most.min(rounds as u32));
        if asked.is_some() || state.rounds >= state.last_round {
            state.last_round = state.rounds.saturating_add(asked.unwrap_or(self.config.max_rounds));
        }
        state.is_running = true;
        state.save(&cx.agent).map(|()| state)
    }

    async fn run(&self, cx: &ToolContext, state: &mut Loop) -> Result<End> {
        let mut headway = Headway::default();
        headway.measure(&cx.agent).await?;
        while state.rounds < state.last_round {
            let report = self.play_round(cx, state).await?;
            let stale = headway.measure(&cx.agent).await?;
            let objection = match cx.agent.kernel().service::<dyn Checks>() {
                Ok(checks) if report.status == Status::Complete => {
                    let account = report.account();
                    let objection = checks.objection(&cx.agent, &account);
                    cx.cancel.run_until_cancelled(objection).await.ok_or_else(aborted)??
                }
                _ => None,
            };
            let end = match (report.status, &objection) {
                (Status::Complete, None) => Some(End(COMPLETE, "no check disagrees".into())),
                (Status::Blocked, _) => Some(End("blocked", "an agent could not go on".into())),
                _ if stale < self.config.max_stale_rounds.max(1) => None,
                (_, None) => Some(End("stalled", format!("no progress in {stale} rounds"))),
                (_, Some(_)) => Some(End(
                    "stalled",
                    format!(
                        "no progress in {stale} rounds, and the checks do not agree that it is complete"
                    ),
                )),
            };
            (state.rounds, state.report, state.note) = (state.rounds + 1, Some(report), objection);
            state.save(&cx.agent)?;
            self.agents.forget(&cx.agent, Self::NAME)?;
            if let Some(end) = end {
                return Ok(end);
            }
        }
        let disputed = if state.note.is_some() {
            ", and the checks do not agree that it is complete"
        } else {
            ""
        };
        Ok(End("budget-limited", format!("the rounds ran out{disputed}")))
    }

    async fn play_round(&self, cx: &ToolContext, state: &mut Loop) -> Result<RoundReport> {
        let (key, mut failure) = ((state.rounds + 1).to_string(), None);
        for _ in 0..self.config.max_attempts.max(1) {
            let brief = round::brief(state, failure.as_deref());
            let report =
                self.agents.run_once(&cx.agent, Self::NAME, &key, brief, &cx.cancel).await?;
            if cx.cancel.is_cancelled() {
                return Err(aborted());
            }
            state.agents_started += 1;
            match RoundReport::read(report) {
                Ok(report) => return Ok(report),
                Err(why) => failure = Some(why),
            }
            self.agents.forget(&cx.agent, Self::NAME)?;
        }
        let message =
            format!("every agent failed at round {key}. The last: {}", failure.unwrap_or_default());
        let hint = if cx.call.is_order() {
            "`jackline ralph --continue`"
        } else {
            "`ralph` without an objective"
        };
        Err(Fault::new("RALPH_FAILED", message).hint(format!("{hint} goes on from that round.")))
    }
}

fn aborted() -> Fault {
    Fault::new("ABORTED", "the loop was interrupted")
}
