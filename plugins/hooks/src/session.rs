//! What a row keeps in memory about each agent, and how it speaks to one.

use std::collections::HashMap;

use kernel::message::UserMessage;
use kernel::points::{Observer, StepDecision, StopDecision, Stopping};
use kernel::{Agent, Record, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::event::Event;

#[derive(Default)]
pub(crate) struct Session {
    /// `auto` or `manual`, from a compaction until its hooks have run.
    pub compacted: Option<&'static str>,
    /// The last turn that this row sent back.
    sent_back: Option<u64>,
    /// Why a hook wants the work halted, said when there was no turn to halt.
    pub halt: Option<String>,
    /// Calls in flight, by id. A question about one does not carry its arguments.
    pub calls: HashMap<String, Value>,
    /// Runs that nobody waits for. They end with the session.
    pub detached: Vec<AbortOnDropHandle<()>>,
    /// Forge's runs that failed open, and whether the person knows.
    pub lost_runs: usize,
    pub losses_told: bool,
}

/// One row's view of every agent's [`Session`].
#[derive(Clone)]
pub(crate) struct Sessions {
    pub row: String,
}

impl Sessions {
    /// `change` must not call back into the agent.
    pub fn with<T>(&self, agent: &Agent, change: impl FnOnce(&mut Session) -> T) -> T {
        let by_row = agent.local::<Mutex<HashMap<String, Session>>>();
        change(by_row.lock().entry(self.row.clone()).or_default())
    }

    pub fn detach(&self, agent: &Agent, run: impl Future<Output = ()> + Send + 'static) {
        let task = AbortOnDropHandle::new(tokio::spawn(run));
        self.with(agent, |session| {
            session.detached.retain(|task| !task.is_finished());
            session.detached.push(task);
        });
    }

    pub fn stop_details(&self, agent: &Agent, stopping: &Stopping) -> Value {
        let is_active =
            self.with(agent, |session| session.sent_back) == Some(agent.position().turn);
        json!({"stop_hook_active": is_active, "last_assistant_message": stopping.answer})
    }

    /// What a block at the end of a turn becomes.
    pub fn send_back(&self, agent: &Agent, stopping: &Stopping, reason: &str) -> StopDecision {
        if !stopping.may_send_back {
            agent.kernel().notice(&t!("hook.overruled", reason = reason));
            return StopDecision::Allow;
        }
        let turn = agent.position().turn;
        self.with(agent, |session| session.sent_back = Some(turn));
        StopDecision::SendBack(UserMessage::news(&self.row, Event::stop_of(agent).quote(reason)))
    }

    /// Tells the model what hooks said, in its next step.
    pub fn inject(&self, agent: &Agent, event: Event, texts: &[String]) -> Result<()> {
        if !texts.is_empty() {
            agent.inject(UserMessage::news(&self.row, event.quote(&texts.join("\n\n"))))?;
        }
        Ok(())
    }

    /// Tells it in the step that is about to start.
    pub fn add<'a>(
        &self,
        said: impl IntoIterator<Item = (Event, &'a Vec<String>)>,
    ) -> StepDecision {
        let said = said.into_iter().filter(|(_, texts)| !texts.is_empty());
        let texts: Vec<_> = said.map(|(event, texts)| event.quote(&texts.join("\n\n"))).collect();
        if texts.is_empty() {
            return StepDecision::Enter;
        }
        StepDecision::Add(UserMessage::news(&self.row, texts.join("\n\n")))
    }
}

impl Observer for Sessions {
    fn event(&self, agent: &Agent, record: &Record) {
        if matches!(&record.event, kernel::Event::Checkpoint(it) if it.reason == "compaction") {
            let trigger = if agent.is_running() { "auto" } else { "manual" };
            self.with(agent, |session| session.compacted = Some(trigger));
        }
    }
}
