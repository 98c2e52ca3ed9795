//! Goals: one conversation goes on in rounds, until its objective is met and the checks agree.

mod changes;
mod command;
mod rounds;
mod tools;

use std::sync::Arc;

use kernel::points::{Observer, PreStep, SessionStart, TurnStopping};
use kernel::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) struct GoalPlugin;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The default number of rounds, and the most that the model may ask for.
    #[schemars(extend("x-project" = "lower"))]
    max_rounds: u32,
    /// How many rounds in a row may leave the files as they have been before.
    #[schemars(extend("x-project" = "lower"))]
    max_stale_rounds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_rounds: 256, max_stale_rounds: 3 }
    }
}

impl Plugin for GoalPlugin {
    const NAME: &str = "goal";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let driver = Arc::new(rounds::Driver(config));
        ctx.on::<dyn SessionStart>(driver.clone());
        ctx.on::<dyn PreStep>(driver.clone());
        ctx.on::<dyn TurnStopping>(driver.clone());
        ctx.on::<dyn Observer>(driver);
        ctx.command(command::GoalCommand(config));
        ctx.tool(tools::CreateGoal(config))?;
        ctx.tool(tools::GetGoal)?;
        ctx.tool(tools::UpdateGoal(config))
    }
}
