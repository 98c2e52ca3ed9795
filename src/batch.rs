//! `jackline batch`.

use std::path::PathBuf;
use std::sync::Arc;

use batch::{Batch, Shard, Tasks};
use clap::{Args, value_parser};
use config::Override;
use kernel::{Catalog, Host, Result};
use serde_json::json;

use crate::app;
use crate::cli::{Settings, amount};

#[derive(Args)]
pub(crate) struct BatchArgs {
    /// Lines of {"id", "task"}, each with a "dir" and a "check" if you like
    #[arg(value_name = "TASKS.jsonl")]
    file: PathBuf,
    /// How many tasks run at once
    #[arg(long, short, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    jobs: u32,
    /// Try a task afresh, up to this many times in all, until it is verified
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    attempts: u32,
    /// Run only part I of N, counted from 1. A task's id decides its part
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// At most this many model requests a minute, for all tasks together
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Stop an attempt before it spends more US dollars than this. --max-cost is the total
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    max_task_cost: Option<f64>,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) async fn run(args: BatchArgs, catalog: Catalog) -> Result<u8> {
    let mut sources = args.settings.sources()?;
    let mut set = |origin: &str, row, config| {
        sources.overrides.push(Override { origin: origin.into(), row, config });
    };
    if let Some(rate) = args.rate {
        set("--rate", "llm-pace", json!({"requestsPerMinute": rate}));
    }
    if let Some(cost) = args.max_task_cost {
        set("--max-task-cost", "budget", json!({"maxTaskCost": cost}));
        set("--max-task-cost", "token-meter", json!({"presumeCache": false}));
    }
    let judging = sources.overrides.iter().filter(|it| it.row == "verify");
    let standard = judging.map(|it| it.config.clone()).collect();
    let launch = app::launch_here()?;
    let tasks = Tasks::read(&args.file, &launch.workspace, args.shard)?;
    let host = Arc::new(Host::new(catalog));
    let front = Batch::attach(host.root(), tasks);
    let work = front.run(args.jobs, args.attempts, &standard);
    app::while_loaded(&host, launch, sources, work).await
}
