//! What a plugin adds to the kernel. Each addition has a scope of its own, so it can be undone alone.

use std::sync::Arc;

use futures_util::FutureExt;
use kernel::message::UserMessage;
use kernel::points::{PreExecute, PreStep, StepDecision};
use kernel::{Agent, Command, Context, Fault, Result, Terms, async_trait};
use serde::Deserialize;
use serde_json::Value;

use super::bridge::{MAX_MESSAGE_BYTES, at_most};
use super::instance::{Instance, Occasion};
use super::listeners::{self, Denier};
use super::tool::{Definition, ScriptTool};
use super::{CODE, parse};

const MAX_REGISTRATIONS: usize = 256;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(super) enum Registration {
    Tool(Definition),
    Guard,
    Listener { point: String },
    Section { order: i32 },
    Command { name: String, description: String },
}

pub(super) struct Registered {
    pub label: String,
    scope: Context,
}

impl Registered {
    pub(super) fn undo(self) {
        // Taking an entry out of the registry never waits.
        self.scope.undo_effects().now_or_never();
    }
}

/// One of a plugin's functions.
#[derive(Clone)]
pub(super) struct Handler {
    pub instance: Arc<Instance>,
    pub id: u64,
}

impl Handler {
    pub(super) async fn invoke(&self, occasion: Occasion, input: Value) -> Result<Value> {
        self.instance.invoke(self.id, occasion, input).await
    }

    pub(super) fn register(self, registration: Registration) -> Result<()> {
        let (instance, id) = (self.instance.clone(), self.id);
        let mut registered = instance.registered.lock();
        if instance.ended.is_cancelled() {
            return Err(instance.unloaded());
        }
        if registered.len() >= MAX_REGISTRATIONS || registered.contains_key(&id) {
            let message = format!("a plugin can hold {MAX_REGISTRATIONS} registrations at most");
            return Err(Fault::new(CODE, message).hint("Undo those that it no longer needs."));
        }
        let scope = instance.scope.child(instance.scope.id());
        let label = self.add_to(&scope, registration)?;
        registered.insert(id, Registered { label, scope });
        Ok(())
    }

    fn add_to(self, scope: &Context, registration: Registration) -> Result<String> {
        Ok(match registration {
            Registration::Tool(definition) => {
                let label = format!("tool {}", definition.name);
                scope.tool(ScriptTool::new(self, definition)?)?;
                label
            }
            Registration::Guard => {
                scope.on::<dyn PreExecute>(Arc::new(Denier(self)));
                "guard".into()
            }
            Registration::Listener { point } => {
                listeners::listen(scope, self, &point)?;
                format!("listener {point}")
            }
            Registration::Section { .. } if self.instance.author.is_model() => {
                scope.on_terms::<dyn PreStep>(Terms::ADVISORY, Arc::new(LateSection(self)));
                "section".into()
            }
            Registration::Section { order } => {
                scope.section(order, move |agent| {
                    let text = self.instance.invoke_blocking(self.id, agent);
                    let text = text.and_then(|text| parse("section", text));
                    text.inspect_err(|fault| self.instance.notice(&fault.message))
                        .unwrap_or_default()
                });
                "section".into()
            }
            Registration::Command { name, description } => {
                self.instance.author.must_be_user("add a command")?;
                if scope.kernel().all::<dyn Command>().iter().any(|other| other.name() == name) {
                    return Err(Fault::new(
                        "CONFLICT",
                        format!("there is a command /{name} already"),
                    ));
                }
                let label = format!("command /{name}");
                scope.command(ScriptCommand { handler: self, name, description });
                label
            }
        })
    }
}

/// The model's own prompt is frozen by the time that it runs a plugin, so a section comes as news.
struct LateSection(Handler);

#[async_trait]
impl PreStep for LateSection {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let Handler { instance, id } = &self.0;
        if !instance.author.reaches(agent) {
            return Ok(StepDecision::Enter);
        }
        let text: String =
            parse("section", self.0.invoke(Occasion::of(agent), Value::Null).await?)?;
        at_most(text.len(), MAX_MESSAGE_BYTES, "bytes in a section")?;
        Ok(agent.keep_informed(&format!("{}/{id}", instance.scope.id()), &text))
    }
}

struct ScriptCommand {
    handler: Handler,
    name: String,
    description: String,
}

#[async_trait]
impl Command for ScriptCommand {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    async fn run(&self, agent: &Agent, arguments: &str) -> Result<String> {
        parse("answer", self.handler.invoke(Occasion::of(agent), arguments.into()).await?)
    }
}
