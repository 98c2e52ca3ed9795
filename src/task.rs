//! `jackline TASK`, and the flags that print the config instead.

use std::path::Path;
use std::sync::Arc;

use clap::CommandFactory;
use config::{Config, Override, Sources};
use headless::{Console, ReportFile, Session, Task};
use kernel::{Catalog, Fault, Result, closest};
use serde_json::json;

use crate::app;
use crate::cli::{Cli, RunArgs, TaskArgs, USAGE};

pub(crate) async fn run(
    mut args: TaskArgs,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    let profile = &mut args.run.settings.layers.profile;
    if profile.is_none() && args.words.first().is_some_and(|word| word == "headless") {
        *profile = Some(args.words.remove(0));
    }
    let mut sources = args.run.settings.sources()?;
    sources.overrides.extend(args.replay.as_deref().map(replay_of));
    if args.dump_config || args.dump_config_schema {
        return dump(&args, &sources, &catalog, console);
    }
    let (messages, reads_stdin) = messages(&args)?;
    let task = Task { messages, reads_stdin, accepts: args.accept, ..Task::default() };
    start(&args.run, sources, task, catalog, console).await
}

/// Runs `task` here, in the session that the flags choose.
pub(crate) async fn start(
    args: &RunArgs,
    sources: Sources,
    task: Task,
    catalog: Catalog,
    console: &Arc<Console>,
) -> Result<u8> {
    let session = match &args.session_id {
        Some(id) => Session::Id(id.clone()),
        None if args.newest => Session::Newest,
        None => Session::New,
    };
    let launch = app::launch_here()?;
    let report = args.report.as_deref().map(ReportFile::new).transpose()?;
    let task = Task { cwd: launch.workspace.clone(), session, report, ..task };
    app::with_rows(catalog, launch, sources, console, async |front| front.run(task).await).await
}

pub(crate) fn replay_of(log: &Path) -> Override {
    Override {
        origin: "--replay".into(),
        row: "llm-replay",
        config: json!({"log": log.to_string_lossy()}),
    }
}

fn dump(args: &TaskArgs, sources: &Sources, catalog: &Catalog, console: &Console) -> Result<u8> {
    let config = Config::load(sources, &app::launch_here()?, catalog)?;
    config.warnings().iter().for_each(|warning| console.say(&format!("Note: {warning}")));
    let text = if args.dump_config {
        config.dump(catalog)?
    } else {
        format!("{:#}", config.schema(catalog))
    };
    console.print(text.trim_end());
    console.check_stdout().map(|()| 0)
}

/// What the user asks, and whether stdin is still there to be read.
fn messages(args: &TaskArgs) -> Result<(Vec<String>, bool)> {
    let (messages, reads_stdin) = match (&args.words[..], &args.replay) {
        ([], None) if args.accept => return Ok((Vec::new(), false)),
        ([], Some(log)) => (models::recorded_task(log)?, false),
        ([], None) => {
            let resumes = args.run.resumes();
            let task = headless::read_task(false)?;
            (vec![if resumes && task.trim().is_empty() { "Go on.".into() } else { task }], false)
        }
        ([dash], _) if dash == "-" => (vec![headless::read_task(true)?], false),
        (words, _) => {
            refuse_typo(words)?;
            (vec![words.join(" ")], true)
        }
    };
    if messages.iter().all(|message| message.trim().is_empty()) {
        return Err(Fault::new(USAGE, "the task is blank").hint(
            "Try `jackline \"fix the failing test\"`, or `jackline demo`. --help lists the rest.",
        ));
    }
    Ok((messages, reads_stdin))
}

/// A lone word close to a subcommand is a slip, not a task to pay for.
fn refuse_typo(words: &[String]) -> Result<()> {
    let [word] = words else { return Ok(()) };
    if word.starts_with('/')
        || word.contains(char::is_whitespace)
        || std::env::args_os().any(|argument| argument == "--")
    {
        return Ok(());
    }
    let cli = Cli::command();
    let commands =
        cli.get_subcommands().map(|command| command.get_name()).chain(["help", "version"]);
    let Some(meant) = closest(word, commands) else { return Ok(()) };
    let dashes = if cli.find_subcommand(meant).is_some() { "" } else { "--" };
    Err(Fault::new(USAGE, format!("`{word}` looks like a command, not a task")).hint(format!(
        "Did you mean `jackline {dashes}{meant}`? To run it as a task: `jackline -- {word}`."
    )))
}
