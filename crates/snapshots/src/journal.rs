//! Who changed what: a fold over the store's records, the same in every process.
//!
//! Snapshots are taken under the store's lock, so they form one line. What changed from one to the
//! next belongs to the call that began last among those running, and with none running to the user.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::log::Id;
use crate::tree::{as_bytes, as_path};

/// Whose call it is.
#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Author {
    pub session: Arc<str>,
    pub turn: u64,
    pub step: u64,
    pub tool: Arc<str>,
    /// It runs the project's checks, so the files that it makes are by-products.
    pub is_check: bool,
}

impl Author {
    pub(crate) fn turn(&self) -> (&str, u64) {
        (&self.session, self.turn)
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub(crate) enum Record {
    Began {
        call: Call,
        tree: Id,
    },
    Ended {
        call: u64,
        tree: Id,
    },
    Seen {
        tree: Id,
    },
    /// Written before a restore touches anything.
    Restoring(Restore),
    Restored {
        failed: Vec<Name>,
    },
    /// Starts a log that was rewritten.
    Summary(Journal),
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Call {
    pub(crate) id: u64,
    pub(crate) run: u64,
    /// When it began, in milliseconds since 1970.
    pub(crate) time: u64,
    /// Without one, what it changes cannot be undone.
    pub(crate) author: Option<Author>,
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Step {
    pub(crate) number: u64,
    pub(crate) time: u64,
    pub(crate) author: Author,
    pub(crate) before: Id,
    pub(crate) after: Id,
}

impl Step {
    /// Since 1970.
    pub(crate) fn began(&self) -> Duration {
        Duration::from_millis(self.time)
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Restore {
    pub(crate) id: u64,
    pub(crate) time: u64,
    pub(crate) from: Id,
    pub(crate) to: Id,
    /// The undo that it takes back, if it is a redo.
    pub(crate) redoes: Option<u64>,
    /// The numbers of the steps that it undoes, in order.
    pub(crate) steps: Vec<u64>,
    /// If there are any, it undoes only these paths.
    pub(crate) only: Vec<Name>,
    /// Paths that could not be written, and so are still to be undone.
    pub(crate) failed: Vec<Name>,
    pub(crate) turns: Vec<(String, u64)>,
    /// The paths that it changes, in words.
    pub(crate) summary: String,
    pub(crate) is_redone: bool,
}

impl Restore {
    /// Whether it is an undo that has not been taken back.
    pub(crate) fn stands(&self) -> bool {
        self.redoes.is_none() && !self.is_redone
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.only.is_empty() && self.failed.is_empty()
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        (self.only.is_empty() || self.only.iter().any(|only| path.starts_with(only.path())))
            && !self
                .failed
                .iter()
                .any(|failed| failed.path().starts_with(path) || path.starts_with(failed.path()))
    }
}

/// A path, which need not be UTF-8.
#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Name(Vec<u8>);

impl Name {
    pub(crate) fn path(&self) -> &Path {
        as_path(&self.0)
    }
}

impl From<&PathBuf> for Name {
    fn from(path: &PathBuf) -> Self {
        Self(as_bytes(path).into())
    }
}

#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Journal {
    /// The last snapshot.
    pub(crate) head: Option<Id>,
    pub(crate) running: Vec<Call>,
    /// Only those that changed the tree.
    pub(crate) steps: Vec<Step>,
    pub(crate) last_number: u64,
    pub(crate) restores: Vec<Restore>,
    /// Whether the last of them was cut off.
    pub(crate) is_restoring: bool,
    /// The store's size when it was last rewritten, and the time.
    pub(crate) compacted: (u64, u64),
}

impl Journal {
    pub(crate) fn load(&mut self, record: &[u8]) -> io::Result<()> {
        borsh::from_slice(record).map(|record| self.apply(record))
    }

    pub(crate) fn apply(&mut self, record: Record) {
        match record {
            Record::Began { call, tree } => {
                self.advance(tree);
                self.running.push(call);
            }
            Record::Ended { call, tree } => {
                self.advance(tree);
                self.running.retain(|running| running.id != call);
            }
            Record::Seen { tree } => self.advance(tree),
            Record::Restoring(restore) => {
                let redone =
                    self.restores.iter_mut().filter(|undo| Some(undo.id) == restore.redoes);
                redone.for_each(|undo| undo.is_redone = true);
                self.restores.push(restore);
                self.is_restoring = true;
            }
            Record::Restored { failed } => {
                self.is_restoring = false;
                let Some(restore) = self.restores.last_mut() else { return };
                // A redo that failed in part can be tried again.
                let retried = restore.redoes.filter(|_| !failed.is_empty());
                restore.failed = failed;
                self.restores
                    .iter_mut()
                    .filter(|undo| Some(undo.id) == retried)
                    .for_each(|undo| undo.is_redone = false);
            }
            Record::Summary(journal) => *self = journal,
        }
    }

    fn advance(&mut self, after: Id) {
        if let Some(before) = self.head.replace(after).filter(|before| *before != after)
            && let Some(Call { time, author: Some(author), .. }) = self.running.last()
        {
            let mut author = author.clone();
            if let Some(last) =
                self.steps.last().filter(|last| last.author.session == author.session)
            {
                author.session = last.author.session.clone();
            }
            self.last_number += 1;
            self.steps.push(Step { number: self.last_number, time: *time, author, before, after });
        }
    }

    /// The undos that stand against a step.
    pub(crate) fn undos_of(&self, step: &Step) -> Vec<&Restore> {
        self.restores
            .iter()
            .filter(|undo| undo.stands() && undo.steps.binary_search(&step.number).is_ok())
            .collect()
    }

    /// The steps of which something may not be undone yet.
    pub(crate) fn standing(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| !self.undos_of(step).iter().any(|undo| undo.is_whole()))
    }

    /// Joins steps between which nothing else happened.
    pub(crate) fn spans<'a>(&'a self, steps: impl IntoIterator<Item = &'a Step>) -> Vec<Span<'a>> {
        let mut spans: Vec<Span> = Vec::new();
        for step in steps {
            let undos = self.undos_of(step);
            let ids = |undos: &[&Restore]| undos.iter().map(|undo| undo.id).collect::<Vec<_>>();
            match spans.last_mut() {
                Some(last) if last.after == step.before && ids(&last.undos) == ids(&undos) => {
                    last.after = step.after
                }
                _ => spans.push(Span { before: step.before, after: step.after, undos }),
            }
        }
        spans
    }
}

/// A change from one tree to another, but for what `undos` have already taken back.
pub(crate) struct Span<'a> {
    pub(crate) before: Id,
    pub(crate) after: Id,
    pub(crate) undos: Vec<&'a Restore>,
}

pub(crate) fn seconds_now() -> u64 {
    milliseconds_now() / 1000
}

pub(crate) fn milliseconds_now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
