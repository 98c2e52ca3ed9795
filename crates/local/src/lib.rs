//! Files, search, processes and the sandbox on this machine.

mod entries;
mod files;
mod paths;
mod process;
mod sandbox;
pub mod search;
#[cfg(target_os = "linux")]
mod watch;
mod world;

use std::sync::Arc;
use std::time::Duration;

use kernel::{Catalog, Context, Plugin, Result, World, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{HostWorld, Launch};

pub use crate::process::UNATTENDED;
pub use crate::process::keeper::run_keeper_if_asked;
use crate::process::{Processes, Scrub};
use crate::sandbox::Surroundings;
pub use crate::sandbox::enforcement;
use crate::world::Local;

pub fn install(catalog: &mut Catalog) {
    catalog.add(Subprocess);
}

struct Subprocess;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// Milliseconds between asking a process to end and forcing it.
    grace_ms: u64,
    /// Variables that commands get unchanged, whatever their names suggest.
    pass_env: Vec<String>,
    /// More variables to keep from commands, such as a key with an unusual name.
    scrub_env: Vec<String>,
    /// Leave tools and checks to another row, such as `e2b`.
    host_only: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { grace_ms: 3000, pass_env: Vec::new(), scrub_env: Vec::new(), host_only: false }
    }
}

impl Plugin for Subprocess {
    const NAME: &str = "subprocess";
    const NEEDS: &[&str] = &[need::<Launch>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let kernel = ctx.kernel().clone();
        let keys = Box::new(move || services::held_keys(&kernel));
        let scrub = Scrub { pass: config.pass_env, remove: config.scrub_env, keys };
        let world = Arc::new(Local::new(
            Surroundings::new(ctx.service::<Launch>()?.user_home.clone()),
            Processes::new(scrub, Duration::from_millis(config.grace_ms)),
        ));
        ctx.provide(Arc::new(HostWorld(world.clone())))?;
        if !config.host_only {
            ctx.provide::<dyn World>(world.clone())?;
        }
        ctx.effect(async move { world.processes.close().await });
        Ok(())
    }
}
