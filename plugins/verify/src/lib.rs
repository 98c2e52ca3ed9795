//! Done is checked: when the model wants to stop, the project's checks are run on the final files,
//! its tests are compared with the start, and the answer is held against the evidence.

mod assess;
mod blocked;
mod case;
mod claims;
mod commands;
mod company;
mod copy;
mod discover;
mod evidence;
mod exam;
mod feedback;
mod integrity;
mod old;
mod required;
mod runner;
mod stop;
mod words;

use std::sync::Arc;

use kernel::points::{AroundExecute, OnResult, PreStep, TurnStopping};
use kernel::{Catalog, Context, Plugin, Result, Storage, Store, Terms, World, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Checks, Launch, Sandbox, Snapshots, Spill};

pub fn install(catalog: &mut Catalog) {
    catalog.add(Verify);
}

struct Verify;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// The project's checks. Unless set, they are found from its files.
    #[schemars(extend("x-project" = "append"))]
    checks: Vec<String>,
    /// Checks that have to pass, even if they failed at the start. They replace all others.
    required: Vec<String>,
    /// Globs of the JUnit XML that these commands write.
    #[schemars(extend("x-project" = "append"))]
    junit: Vec<String>,
    /// How long one run of a check may take.
    timeout_ms: u64,
    /// How often a turn is sent back for a failure.
    max_rounds: u32,
    /// Lets the model remove, skip or loosen any test.
    allow_test_changes: bool,
    /// Makes `unverified` exit with 3.
    require_verified: bool,
    /// For a waiting person: a check known to take longer runs only on a claim or on `/verify`.
    slow_check_ms: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            checks: Vec::new(),
            required: Vec::new(),
            junit: Vec::new(),
            timeout_ms: 15 * 60_000,
            max_rounds: 3,
            allow_test_changes: false,
            require_verified: false,
            slow_check_ms: None,
        }
    }
}

struct Verifier {
    config: Config,
    launch: Arc<Launch>,
    sandbox: Arc<dyn Sandbox>,
    snapshots: Arc<dyn Snapshots>,
    spill: Arc<dyn Spill>,
    storage: Storage,
    world: Arc<dyn World>,
}

impl Plugin for Verify {
    const NAME: &str = "verify";
    const NEEDS: &[&str] = &[
        need::<Launch>(),
        need::<dyn Sandbox>(),
        need::<dyn Snapshots>(),
        need::<dyn Spill>(),
        need::<dyn Store>(),
        need::<dyn World>(),
    ];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let verifier = Arc::new(Verifier {
            config,
            launch: ctx.service()?,
            sandbox: ctx.service()?,
            snapshots: ctx.service()?,
            spill: ctx.service()?,
            storage: ctx.storage()?,
            world: ctx.service()?,
        });
        ctx.on::<dyn PreStep>(Arc::new(case::Clerk));
        ctx.on_terms::<dyn OnResult>(Terms::ADVISORY, Arc::new(blocked::Watch));
        ctx.on::<dyn AroundExecute>(verifier.clone());
        ctx.on::<dyn TurnStopping>(verifier.clone());
        ctx.command(commands::VerifyNow(verifier.clone()));
        ctx.command(commands::Accept);
        ctx.provide::<dyn Checks>(verifier)
    }
}
