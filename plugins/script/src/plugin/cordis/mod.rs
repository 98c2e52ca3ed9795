//! The Cordis tools, with which the model defines and runs plugins of its own, in memory.

mod inspect;
mod shelf;

use std::sync::Arc;

use kernel::points::SessionEnd;
use kernel::tool::invalid_arguments;
use kernel::{Context, Effect, Fault, NoConfig, Output, Plugin, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::shelf::{Mode, Package, Shelf};
use super::CODE;

const MAX_CODE_BYTES: usize = 256 << 10;

pub(super) struct CordisPlugin;

impl Plugin for CordisPlugin {
    const NAME: &str = "tool-cordis";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let shelf = Arc::new(Shelf::new(ctx.clone()));
        ctx.on::<dyn SessionEnd>(shelf.clone());
        ctx.tool(Define(shelf.clone()))?;
        ctx.tool(Run(shelf.clone()))?;
        ctx.tool(Stop(shelf.clone()))?;
        ctx.tool(Undefine(shelf.clone()))?;
        ctx.tool(inspect::List)?;
        ctx.tool(inspect::Query)?;
        ctx.tool(inspect::Own(shelf.clone()))?;
        ctx.effect(async move { shelf.clear(|_| true).await });
        Ok(())
    }
}

fn answer(value: Value) -> Output {
    Output::text(value.to_string()).with_value(value)
}

fn no_client() -> Fault {
    Fault::new(CODE, "there is no client platform here: plugins have no browser half")
        .hint("Use `host` alone.")
}

struct Define(Arc<Shelf>);

#[derive(Deserialize, JsonSchema)]
struct DefineArgs {
    plugin: Choice,
    name: String,
    /// One sentence, for the user.
    purpose: String,
    code: Code,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Choice {
    kind: ChoiceKind,
    /// For `new`: 3 to 6 lowercase letters.
    id_prefix: Option<String>,
    /// For `existing`.
    plugin_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum ChoiceKind {
    New,
    Existing,
}

#[derive(Deserialize, JsonSchema)]
struct Code {
    /// A JavaScript function body that ends in `return { inject: ['tools'], apply(ctx) { … } }`.
    host: Option<String>,
    #[schemars(skip)]
    client: Option<String>,
}

impl Tool for Define {
    const NAME: &str = "cordis_define";
    const DESCRIPTION: &str = "Store a version (a package) of a JavaScript plugin of your own, without running it.\n\
        A plugin can add tools, guards and notes for you, until this run ends. It can only tighten policy. \
        Read its API first, with cordis_inspect_query (provider `Api`, method `types`).";
    type Args = DefineArgs;

    fn effect(&self, _: &DefineArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: DefineArgs) -> Result<Output> {
        let DefineArgs { plugin, name, purpose, code } = args;
        if code.client.is_some_and(|client| !client.trim().is_empty()) {
            return Err(no_client());
        }
        let code = code.host.filter(|host| (1..=MAX_CODE_BYTES).contains(&host.len()));
        let code =
            code.ok_or_else(|| invalid_arguments("`code.host` must hold up to 256 KiB of code"))?;
        let package = Package { name, purpose, code };
        let (plugin_id, package_id) = match (plugin.kind, plugin.id_prefix, plugin.plugin_id) {
            (ChoiceKind::New, Some(prefix), _) if is_prefix(&prefix) => {
                self.0.define_new(&cx.agent, &prefix, package).await?
            }
            (ChoiceKind::New, ..) => {
                return Err(invalid_arguments(
                    "`plugin.idPrefix` must be 3 to 6 lowercase letters",
                ));
            }
            (ChoiceKind::Existing, _, id) => {
                let id = id.ok_or_else(|| invalid_arguments("`plugin.pluginId` is missing"))?;
                let package_id = self.0.define(&cx.agent, &id, package).await?;
                (id, package_id)
            }
        };
        Ok(answer(json!({"pluginId": plugin_id, "packageId": package_id})))
    }
}

fn is_prefix(text: &str) -> bool {
    (3..=6).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

struct Run(Arc<Shelf>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunArgs {
    plugin_id: String,
    package_id: String,
    /// `update` replaces the package that is running.
    mode: Mode,
}

impl Tool for Run {
    const NAME: &str = "cordis_run";
    const DESCRIPTION: &str =
        "Run a package from cordis_define. If an update fails, the package from before runs again.";
    type Args = RunArgs;

    fn effect(&self, _: &RunArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: RunArgs) -> Result<Output> {
        let (shelf, agent) = (self.0.clone(), cx.agent.clone());
        // A task of its own, so that cancelling the turn cannot leave a plugin half started.
        let run = tokio::spawn(async move {
            shelf.run(&agent, &args.plugin_id, &args.package_id, args.mode).await
        });
        run.await.map_err(|error| Fault::new("PANIC", error.to_string()))?.map(answer)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PluginArgs {
    plugin_id: String,
}

struct Stop(Arc<Shelf>);

impl Tool for Stop {
    const NAME: &str = "cordis_stop";
    const DESCRIPTION: &str =
        "Stop a plugin of yours and undo all that it added. Its packages stay.";
    type Args = PluginArgs;

    fn effect(&self, _: &PluginArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: PluginArgs) -> Result<Output> {
        self.0.stop(&cx.agent, &args.plugin_id).await.map(answer)
    }
}

struct Undefine(Arc<Shelf>);

impl Tool for Undefine {
    const NAME: &str = "cordis_undefine";
    const DESCRIPTION: &str = "Stop a plugin of yours and delete all its packages.";
    type Args = PluginArgs;

    fn effect(&self, _: &PluginArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: PluginArgs) -> Result<Output> {
        self.0.stop(&cx.agent, &args.plugin_id).await?;
        self.0.clear(|plugin| plugin.id == args.plugin_id).await;
        Ok(answer(json!({"pluginId": args.plugin_id, "status": "undefined"})))
    }
}
