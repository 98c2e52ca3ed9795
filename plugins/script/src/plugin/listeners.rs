//! A plugin's functions as listeners. Each gives only its own decision, and the kernel hears all.

use std::sync::Arc;
use std::time::Duration;

use kernel::message::{Part, UserMessage};
use kernel::points::{
    Decision, OnResult, PostExecute, PreExecute, PreStep, Review, SessionEnd, SessionStart, Start,
    StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{Agent, Context, Effect, Fault, Output, Result, Terms, ToolContext, async_trait};
use serde::Deserialize;
use serde_json::{Value, json};

use super::instance::{Occasion, OccasionKind, shortened, within};
use super::registrations::Handler;
use super::{CODE, parse};
use crate::shown;

/// The model's plugins can listen at the first [`MODEL_POINTS`].
pub(super) const POINTS: [&str; 7] = [
    "tools/pre-execute",
    "tools/result",
    "agent/turn-stopping",
    "tools/post-execute",
    "agent/pre-step",
    "agent/session-start",
    "agent/session-end",
];
pub(super) const MODEL_POINTS: usize = 3;

/// Within the kernel's own deadline, past which a call would only be asked about.
const GUARD_DEADLINE: Duration = Duration::from_secs(10);

pub(super) fn listen(scope: &Context, handler: Handler, point: &str) -> Result<()> {
    if !POINTS[..MODEL_POINTS].contains(&point) {
        handler.instance.author.must_be_user(&format!("listen at `{point}`"))?;
    }
    let listener = Arc::new(Listener(handler));
    match point {
        "tools/pre-execute" => scope.on::<dyn PreExecute>(listener),
        "tools/post-execute" => scope.on::<dyn PostExecute>(listener),
        "tools/result" => scope.on::<dyn OnResult>(listener),
        "agent/session-start" => scope.on::<dyn SessionStart>(listener),
        "agent/session-end" => scope.on::<dyn SessionEnd>(listener),
        "agent/pre-step" => scope.on_terms::<dyn PreStep>(Terms::ADVISORY, listener),
        "agent/turn-stopping" => scope.on_terms::<dyn TurnStopping>(Terms::ADVISORY, listener),
        _ => {
            return Err(Fault::new(CODE, format!("a plugin cannot listen at `{point}`"))
                .hint(format!("The points are: {}.", POINTS.join(", "))));
        }
    }
    Ok(())
}

pub(super) fn describe_call(cx: &ToolContext) -> Value {
    let call = &cx.call;
    let effect = match &call.effect {
        Effect::Read => json!({"kind": "read"}),
        Effect::Session => json!({"kind": "session"}),
        Effect::Write { path } => {
            json!({"kind": "write", "path": cx.agent.resolve(path).to_string_lossy()})
        }
        Effect::Shell { command, .. } => json!({"kind": "shell", "command": command}),
        Effect::Unknown => json!({"kind": "unknown"}),
    };
    json!({"callId": call.id, "name": call.name, "arguments": call.arguments, "effect": effect})
}

pub(super) fn describe_output(agent: &Agent, output: &Output) -> Value {
    let (kernel, code) = (agent.kernel(), &output.error);
    let (text, value) = (shown::text(kernel, output), shown::value(kernel, output));
    json!({"isError": code.is_some(), "code": code, "text": text, "value": value})
}

/// A guard. It is heard at `tools/pre-execute`, where the loop need not block on the realm and a
/// denial is just as final.
pub(super) struct Denier(pub Handler);

#[async_trait]
impl PreExecute for Denier {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        if !self.0.instance.author.hears(cx) {
            return Ok(Decision::Allow);
        }
        let answer = self.0.invoke(Occasion::of_call(cx), describe_call(cx));
        let answer = within(GUARD_DEADLINE, "a guard", answer).await;
        let reason = answer
            .and_then(|answer| parse::<Option<String>>("reason from a guard", answer))
            .unwrap_or_else(|fault| Some(format!("its guard failed: {fault}")));
        Ok(reason.map_or(Decision::Allow, |reason| Decision::Deny(denial(&self.0, &reason))))
    }
}

fn denial(handler: &Handler, reason: &str) -> Fault {
    let reason = shortened(reason);
    Fault::new("PLUGIN_DENIED", format!("denied by `{}`: {reason}", handler.instance.scope.id()))
}

struct Listener(Handler);

