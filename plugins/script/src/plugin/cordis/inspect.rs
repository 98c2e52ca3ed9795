//! What the model can look up before it writes a plugin, and after.

use std::sync::Arc;

use kernel::tool::{DynTool, invalid_arguments};
use kernel::{Effect, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::shelf::Shelf;
use super::{answer, no_client};
use crate::plugin::author::Author;
use crate::plugin::listeners::{MODEL_POINTS, POINTS};

const TYPES: &str = include_str!("../../../plugin.d.ts");

/// Provider, method, and what it gives.
const METHODS: [[&str; 3]; 4] = [
    ["Api", "types", "The TypeScript declarations of `ctx`"],
    ["Service", "listService", "What your plugin can inject"],
    ["Event", "listEvents", "Where your plugin can listen"],
    ["Tool", "listTools", "The tools that it can call; with input {name}, that tool's schema"],
];

pub(super) struct List;

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoArgs {}

impl Tool for List {
    const NAME: &str = "cordis_inspect_list";
    const DESCRIPTION: &str = "List what cordis_inspect_query can tell you about the plugin API.";
    type Args = NoArgs;

    fn effect(&self, _: &NoArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, _: &ToolContext, _: NoArgs) -> Result<Output> {
        let methods = METHODS.iter().map(|[provider, method, gives]| {
            json!({"platform": "host", "provider": provider, "method": method, "description": gives})
        });
        Ok(answer(methods.collect()))
    }
}

pub(super) struct Query;

#[derive(Deserialize, JsonSchema)]
pub(super) struct QueryArgs {
    /// Always `host`.
    platform: String,
    provider: String,
    method: String,
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, Value>")]
    input: Value,
}

impl Tool for Query {
    const NAME: &str = "cordis_inspect_query";
    const DESCRIPTION: &str = "Look up the plugin API, with a method from cordis_inspect_list.";
    type Args = QueryArgs;

    fn effect(&self, _: &QueryArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: QueryArgs) -> Result<Output> {
        if args.platform != "host" {
            return Err(no_client());
        }
        Ok(answer(
            match (args.provider.as_str(), args.method.as_str(), args.input["name"].as_str()) {
                ("Api", "types", _) => return Ok(Output::text(TYPES)),
                ("Service", "listService", _) => Author::Model(cx.agent.clone()).services().into(),
                ("Event", "listEvents", _) => POINTS[..MODEL_POINTS].into(),
                ("Tool", "listTools", Some(name)) => json!(cx.agent.tool(name)?.spec()),
                ("Tool", "listTools", None) => {
                    let tools = cx.agent.kernel().all::<dyn DynTool>();
                    let available = tools.iter().filter(|tool| tool.is_available(&cx.agent));
                    available.map(|tool| tool.name()).collect()
                }
                (provider, method, _) => {
                    return Err(invalid_arguments(format_args!("there is no {provider}.{method}"))
                        .hint("See cordis_inspect_list."));
                }
            },
        ))
    }
}

pub(super) struct Own(pub Arc<Shelf>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct OwnArgs {
    plugin_id: Option<String>,
    /// With `pluginId`: gives that package's code.
    package_id: Option<String>,
}

impl Tool for Own {
    const NAME: &str = "cordis_inspect_self";
    const DESCRIPTION: &str =
        "Show the plugins that you have defined, or one of them, or one package.";
    type Args = OwnArgs;

    fn effect(&self, _: &OwnArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: OwnArgs) -> Result<Output> {
        let [plugin, package] =
            [&args.plugin_id, &args.package_id].map(|id| id.as_deref().filter(|id| !id.is_empty()));
        self.0.describe(&cx.agent, plugin, package).await.map(answer)
    }
}
