//! `jackline verify`: the verdict on a working tree, whoever changed it.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use headless::{Console, ReportFile};
use kernel::{Catalog, Result};

use crate::app;
use crate::cli::Settings;

#[derive(Args)]
pub(crate) struct VerifyArgs {
    /// The commit to compare with
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    since: String,
    /// Print the receipt as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Also write the receipt as Markdown
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) async fn run(args: VerifyArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let report = args.report.as_deref().map(ReportFile::new).transpose()?;
    let launch = app::launch_here()?;
    let cwd = launch.workspace.clone();
    let sources = args.settings.sources()?;
    app::with_rows(catalog, launch, sources, console, async |front| {
        front.verify(cwd, &args.since, report).await
    })
    .await
}
