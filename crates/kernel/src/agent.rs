//! An agent: one session, its log and its state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::activity::Activity;
use crate::event::{Checkpoint, Position, StateSet, TurnEnd, now};
use crate::history::outcome_unknown;
use crate::message::{Message, ToolResult};
use crate::points::{Observer, SessionStart, Start};
use crate::slots::Slots;
use crate::store::{Header, Log};
use crate::{
    Event, Fault, Kernel, OrFault, PluginEvent, Record, Result, SessionState, Store, TurnEnding,
};

/// A handle that is free to clone.
#[derive(Clone)]
pub struct Agent(Arc<Inner>);

pub struct AgentOptions {
    pub cwd: PathBuf,
    /// The stored session to go on with, instead of a new one.
    pub resume: Option<String>,
    /// A child is cancelled and closed with its parent.
    pub parent: Option<Agent>,
}

struct Inner {
    kernel: Kernel,
    header: Header,
    cwd: PathBuf,
    parent: Option<Agent>,
    journal: Mutex<Journal>,
    activity: watch::Sender<Activity>,
    slots: Slots,
}

struct Journal {
    log: Box<dyn Log>,
    next_seq: u64,
    state: SessionState,
}

struct NoLog;

impl Log for NoLog {
    fn append(&mut self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn is_kept(&self) -> bool {
        false
    }
}

impl Agent {
    /// Opens a session, mends what a crash left open, and awaits `agent/session-start`.
    pub async fn start(kernel: &Kernel, options: AgentOptions) -> Result<Self> {
        Self::start_as(kernel, options, Activity::Idle(None)).await
    }

    pub(crate) async fn start_as(
        kernel: &Kernel,
        options: AgentOptions,
        activity: Activity,
    ) -> Result<Self> {
        let AgentOptions { cwd, resume, parent } = options;
        let store = kernel.service::<dyn Store>()?;
        let (mut state, mut next_seq) = (SessionState::default(), 0);
        let (header, log) = match &resume {
            Some(id) => store.resume(id, &mut |record| {
                next_seq = record.seq + 1;
                state.apply(record.event);
            })?,
            None => {
                let header =
                    Header::new(cwd.clone(), parent.as_ref().map(|parent| parent.id().into()));
                let log = store.create(&header)?;
                (header, log)
            }
        };
        let agent = Self::new(kernel, header, cwd, parent, Journal { log, next_seq, state });
        agent.activity().send_replace(activity);
        let start = if resume.is_some() { Start::Resume } else { Start::New };
        kernel.all::<dyn Observer>().iter().for_each(|observer| observer.opened(&agent));
        agent.close_open_calls()?;
        if let Some(turn) = agent.state(|state| state.turn_open.then_some(state.position.turn)) {
            agent.log(Event::TurnEnd(TurnEnd { turn, reason: TurnEnding::Interrupted }))?;
        }
        for listener in kernel.all::<dyn SessionStart>().iter() {
            listener.consult(listener.started(&agent, start)).await?;
        }
        kernel.0.agents.lock().push(agent.clone());
        Ok(agent)
    }

    /// An agent with no session, for a command that a person runs directly, such as `doctor`.
    /// Nothing that it logs is kept.
    pub fn unrecorded(kernel: &Kernel, cwd: PathBuf) -> Self {
        let journal = Journal { log: Box::new(NoLog), next_seq: 0, state: SessionState::default() };
        Self::new(kernel, Header::new(cwd.clone(), None), cwd, None, journal)
    }

    fn new(
        kernel: &Kernel,
        header: Header,
        cwd: PathBuf,
        parent: Option<Agent>,
        journal: Journal,
    ) -> Self {
        Self(Arc::new(Inner {
            kernel: kernel.clone(),
            header,
            cwd,
            parent,
            journal: Mutex::new(journal),
            activity: watch::Sender::new(Activity::Idle(None)),
            slots: Slots::default(),
        }))
    }

    pub fn id(&self) -> &str {
        &self.0.header.id
    }

