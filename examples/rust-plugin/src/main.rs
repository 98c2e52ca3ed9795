//! All of Jackline, with one more plugin: a tool that names a part's owner, and a guard that keeps
//! the file tools away from parts that have one.
//!
//! Its row, `owners`, is in every profile. A patch can set or disable it like any other:
//!
//! ```yaml
//! - id: owners
//!   config: { folders: { billing: the payments team } }
//! ```

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use jackline::kernel::points::Guard;
use jackline::kernel::{Agent, Context, Effect, Fault, Output, Plugin, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn main() -> ExitCode {
    jackline::main(jackline::catalog().with(OwnersPlugin))
}

struct OwnersPlugin;

/// The row's config. It is checked at load, and `--dump-config` shows it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Owners {
    /// Who owns each folder at the top of the workspace.
    folders: BTreeMap<PathBuf, String>,
}

impl Default for Owners {
    fn default() -> Self {
        Self { folders: [("vendor".into(), "its upstream project".into())].into() }
    }
}

impl Owners {
    fn of(&self, agent: &Agent, path: &Path) -> Option<&str> {
        let path = agent.resolve(path);
        let owned = self.folders.iter().find(|(folder, _)| path.starts_with(agent.resolve(folder)));
        owned.map(|(_, owner)| owner.as_str())
    }
}

impl Plugin for OwnersPlugin {
    const NAME: &str = "owners";
    type Config = Owners;

    /// What is registered here is undone when the row unloads.
    async fn apply(&self, ctx: &Context, owners: Owners) -> Result<()> {
        ctx.on::<dyn Guard>(Arc::new(HandsOff(owners.clone())));
        ctx.tool(WhoOwns(owners))
    }
}

struct WhoOwns(Owners);

/// One struct is the parser, the schema and the text that the model reads.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A file or folder.
    path: PathBuf,
}

impl Tool for WhoOwns {
    const NAME: &str = "who_owns";
    const DESCRIPTION: &str = "Say who has to be asked before a path is changed.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        Ok(Output::text(self.0.of(&cx.agent, &args.path).unwrap_or("nobody")))
    }
}

/// It judges a call's effect, so it need not know the tools by name. It reads the path as it was
/// written, so it catches slips: to confine the model, use `jackline freeze`.
struct HandsOff(Owners);

impl Guard for HandsOff {
    fn check(&self, cx: &ToolContext) -> Result<()> {
        if let Effect::Write { path } = &cx.call.effect
            && let Some(owner) = self.0.of(&cx.agent, path)
        {
            return Err(Fault::new("OWNED", format!("{} belongs to {owner}", path.display()))
                .hint("Tell the user what should change there."));
        }
        Ok(())
    }
}
