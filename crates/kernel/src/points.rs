//! The interception points, in the order in which a turn meets them.
//!
//! A listener returns a decision; it does not act on it. Every listener of a point is heard and
//! the strictest decision wins, so the order of loading cannot undo a denial. Register one with
//! `ctx.on::<dyn PreExecute>(Arc::new(listener))`.

use async_trait::async_trait;

use crate::message::UserMessage;
use crate::model::{Delta, Finish, ModelError, Reply, Request, Route, Sink};
pub use crate::pipeline::NextExecute;
pub use crate::request::NextStream;
use crate::{
    Agent, Approval, ApprovalOutcome, Fault, Output, Point, Prompt, Record, Result, Terms,
    ToolContext,
};

macro_rules! points {
    ($($listener:ident: $name:literal, $terms:expr;)*) => {
        $(impl Point for dyn $listener {
            const NAME: &str = $name;
            const TERMS: Terms = $terms;
        })*
    };
}

points! {
    SessionStart: "agent/session-start", Terms::ADVISORY;
    Assemble: "system-prompt/assemble", Terms::SAFETY;
    PreStep: "agent/pre-step", Terms::SAFETY;
    Routing: "agent/request", Terms::SAFETY;
    AroundStream: "llm/stream", Terms::SAFETY.without_deadline();
    RequestError: "agent/request-error", Terms::SAFETY.without_deadline();
    PreExecute: "tools/pre-execute", Terms::SAFETY;
    Guard: "tools/guard", Terms::SAFETY;
    Approver: "approval/request", Terms::SAFETY.without_deadline();
    AroundExecute: "tools/execute", Terms::SAFETY.without_deadline();
    PostExecute: "tools/post-execute", Terms::SAFETY;
    OnResult: "tools/result", Terms::ADVISORY;
    TurnStopping: "agent/turn-stopping", Terms::SAFETY.without_deadline();
    TurnOver: "agent/turn-over", Terms::SAFETY.without_deadline();
    SessionEnd: "agent/session-end", Terms::ADVISORY;
    Redact: "session/redact", Terms::SAFETY;
    Observer: "session/event", Terms::ADVISORY;
}

/// Awaited before the agent is handed out, so what it injects is in the first request.
#[async_trait]
pub trait SessionStart: Send + Sync {
    async fn started(&self, agent: &Agent, start: Start) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    New,
    Resume,
}

/// The one chance to change the system prompt and tool list.
#[async_trait]
pub trait Assemble: Send + Sync {
    async fn assemble(&self, agent: &Agent, prompt: &mut Prompt) -> Result<()>;
}

#[async_trait]
pub trait PreStep: Send + Sync {
    /// `incoming` is what the step is about to say to the model. It is heard again before a retry.
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum StepDecision {
    Enter,
    /// Enter, and say this too.
    Add(UserMessage),
    /// Drop the messages that woke the agent, and end the turn as blocked.
    Reject(String),
    /// Keep them, and end the turn as stopped.
    Stop(String),
}

/// Chooses the model for a request.
pub trait Routing: Send + Sync {
    fn route(&self, agent: &Agent, route: &mut Route) -> Result<()>;
}

/// Wraps one attempt at a model request, the agent's own or a plugin's.
#[async_trait]
pub trait AroundStream: Send + Sync {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError>;
}

#[async_trait]
pub trait RequestError: Send + Sync {
    /// Mends or waits out the last of `failures`, which are this step's so far. Listeners are
    /// heard until one does not pass; if all pass, the turn fails.
    async fn recover(&self, agent: &Agent, failures: &[ModelError]) -> Result<Recovery>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Recovery {
    Pass,
    Retry,
    /// End the turn as stopped.
    Stop(String),
}

#[async_trait]
pub trait PreExecute: Send + Sync {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// Run it only if an [`Approver`] agrees. The hint is shown when nobody can be asked.
    Ask(Fault),
    Deny(Fault),
}

/// The last word on a call. It can only deny, and no approval lifts its denial.
pub trait Guard: Send + Sync {
    fn check(&self, cx: &ToolContext) -> Result<()>;
}

#[async_trait]
pub trait Approver: Send + Sync {
    /// `None` passes the question to the next approver.
    async fn answer(&self, agent: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>>;

    fn precedence(&self) -> Precedence {
        Precedence::Rule
    }
}

/// The order in which approvers are asked, whatever their rows: no opinion gets ahead of a rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Rule,
    Opinion,
    Person,
}

/// Wraps the body of a call that was allowed.
#[async_trait]
pub trait AroundExecute: Send + Sync {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output>;
}

#[async_trait]
pub trait PostExecute: Send + Sync {
    /// May rewrite `output`, and inject context through the agent.
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Review {
    Accept,
    /// The model gets this feedback as an error instead.
    Block(String),
}

/// Sees the final result of every call that names a real tool, denied ones included.
#[async_trait]
pub trait OnResult: Send + Sync {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()>;
}

#[async_trait]
pub trait TurnStopping: Send + Sync {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stopping {
    pub answer: String,
    pub finish: Finish,
    /// False once the turn has been sent back as often as it may be.
    pub may_send_back: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum StopDecision {
    Allow,
    /// Say this to the model and take another step.
    SendBack(UserMessage),
}

/// Awaited however a turn ends, before that is logged. Nothing can cancel it.
#[async_trait]
pub trait TurnOver: Send + Sync {
    async fn over(&self, agent: &Agent) -> Result<()>;
}

#[async_trait]
pub trait SessionEnd: Send + Sync {
    async fn ending(&self, agent: &Agent) -> Result<()>;
}

/// Rewrites free text before it is logged or told to the person. A call still runs as the model
/// wrote it, and signed reasoning is never offered.
pub trait Redact: Send + Sync {
    /// `None` leaves the text alone. It must be quick, must not call the kernel, and must leave
    /// its own output alone, which it may be offered again.
    fn redact(&self, text: &str) -> Option<String>;
}

/// Watches every session. Fronts render from here. It must not block.
pub trait Observer: Send + Sync {
    /// An agent has its session. Its events follow.
    fn opened(&self, _agent: &Agent) {}

    /// The record is in the log.
    fn event(&self, agent: &Agent, record: &Record);

    fn delta(&self, _agent: &Agent, _delta: Delta<'_>) {}

    /// Something for the person to know, which the model does not see.
    fn notice(&self, _text: &str) {}
}
