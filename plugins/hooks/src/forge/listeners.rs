//! Which of Forge's events each of our points raises, and what the person is told.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kernel::message::UserMessage;
use kernel::points::{
    Decision, Observer, PostExecute, PreExecute, PreStep, Review, SessionEnd, SessionStart, Start,
    StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{Agent, Context, Fault, Output, Result, Terms, ToolContext, async_trait};
use rust_i18n::t;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Forge;
use crate::event::{self, Event};
use crate::runner::on_path;

const LOSSES_WORTH_TELLING: usize = 3;

/// Other spellings of arguments, and what Forge reads.
const ALIASES: [(&str, &str); 3] =
    [("filePath", "file_path"), ("path", "file_path"), ("newText", "content")];

struct Listener(Arc<Forge>);

pub(super) fn register(ctx: &Context, forge: Arc<Forge>) {
    let terms = Terms::ADVISORY.without_deadline();
    ctx.on::<dyn Observer>(Arc::new(forge.sessions.clone()));
    let listener = Arc::new(Listener(forge));
    ctx.on_terms::<dyn SessionStart>(terms, listener.clone());
    ctx.on_terms::<dyn PreStep>(terms, listener.clone());
    ctx.on_terms::<dyn PreExecute>(terms, listener.clone());
    ctx.on_terms::<dyn PostExecute>(terms, listener.clone());
    // A hook may change files, and the checks must see the final ones.
    ctx.on_first::<dyn TurnStopping>(terms, listener.clone());
    ctx.on::<dyn SessionEnd>(listener);
}

impl Forge {
    /// Returns what to tell the model.
    async fn start(&self, agent: &Agent, source: &str) -> Result<Vec<String>> {
        if agent.is_hosted() {
            return Ok(Vec::new());
        }
        let (probe, locale) = (self.probe(agent).await, &self.locale());
        match &probe {
            _ if agent.parent().is_some() || source == "compact" => {}
            Ok(version) if source == "startup" && self.config.welcome => {
                self.welcome(agent, version)
            }
            Ok(_) => {}
            Err(failure) => {
                let cause = failure.describe(locale);
                let missing =
                    t!("forge.missing", locale = locale, program = self.program, cause = cause);
                agent.kernel().notice(&missing);
            }
        }
        let details = || json!({"source": source});
        let mut context = self.hear(agent, Event::SessionStart, None, details).await?.context;
        // Forge's messages tell the model to run `forge …`.
        let is_ours = |path| path == Path::new(&self.program) || self.program == "forge";
        if probe.is_ok() && !on_path("forge").find(|path| path.is_file()).is_some_and(is_ours) {
            context.insert(0, format!("Wherever Forge says to run `forge`, run {}.", self.program));
        }
        Ok(context)
    }

    fn welcome(&self, agent: &Agent, version: &str) {
        let locale = &self.locale();
        agent.kernel().notice(&t!("forge.welcome", locale = locale, version = version));
        let skills = self.runner.launch.user_home.as_ref().map(|home| home.join(".agents/skills"));
        let has_none =
            skills.is_some_and(|it| it.read_dir().into_iter().flatten().next().is_none());
        if has_none && !std::mem::replace(&mut self.state.lock().has_offered_skills, true) {
            agent.kernel().notice(&t!("forge.skills", locale = locale, program = self.program));
        }
    }

    /// Hears an event about a call, and returns the reason if Forge blocks it.
    async fn hear_call(
        &self,
        cx: &ToolContext,
        event: Event,
        details: impl FnOnce() -> Value,
    ) -> Result<Option<String>> {
        let tool = event::counts_as(&cx.call.name);
        let verdict = self.hear(&cx.agent, event, Some(tool), || aliased(details())).await?;
        self.sessions.inject(&cx.agent, event, &verdict.context)?;
        Ok(verdict.block)
    }

    fn tell_losses(&self, agent: &Agent) {
        let count = self.sessions.with(agent, |session| {
            let is_due = session.lost_runs >= LOSSES_WORTH_TELLING && !session.losses_told;
            session.losses_told |= is_due;
            is_due.then_some(session.lost_runs)
        });
        if let Some(count) = count {
            agent.kernel().notice(&t!("forge.losses", locale = &self.locale(), count = count));
        }
    }
}

fn aliased(mut details: Value) -> Value {
    if let Some(input) = details["tool_input"].as_object_mut() {
        for (alias, key) in ALIASES {
            if let Some(value) = input.get(alias).cloned() {
                input.entry(key).or_insert(value);
            }
        }
    }
    details
}

#[async_trait]
impl SessionStart for Listener {
    /// What comes after `startWaitMs` goes with a later step.
    async fn started(&self, agent: &Agent, start: Start) -> Result<()> {
        let source = if start == Start::New { "startup" } else { "resume" };
        let (forge, owner) = (self.0.clone(), agent.clone());
        let (report, outcome) = oneshot::channel();
        self.0.sessions.detach(agent, async move {
            let context = forge.start(&owner, source).await;
            let said =
                context.and_then(|it| forge.sessions.inject(&owner, Event::SessionStart, &it));
            let _ = report.send(said);
        });
        match tokio::time::timeout(Duration::from_millis(self.0.config.start_wait_ms), outcome)
            .await
        {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) | Err(_) => Ok(()),
        }
    }
}

