//! `jackline judgments`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use headless::Console;
use kernel::{Catalog, Result};
use serde_json::json;
use services::{Ledger, Operation};

use crate::cli::Layers;
use crate::status::{Reply, as_user};

#[derive(Args)]
pub(crate) struct JudgmentsArgs {
    #[command(subcommand)]
    action: Action,
    /// Print JSON lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Subcommand)]
enum Action {
    /// List judgments and reductions, newest first
    List {
        /// Show at most this many
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show every fact of one: what was sent, answered, adopted, permitted and executed
    Show {
        /// Its id, or the start of it
        id: String,
    },
    /// Sum up by feature: adoption, faults, latency, cost, bytes saved and originals read back
    Stats(Filter),
}

#[derive(Args)]
struct Filter {
    /// Only those of this row
    #[arg(long, value_name = "ROW")]
    feature: Option<String>,
    /// Only those of this session
    #[arg(long, value_name = "ID")]
    session_id: Option<String>,
}

impl Filter {
    fn operations(&self, ledger: &dyn Ledger) -> Result<Vec<Operation>> {
        let mut operations = ledger.operations()?;
        operations.retain(|it| {
            self.feature.as_ref().is_none_or(|feature| it.feature == *feature)
                && self.session_id.as_ref().is_none_or(|id| it.session.starts_with(id))
        });
        Ok(operations)
    }
}

pub(crate) async fn run(
    args: JudgmentsArgs,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    as_user(args.layers.sources(), args.json, catalog, console, async |agent| {
        let ledger = agent.kernel().service::<dyn Ledger>()?;
        Ok(match &args.action {
            Action::List { limit, filter } => {
                let all = filter.operations(&*ledger)?;
                let newest: Vec<_> = all.into_iter().rev().take(*limit).collect();
                Reply::lines(judge::list_text(&newest), newest.iter().map(|it| json!(it)).collect())
            }
            Action::Show { id } => {
                let facts = ledger.facts(id)?;
                Reply::lines(judge::facts_text(&facts), facts)
            }
            Action::Stats(filter) => {
                let stats = ledger.stats(&filter.operations(&*ledger)?);
                Reply::lines(judge::stats_text(&stats), stats.iter().map(|it| json!(it)).collect())
            }
        })
    })
    .await
}
