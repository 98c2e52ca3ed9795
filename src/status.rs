//! `jackline status`, and what it shares with the other commands that reach the gates' state.

use std::sync::Arc;

use clap::Args;
use config::Sources;
use gates::Status;
use headless::{Console, printable};
use kernel::{Agent, Catalog, Fault, Result};
use serde_json::Value;

use crate::app;
use crate::cli::Layers;

#[derive(Args)]
pub(crate) struct StatusArgs {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

pub(crate) async fn run(args: StatusArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    as_user(args.layers.sources(), args.json, catalog, console, async |agent| {
        Status::of(agent).map(|status| Reply::new(status.text(), status.to_json()))
    })
    .await
}

/// What a command has to say, in both forms.
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) json: Vec<Value>,
    pub(crate) exit_code: u8,
}

impl Reply {
    pub(crate) fn new(text: String, json: Value) -> Self {
        Self::lines(text, vec![json])
    }

    pub(crate) fn lines(text: String, json: Vec<Value>) -> Self {
        Self { text, json, exit_code: 0 }
    }
}

/// Does `work` with the user's authority, which a model's command does not have, and prints its reply.
pub(crate) async fn as_user(
    sources: Sources,
    json: bool,
    catalog: Catalog,
    console: &Arc<Console>,
    work: impl AsyncFnOnce(&Agent) -> Result<Reply>,
) -> Result<u8> {
    if std::env::var_os("JACKLINE_SESSION_ID").is_some() {
        let message = "this command is for the user, and does not work in the model's shell";
        return Err(Fault::new("IN_SESSION", message)
            .hint("For tasks, call the `task` tool. Only the user can change a freeze."));
    }
    let launch = app::launch_here()?;
    let cwd = launch.workspace.clone();
    let reply = app::with_rows(catalog, launch, sources, console, async |front| {
        work(&Agent::unrecorded(front.kernel(), cwd)).await
    });
    let reply = reply.await?;
    if json {
        reply.json.iter().for_each(|line| console.print(&line.to_string()));
    } else {
        console.print(&printable(&reply.text));
    }
    console.check_stdout().map(|()| reply.exit_code)
}
