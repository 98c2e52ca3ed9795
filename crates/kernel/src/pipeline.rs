//! The one path that every tool call takes, whoever makes it:
//! bind, pre-execute, guards, approval, execute, post-execute, result.
//!
//! An `Err` from here means that the log failed. Anything else is an [`Output`] for the model.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::event::CallStarted;
use crate::listener::contain;
use crate::message::{ToolCall, ToolResult};
use crate::points::{AroundExecute, Decision, Guard, OnResult, PostExecute, PreExecute, Review};
use crate::tool::{Body, DynTool, invalid_arguments};
use crate::{
    Agent, Call, CancellationToken, Effect, Entry, Event, Fault, Output, Result, ToolContext,
    closest,
};

const MAX_PARALLEL_CALLS: usize = 10;

/// How long a cancelled call gets to wind down.
const CANCEL_GRACE: Duration = Duration::from_secs(4);

/// The rest of the `tools/execute` chain.
pub struct NextExecute<'a> {
    wrappers: &'a [Arc<Entry<dyn AroundExecute>>],
    body: Body,
}

impl<'a> NextExecute<'a> {
    pub fn run(self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Output>> {
        match self.wrappers.split_first() {
            Some((first, wrappers)) => first.execute(cx, Self { wrappers, body: self.body }),
            None => (self.body)(cx.clone()),
        }
    }
}

/// A call on its way through.
struct Ticket {
    started: CallStarted,
    /// The outer fault says that it could not be bound, the inner one that it was denied.
    bound: Result<(ToolContext, Result<Body>)>,
}

impl Agent {
    /// Runs a reply's calls, reads side by side and the rest alone, and logs their results in the
    /// model's order. Returns whether one of them ends the turn.
    pub(crate) async fn run_calls(
        &self,
        calls: Vec<ToolCall>,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        self.kernel().settled().await;
        let bind = |ToolCall { id: call_id, name, arguments, .. }| {
            let tool = self.tool(&name);
            self.bind(CallStarted { call_id, name, arguments, parent: None }, tool, cancel)
        };
        let mut tickets = calls.into_iter().map(bind).peekable();
        let mut ends_turn = false;
        while let Some(first) = tickets.next() {
            let mut group = vec![first];
            // A call is bound only after the effects before it, on which its own may rest.
            while group[0].is_read()
                && let Some(read) = tickets.next_if(Ticket::is_read)
            {
                group.push(read);
            }
            let mut results = self.run_group(group);
            while let Some((call_id, output)) = results.try_next().await? {
                ends_turn |= output.ends_turn;
                let Output { content, error, .. } = output;
                self.log(Event::ToolResult(ToolResult { call_id, content, error }))?;
            }
        }
        Ok(ends_turn)
    }

    /// Admits calls one by one, so that questions come in order, and runs them side by side.
    fn run_group(&self, group: Vec<Ticket>) -> BoxStream<'_, Result<(String, Output)>> {
        let admitted = stream::iter(group).then(|ticket| self.admit(ticket));
        admitted.map_ok(Ticket::execute).try_buffered(MAX_PARALLEL_CALLS).boxed()
    }

    /// Calls a tool on behalf of a plugin or of another call. It passes the whole pipeline and
    /// is logged, but the model sees only what the caller makes of it.
    pub async fn call_tool(
        &self,
        parent: &str,
        name: &str,
        arguments: &Value,
        cancel: &CancellationToken,
    ) -> Result<Output> {
        self.kernel().settled().await;
        Ok(self.call_nested(parent, name, self.tool(name), arguments, cancel).await?.1)
    }

    /// Like [`Agent::call_tool`], for a plugin's tool that is not registered and that the model
    /// therefore never sees. Returns the call's id too. Dropping the future cancels the call.
    pub async fn call_own_tool(
        &self,
        parent: &str,
        tool: Arc<dyn DynTool>,
        arguments: &Value,
    ) -> Result<(String, Output)> {
        self.call_nested(
            parent,
            tool.name(),
            Ok(tool.clone()),
            arguments,
            &CancellationToken::new(),
        )
        .await
    }

    async fn call_nested(
        &self,
        parent: &str,
        name: &str,
        tool: Result<Arc<dyn DynTool>>,
        arguments: &Value,
        cancel: &CancellationToken,
    ) -> Result<(String, Output)> {
        let started = CallStarted {
            call_id: format!("{parent}:{:08x}", fastrand::u32(..)),
            name: name.into(),
            arguments: arguments.to_string(),
            parent: Some(parent.into()),
        };
        let (call_id, output) =
            self.admit(self.bind(started, tool, cancel)).await?.execute().await?;
        let (content, error) = (output.content.clone(), output.error.clone());
        self.log(Event::ToolResult(ToolResult { call_id: call_id.clone(), content, error }))?;
        Ok((call_id, output))
    }

    /// The tool of that name, if this agent can use it.
    pub fn tool(&self, name: &str) -> Result<Arc<dyn DynTool>> {
        let tools = self.kernel().all::<dyn DynTool>();
        if let Some(tool) = tools.iter().find(|tool| tool.name() == name && tool.is_available(self))
        {
            return Ok(tool.item.clone());
        }
        let unknown = Fault::new("UNKNOWN_TOOL", format!("unknown tool {name:?}"));
        let available = tools.iter().filter(|tool| tool.is_available(self));
        Err(match closest(name, available.map(|tool| tool.name())) {
            Some(meant) => unknown.hint(format!("Did you mean `{meant}`?")),
            None => unknown,
        })
    }

