//! Scans of what others wrote for the agent to follow or start. They speak to the person.

mod mcp;
mod patterns;
mod skills;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use kernel::{Agent, Catalog, Context, Plugin, Result, World, need};
use services::Sandbox;

use crate::edits::Advising;
use crate::gate::Gate;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(Row(mcp::McpScan)).add(Row(skills::SkillScan));
}

trait Scan: Send + Sync + 'static {
    const NAME: &str;

    /// Registers `scanner` wherever this scan looks.
    fn listen(&self, ctx: &Context, scanner: Arc<Scanner>);
}

struct Row<S>(S);

impl<S: Scan> Plugin for Row<S> {
    const NAME: &str = S::NAME;
    const NEEDS: &[&str] = &[need::<dyn Sandbox>(), need::<dyn World>()];
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if let Some(gate) = Gate::open(ctx, S::NAME, config.level) {
            let scanner = Scanner {
                gate,
                sandbox: ctx.service()?,
                world: services::HostWorld::of(ctx.kernel())?,
            };
            self.0.listen(ctx, Arc::new(scanner));
        }
        Ok(())
    }
}

struct Scanner {
    gate: Gate,
    sandbox: Arc<dyn Sandbox>,
    world: Arc<dyn World>,
}

impl Scanner {
    /// The start of a text file that the agent may read.
    async fn read(&self, agent: &Agent, path: &Path, max_bytes: u64) -> Option<String> {
        let content =
            self.world.read(&self.sandbox.policy(agent), path, 0, max_bytes).await.ok()?;
        (!content.bytes.contains(&0)).then(|| String::from_utf8_lossy(&content.bytes).into())
    }
}
