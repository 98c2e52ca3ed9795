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

pub(crate) use self::patrol::{Bounds, Fence, patrol};
pub use self::quarantine::{Lot, Quarantine};
pub(crate) use self::strays::Strays;
use crate::gate::{Concern, Gate, Level, OptIn};
use crate::tasks::guard::out_of_scope;
use crate::tasks::{Task, active};

pub(crate) struct SentinelPlugin;

impl Plugin for SentinelPlugin {
    const NAME: &str = "file-sentinel";
    type Config = OptIn;

    async fn apply(&self, ctx: &Context, config: OptIn) -> Result<()> {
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
