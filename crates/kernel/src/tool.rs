//! Tools. One struct is a tool's parser, its schema and the text that the model reads.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::{Part, text_of};
use crate::{Agent, CancellationToken, Fault, Result};

pub trait Tool: Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Unknown fields are ignored. Doc comments become the parameters' descriptions.
    type Args: DeserializeOwned + JsonSchema + Send;

    /// What the call would do. Gates judge this, so they need not know tools by name.
    fn effect(&self, _args: &Self::Args) -> Effect {
        Effect::Unknown
    }

    /// The same, for a tool whose effect rests on what the agent's earlier calls did.
    fn effect_for(&self, _agent: &Agent, args: &Self::Args) -> Effect {
        self.effect(args)
    }

    /// A tool that cannot work for this agent is not offered to it, and refuses.
    fn is_available(&self, _agent: &Agent) -> bool {
        true
    }

    /// A fault goes to the model, and the turn continues.
    fn call(
        &self,
        cx: &ToolContext,
        args: Self::Args,
    ) -> impl Future<Output = Result<Output>> + Send;
}

/// Paths are as the model gave them: see [`Agent::resolve`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing, so it may run beside others of its kind.
    Read,
    /// Changes only the session, or acts only through further calls.
    Session,
    Write {
        path: PathBuf,
    },
    Shell {
        command: String,
        workdir: Option<PathBuf>,
    },
    Unknown,
}

impl Effect {
    /// Whether it can change something outside the session.
    pub fn is_external(&self) -> bool {
        !matches!(self, Self::Read | Self::Session)
    }
}

/// A call whose tool exists and whose arguments fit.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    pub effect: Effect,
    /// The call that made this one, if it was not the model.
    pub parent: Option<String>,
}

impl Call {
    /// What a person would be shown, and what a grant is matched against.
    pub fn subject(&self) -> String {
        match &self.effect {
            Effect::Shell { command, .. } => command.clone(),
            Effect::Write { path } => format!("{} {}", self.name, path.display()),
            Effect::Read | Effect::Session | Effect::Unknown => {
                format!("{} {}", self.name, self.arguments)
            }
        }
    }
}

#[derive(Clone)]
pub struct ToolContext {
    pub agent: Agent,
    pub call: Arc<Call>,
    /// Fires when the turn is cancelled. A tool that ignores it is dropped soon after.
    pub cancel: CancellationToken,
}

/// What a call produced: content for the model, and perhaps a typed value for listeners and scripts.
#[derive(Clone, Default)]
pub struct Output {
    pub content: Vec<Part>,
    /// The fault's code, if the call failed.
    pub error: Option<String>,
    /// Whether a listener, a guard or an approver refused the call.
    pub was_denied: bool,
    /// Ends the turn without another request.
    pub ends_turn: bool,
    /// What scripts get in place of the typed value, once a listener has rewritten the result.
    pub rewritten: Option<Value>,
    value: Option<Arc<dyn Data>>,
}

trait Data: Any + Send + Sync {
    fn to_json(&self) -> Option<Value>;
}

impl<T: Serialize + Send + Sync + 'static> Data for T {
    fn to_json(&self) -> Option<Value> {
        serde_json::to_value(self).ok()
    }
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Part::Text(text.into())], ..Self::default() }
    }

    pub fn denied(denial: Fault) -> Self {
        Self { was_denied: true, ..denial.into() }
    }

    #[must_use]
    pub fn with_value(self, value: impl Serialize + Send + Sync + 'static) -> Self {
        Self { value: Some(Arc::new(value)), ..self }
    }

    pub fn value<T: Any>(&self) -> Option<&T> {
        (self.value.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The value as JSON, or else the text.
    pub fn to_json(&self) -> Value {
        self.value
            .as_deref()
            .and_then(Data::to_json)
            .unwrap_or_else(|| text_of(&self.content).into())
    }
}

impl From<Fault> for Output {
    fn from(fault: Fault) -> Self {
        Self { error: Some(fault.code.to_string()), ..Self::text(fault.report()) }
    }
}

/// How a tool is declared to the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
}

/// A tool whose name and schema are known only at run time. Every [`Tool`] is one.
pub trait DynTool: Send + Sync {
    fn name(&self) -> &str;
    fn spec(&self) -> ToolSpec;
    fn is_available(&self, agent: &Agent) -> bool;
    /// Checks the arguments, without doing anything yet.
    fn bind(self: Arc<Self>, arguments: &Value) -> Result<(Effect, Body)>;

    /// The same, for a call that `agent` is about to make.
    fn bind_for(self: Arc<Self>, _agent: &Agent, arguments: &Value) -> Result<(Effect, Body)> {
        self.bind(arguments)
    }
}

/// A call that is ready to run.
pub type Body = Box<dyn FnOnce(ToolContext) -> BoxFuture<'static, Result<Output>> + Send>;

impl<T: Tool> DynTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn spec(&self) -> ToolSpec {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let generator = settings.with_transform(RecursiveTransform(trim)).into_generator();
        let mut parameters = generator.into_root_schema_for::<T::Args>();
        parameters.remove("description");
        parameters.ensure_object().entry("properties").or_insert_with(|| serde_json::json!({}));
        ToolSpec {
            name: T::NAME.into(),
            description: T::DESCRIPTION.into(),
            parameters: parameters.into(),
        }
    }

    fn is_available(&self, agent: &Agent) -> bool {
        Tool::is_available(self, agent)
    }

    fn bind(self: Arc<Self>, arguments: &Value) -> Result<(Effect, Body)> {
        let args = parse(arguments)?;
        Ok((self.effect(&args), body(self, args)))
    }

    fn bind_for(self: Arc<Self>, agent: &Agent, arguments: &Value) -> Result<(Effect, Body)> {
        let args = parse(arguments)?;
        Ok((self.effect_for(agent, &args), body(self, args)))
    }
}

fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A> {
    serde_path_to_error::deserialize(arguments).map_err(invalid_arguments)
}

fn body<T: Tool>(tool: Arc<T>, args: T::Args) -> Body {
    Box::new(move |cx| Box::pin(async move { tool.call(&cx, args).await }))
}

pub fn invalid_arguments(problem: impl std::fmt::Display) -> Fault {
    Fault::new("INVALID_ARGS", format!("invalid arguments: {problem}"))
}

/// Drops what costs tokens and tells a model nothing, or that some providers refuse.
fn trim(schema: &mut Schema) {
    for keyword in ["title", "format", "default", "minimum"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|kind| *kind != "null").cloned()
    {
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}
