//! `file-sentinel`: quarantines what a command changes outside the active task's scope.

pub(crate) mod git;
mod jobs;
mod patrol;
mod put_back;
mod quarantine;
mod strays;

use std::path::Path;
use std::sync::Arc;

use kernel::{Agent, Context, Effect, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::patrol::{Bounds, Fence, patrol};
pub use self::quarantine::{Lot, Quarantine};
pub(crate) use self::strays::Strays;
use crate::gate::{Concern, Gate, Level};
use crate::tasks::guard::out_of_scope;
use crate::tasks::{Task, active};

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
            patrol(ctx, Arc::new(Sentinel(gate)));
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

impl Fence for Sentinel {
    fn gate(&self) -> &Gate {
        &self.0
    }

    fn bounds(&self, agent: &Agent) -> Result<Option<Arc<dyn Bounds>>> {
        Ok(active(agent)?.map(|task| task as _))
    }

    /// File tools are left to `task-guard`.
    fn judges(&self, effect: &Effect) -> bool {
        matches!(effect, Effect::Shell { .. } | Effect::Unknown)
    }
}

impl Bounds for Task {
    fn forbid(&self, agent: &Agent, path: &Path) -> bool {
        self.excludes(agent, path)
    }

    fn finding(&self, _: &Agent, paths: &str) -> Concern {
        out_of_scope(self, paths)
    }
}
