//! `jackline diff`, `undo` and `redo`. The doc comments are the help text.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use config::Config;
use headless::{Console, printable};
use kernel::{Agent, Catalog, Fault, Host, Result};
use services::{ChangeKind, FilePatch, Launch, RecordedStep, Restored, Selection, Undo};
use snapshots::{Workspace, some_of};

use crate::app;
use crate::cli::{Layers, USAGE};

/// Only these plugins' rows are loaded, so that no key is needed and no server starts.
const PLUGINS: [&str; 4] = ["subprocess", "e2b", "sandbox-policy", "snapshots"];

/// The exit code when something could not be put back. As for a run, it calls for a person's look.
const INCOMPLETE: u8 = 4;

const LISTED_CHANGES: usize = 40;
const NAMED_IN_A_STEP: usize = 4;

#[derive(Args)]
pub(crate) struct UndoArgs {
    /// Only these files and folders, in the last turn that changed them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Go back to just before this step, as `jackline diff --list` numbers them
    #[arg(long, value_name = "STEP")]
    to: Option<u64>,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    /// Print only each file's name, and the lines added and removed
    #[arg(long)]
    stat: bool,
    /// Print the turns and steps that changed files here
    #[arg(long, conflicts_with_all = ["stat", "to", "paths"])]
    list: bool,
    #[command(flatten)]
    selection: UndoArgs,
}

pub(crate) async fn undo(args: UndoArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    with_service(&args.layers, catalog, console, async |service, agent, launch| {
        match service.undo(agent, &args.selection(launch)?).await? {
            Some(restored) => report("Undid", "jackline redo", &restored, console),
            None => Err(nothing("undo", launch)),
        }
    })
    .await
}

pub(crate) async fn redo(layers: Layers, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    with_service(&layers, catalog, console, async |service, agent, launch| {
        match service.redo(agent).await? {
            Some(restored) => report("Redid", "jackline undo", &restored, console),
            None => Err(nothing("redo", launch)),
        }
    })
    .await
}

pub(crate) async fn diff(args: DiffArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    with_service(&args.selection.layers, catalog, console, async |service, agent, launch| {
        let text = if args.list {
            list(&service.steps(agent).await?).into_bytes()
        } else {
            let patches = service.diff(agent, &args.selection.selection(launch)?).await?;
            for FilePatch { change, .. } in
                patches.iter().filter(|it| it.text.is_empty() && it.lines.is_none())
            {
                console.say(&format!(
                    "Note: {} changed too, but its content was not saved.",
                    change.path.display()
                ));
            }
            if args.stat {
                stat(&patches).into_bytes()
            } else {
                patches.into_iter().flat_map(|it| it.text).collect()
            }
        };
        if text.is_empty() {
            console.say(
                format!("There are no changes to show. {}", elsewhere(launch).unwrap_or_default())
                    .trim_end(),
            );
        }
        print(&text).map(|()| 0)
    })
    .await
}

async fn with_service(
    layers: &Layers,
    catalog: Catalog,
    console: &Arc<Console>,
    work: impl AsyncFnOnce(&dyn Undo, &Agent, &Launch) -> Result<u8>,
) -> Result<u8> {
    let launch = Arc::new(app::launch_here()?);
    let mut rows = Config::load(&layers.sources(), &launch, &catalog)?.rows();
    rows.retain(|row| PLUGINS.contains(&&*row.name));
    let host = Host::new(catalog);
    host.root().provide(launch.clone())?;
    host.apply(&rows).await?;
    // Only now, since what the rows say as they load is about runs.
    host.root().on::<dyn kernel::points::Observer>(console.clone());
    let agent = Agent::unrecorded(host.kernel(), launch.workspace.clone());
    let outcome = work(&*host.kernel().service::<dyn Undo>()?, &agent, &launch).await;
    host.shutdown().await.and(outcome)
}

