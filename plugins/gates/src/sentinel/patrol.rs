//! Keeps an agent's commands and background jobs within bounds, for the freeze and the sentinel.

use std::path::Path;
use std::sync::Arc;

use kernel::message::{Part, UserMessage};
use kernel::points::{
    PostExecute, PreStep, Review, SessionEnd, StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{Agent, Context, Effect, Output, Result, ToolContext, async_trait};

use super::Strays;
use super::jobs::JobWatch;
use crate::gate::{Concern, Gate, Level};
use crate::phrase::phrase;

const STOP_THE_JOB: &str = " It changed while a background job ran: stop the job if it did that.";

pub(crate) trait Bounds: Send + Sync {
    /// `path` is absolute.
    fn forbid(&self, agent: &Agent, path: &Path) -> bool;

    fn finding(&self, agent: &Agent, paths: &str) -> Concern;
}

/// A gate whose bounds may change from one call to the next.
pub(crate) trait Fence: Send + Sync + 'static {
    fn gate(&self) -> &Gate;

    fn bounds(&self, agent: &Agent) -> Result<Option<Arc<dyn Bounds>>>;

    fn judges(&self, effect: &Effect) -> bool;
}

pub(crate) fn patrol(ctx: &Context, fence: Arc<dyn Fence>) {
    let patrol = Arc::new(Patrol(fence));
    ctx.on::<dyn PostExecute>(patrol.clone());
    ctx.on::<dyn PreStep>(patrol.clone());
    ctx.on::<dyn TurnStopping>(patrol.clone());
    ctx.on::<dyn SessionEnd>(patrol);
}

struct Patrol(Arc<dyn Fence>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Span {
    WithinTurn,
    /// When the user is most likely to edit, so nothing is put back.
    BetweenTurns,
}

impl Patrol {
    /// Deals with what changed outside calls while jobs ran. Returns what to tell the model.
    async fn sweep(&self, agent: &Agent, span: Span) -> Result<Option<UserMessage>> {
        let gate = self.0.gate();
        let watch = JobWatch::of(agent, gate);
        let jobs = watch.take_suspects();
        if jobs.is_empty() {
            return Ok(None);
        }
        let Some(bounds) = self.0.bounds(agent)? else {
            watch.forget();
            return Ok(None);
        };
        let may_put_back = span == Span::WithinTurn && gate.level == Level::Block;
        let Some(strays) = watch.look(&jobs, &*bounds, may_put_back).await? else {
            return Ok(None);
        };
        let (paths, jobs) = (strays.listed(), jobs.join("; "));
        let told =
            |key: &'static str| phrase!(key, gate = gate.name, paths = &*paths, jobs = &*jobs);
        if span == Span::BetweenTurns {
            return gate.warn(agent, &told("sentinel.between_turns"), false).map(|()| None);
        }
        let mut finding = bounds.finding(agent, &paths);
        finding.hint.get_or_insert_default().push_str(STOP_THE_JOB);
        if !may_put_back {
            return gate.advise(agent, &paths, &finding).map(|()| None);
        }
        agent.kernel().notice(&told("sentinel.during_job").for_person());
        let (Ok(note) | Err(note)) = strays.put_back(gate, agent, jobs, &finding).await?;
        Ok(Some(UserMessage::news(gate.name, note)))
    }
}

#[async_trait]
impl PostExecute for Patrol {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        let (agent, gate) = (&cx.agent, self.0.gate());
        if !cx.call.effect.is_external() {
            return Ok(Review::Accept);
        }
        let Some(bounds) = self.0.bounds(agent)? else { return Ok(Review::Accept) };
        let is_judged = self.0.judges(&cx.call.effect);
        let strays = Strays::of(cx, |path| is_judged && bounds.forbid(agent, path))?;
        let blocks = gate.level == Level::Block;
        JobWatch::of(agent, gate).after_call(cx, strays.as_ref().filter(|_| blocks))?;
        let Some(strays) = strays else { return Ok(Review::Accept) };
        let finding = bounds.finding(agent, &strays.listed());
        if !blocks {
            return gate.after(agent, &strays.listed(), &finding);
        }
        let note = match strays.put_back(gate, agent, cx.call.subject(), &finding).await? {
            Ok(note) => note,
            Err(failure) => return Ok(Review::Block(failure)),
        };
        match output.content.last_mut() {
            Some(Part::Text(text)) => *text = format!("{}\n{note}", text.trim_end()),
            _ => output.content.push(Part::Text(note)),
        }
        Ok(Review::Accept)
    }
}

#[async_trait]
impl PreStep for Patrol {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let span = if agent.position().step == 0 { Span::BetweenTurns } else { Span::WithinTurn };
        Ok(self.sweep(agent, span).await?.map_or(StepDecision::Enter, StepDecision::Add))
    }
}

#[async_trait]
impl TurnStopping for Patrol {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        // The answer may rest on what has just been put back.
        let news = self.sweep(agent, Span::WithinTurn).await?.filter(|_| stopping.may_send_back);
        Ok(news.map_or(StopDecision::Allow, StopDecision::SendBack))
    }
}

#[async_trait]
impl SessionEnd for Patrol {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        self.sweep(agent, Span::BetweenTurns).await.map(drop)
    }
}