impl Listener {
    /// At a point where a failure is passed over, the person is told of it.
    async fn advise(&self, occasion: Occasion, input: Value) -> Result<Value> {
        let answer = self.0.invoke(occasion, input).await;
        answer.inspect_err(|fault| self.0.instance.notice(&fault.message))
    }

    fn id(&self) -> &str {
        self.0.instance.scope.id()
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Verdict {
    Allow,
    Ask { reason: Option<String> },
    Deny { reason: Option<String> },
}

#[async_trait]
impl PreExecute for Listener {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        if !self.0.instance.author.hears(cx) {
            return Ok(Decision::Allow);
        }
        let answer = self.0.invoke(Occasion::of_call(cx), describe_call(cx)).await?;
        let or_none = |reason: Option<String>| reason.unwrap_or_else(|| "no reason given".into());
        Ok(match parse("decision", answer)? {
            None | Some(Verdict::Allow) => Decision::Allow,
            Some(Verdict::Deny { reason }) => Decision::Deny(denial(&self.0, &or_none(reason))),
            Some(Verdict::Ask { reason }) => {
                let message =
                    format!("`{}` wants this approved: {}", self.id(), shortened(&or_none(reason)));
                let flag = services::allow_flag(&cx.subject());
                let hint = format!("The user can permit it with `{flag}`.");
                Decision::Ask(Fault::new("PLUGIN_ASKS", message).hint(hint))
            }
        })
    }
}

#[derive(Deserialize)]
struct Reviewed {
    text: Option<String>,
    value: Option<Value>,
    block: Option<String>,
    contexts: Vec<String>,
}

#[async_trait]
impl PostExecute for Listener {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        let input = json!([describe_call(cx), describe_output(&cx.agent, output)]);
        let Reviewed { text, value, block, contexts } =
            parse("decision", self.0.invoke(Occasion::of_call(cx), input).await?)?;
        if !contexts.is_empty() {
            cx.agent.inject(UserMessage::news(self.id(), contexts.join("\n\n")))?;
        }
        if let Some(text) = text {
            // What was taken out of the text must not reach a script through the typed value.
            let only_adds = text.contains(shown::text(cx.agent.kernel(), output).trim());
            if value.is_some() || !only_adds {
                output.rewritten = Some(value.unwrap_or_else(|| text.as_str().into()));
            }
            output.content = vec![Part::Text(text)];
        }
        Ok(block.map_or(Review::Accept, Review::Block))
    }
}

#[async_trait]
impl OnResult for Listener {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        if self.0.instance.author.hears(cx) && !cx.cancel.is_cancelled() {
            let input = json!([describe_call(cx), describe_output(&cx.agent, output)]);
            self.advise(Occasion::of_call(cx), input).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl SessionStart for Listener {
    async fn started(&self, agent: &Agent, start: Start) -> Result<()> {
        let source = if start == Start::New { "startup" } else { "resume" };
        self.advise(Occasion::of(agent), json!({"source": source})).await.map(drop)
    }
}

#[async_trait]
impl SessionEnd for Listener {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        self.advise(Occasion::of(agent), json!({})).await.map(drop)
    }
}

#[derive(Deserialize)]
struct Stepped {
    reject: Option<String>,
    added: Vec<String>,
}

#[async_trait]
impl PreStep for Listener {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let messages = incoming
            .iter()
            .map(|message| json!({"text": message.text(), "isFromUser": message.is_human()}));
        let input = json!({"messages": messages.collect::<Vec<_>>()});
        Ok(match parse("decision", self.advise(Occasion::of(agent), input).await?)? {
            Stepped { reject: Some(reason), .. } => StepDecision::Reject(reason),
            Stepped { added, .. } if added.is_empty() => StepDecision::Enter,
            Stepped { added, .. } => {
                StepDecision::Add(UserMessage::news(self.id(), added.join("\n\n")))
            }
        })
    }
}

#[async_trait]
impl TurnStopping for Listener {
    /// It sends the turn back by steering, which the kernel caps.
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        if self.0.instance.author.reaches(agent) {
            let occasion = Occasion { kind: OccasionKind::TurnStopping, ..Occasion::of(agent) };
            let input = json!({"turn": agent.position().turn, "answer": stopping.answer});
            self.advise(occasion, input).await?;
        }
        Ok(StopDecision::Allow)
    }
}
