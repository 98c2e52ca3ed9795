//! `jackline sessions`. Its doc comments are the help text.

mod output;
mod table;
mod transcript;

use std::path::Path;
use std::sync::Arc;

use clap::{Args, Subcommand, ValueEnum};
use config::Config;
use headless::Console;
use kernel::event::Position;
use kernel::{Catalog, Fault, Host, Result};
use serde_json::json;
use services::{Archive, ForkPoint, Launch};

use self::output::Output;
use self::transcript::Form;
use crate::app;
use crate::cli::Layers;

/// Only the rows of these plugins are loaded, so that reading a log starts nothing else.
const PERSISTENCE: &str = "session-persistence";

#[derive(Args)]
pub(crate) struct SessionsArgs {
    #[command(subcommand)]
    action: Action,
    /// Print JSON lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// List or search every directory's sessions, not only this one's
    #[arg(long, global = true)]
    all: bool,
    #[command(flatten)]
    layers: Layers,
}

#[derive(Subcommand)]
enum Action {
    /// List sessions, newest first
    List {
        /// Include the sessions of subagents
        #[arg(long)]
        children: bool,
    },
    /// Print a session's conversation, with its steps numbered
    Show {
        /// Any unique start of a session's id
        id: String,
        /// Do not shorten calls, results and news
        #[arg(long)]
        full: bool,
    },
    /// Find a phrase in what was said, called and returned, whatever its case
    Search {
        #[arg(required = true, value_name = "PHRASE")]
        words: Vec<String>,
    },
    /// Copy a session, and print the copy's id. The workspace's files stay as they are
    Fork {
        /// Any unique start of a session's id
        id: String,
        /// Keep only up to the end of this turn or step, as `show` numbers them
        #[arg(long, value_name = "TURN[.STEP]", value_parser = fork_point)]
        at: Option<ForkPoint>,
    },
    /// Print a whole session as a document or as a log
    Export {
        /// Any unique start of a session's id
        id: String,
        #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
        format: Format,
    },
    /// Remove sessions for good, with their children
    Rm {
        /// Any unique start of a session's id
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    #[value(alias = "md")]
    Markdown,
    Jsonl,
}

pub(crate) async fn run(args: SessionsArgs, catalog: Catalog, console: &Console) -> Result<u8> {
    let launch = Arc::new(app::launch_here()?);
    let mut rows = Config::load(&args.layers.sources(), &launch, &catalog)?.rows();
    rows.retain(|row| row.name.starts_with(PERSISTENCE));
    let host = Host::new(catalog);
    host.root().provide(launch.clone())?;
    host.apply(&rows).await?;
    let archive = host.kernel().service::<dyn Archive>()?;

    let (json, all, out) = (args.json, args.all, Output::new());
    let mut desk = Desk { archive: &*archive, launch: &launch, console, out, json, all };
    let outcome = desk.perform(args.action);
    let outcome = outcome.and(desk.out.flush());
    host.shutdown().await?;
    match outcome {
        Err(fault) if fault.code != output::CLOSED => Err(fault),
        _ => Ok(0),
    }
}

struct Desk<'a> {
    archive: &'a dyn Archive,
    launch: &'a Launch,
    console: &'a Console,
    out: Output,
    json: bool,
    all: bool,
}

impl<'a> Desk<'a> {
    fn perform(&mut self, action: Action) -> Result<()> {
        match action {
            Action::List { children } => self.list(children),
            Action::Search { words } => self.search(&words.join(" ")),
            Action::Show { id, .. } if self.json => self.transcribe(&id, Form::Json),
            Action::Show { id, full } => self.transcribe(&id, Form::Terminal { full }),
            Action::Export { id, format } if self.json || format == Format::Jsonl => {
                let damaged = self.archive.export(&id, &mut |line| self.out.json_text(line))?;
                self.mention_damage(damaged)
            }
            Action::Export { id, .. } => self.transcribe(&id, Form::Markdown),
            Action::Fork { id, at } => self.fork(&id, at),
            Action::Rm { ids } => self.remove(&ids),
        }
    }

    fn list(&mut self, children: bool) -> Result<()> {
        let mut listing = self.archive.list(self.scope());
        listing.items.retain(|session| children || session.header.parent_session.is_none());
        let table = table::Table::new(self.launch, listing.items.iter());
        for session in &listing.items {
            if self.json { self.out.json(session) } else { self.out.text(&table.row(session)) }?;
        }
        self.conclude(listing.items.is_empty(), "There are no sessions", &listing.unreadable)
    }

    fn search(&mut self, phrase: &str) -> Result<()> {
        let listing = self.archive.search(self.scope(), phrase)?;
        let table = table::Table::new(self.launch, listing.items.iter().map(|it| &it.session));
        for found in &listing.items {
            if self.json { self.out.json(found) } else { self.out.text(&table.sighting(found)) }?;
        }
        self.conclude(listing.items.is_empty(), "Nothing matches", &listing.unreadable)
    }

    fn transcribe(&mut self, id: &str, form: Form) -> Result<()> {
        let damaged = transcript::write(self.archive, id, form, &mut self.out)?;
        self.mention_damage(damaged)
    }

    fn fork(&mut self, id: &str, at: Option<ForkPoint>) -> Result<()> {
        let copy = self.archive.fork(id, at)?;
        if self.json {
            return self.out.json(&copy);
        }
        self.out.text(&copy.header.id)?;
        self.say(&format!("Go on with it: jackline --session-id {} \"…\"", copy.header.id))
    }

    fn remove(&mut self, ids: &[String]) -> Result<()> {
        // Printing comes last, so that a closed pipe cannot end the work early.
        let mut removed = Vec::new();
        let outcome =
            ids.iter().try_for_each(|id| self.archive.remove(id).map(|ids| removed.extend(ids)));
        let printed = removed.iter().try_for_each(|id| match self.json {
            true => self.out.json(&json!({"removed": id})),
            false => self.out.text(&format!("Removed {id}")),
        });
        outcome.and(printed)
    }

    fn scope(&self) -> Option<&'a Path> {
        (!self.all).then_some(&self.launch.workspace)
    }

    fn conclude(&mut self, is_empty: bool, nothing: &str, unreadable: &[Fault]) -> Result<()> {
        for fault in unreadable {
            let hint = fault.hint.as_deref().unwrap_or_default();
            self.say(format!("Note: {fault}. {hint}").trim_end())?;
        }
        match (is_empty && !self.json, self.all) {
            (false, _) => Ok(()),
            (true, true) => self.say(&format!("{nothing}.")),
            (true, false) => self.say(&format!("{nothing} in this directory. Try --all.")),
        }
    }

    fn mention_damage(&mut self, lines: u64) -> Result<()> {
        match lines {
            0 => Ok(()),
            _ => self.say(&format!("Note: damaged lines that were left out: {lines}.")),
        }
    }

    /// Goes to stderr, after all that was printed so far.
    fn say(&mut self, text: &str) -> Result<()> {
        self.out.flush().map(|()| self.console.say(text))
    }
}

fn fork_point(text: &str) -> Result<ForkPoint, &'static str> {
    let number = |text: &str| text.parse().map_err(|_| "write a turn or a step, such as 2 or 2.14");
    Ok(match text.split_once('.') {
        Some((turn, step)) => {
            ForkPoint::Step(Position { turn: number(turn)?, step: number(step)? })
        }
        None => ForkPoint::Turn(number(text)?),
    })
}
