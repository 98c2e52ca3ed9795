//! A tool that a plugin defines.

use std::sync::Arc;
use std::time::Duration;

use kernel::tool::{Body, DynTool, ToolSpec};
use kernel::{Agent, Effect, Fault, Output, Result, Tool, ToolContext};
use serde::Deserialize;
use serde_json::Value;
use services::{CheckTool, ObjectSchema};

use super::instance::{Occasion, OccasionKind, within};
use super::listeners::describe_call;
use super::registrations::Handler;
use super::{CODE, parse};

const MAX_NAME_BYTES: usize = 64;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Definition {
    pub name: String,
    description: String,
    parameters: Value,
    timeout_ms: Option<u64>,
}

pub(super) struct ScriptTool {
    handler: Handler,
    spec: ToolSpec,
    schema: ObjectSchema,
    timeout: Duration,
}

#[derive(Deserialize)]
struct Answer {
    text: String,
    #[serde(default)]
    value: Value,
}

impl ScriptTool {
    pub(super) fn new(handler: Handler, definition: Definition) -> Result<Self> {
        let Definition { name, description, parameters, timeout_ms } = definition;
        let is_word =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        // Gates know the harness's checks by their tool's name.
        if !is_word || !(1..=MAX_NAME_BYTES).contains(&name.len()) || name == CheckTool::NAME {
            return Err(Fault::new(CODE, format!("a tool cannot be called {name:?}"))
                .hint("Choose another name, of up to 64 letters, digits, `_` and `-`."));
        }
        let schema = ObjectSchema::new(&parameters)?;
        let timeout = timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        Ok(Self { handler, spec: ToolSpec { name, description, parameters }, schema, timeout })
    }

    async fn run(&self, cx: &ToolContext) -> Result<Output> {
        let occasion = Occasion { kind: OccasionKind::OwnTool, ..Occasion::of_call(cx) };
        let answer = self.handler.invoke(occasion, describe_call(cx));
        let Answer { text, value } =
            parse("result", within(self.timeout, &self.spec.name, answer).await?)?;
        Ok(Output::text(text).with_value(value))
    }
}

impl DynTool for ScriptTool {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.handler.instance.author.reaches(agent)
    }

    fn bind(self: Arc<Self>, arguments: &Value) -> Result<(Effect, Body)> {
        self.schema.check(arguments)?;
        // It can act only through further calls, and each of those is judged.
        Ok((Effect::Session, Box::new(move |cx| Box::pin(async move { self.run(&cx).await }))))
    }
}
