//! All that a plugin can ask of the harness.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kernel::message::UserMessage;
use kernel::{
    Agent, CancellationToken, Delivery, Fault, Job, JobEnd, JobSpec, JobStatus, Result, Storage,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use services::{Agents, Brief};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::instance::{Instance, Occasion, OccasionKind, describe};
use super::listeners::describe_output;
use super::registrations::{Handler, Registration};
use super::{CODE, parse};

const MAX_UNDER_WAY: usize = 256;
const MAX_CALL_DEPTH: usize = 8;
const MAX_QUEUED_MESSAGES: usize = 100;
const MAX_WAKES_PER_AGENT: usize = 100;
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_STORED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Bridge(Arc<Shared>);

struct Shared {
    instance: Arc<Instance>,
    runtime: Handle,
    under_way: Semaphore,
    timers: Mutex<HashMap<u64, CancellationToken>>,
    jobs: Mutex<HashMap<u64, Job>>,
    wakes: Mutex<HashMap<String, usize>>,
}

/// How a plugin names an agent: by its id, and by the occasion on which it was handed over.
#[derive(Deserialize)]
struct Target {
    id: String,
    occasion: u64,
}

/// What is answered at once.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Question {
    Inject { service: String },
    Register { id: u64, registration: Registration },
    Unregister { id: u64 },
    Log { text: String },
    IsOver { occasion: u64 },
    ClearTimer { id: u64 },
    ListAgents {},
    Send { agent: Target, delivery: Delivery, text: String },
    StartJob { id: u64, agent: Target, label: String },
    WriteJob { id: u64, text: String },
    Get { key: String },
    Set { key: String, value: Value },
    Remove { key: String },
    Keys {},
}

/// What takes time.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Sleep { id: u64, ms: u64 },
    CallTool { agent: Target, name: String, arguments: Value },
    RunChild { agent: Target, brief: Brief },
}

impl js::Host for Bridge {
    fn call(&self, name: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>> {
        let (shared, request) = (self.0.clone(), parse_message(name, arguments));
        if let Ok(Request::Sleep { id, .. }) = &request {
            // Now, since the timer may be cleared before the runtime gets to it.
            shared.timers.lock().insert(*id, CancellationToken::new());
        }
        Box::pin(async move { shared.serve(request?).await })
    }

    fn now(&self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        // Waking an agent and starting a job spawn tasks.
        let _runtime = self.0.runtime.enter();
        self.0.answer(parse_message(name, arguments)?)
    }
}

fn parse_message<T: serde::de::DeserializeOwned>(name: &str, arguments: Vec<Value>) -> Result<T> {
    parse("arguments", json!({name: arguments.into_iter().next()}))
}

impl Bridge {
    pub(super) fn new(instance: Arc<Instance>) -> Self {
        Self(Arc::new(Shared {
            instance,
            runtime: Handle::current(),
            under_way: Semaphore::new(MAX_UNDER_WAY),
            timers: Mutex::default(),
            jobs: Mutex::default(),
            wakes: Mutex::default(),
        }))
    }
}

impl Shared {
    fn answer(self: &Arc<Self>, question: Question) -> Result<Value> {
        let instance = &self.instance;
        if instance.ended.is_cancelled() {
            return Err(instance.unloaded());
        }
        match question {
            Question::Inject { service } => {
                instance.author.inject(instance.scope.kernel(), &service)?
            }
            Question::Register { id, registration } => {
                Handler { instance: instance.clone(), id }.register(registration)?;
            }
            Question::Unregister { id } => {
                if let Some(registered) = instance.registered.lock().remove(&id) {
                    registered.undo();
                }
            }
            Question::Log { text } => instance.notice(&text),
            Question::IsOver { occasion } => {
                return Ok(instance
                    .occasion(occasion)
                    .is_none_or(|it| it.cancel.is_cancelled())
                    .into());
            }
            Question::ClearTimer { id } => {
                self.timers.lock().get(&id).iter().for_each(|it| it.cancel())
            }
            Question::ListAgents {} => {
                return Ok(self.agents().map(|agent| describe(&agent)).collect());
            }
            Question::Send { agent, delivery, text } => self.send(&agent, delivery, text)?,
            Question::StartJob { id, agent, label } => return self.start_job(id, &agent, label),
            Question::WriteJob { id, text } => {
                self.jobs.lock().get(&id).iter().for_each(|job| job.write(text.as_bytes()));
            }
            Question::Get { key } => return Ok(self.storage()?.get(&key)?.unwrap_or_default()),
            Question::Set { key, value } => {
                at_most(value.to_string().len(), MAX_STORED_BYTES, "bytes in a stored value")?;
                self.storage()?.set(&key, &value)?;
            }
            Question::Remove { key } => self.storage()?.remove(&key)?,
            Question::Keys {} => return Ok(self.storage()?.keys()?.into()),
        }
        Ok(Value::Null)
    }

