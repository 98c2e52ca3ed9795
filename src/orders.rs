//! `jackline ralph` and `jackline workflow`: runs in which the user calls one tool.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use headless::{Console, Task};
use kernel::{Catalog, Fault, OrFault, Order, Result};
use serde_json::{Value, json};

use crate::cli::{RunArgs, USAGE};
use crate::task;

#[derive(Args)]
pub(crate) struct RalphArgs {
    /// What to achieve. Leave it out to go on with a session's loop
    #[arg(value_name = "OBJECTIVE")]
    words: Vec<String>,
    /// Stop after this many rounds [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_rounds: Option<u32>,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

#[derive(Args)]
pub(crate) struct WorkflowArgs {
    /// The script
    #[arg(value_name = "FILE.js")]
    file: PathBuf,
    /// What the script gets as `args`
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    args: Option<Value>,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

pub(crate) async fn ralph(args: RalphArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let objective = match &args.words[..] {
        [dash] if dash == "-" => headless::read_task(true)?,
        words => words.join(" "),
    };
    if objective.trim().is_empty() && !args.run.resumes() {
        return Err(Fault::new(USAGE, "the objective is blank")
            .hint("Try `jackline ralph \"make the tests pass\"`, or go on with --continue."));
    }
    let arguments = json!({"objective": objective, "maxRounds": args.max_rounds});
    let words = if objective.trim().is_empty() { "Go on.".into() } else { objective };
    run(args.run, words, Order { tool: "ralph".into(), arguments }, catalog, console).await
}

pub(crate) async fn workflow(
    args: WorkflowArgs,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    let file = args.file.display();
    let script = config::read_text(&args.file).or_fault(USAGE, || format!("cannot read {file}"))?;
    let name = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let meta = json!({"name": name, "description": file.to_string()});
    let arguments = json!({"script": script, "meta": meta, "args": args.args});
    let order = Order { tool: "workflow".into(), arguments };
    run(args.run, format!("Run the workflow in {file}."), order, catalog, console).await
}

async fn run(
    args: RunArgs,
    words: String,
    order: Order,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    let task = Task { messages: vec![words], order: Some(order), ..Task::default() };
    task::start(&args, args.settings.sources()?, task, catalog, console).await
}
