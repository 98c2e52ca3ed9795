//! One running plugin: its start, its end, and calls into it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use js::{Limits, Realm};
use kernel::{Agent, CancellationToken, Context, Fault, Result, ToolContext};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::CODE;
use super::author::Author;
use super::bridge::Bridge;
use super::registrations::Registered;

const PRELUDE: &str = include_str!("prelude.mjs");
const COMPUTE: Duration = Duration::from_secs(2);
const MEMORY_BYTES: usize = 64 << 20;
const APPLY_DEADLINE: Duration = Duration::from_secs(10);
const DISPOSE_DEADLINE: Duration = Duration::from_secs(3);
const MAX_NOTICES: usize = 200;
const MAX_REMARK_BYTES: usize = 2000;

pub(super) struct Instance {
    pub scope: Context,
    pub author: Author,
    /// Fires when it has stopped.
    pub ended: CancellationToken,
    pub registered: Mutex<BTreeMap<u64, Registered>>,
    realm: Mutex<Option<Arc<Realm>>>,
    occasions: Mutex<HashMap<u64, Occasion>>,
    next_occasion: AtomicU64,
    notices: AtomicUsize,
}

/// Why one of a plugin's functions is running. What the function starts ends with it.
#[derive(Clone)]
pub(super) struct Occasion {
    pub agent: Agent,
    pub kind: OccasionKind,
    /// The tool call that it is about.
    pub call: Option<String>,
    pub cancel: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OccasionKind {
    OwnTool,
    TurnStopping,
    Other,
}

impl Occasion {
    pub(super) fn of(agent: &Agent) -> Self {
        let cancel = CancellationToken::new();
        Self { agent: agent.clone(), kind: OccasionKind::Other, call: None, cancel }
    }

    pub(super) fn of_call(cx: &ToolContext) -> Self {
        Self {
            call: Some(cx.call.id.clone()),
            cancel: cx.cancel.child_token(),
            ..Self::of(&cx.agent)
        }
    }
}

/// Ends an occasion, however its function ends.
struct Closing<'a>(&'a Instance, u64);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        if let Some(occasion) = self.0.occasions.lock().remove(&self.1) {
            occasion.cancel.cancel();
        }
    }
}

impl Instance {
    /// Runs the program's `apply`. If that fails, nothing of it stays.
    pub(super) async fn start(scope: Context, author: Author, program: Value) -> Result<Arc<Self>> {
        let instance = Arc::new(Self {
            scope,
            author,
            ended: CancellationToken::new(),
            registered: Mutex::default(),
            realm: Mutex::default(),
            occasions: Mutex::default(),
            next_occasion: AtomicU64::new(1),
            notices: AtomicUsize::new(0),
        });
        let limits = Limits { memory_bytes: MEMORY_BYTES, compute: COMPUTE, ..Limits::default() };
        let realm = Realm::start(PRELUDE, Arc::new(Bridge::new(instance.clone())), limits)?;
        *instance.realm.lock() = Some(Arc::new(realm));
        match within(APPLY_DEADLINE, "`apply`", instance.call("apply", vec![program])).await {
            Ok(_) => Ok(instance),
            Err(fault) => {
                instance.stop().await;
                Err(fault)
            }
        }
    }

    /// Jobs end first. Then the plugin undoes its effects, and what it leaves is undone for it.
    pub(super) async fn stop(&self) {
        self.scope.unwind().await;
        if let Err(fault) = within(DISPOSE_DEADLINE, "an undo", self.call("dispose", vec![])).await
        {
            self.notice(&fault.message);
        }
        self.ended.cancel();
        self.occasions.lock().values().for_each(|occasion| occasion.cancel.cancel());
        let left = std::mem::take(&mut *self.registered.lock());
        left.into_values().rev().for_each(Registered::undo);
        // An undo may have started a job.
        self.scope.unwind().await;
        let realm = self.realm.lock().take();
        drop(realm);
    }

    /// Runs the function that the plugin registered as `id`.
    pub(super) async fn invoke(&self, id: u64, occasion: Occasion, input: Value) -> Result<Value> {
        let number = self.next_occasion.fetch_add(1, Ordering::Relaxed);
        let (agent, cancel) = (describe(&occasion.agent), occasion.cancel.clone());
        self.occasions.lock().insert(number, occasion);
        let _closing = Closing(self, number);
        let answer = self.call("invoke", vec![id.into(), number.into(), agent, input]);
        let answer = cancel.run_until_cancelled(answer).await;
        answer.unwrap_or_else(|| Err(Fault::new("ABORTED", "cancelled while it ran")))
    }

    /// The same, for a point that cannot wait. The function can start nothing.
    pub(super) fn invoke_blocking(&self, id: u64, agent: &Agent) -> Result<Value> {
        let arguments = vec![id.into(), 0.into(), describe(agent), Value::Null];
        self.realm()?.call_blocking("invoke", arguments)
    }

    pub(super) fn occasion(&self, number: u64) -> Option<Occasion> {
        self.occasions.lock().get(&number).cloned()
    }

    /// Tells the person, unless the plugin has said too much already.
    pub(super) fn notice(&self, text: &str) {
        if self.notices.fetch_add(1, Ordering::Relaxed) < MAX_NOTICES {
            let text = shortened(text);
            let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
            // Every line is marked, so that none can pass for the harness's own.
            let lines: Vec<_> =
                text.lines().map(|line| format!("[{}] {line}", self.scope.id())).collect();
            self.scope.kernel().notice(&lines.join("\n"));
        }
    }

    pub(super) fn unloaded(&self) -> Fault {
        Fault::new(CODE, format!("the plugin `{}` was unloaded", self.scope.id()))
    }

    async fn call(&self, function: &str, arguments: Vec<Value>) -> Result<Value> {
        let realm = self.realm()?;
        let answer = self.ended.run_until_cancelled(realm.call(function, arguments)).await;
        answer.unwrap_or_else(|| Err(self.unloaded()))
    }

    fn realm(&self) -> Result<Arc<Realm>> {
        self.realm.lock().clone().ok_or_else(|| self.unloaded())
    }
}

/// As much of a log line or a reason as anyone should have to read.
pub(super) fn shortened(text: &str) -> &str {
    text[..text.floor_char_boundary(MAX_REMARK_BYTES)].trim_end()
}

pub(super) fn describe(agent: &Agent) -> Value {
    let (cwd, parent) = (agent.cwd().to_string_lossy(), agent.parent().map(Agent::id));
    json!({"id": agent.id(), "cwd": cwd, "parentId": parent})
}

pub(super) async fn within<T>(
    deadline: Duration,
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| {
        Err(Fault::new("PLUGIN_TIMEOUT", format!("{what} did not finish in {deadline:?}")))
    })
}
