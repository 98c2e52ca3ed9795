//! Which event each of our points raises, and what the hooks' answer becomes there.

use std::sync::Arc;

use kernel::message::{Part, UserMessage};
use kernel::points::{
    Approver, Decision, Observer, OnResult, PostExecute, PreExecute, PreStep, Review, SessionEnd,
    SessionStart, Start, StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{
    Agent, Approval, ApprovalOutcome, Context, Fault, Output, Result, Terms, ToolContext,
    async_trait,
};
use rust_i18n::t;
use serde_json::{Value, json};

use super::Hooks;
use super::answer::{Answer, Stance};
use super::dialect::Dialect;
use super::matcher::Subject;
use crate::event::{self, AGENT_TYPE, Event};

const CODE: &str = "HOOK";

struct Listener(Arc<Hooks>);

pub(super) fn register(ctx: &Context, hooks: Hooks) {
    // Each hook has a deadline of its own.
    let terms = Terms::SAFETY.without_deadline();
    ctx.on::<dyn Observer>(Arc::new(hooks.sessions.clone()));
    let watches_tools = hooks.hooks.iter().any(|hook| hook.event.is_about_a_tool());
    let listener = Arc::new(Listener(Arc::new(hooks)));
    ctx.on_terms::<dyn SessionStart>(terms, listener.clone());
    ctx.on_terms::<dyn PreStep>(terms, listener.clone());
    // A hook may change files, and the checks must see the final ones.
    ctx.on_first::<dyn TurnStopping>(terms, listener.clone());
    ctx.on_terms::<dyn SessionEnd>(terms, listener.clone());
    if watches_tools {
        ctx.on_terms::<dyn PreExecute>(terms, listener.clone());
        ctx.on_terms::<dyn Approver>(terms, listener.clone());
        ctx.on_terms::<dyn PostExecute>(terms, listener.clone());
        ctx.on::<dyn OnResult>(listener);
    }
}

impl Listener {
    /// Hears an event that cannot be blocked. An objection to it is for the person.
    async fn announce(&self, agent: &Agent, event: Event, key: &str, word: &str) -> Result<Answer> {
        let answer = self.0.hear(agent, event, Subject::Word(word), || json!({key: word})).await?;
        if answer.stance == Stance::Block {
            agent.kernel().notice(&t!("hook.objected", event = event, reason = answer.reason()));
        }
        Ok(answer)
    }

    /// Hears an event about a call, and does what is the same for all of those.
    async fn hear_call(
        &self,
        agent: &Agent,
        event: Event,
        tool: &str,
        details: impl FnOnce() -> Value,
    ) -> Result<Answer> {
        let answer = self.0.hear(agent, event, Subject::Tool(tool), details).await?;
        self.0.sessions.inject(agent, event, &answer.context)?;
        if let Some(reason) = halt(event, &answer) {
            agent.stop(reason);
        }
        Ok(answer)
    }
}

fn halt(event: Event, answer: &Answer) -> Option<String> {
    let reason = answer.halt.as_ref()?;
    let colon = if reason.is_empty() { "" } else { ": " };
    Some(format!("a {event} hook stopped the run{colon}{reason}"))
}

#[async_trait]
impl SessionStart for Listener {
    async fn started(&self, agent: &Agent, start: Start) -> Result<()> {
        if !agent.is_hosted() {
            self.0.notices.iter().for_each(|notice| self.0.say_once(agent, notice));
        }
        let (event, key, word) = match (agent.parent(), start) {
            (Some(_), _) => (Event::SubagentStart, "agent_type", AGENT_TYPE),
            (None, Start::New) => (Event::SessionStart, "source", "startup"),
            (None, Start::Resume) => (Event::SessionStart, "source", "resume"),
        };
        let answer = self.announce(agent, event, key, word).await?;
        self.0.sessions.with(agent, |session| session.halt = halt(event, &answer));
        self.0.sessions.inject(agent, event, &answer.context)
    }
}

#[async_trait]
impl PreStep for Listener {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let (halted, compacted) =
            self.0.sessions.with(agent, |session| (session.halt.take(), session.compacted.take()));
        if let Some(reason) = halted {
            return Ok(StepDecision::Stop(reason));
        }
        let mut heard = Vec::new();
        if let Some(trigger) = compacted {
            let event = Event::PostCompact;
            heard.push((event, self.announce(agent, event, "trigger", trigger).await?));
            if agent.parent().is_none() {
                let event = Event::SessionStart;
                heard.push((event, self.announce(agent, event, "source", "compact").await?));
            }
        }
        if let Some(prompt) = event::prompt(agent, incoming) {
            let event = Event::UserPromptSubmit;
            let answer =
                self.0.hear(agent, event, Subject::None, || json!({"prompt": prompt})).await?;
            // Merely stopped, the prompt would stay queued for the next turn.
            let refusal = halt(event, &answer).or_else(|| {
                let blocked = || format!("a {event} hook refused the prompt: {}", answer.reason());
                (answer.stance == Stance::Block).then(blocked)
            });
            if let Some(reason) = refusal {
                heard.iter().try_for_each(|(event, it)| {
                    self.0.sessions.inject(agent, *event, &it.context)
                })?;
                return Ok(StepDecision::Reject(reason));
            }
            heard.push((event, answer));
        }
        if let Some(reason) = heard.iter().find_map(|(event, answer)| halt(*event, answer)) {
            return Ok(StepDecision::Stop(reason));
        }
        Ok(self.0.sessions.add(heard.iter().map(|(event, answer)| (*event, &answer.context))))
    }
}

