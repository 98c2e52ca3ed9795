//! `file-sentinel`: quarantines what a command changes outside the active task's scope.

mod put_back;
mod quarantine;
mod strays;

use std::sync::Arc;

use kernel::points::{PostExecute, Review};
use kernel::{Agent, Context, Effect, Output, Plugin, Result, ToolContext, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::quarantine::{Lot, Quarantine};
pub(crate) use self::strays::Strays;
use crate::gate::{Gate, Level};
use crate::tasks::active;
use crate::tasks::guard::out_of_scope;

pub(crate) struct SentinelPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Config {
    #[schemars(extend("x-project" = "lower"))]
    level: Level,
}

impl Default for Config {
    fn default() -> Self {
        Self { level: Level::Off }
    }
}

impl Plugin for SentinelPlugin {
    const NAME: &str = "file-sentinel";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if let Some(gate) = Gate::open(ctx, Self::NAME, config.level) {
            ctx.on::<dyn PostExecute>(Arc::new(Sentinel(gate)));
        }
        Ok(())
    }
}

/// Whether a command's changes outside the scope are put back.
pub(crate) fn quarantines(agent: &Agent) -> bool {
    let gates = agent.kernel().all::<Gate>();
    gates.iter().any(|gate| gate.name == SentinelPlugin::NAME && gate.level == Level::Block)
}

struct Sentinel(Gate);

#[async_trait]
impl PostExecute for Sentinel {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        if matches!(cx.call.effect, Effect::Shell { .. } | Effect::Unknown)
            && let Some(task) = active(&cx.agent)?
            && let Some(strays) = Strays::of(cx, |path| task.excludes(&cx.agent, path))?
        {
            let finding = out_of_scope(&task, &strays.listed());
            return strays.settle(&self.0, cx, &finding, output).await;
        }
        Ok(Review::Accept)
    }
}