#[async_trait]
impl PreStep for Listener {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let Self(forge) = self;
        let (mut said, mut prompt) = (Vec::new(), event::prompt(agent, incoming));
        if forge.sessions.with(agent, |session| session.compacted.take()).is_some() {
            said.push((Event::SessionStart, forge.start(agent, "compact").await?));
            let event = Event::PostCompact;
            said.push((event, forge.hear(agent, event, None, || json!({})).await?.context));
            // Forge hands the task back at the next prompt, and an unattended run has none.
            prompt.get_or_insert_default();
        }
        if let Some(prompt) = prompt {
            let event = Event::UserPromptSubmit;
            let verdict = forge.hear(agent, event, None, || json!({"prompt": prompt})).await?;
            said.push((event, verdict.context));
            if let Some(reason) = verdict.block {
                let refusal = format!("Forge refused the prompt: {reason}");
                said.push((event, vec![reason]));
                said.iter()
                    .try_for_each(|(event, texts)| forge.sessions.inject(agent, *event, texts))?;
                return Ok(StepDecision::Reject(refusal));
            }
        }
        Ok(forge.sessions.add(said.iter().map(|(event, texts)| (*event, texts))))
    }
}

#[async_trait]
impl PreExecute for Listener {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let block = self.0.hear_call(cx, Event::PreToolUse, || event::call(cx)).await?;
        Ok(block.map_or(Decision::Allow, |reason| {
            Decision::Deny(Fault::new("FORGE", format!("Forge denied this call: {reason}")))
        }))
    }
}

#[async_trait]
impl PostExecute for Listener {
    /// A command that failed may have changed files too, so it raises both events.
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        let failure = event::has_failed(output).then_some(Event::PostToolUseFailure);
        for event in [Event::PostToolUse].into_iter().chain(failure) {
            let heard = self.0.hear_call(cx, event, || event::finished_call(event, cx, output));
            if let Some(reason) = cx.cancel.run_until_cancelled(heard).await.transpose()?.flatten()
            {
                return Ok(Review::Block(format!("the call ran, but Forge objects: {reason}")));
            }
        }
        Ok(Review::Accept)
    }
}

#[async_trait]
impl TurnStopping for Listener {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        let (Self(forge), event) = (self, Event::stop_of(agent));
        let verdict =
            forge.hear(agent, event, None, || forge.sessions.stop_details(agent, stopping)).await?;
        forge.sessions.inject(agent, event, &verdict.context)?;
        let decision =
            verdict.block.map(|reason| forge.sessions.send_back(agent, stopping, &reason));
        let decision = decision.unwrap_or(StopDecision::Allow);
        if decision == StopDecision::Allow {
            forge.tell_losses(agent);
        }
        Ok(decision)
    }
}

#[async_trait]
impl SessionEnd for Listener {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        self.0.sessions.with(agent, |session| session.detached.clear());
        Ok(())
    }
}