#[async_trait]
impl PreExecute for Listener {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let (Self(hooks), ToolContext { agent, call, .. }) = (self, cx);
        let details = || hooks.dialect.call(cx);
        if hooks.has(Event::PermissionRequest) {
            let details = details();
            hooks.sessions.with(agent, |session| session.calls.insert(call.id.clone(), details));
        }
        let answer = self.hear_call(agent, Event::PreToolUse, &call.name, details).await?;
        let fault = |what: &str| Fault::new(CODE, format!("a PreToolUse hook {what}"));
        if answer.stance == Stance::Block {
            return Ok(Decision::Deny(fault(&format!("denied this call: {}", answer.reason()))));
        }
        if let Some(wanted) = rewrite(&answer, details) {
            hooks.say_once(agent, &t!("hook.updated_input"));
            let wanted = hooks.bounded(&wanted.to_string());
            let hint = format!("Calls are not rewritten. Make it again with this input: {wanted}");
            return Ok(Decision::Ask(fault("wants this call made with other input").hint(hint)));
        }
        if answer.stance == Stance::Ask {
            let concern = fault(&format!("wants this call approved: {}", answer.reason()));
            return Ok(Decision::Ask(concern.hint(super::protect::how_to_permit(cx))));
        }
        Ok(Decision::Allow)
    }
}

/// The input that a hook wants instead, if any of it differs.
fn rewrite(answer: &Answer, details: impl FnOnce() -> Value) -> Option<&Value> {
    let wanted = answer.updated_input.as_ref()?;
    let given = &details()["tool_input"];
    wanted.as_object()?.iter().any(|(key, value)| given[key] != *value).then_some(wanted)
}

#[async_trait]
impl Approver for Listener {
    async fn answer(&self, agent: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>> {
        let call =
            self.0.sessions.with(agent, |session| session.calls.get(&approval.call_id).cloned());
        let Some(call) = call else { return Ok(None) };
        let details = || call.clone();
        let answer =
            self.hear_call(agent, Event::PermissionRequest, &approval.tool_name, details).await?;
        Ok(match answer.stance {
            Stance::Block => Some(ApprovalOutcome::Rejected(format!(
                "a PermissionRequest hook denied it: {}",
                answer.reason()
            ))),
            // What it approved is another call.
            Stance::Allow if rewrite(&answer, details).is_some() => {
                self.0.say_once(agent, &t!("hook.updated_input"));
                None
            }
            Stance::Allow => Some(ApprovalOutcome::AllowedOnce),
            Stance::Pass | Stance::Ask => None,
        })
    }
}

#[async_trait]
impl PostExecute for Listener {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        let dialect = self.0.dialect;
        let event = dialect.event_after(output);
        let details = || dialect.finished_call(event, cx, output);
        let heard = self.hear_call(&cx.agent, event, &cx.call.name, details);
        let answer = cx.cancel.run_until_cancelled(heard).await.transpose()?.unwrap_or_default();
        if let Some(text) = &answer.updated_output {
            output.content = vec![Part::Text(self.0.bounded(text))];
        }
        match (answer.stance, dialect) {
            (Stance::Block, Dialect::Codex) => {
                return Ok(Review::Block(format!(
                    "the call ran, but a {event} hook objects: {}",
                    answer.reason()
                )));
            }
            (Stance::Block, Dialect::ClaudeCode) => {
                self.0.sessions.inject(&cx.agent, event, &[answer.reason()])?
            }
            (Stance::Pass | Stance::Allow | Stance::Ask, _) => {}
        }
        Ok(Review::Accept)
    }
}

#[async_trait]
impl OnResult for Listener {
    async fn observe(&self, cx: &ToolContext, _: &Output) -> Result<()> {
        self.0.sessions.with(&cx.agent, |session| session.calls.remove(&cx.call.id));
        Ok(())
    }
}

#[async_trait]
impl TurnStopping for Listener {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        let (Self(hooks), event) = (self, Event::stop_of(agent));
        let subject = agent.parent().map_or(Subject::None, |_| Subject::Word(AGENT_TYPE));
        let details = || hooks.sessions.stop_details(agent, stopping);
        let answer = hooks.hear(agent, event, subject, details).await?;
        hooks.sessions.inject(agent, event, &answer.context)?;
        if let Some(reason) = &answer.halt {
            // The turn is ending anyway, and its work is still to be checked.
            if !reason.is_empty() {
                agent.kernel().notice(reason);
            }
            return Ok(StopDecision::Allow);
        }
        Ok(match answer.stance {
            Stance::Block => hooks.sessions.send_back(agent, stopping, &answer.reason()),
            Stance::Pass | Stance::Allow | Stance::Ask => StopDecision::Allow,
        })
    }
}

#[async_trait]
impl SessionEnd for Listener {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        self.0.sessions.with(agent, |session| session.detached.clear());
        if agent.parent().is_none() {
            self.announce(agent, Event::SessionEnd, "reason", "other").await?;
        }
        Ok(())
    }
}