    fn bind(
        &self,
        started: CallStarted,
        tool: Result<Arc<dyn DynTool>>,
        cancel: &CancellationToken,
    ) -> Ticket {
        let bound = tool.and_then(|tool| {
            let arguments = parse_arguments(&started.arguments)?;
            let (effect, body) = tool.bind_for(self, &arguments)?;
            let CallStarted { call_id: id, name, parent, .. } = &started;
            let call = Call {
                id: id.clone(),
                name: name.clone(),
                arguments,
                effect,
                parent: parent.clone(),
            };
            Ok((
                ToolContext { agent: self.clone(), call: Arc::new(call), cancel: cancel.clone() },
                Ok(body),
            ))
        });
        Ticket { started, bound }
    }

    async fn admit(&self, mut ticket: Ticket) -> Result<Ticket> {
        self.log(Event::ToolCall(ticket.started.clone()))?;
        if let Ok((cx, body)) = &mut ticket.bound {
            match authorize(cx).await {
                Err(denial) => *body = Err(denial),
                Ok(()) if cx.call.effect.is_external() => self.sync()?,
                Ok(()) => {}
            }
        }
        Ok(ticket)
    }
}

impl Ticket {
    fn is_read(&self) -> bool {
        self.bound.as_ref().is_ok_and(|(cx, _)| cx.call.effect == Effect::Read)
    }

    async fn execute(self) -> Result<(String, Output)> {
        let (cx, body) = match self.bound {
            Ok(bound) => bound,
            Err(fault) => return Ok((self.started.call_id, fault.into())),
        };
        let output = match body {
            Ok(body) => review(&cx, run_body(&cx, body).await.unwrap_or_else(Output::from)).await,
            Err(denial) if cx.cancel.is_cancelled() => denial.into(),
            Err(denial) => Output::denied(denial),
        };
        for listener in cx.agent.kernel().all::<dyn OnResult>().iter() {
            listener.consult(listener.observe(&cx, &output)).await?;
        }
        Ok((self.started.call_id, output))
    }
}

impl ToolContext {
    /// Hears listeners, guards and approvers on a call that something else will run.
    pub async fn authorize(&self) -> Result<()> {
        authorize(self).await
    }
}

fn parse_arguments(text: &str) -> Result<Value> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(invalid_arguments("they must be a JSON object")),
        Err(error) => Err(invalid_arguments(format_args!("not valid JSON ({error})"))
            .hint("Nothing was run. Send the call again, in smaller pieces if it is long.")),
    }
}

/// Any denial wins. Questions are put only after every listener and guard has had its say.
async fn authorize(cx: &ToolContext) -> Result<()> {
    let not_started = || Fault::new("ABORTED_BEFORE_DISPATCH", "cancelled before it started");
    let kernel = cx.agent.kernel();
    cx.cancel.run_until_cancelled(kernel.settled()).await.ok_or_else(not_started)?;
    let (listeners, guards) = (kernel.all::<dyn PreExecute>(), kernel.all::<dyn Guard>());
    let mut concerns = Vec::new();
    for listener in listeners.iter() {
        let decision = cx.cancel.run_until_cancelled(listener.consult(listener.decide(cx))).await;
        match decision.ok_or_else(not_started)? {
            Ok(None | Some(Decision::Allow)) => {}
            Ok(Some(Decision::Ask(concern))) => concerns.push(concern),
            Ok(Some(Decision::Deny(denial))) => return Err(denial),
            Err(fault) => {
                let message = format!("{} could not check this call: {fault}", listener.owner);
                concerns.push(Fault { message, ..fault });
            }
        }
    }
    for guard in guards.iter() {
        guard.consult(async { Ok(guard.check(cx)) }).await?.transpose()?;
    }
    for concern in concerns {
        cx.ask(concern).await?;
    }
    if cx.cancel.is_cancelled() { Err(not_started()) } else { Ok(()) }
}

async fn run_body(cx: &ToolContext, body: Body) -> Result<Output> {
    let wrappers = cx.agent.kernel().all::<dyn AroundExecute>();
    let abandoned = async {
        cx.cancel.cancelled().await;
        tokio::time::sleep(CANCEL_GRACE).await;
    };
    tokio::select! {
        biased;
        output = contain(async { NextExecute { wrappers: &wrappers, body }.run(cx).await }) => output,
        () = abandoned => Err(Fault::new("ABORTED", "cancelled while it ran; its outcome is unknown")),
    }
}

async fn review(cx: &ToolContext, mut output: Output) -> Output {
    let mut objections = Vec::new();
    for listener in cx.agent.kernel().all::<dyn PostExecute>().iter() {
        match listener.consult(listener.review(cx, &mut output)).await {
            Ok(None | Some(Review::Accept)) => {}
            Ok(Some(Review::Block(feedback))) => objections.push(feedback),
            Err(fault) => objections.push(format!(
                "the call ran, but its result is withheld because {} could not check it: {fault}",
                listener.owner
            )),
        }
    }
    if objections.is_empty() { output } else { Fault::new("BLOCKED", objections.join("\n")).into() }
}