    async fn serve(&self, request: Request) -> Result<Value> {
        match request {
            Request::Sleep { id, ms } => {
                let cleared = self.timers.lock().get(&id).cloned().unwrap_or_default();
                cleared.run_until_cancelled(tokio::time::sleep(Duration::from_millis(ms))).await;
                self.timers.lock().remove(&id);
                Ok(Value::Null)
            }
            Request::CallTool { agent, name, arguments } => {
                let (Occasion { agent, call, cancel, .. }, _place) = self.act_as(&agent)?;
                let parent = call.unwrap_or_else(|| format!("plugin/{}", self.instance.scope.id()));
                // A nested call's id is its parent's, a colon and more.
                at_most(parent.matches(':').count(), MAX_CALL_DEPTH, "calls within calls")?;
                let output = agent.call_tool(&parent, &name, &arguments, &cancel).await?;
                Ok(describe_output(&agent, &output))
            }
            Request::RunChild { agent, brief } => {
                // It calls `subagent` instead, which the user's rules can judge.
                self.instance.author.must_be_user("run a child directly")?;
                let (Occasion { agent, cancel, .. }, _place) = self.act_as(&agent)?;
                let agents = self.instance.scope.service::<dyn Agents>()?;
                Ok(json!(agents.run(&agent, brief, &cancel).await?))
            }
        }
    }

    fn agents(&self) -> impl Iterator<Item = Agent> {
        let agents = self.instance.scope.kernel().agents().into_iter();
        agents.filter(|agent| self.instance.author.reaches(agent))
    }

    fn find(&self, target: &Target) -> Result<Occasion> {
        let later = || {
            let agent = self.agents().find(|agent| agent.id() == target.id)?;
            Some(Occasion { cancel: self.instance.ended.child_token(), ..Occasion::of(&agent) })
        };
        let occasion = self.instance.occasion(target.occasion).or_else(later);
        occasion.ok_or_else(|| Fault::new(CODE, format!("agent {} is not open", target.id)))
    }

    /// The model's plugin acts only inside a call that the model made: so never after the checks,
    /// and never after a budget has stopped the turn.
    fn act_as(&self, target: &Target) -> Result<(Occasion, impl Send)> {
        let occasion = self.find(target)?;
        if occasion.kind != OccasionKind::OwnTool {
            self.instance.author.must_be_user("call a tool outside its tools' `execute`")?;
        }
        let place = self.under_way.try_acquire();
        Ok((occasion, place.map_err(|_| too_many(MAX_UNDER_WAY, "calls under way"))?))
    }

    fn send(&self, target: &Target, delivery: Delivery, text: String) -> Result<()> {
        let Occasion { agent, kind, .. } = self.find(target)?;
        at_most(text.len(), MAX_MESSAGE_BYTES, "bytes in a message")?;
        at_most(agent.state(|state| state.inbox.len()), MAX_QUEUED_MESSAGES, "messages waiting")?;
        let is_send_back = delivery == Delivery::Steer && kind == OccasionKind::TurnStopping;
        if delivery != Delivery::Inject && !is_send_back {
            self.instance
                .author
                .must_be_user("start a turn, or steer outside `agent/turn-stopping`")?;
            let mut wakes = self.wakes.lock();
            let wakes = wakes.entry(agent.id().into()).or_default();
            *wakes += 1;
            at_most(*wakes, MAX_WAKES_PER_AGENT, "messages that wake one agent")?;
        }
        agent.send(delivery, UserMessage::news(self.instance.scope.id(), text)).map(drop)
    }

    fn start_job(self: &Arc<Self>, id: u64, owner: &Target, label: String) -> Result<Value> {
        self.instance.author.must_be_user("start a job")?;
        let (shared, agent) = (self.clone(), self.find(owner)?.agent);
        let spec = JobSpec { kind: "plugin", label, owner: Some(agent.clone()) };
        let job = self.instance.scope.start_job(spec, |job| {
            self.jobs.lock().insert(id, job.clone());
            let occasion =
                Occasion { cancel: job.cancellation().child_token(), ..Occasion::of(&agent) };
            async move {
                let outcome = shared.instance.invoke(id, occasion, Value::Null).await;
                shared.jobs.lock().remove(&id);
                let status = match outcome {
                    _ if job.cancellation().is_cancelled() => JobStatus::Killed,
                    outcome => outcome.map(|_| JobStatus::Completed)?,
                };
                Ok(JobEnd { status, detail: None })
            }
        })?;
        Ok(job.id().into())
    }

    fn storage(&self) -> Result<Storage> {
        self.instance.author.must_be_user("use storage")?;
        self.instance.scope.storage()
    }
}

pub(super) fn at_most(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit { Err(too_many(limit, what)) } else { Ok(()) }
}

fn too_many(limit: usize, what: &str) -> Fault {
    Fault::new("PLUGIN_LIMIT", format!("a plugin can have {limit} {what} at most"))
}
