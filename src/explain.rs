//! `jackline explain`: what the hazard guard makes of a command. Nothing is run.

use std::sync::Arc;

use clap::Args;
use headless::Console;
use kernel::{Agent, Catalog, Result};
use serde_json::json;

use crate::app;
use crate::cli::Layers;

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// The command line, in quotes
    command: String,
    /// Print the reasoning as JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

pub(crate) async fn run(args: ExplainArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let launch = app::launch_here()?;
    let cwd = launch.workspace.clone();
    let explanation =
        app::with_rows(catalog, launch, args.layers.sources(), console, async |front| {
            gates::explain(&Agent::unrecorded(front.kernel(), cwd), &args.command).await
        })
        .await?;
    if args.json {
        console.print(&json!(explanation).to_string());
    } else {
        for line in explanation.lines() {
            // A command must not be able to hide a part of itself from the person who reads this.
            console.print(&line.replace('\n', "\\n").replace(char::is_control, "\u{FFFD}"));
        }
    }
    console.check_stdout().map(|()| if explanation.is_hazard { 3 } else { 0 })
}
