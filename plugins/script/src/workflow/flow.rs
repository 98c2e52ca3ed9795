//! A workflow under way: the host's half of `agent`, `phase` and `log`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use js::{BoxFuture, Host};
use kernel::{Agent, CancellationToken, Fault, PluginEvent, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use services::{Agents, Brief, WorkflowLog, WorkflowPhase};
use tokio::sync::Semaphore;

use super::events::{AgentEnd, AgentStart, Outcome, RunEnd, RunStart};
use super::saved::Saved;
use super::{Config, Finished};
use crate::run::{Run, aborted, limits};

const MAX_LINES: usize = 10_000;
const MAX_LINE_CHARS: usize = 2000;
const MAX_LABEL_CHARS: usize = 80;
const MAX_TROUBLES_TOLD: usize = 10;

pub(super) struct Flow {
    id: String,
    saved: Saved,
    owner: Agent,
    agents: Arc<dyn Agents>,
    config: Config,
    run: Run,
    places: Semaphore,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    agents: usize,
    /// Those that ended while the script still ran.
    finished: usize,
    /// How often each brief has been given.
    occurrences: HashMap<blake3::Hash, usize>,
    lines: usize,
    troubles: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    label: Option<String>,
    phase: Option<String>,
    schema: Option<Map<String, Value>>,
    provider: Option<String>,
    model: Option<String>,
    isolation: Option<Isolation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    Worktree,
}

struct Assignment {
    brief: Brief,
    key: String,
    start: AgentStart,
}

impl Flow {
    pub(super) fn new(
        id: String,
        saved: Saved,
        owner: Agent,
        agents: Arc<dyn Agents>,
        config: Config,
        cancel: &CancellationToken,
    ) -> Arc<Self> {
        let places = Semaphore::new(config.max_concurrent_agents.max(1).into());
        let (run, tally) = (Run::new(cancel), Mutex::default());
        Arc::new(Self { id, saved, owner, agents, config, run, places, tally })
    }

    pub(super) async fn play(self: Arc<Self>) -> Result<Finished> {
        let Self { id, saved, owner, config, .. } = &*self;
        saved.note(owner, true)?;
        owner.emit(&RunStart { run_id: id.clone(), name: saved.name.clone() })?;
        let bounds = (
            limits(config.memory_mb, config.stack_kb, config.compute_ms),
            Duration::from_millis(config.max_wall_ms),
        );
        let file = format!("{}.js", saved.name);
        let arguments = vec![
            file.into(),
            saved.body().into(),
            saved.args.clone(),
            config.max_items_per_call.into(),
        ];
        let host = Arc::new(Api(self.clone()));
        let result = self.run.play(include_str!("prelude.mjs"), host, bounds, arguments).await;
        let Tally { agents, finished, mut troubles, .. } = std::mem::take(&mut *self.tally.lock());
        if result.is_ok() && finished < agents {
            let count = agents - finished;
            let message = format!("agents cancelled, as the script did not await them: {count}");
            owner.emit(&WorkflowLog { run_id: id.clone(), message: message.clone() })?;
            troubles.push(message);
        }
        let stop_reason = match &result {
            Ok(_) => Outcome::Completed,
            Err(fault) if fault.code == aborted().code => Outcome::Cancelled,
            Err(_) => Outcome::Error,
        };
        owner.emit(&RunEnd { run_id: id.clone(), stop_reason })?;
        match &result {
            Ok(_) => saved.forget(owner, &*self.agents)?,
            Err(_) => saved.note(owner, false)?,
        }
        Ok(Finished { name: saved.name.clone(), agents, troubles, value: result? })
    }

    /// The key leaves out the phase and the place in the run, which depend on who finishes first.
    fn assign(&self, arguments: Vec<Value>) -> Result<Assignment> {
        let (prompt, options, phase): (String, Options, Option<String>) =
            serde_json::from_value(arguments.into())
                .map_err(|error| misuse(format!("agent(prompt, options): {error}")))?;
        let label = options.label.as_deref().unwrap_or(prompt.trim());
        let brief = Brief {
            label: label.lines().next().unwrap_or_default().chars().take(MAX_LABEL_CHARS).collect(),
            prompt,
            provider: options.provider,
            model: options.model,
            schema: options.schema.map(Value::Object),
            is_isolated: options.isolation.is_some(),
            ..Brief::default()
        };
        let Brief { label, prompt, provider, model, schema, is_isolated, .. } = &brief;
        let terms = json!([label, prompt, provider, model, schema, is_isolated]);
        let hash = blake3::hash(terms.to_string().as_bytes());
        let mut tally = self.tally.lock();
        if tally.agents >= self.config.max_total_agents {
            return Err(misuse(format!("a workflow may start at most {} agents", tally.agents)));
        }
        tally.agents += 1;
        let seq = tally.agents;
        let occurrence = tally.occurrences.entry(hash).or_default();
        *occurrence += 1;
        let key = format!("{:.32}-{occurrence}", hash.to_hex().as_str());
        let (run_id, label, phase) = (self.id.clone(), label.clone(), options.phase.or(phase));
        Ok(Assignment { brief, key, start: AgentStart { run_id, seq, label, phase } })
    }

    async fn delegate(
        self: &Arc<Self>,
        Assignment { brief, key, start }: Assignment,
    ) -> Result<Value> {
        let ended = &self.run.ended;
        let _place = ended.run_until_cancelled(self.places.acquire()).await.ok_or_else(aborted)?;
        self.owner.emit(&start)?;
        let journal = self.saved.journal();
        let report = self.agents.run_once(&self.owner, &journal, &key, brief, ended).await;
        self.tally.lock().finished += usize::from(!ended.is_cancelled());
        let outcome = match &report {
            Ok(report) if report.trouble.is_none() => Outcome::Completed,
            _ if ended.is_cancelled() => Outcome::Cancelled,
            _ => Outcome::Failed,
        };
        let child_id = report.as_ref().ok().map(|report| report.id.clone());
        self.owner.emit(&AgentEnd { run_id: start.run_id, seq: start.seq, outcome, child_id })?;
        let report = report?;
        let Some(trouble) = report.trouble else {
            return Ok(report.value.unwrap_or(report.text.into()));
        };
        if !ended.is_cancelled() {
            self.note_trouble(line(&format!("agent {:?} failed: {trouble}", start.label)));
        }
        Ok(Value::Null)
    }

    fn note_trouble(self: &Arc<Self>, message: String) {
        let mut tally = self.tally.lock();
        if tally.troubles.len() < MAX_TROUBLES_TOLD {
            tally.troubles.push(message.clone());
        }
        drop(tally);
        self.tell(WorkflowLog { run_id: self.id.clone(), message });
    }

    fn tell(self: &Arc<Self>, event: impl PluginEvent + Send + 'static) {
        let mut tally = self.tally.lock();
        tally.lines += 1;
        if tally.lines <= MAX_LINES && !self.run.ended.is_cancelled() {
            let owner = self.owner.clone();
            // If the log has failed, the run finds out at its own next write.
            drop(self.run.spawn(async move { owner.emit(&event).map(|()| Value::Null) }));
        }
    }
}

struct Api(Arc<Flow>);

impl Host for Api {
    fn call(&self, _: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>> {
        let flow = self.0.clone();
        let assignment = flow.assign(arguments).map_err(|fault| flow.run.abort(fault));
        self.0.run.spawn(async move {
            // Boxed, as thousands may be waiting.
            Box::pin(flow.delegate(assignment?)).await.map_err(|fault| flow.run.abort(fault))
        })
    }

    fn now(&self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        let Self(flow) = self;
        let text = arguments.first().and_then(Value::as_str).unwrap_or_default();
        // A secret that is cut in two would no longer be recognised.
        let text = line(flow.owner.kernel().redact(text).as_deref().unwrap_or(text));
        match name {
            "phase" => flow.tell(WorkflowPhase { run_id: flow.id.clone(), title: text }),
            "log" => flow.tell(WorkflowLog { run_id: flow.id.clone(), message: text }),
            "trouble" => flow.note_trouble(text),
            _ => return Err(flow.run.abort(misuse(text))),
        }
        Ok(Value::Null)
    }
}

fn line(text: &str) -> String {
    text.chars().take(MAX_LINE_CHARS).collect()
}

fn misuse(message: String) -> Fault {
    Fault::new("INVALID_ARGS", message)
}
