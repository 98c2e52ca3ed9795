//! `jackline freeze` and `jackline quarantine`. The doc comments are the help text.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args, Subcommand};
use gates::{Freeze, Lot, Quarantine};
use headless::Console;
use kernel::{Catalog, Result};
use serde_json::json;

use crate::cli::Layers;
use crate::status::{Reply, as_user};

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub(crate) struct FreezeArgs {
    /// The files and folders that may still change. They replace those of an earlier freeze
    #[arg(value_name = "PATH", group = "what")]
    paths: Vec<PathBuf>,
    /// Show the freeze
    #[arg(long, group = "what")]
    list: bool,
    /// Lift the freeze
    #[arg(long, group = "what")]
    off: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Args)]
pub(crate) struct QuarantineArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Subcommand)]
enum Action {
    /// List what was put aside, oldest first (the default)
    List,
    /// Bring a change back. What it replaces is put aside in turn
    Restore {
        id: u64,
        /// Only these files and folders
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

pub(crate) async fn freeze(
    args: FreezeArgs,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    as_user(args.layers.sources(), args.json, catalog, console, async |agent| {
        let freeze = Freeze::of(agent)?;
        if args.off {
            freeze.lift(agent)?;
        } else if !args.list {
            freeze.confine_to(agent, &args.paths)?;
        }
        Ok(Reply::new(freeze.describe(agent)?, json!({"paths": freeze.paths(agent)?})))
    })
    .await
}

pub(crate) async fn quarantine(
    args: QuarantineArgs,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    as_user(args.layers.sources(), args.json, catalog, console, async |agent| {
        let quarantine = Quarantine::of(agent)?;
        Ok(match args.action.unwrap_or(Action::List) {
            Action::List => {
                let lots = quarantine.list();
                Reply::lines(Lot::table(&lots), lots.iter().map(Lot::to_json).collect())
            }
            Action::Restore { id, paths } => {
                let (text, replaced) = quarantine.restore(id, &paths).await?;
                Reply::new(text, json!({"restored": id, "replaced": replaced}))
            }
        })
    })
    .await
}
