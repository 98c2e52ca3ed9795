//! A host's tool call in our pipeline. Its body does nothing but wait for the host's result, so
//! whatever wraps a tool here wraps the host's.

use std::sync::Arc;
use std::time::Duration;

use kernel::message::text_of;
use kernel::points::Approver;
use kernel::tool::{Body, DynTool, ToolSpec};
use kernel::{
    Agent, Approval, ApprovalOutcome, Call, Effect, Fault, OrFault, Output, Result, ToolContext,
    async_trait,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::CODE;
use crate::dialect::{self, Ruling};
use crate::event::HookEvent;

/// Hosts end a command after ten minutes. One that a person refused never reports back.
const MAX_CALL: Duration = Duration::from_mins(11);

tokio::task_local! {
    /// The questions about the call that this task runs, if the host can put them to a person.
    static CONCERNS: Option<Arc<Mutex<Vec<Fault>>>>;
}

/// A call that our gates have let through, and that the host may be running.
pub(crate) struct OpenCall {
    pub(crate) concerns: Vec<Fault>,
    result: oneshot::Sender<Output>,
    task: JoinHandle<Result<Output>>,
}

impl OpenCall {
    /// The inner error is why the call is denied.
    pub(crate) async fn start(
        agent: &Agent,
        name: &str,
        effect: Effect,
        arguments: Value,
        can_ask: bool,
    ) -> Result<Result<Self, String>> {
        let ((admit, admitted), (result, awaited)) = (oneshot::channel(), oneshot::channel());
        let tool = Arc::new(HostTool {
            name: name.into(),
            effect,
            channels: Mutex::new(Some((admit, awaited))),
        });
        let (agent, concerns) = (agent.clone(), Arc::<Mutex<Vec<Fault>>>::default());
        let call = async move { Ok(agent.call_own_tool("host", tool, &arguments).await?.1) };
        let task = tokio::spawn(CONCERNS.scope(can_ask.then(|| concerns.clone()), call));
        if admitted.await.is_err() {
            return Ok(Err(reason(&join(task).await?)));
        }
        Ok(Ok(Self { concerns: std::mem::take(&mut concerns.lock()), result, task }))
    }

    /// Returns a gate's objection to what the call did, if there is one.
    pub(crate) async fn finish(self, output: Option<Output>) -> Result<Option<String>> {
        // If it has timed out, it has its result already.
        match output {
            Some(output) => _ = self.result.send(output),
            None => drop(self.result),
        }
        let output = join(self.task).await?;
        Ok((output.error.as_deref() == Some("BLOCKED")).then(|| reason(&output)))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.task.is_finished()
    }
}

/// Hears the gates on a call that we will not follow.
pub(crate) async fn vet(agent: &Agent, event: &HookEvent, can_ask: bool) -> Ruling {
    let concerns = Arc::<Mutex<Vec<Fault>>>::default();
    for effect in event.effects() {
        let (arguments, name) = (event.arguments(&effect), event.tool().into());
        let call = Arc::new(Call { id: event.call_key(), name, arguments, effect, parent: None });
        let cx = ToolContext { agent: agent.clone(), call, cancel: Default::default() };
        if let Err(denial) = CONCERNS.scope(can_ask.then(|| concerns.clone()), cx.authorize()).await
        {
            return Ruling::Block(dialect::reason(&denial));
        }
    }
    Ruling::unless(&concerns.lock())
}

/// A call that a person was asked about, and that never reported back, was refused.
fn unreported(was_asked: bool) -> Output {
    if was_asked {
        return Output::denied(Fault::new(CODE, "the person did not allow it"));
    }
    Output::text("(The host did not report this call's result.)")
}

async fn join(task: JoinHandle<Result<Output>>) -> Result<Output> {
    task.await.or_fault(CODE, || "a call failed".into())?
}

fn reason(output: &Output) -> String {
    text_of(&output.content).trim_start_matches("Error: ").into()
}

struct HostTool {
    name: String,
    effect: Effect,
    channels: Mutex<Option<(oneshot::Sender<()>, oneshot::Receiver<Output>)>>,
}

impl DynTool for HostTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> ToolSpec {
        ToolSpec { name: self.name.clone(), description: String::new(), parameters: Value::Null }
    }

    fn is_available(&self, _: &Agent) -> bool {
        true
    }

    fn bind(self: Arc<Self>, _: &Value) -> Result<(Effect, Body)> {
        let (admit, result) =
            self.channels.lock().take().ok_or_else(|| Fault::new(CODE, "a call runs once"))?;
        let body = async move {
            let is_asked = |concerns: &Option<Arc<Mutex<Vec<Fault>>>>| {
                concerns.as_ref().is_some_and(|all| !all.lock().is_empty())
            };
            let was_asked = CONCERNS.try_with(is_asked).unwrap_or_default();
            let _ = admit.send(());
            Ok(tokio::time::timeout(MAX_CALL, result)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_else(|| unreported(was_asked)))
        };
        Ok((self.effect.clone(), Box::new(|_| Box::pin(body))))
    }
}

/// Passes a question on to the host. The call goes on here meanwhile, so that there is a snapshot
/// if the person agrees.
pub(crate) struct HostApprover;

#[async_trait]
impl Approver for HostApprover {
    async fn answer(&self, _: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>> {
        Ok(CONCERNS.try_with(Clone::clone).ok().flatten().map(|concerns| {
            concerns.lock().push(approval.concern.clone());
            ApprovalOutcome::AllowedOnce
        }))
    }
}
