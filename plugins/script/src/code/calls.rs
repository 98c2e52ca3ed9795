//! A script's way out: tool calls, each through the whole pipeline, and its console.

use std::collections::HashMap;
use std::sync::Arc;

use js::{BoxFuture, Host};
use kernel::message::{Part, text_of};
use kernel::points::{AroundExecute, NextExecute};
use kernel::{Effect, Fault, Output, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use serde_json::Value;
use services::ToolMode;
use tokio::sync::Semaphore;

use crate::run::{Run, aborted};
use crate::shown;

const MAX_PARALLEL_READS: u32 = 10;
const MAX_IMAGES: usize = 20;
const MAX_NOTES: usize = 20;

pub(super) struct Calls {
    cx: ToolContext,
    pub(super) run: Run,
    /// A read takes one place and any other call takes all. They are handed out in order.
    places: Semaphore,
    max_output_bytes: usize,
    pub(super) gathered: Mutex<Gathered>,
}

/// What reaches the model beside the returned value.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) logs: Vec<String>,
    bytes: usize,
    /// What gates added to results, which a script could overlook.
    pub(super) notes: Vec<String>,
    pub(super) images: Vec<Part>,
    pub(super) ends_turn: bool,
    /// Calls that had not finished when the script ended.
    pub(super) unfinished: usize,
}

impl Calls {
    pub(super) fn new(cx: &ToolContext, max_output_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            cx: cx.clone(),
            run: Run::new(&cx.cancel),
            places: Semaphore::new(MAX_PARALLEL_READS as usize),
            max_output_bytes,
            gathered: Mutex::default(),
        })
    }

    pub(super) fn count_output(&self, bytes: usize) -> Result<()> {
        let mut gathered = self.gathered.lock();
        gathered.bytes += bytes + size_of::<String>();
        if gathered.bytes <= self.max_output_bytes {
            return Ok(());
        }
        let message = format!("the script put out more than {} bytes", self.max_output_bytes);
        Err(Fault::new("OUTPUT_LIMIT", message).hint("Log and return only what you need."))
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<Value> {
        let ToolContext { agent, call, cancel } = &self.cx;
        let relayed = arguments["name"].as_str().filter(|_| name == "more_tools");
        if relayed.unwrap_or(name) == ToolMode::RUN_CODE {
            return Err(Fault::new("UNKNOWN_TOOL", "a script cannot call run_code"));
        }
        let bound = agent.tool(name).and_then(|tool| tool.bind(arguments));
        let is_read = bound.is_ok_and(|(effect, _)| effect == Effect::Read);
        let places = self.places.acquire_many(if is_read { 1 } else { MAX_PARALLEL_READS });
        let ended = &self.run.ended;
        let places = ended.run_until_cancelled(places).await.filter(|_| !ended.is_cancelled());
        let _places = places.ok_or_else(aborted)?;
        if self.gathered.lock().ends_turn {
            self.gathered.lock().unfinished -= 1;
            return Err(Fault::new(
                "ABORTED_BEFORE_DISPATCH",
                "an earlier call has ended the turn",
            ));
        }

        // Background work that a finished call has started goes on, so only this call is cancelled.
        let cancel = cancel.child_token();
        let unreviewed = agent.local::<Unreviewed>();
        if !is_read {
            unreviewed.0.lock().insert(call.id.clone(), None);
        }
        let mut work = Box::pin(agent.call_tool(&call.id, name, arguments, &cancel));
        let output = match ended.run_until_cancelled(&mut work).await {
            Some(output) => output,
            None => {
                cancel.cancel();
                work.await
            }
        };
        let unreviewed = unreviewed.0.lock().remove(&call.id).flatten();
        let output = output.map_err(|fault| self.run.abort(fault))?;
        let text = text_of(&output.content);
        let note = match output.error.as_deref() {
            Some("BLOCKED") => Some(&*text),
            _ => unreviewed.and_then(|before| text.strip_prefix(before.trim_end())),
        };
        self.gather(&output, note.unwrap_or_default().trim(), cancel.is_cancelled());
        let kernel = agent.kernel();
        if let Some(code) = &output.error {
            let text = shown::text(kernel, &output);
            return Err(Fault::new(code.clone(), text.trim_start_matches("Error: ")));
        }
        Ok(shown::value(kernel, &output))
    }

    fn gather(&self, output: &Output, note: &str, was_cancelled: bool) {
        let mut gathered = self.gathered.lock();
        gathered.unfinished -= usize::from(!was_cancelled);
        gathered.ends_turn |= output.ends_turn;
        if !note.is_empty() && gathered.notes.len() < MAX_NOTES {
            gathered.notes.push(note.into());
        }
        let images = output.content.iter().filter(|part| matches!(part, Part::Image(_)));
        let room = MAX_IMAGES - gathered.images.len();
        gathered.images.extend(images.take(room).cloned());
    }
}

pub(super) struct Api(pub(super) Arc<Calls>);

impl Host for Api {
    fn call(&self, name: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>> {
        let (calls, name) = (self.0.clone(), name.to_owned());
        calls.gathered.lock().unfinished += 1;
        let arguments = arguments.into_iter().next().unwrap_or_default();
        self.0.run.spawn(async move { calls.call(&name, &arguments).await })
    }

    fn now(&self, _: &str, arguments: Vec<Value>) -> Result<Value> {
        let line = arguments.first().and_then(Value::as_str).unwrap_or_default();
        self.0.count_output(line.len()).map_err(|fault| self.0.run.abort(fault))?;
        self.0.gathered.lock().logs.push(line.into());
        Ok(Value::Null)
    }
}

/// For each script, the text of its current call before any gate had added to it.
#[derive(Default)]
struct Unreviewed(Mutex<HashMap<String, Option<String>>>);

pub(super) struct BeforeGates;

/// It has to be inside the gates, so its row comes after theirs.
#[async_trait]
impl AroundExecute for BeforeGates {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        let outcome = next.run(cx).await;
        if let Some(parent) = &cx.call.parent
            && let Some(text) = cx.agent.local::<Unreviewed>().0.lock().get_mut(parent)
        {
            *text = Some(outcome.as_ref().map_or_else(Fault::report, |it| text_of(&it.content)));
        }
        outcome
    }
}
