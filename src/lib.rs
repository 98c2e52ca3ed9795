//! Jackline, a coding-agent harness for runs that nobody watches.
//!
//! This package is only wiring: it parses the command line, loads the configured rows into the
//! kernel and hands over to a front.

mod app;
mod batch;
mod cli;
mod demo;
mod doctor;
mod explain;
mod freeze;
mod hook;
mod judgments;
mod orders;
mod plugin;
mod reload;
mod sessions;
mod status;
mod task;
mod tasks;
mod trust;
mod undo;
mod verify;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use headless::{Console, Style};
pub use kernel;
use kernel::{Catalog, OrFault, Result};
pub use services;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{Cli, Command};

/// The built-in plugins. [`Catalog::with`] adds one of your own.
pub fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    for install in [
        context::install,
        delegate::install,
        e2b::install,
        gates::install,
        guards::install,
        hooks::install,
        judge::install,
        local::install,
        lsp::install,
        models::install,
        script::install,
        ::sessions::install,
        snapshots::install,
        tools::install,
        web_tools::install,
        ::verify::install,
    ] {
        install(&mut catalog);
    }
    catalog
}

/// The whole program. Call it first thing in `main`.
pub fn main(catalog: Catalog) -> ExitCode {
    local::run_keeper_if_asked();
    let cli = Cli::parse();
    let progress = std::io::stderr().is_terminal() || matches!(cli.command, Some(Command::Demo));
    let json = match &cli.command {
        Some(Command::Sessions(args)) => args.json,
        Some(Command::Verify(args)) => args.json,
        Some(Command::Task(args)) => args.json,
        Some(Command::Freeze(args)) => args.json,
        Some(Command::Quarantine(args)) => args.json,
        Some(Command::Status(args)) => args.json,
        Some(Command::Judgments(args)) => args.json,
        Some(Command::Explain(args)) => args.json,
        Some(Command::Plugin(args)) => args.json(),
        Some(Command::Ralph(args)) => args.run.json,
        Some(Command::Workflow(args)) => args.run.json,
        _ => cli.task.run.json,
    };
    let console = Arc::new(Console::new(Style { json, progress }));
    ExitCode::from(run(cli, catalog, &console).unwrap_or_else(|fault| {
        console.fail(&fault);
        if fault.code == cli::USAGE { 2 } else { 1 }
    }))
}

fn run(cli: Cli, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.or_fault("STARTUP", || "cannot start".into())?;
    let code = runtime.block_on(async {
        // Once it is listened for, a limit on file size fails the write instead of killing us.
        let _ = signal(SignalKind::from_raw(libc::SIGXFSZ));
        match cli.command {
            None => task::run(cli.task, catalog, console).await,
            Some(Command::Demo) => demo::run(catalog, console).await,
            Some(Command::Ralph(args)) => orders::ralph(*args, catalog, console).await,
            Some(Command::Workflow(args)) => orders::workflow(*args, catalog, console).await,
            Some(Command::Batch(args)) => batch::run(*args, catalog).await,
            Some(Command::Diff(args)) => undo::diff(args, catalog, console).await,
            Some(Command::Undo(args)) => undo::undo(args, catalog, console).await,
            Some(Command::Redo(layers)) => undo::redo(layers, catalog, console).await,
            Some(Command::Verify(args)) => verify::run(*args, catalog, console).await,
            Some(Command::Task(args)) => tasks::run(*args, catalog, console).await,
            Some(Command::Freeze(args)) => freeze::freeze(args, catalog, console).await,
            Some(Command::Quarantine(args)) => freeze::quarantine(args, catalog, console).await,
            Some(Command::Status(args)) => status::run(args, catalog, console).await,
            Some(Command::Judgments(args)) => judgments::run(args, catalog, console).await,
            Some(Command::Hook(args)) => hook::run(*args, catalog, console).await,
            Some(Command::Explain(args)) => explain::run(args, catalog, console).await,
            Some(Command::Plugin(args)) => plugin::run(args, catalog, console).await,
            Some(Command::Trust(args)) => trust::run(&args, &catalog, console),
            Some(Command::Doctor(args)) => doctor::run(*args, catalog, console).await,
            Some(Command::Sessions(args)) => sessions::run(args, catalog, console).await,
        }
    });
    // A search or a name lookup that was abandoned must not hold up the exit.
    runtime.shutdown_background();
    code
}