impl UndoArgs {
    fn selection(&self, launch: &Launch) -> Result<Selection> {
        let inside = |given: &PathBuf| {
            // By name alone: the path may be gone, or be a link that is itself to be restored.
            let mut path = PathBuf::new();
            for component in launch.workspace.join(given).components() {
                if component == Component::ParentDir {
                    path.pop();
                } else {
                    path.push(component);
                }
            }
            path.strip_prefix(&launch.workspace).map(Path::to_path_buf).map_err(|_| {
                Fault::new(USAGE, format!("{} is outside this directory", given.display()))
                    .hint("Run it in the directory that the task ran in.")
            })
        };
        Ok(Selection {
            from_step: self.to,
            paths: self.paths.iter().map(inside).collect::<Result<_>>()?,
        })
    }
}

fn nothing(verb: &str, launch: &Launch) -> Fault {
    Fault::new("NOTHING_TO_UNDO", format!("there is nothing to {verb} here")).hint(
        elsewhere(launch)
            .unwrap_or_else(|| "`jackline diff --list` shows what was changed.".into()),
    )
}

/// Where the user may have meant, if no task ever ran here.
fn elsewhere(launch: &Launch) -> Option<String> {
    let used =
        launch.workspace.ancestors().find(|folder| Workspace::exists(&launch.home, folder))?;
    (used != launch.workspace)
        .then(|| format!("Tasks have run in {}: try it there.", used.display()))
}

fn report(verb: &str, opposite: &str, restored: &Restored, console: &Console) -> Result<u8> {
    let Restored { turns, changes, left, not_covered } = restored;
    let mut text = match &turns[..] {
        [(session, turn)] => format!("{verb} turn {turn} of session {session}.\n"),
        _ => format!("{verb} {} turns.\n", turns.len()),
    };
    for change in changes.iter().take(LISTED_CHANGES) {
        let done = if change.kind == ChangeKind::Deleted { "removed " } else { "restored" };
        text += &format!("  {done} {}\n", change.path.display());
    }
    if changes.len() > LISTED_CHANGES {
        text += &format!("  and {} more\n", changes.len() - LISTED_CHANGES);
    }
    print(text.as_bytes())?;
    for left in left {
        console.say(&format!("Left {} as it is: {}.", left.path.display(), left.reason));
        left.wanted.iter().for_each(|copy| {
            console.say(&format!("  The earlier version is at {}", copy.display()))
        });
    }
    if !not_covered.is_empty() {
        console.say(&format!(
            "Note: dependency and build folders are not covered: {}.",
            some_of(not_covered, NAMED_IN_A_STEP)
        ));
    }
    console.say(&if changes.is_empty() {
        "No file was changed.".into()
    } else {
        format!("To take this back: {opposite}")
    });
    Ok(if left.is_empty() { 0 } else { INCOMPLETE })
}

fn list(steps: &[RecordedStep]) -> String {
    let mut text = String::new();
    for turn in steps.chunk_by(|one, other| {
        (&one.session, one.position.turn) == (&other.session, other.position.turn)
    }) {
        let RecordedStep { session, position, time, .. } = &turn[0];
        text += &format!(
            "{}  turn {} of session {session}\n",
            humantime::format_rfc3339_seconds(*time),
            position.turn
        );
        for RecordedStep { number, tool, changed, is_undone, .. } in turn {
            let undone = if *is_undone { " (undone)" } else { "" };
            text +=
                &format!("{number:>6}  {tool:<6} {}{undone}\n", some_of(changed, NAMED_IN_A_STEP));
        }
    }
    text
}

fn stat(patches: &[FilePatch]) -> String {
    let line = |FilePatch { change, lines, .. }: &FilePatch| {
        let kind = match change.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Modified => 'M',
            ChangeKind::Deleted => 'D',
        };
        let counts = lines
            .map_or_else(|| "not text".into(), |(added, removed)| format!("+{added} -{removed}"));
        format!("{kind} {}  {counts}\n", change.path.display())
    };
    patches.iter().map(line).collect()
}

/// A pipe gets the exact bytes. A terminal must not obey what is in them.
fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes()),
        false => stdout.write_all(bytes),
    };
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Fault::new("STDOUT", format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
