//! Stopping a run that goes round in circles: first with reminders, then for good.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Observer, OnResult, PreStep, StepDecision};
use kernel::{Agent, Context, Event, Output, Plugin, Record, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::Snapshots;

use super::novelty::{Novelty, Yield};

pub(crate) struct ProgressWatch;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// After this many steps in a row without progress, the model is reminded.
    thresholds: Vec<u32>,
    /// After this many, the run is stopped.
    stop_after: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { thresholds: vec![5, 12], stop_after: 20 }
    }
}

impl Plugin for ProgressWatch {
    const NAME: &str = "repeat-tool-reminder";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let config = Arc::new(config);
        ctx.on::<dyn OnResult>(config.clone());
        ctx.on::<dyn PreStep>(config.clone());
        ctx.on::<dyn Observer>(config);
        Ok(())
    }
}

#[derive(Default)]
struct Track {
    novelty: Novelty,
    /// The best of the current step's calls. One that named no real tool yields nothing.
    best: Yield,
    stale_steps: u32,
    /// Whether a step has ended and is still to be judged. A retry is not a step.
    has_ended: bool,
}

#[async_trait]
impl OnResult for Config {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let has_live_job = cx.agent.jobs().iter().any(|job| job.is_live());
        let track = cx.agent.local::<Mutex<Track>>();
        let mut track = track.lock();
        track.best = track.novelty.judge(&cx.call, output, has_live_job).max(track.best);
        let snapshots = cx.agent.kernel().service::<dyn Snapshots>().ok();
        let around = snapshots.and_then(|snapshots| snapshots.around(&cx.agent, &cx.call.id));
        if let Some((_, after)) = around.filter(|(before, after)| before != after) {
            track.best = track.novelty.judge_change(&cx.call, &after).max(track.best);
        }
        Ok(())
    }
}

impl Observer for Config {
    fn event(&self, agent: &Agent, record: &Record) {
        let track = || agent.local::<Mutex<Track>>();
        match &record.event {
            // It has nothing to do until its children have reported.
            Event::Assistant(said) if said.message.calls().next().is_none() && agent.is_held() => {
                track().lock().best = Yield::Waiting;
            }
            Event::StepEnd(_) => track().lock().has_ended = true,
            // What the model can no longer see is news again.
            Event::Checkpoint(_) => track().lock().novelty.forget_results(),
            _ => {}
        }
    }
}

#[async_trait]
impl PreStep for Config {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let track = agent.local::<Mutex<Track>>();
        let mut track = track.lock();
        if incoming.iter().any(UserMessage::is_human) {
            *track = Track::default();
        }
        let stale =
            match std::mem::take(&mut track.has_ended).then(|| std::mem::take(&mut track.best)) {
                None | Some(Yield::Waiting) => return Ok(StepDecision::Enter),
                Some(Yield::Progress) => 0,
                Some(Yield::Nothing) => track.stale_steps + 1,
            };
        track.stale_steps = stale;
        if stale >= self.stop_after.max(1) {
            return Ok(StepDecision::Stop(format!("no progress in {stale} steps")));
        }
        if !self.thresholds.contains(&stale) {
            return Ok(StepDecision::Enter);
        }
        agent.kernel().notice(&rust_i18n::t!("guards.no_progress", steps = stale));
        let reminder = format!(
            "Your last {stale} steps made no progress: they changed nothing and showed nothing new. Try another \
             approach, or stop and say what blocks you. The run ends at {}.",
            self.stop_after
        );
        Ok(StepDecision::Add(UserMessage::news(ProgressWatch::NAME, reminder)))
    }
}