    pub fn is_stored(&self) -> bool {
        self.0.journal.lock().log.is_kept()
    }

    pub fn header(&self) -> &Header {
        &self.0.header
    }

    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    pub(crate) fn activity(&self) -> &watch::Sender<Activity> {
        &self.0.activity
    }

    pub fn cwd(&self) -> &Path {
        &self.0.cwd
    }

    /// A path that the model gave, made absolute.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let in_home =
            path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.cwd().join(path)).components().collect()
    }

    pub fn parent(&self) -> Option<&Agent> {
        self.0.parent.as_ref()
    }

    /// The agent at the top of this one's tree.
    pub fn root(&self) -> &Agent {
        self.parent().map_or(self, Self::root)
    }

    /// Its parent, then that one's, up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &Agent> {
        std::iter::successors(self.parent(), |agent| agent.parent())
    }

    pub fn children(&self) -> Vec<Agent> {
        let mut agents = self.kernel().agents();
        agents.retain(|agent| agent.parent().is_some_and(|parent| parent.id() == self.id()));
        agents
    }

    /// This agent's value of a plugin's type. It lives in memory: see [`Agent::remember`].
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.0.slots.get()
    }

    /// Looks at the session's state. `look` must not call back into the agent.
    pub fn state<T>(&self, look: impl FnOnce(&SessionState) -> T) -> T {
        look(&self.0.journal.lock().state)
    }

    pub fn position(&self) -> Position {
        self.state(|state| state.position)
    }

    /// Keeps a value in the session, across compaction and resume. `None` forgets it.
    pub fn remember(&self, space: &str, key: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value)
            .or_fault("STATE", || format!("cannot store {space}/{key}"))?;
        self.log(Event::State(StateSet { space: space.into(), key: key.into(), value }))
    }

    pub fn recall<T: DeserializeOwned>(&self, space: &str, key: &str) -> Option<T> {
        self.state(|state| T::deserialize(state.values.get(space)?.get(key)?).ok())
    }

    /// Logs an event of a plugin's own.
    pub fn emit<E: PluginEvent>(&self, event: &E) -> Result<()> {
        self.log(Event::plugin(event).or_fault("STATE", || format!("cannot log {}", E::KIND))?)
    }

    /// Replaces the whole history, at the price of the provider's cache.
    pub fn rewrite_history(&self, reason: &str, messages: Vec<Arc<Message>>) -> Result<()> {
        let state = SessionState {
            history: messages.into(),
            counted: None,
            ..self.state(SessionState::clone)
        };
        self.log(Event::Checkpoint(Box::new(Checkpoint { reason: reason.into(), state })))
    }

    /// Makes all that was logged survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.0.journal.lock().log.sync()
    }

    pub(crate) fn log(&self, event: Event) -> Result<()> {
        self.log_at(|_| event).map(drop)
    }

    /// Logs an event that is told its own sequence number. State changes only if the log did.
    pub(crate) fn log_at(&self, event: impl FnOnce(u64) -> Event) -> Result<u64> {
        let record = {
            let mut journal = self.0.journal.lock();
            let seq = journal.next_seq;
            let record =
                Record { seq, time: now(), event: self.kernel().redactor().event(event(seq)) };
            journal.log.append(&record)?;
            journal.next_seq += 1;
            journal.state.apply(record.event.clone());
            record
        };
        self.kernel()
            .all::<dyn Observer>()
            .iter()
            .for_each(|observer| observer.event(self, &record));
        Ok(record.seq)
    }

    /// Answers calls that will never finish. They are not run again.
    pub(crate) fn close_open_calls(&self) -> Result<()> {
        let (unanswered, running) =
            self.state(|state| (state.history.unanswered().to_vec(), state.running.clone()));
        for id in unanswered {
            let fault = if running.contains(&id) {
                outcome_unknown()
            } else {
                Fault::new("TOOL_NOT_STARTED", "the run was cut off before this call started")
            };
            self.log(Event::ToolResult(ToolResult::failed(id, &fault)))?;
        }
        Ok(())
    }
}
