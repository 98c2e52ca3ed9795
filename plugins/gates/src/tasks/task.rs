//! A task, and the rules by which it may be changed.
//!
//! What the user set, only the user takes away.

use std::borrow::Cow;
use std::path::PathBuf;

use kernel::{Fault, Result};
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::evidence::Evidence;
use super::scope::Scope;
use crate::tracking::Counts;

/// The model is told the whole task again after each compaction, so it has to stay small.
const MAX_TEXT_BYTES: usize = 2000;
const MAX_ITEMS: usize = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    #[default]
    User,
    Model,
}

impl Author {
    /// The language in which they are answered.
    pub(crate) fn locale(self) -> String {
        match self {
            Self::User => rust_i18n::locale().to_string(),
            Self::Model => "en".into(),
        }
    }

    pub(super) fn may_undo(self, other: Self) -> bool {
        self == Self::User || other == Self::Model
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub(crate) id: u64,
    pub(crate) goal: String,
    pub(crate) by: Author,
    pub(crate) state: State,
    /// Where it was started, relative to the project. Scope and commands start from here.
    pub(crate) folder: PathBuf,
    pub(crate) branch: Option<String>,
    pub(crate) scope: Scope,
    pub(crate) acceptance: Vec<Item>,
    pub(crate) depends_on: Vec<u64>,
    /// Those of `depends_on` that are not complete.
    pub(crate) waits_for: Vec<u64>,
    pub(crate) decisions: Vec<Item>,
    pub(crate) blockers: Vec<Item>,
    /// Milliseconds since the Unix epoch.
    pub(crate) started_at: u64,
    pub(crate) closed_at: Option<u64>,
    pub(crate) failed_verifications: u32,
    pub(crate) baseline: Baseline,
    /// What the last verification saw.
    pub(crate) evidence: Option<Evidence>,
    pub(crate) counts: Counts,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    #[default]
    Started,
    Implemented,
    Verified,
    Complete,
    Aborted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Item {
    pub(crate) text: String,
    pub(crate) by: Author,
}

/// What is needed to start a task, beside an [`Amendment`].
#[derive(Debug, Default)]
pub struct Brief {
    pub goal: String,
    /// By default, the one that is checked out.
    pub branch: Option<String>,
    pub depends_on: Vec<u64>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Amendment {
    /// Globs of the files to change. They replace the present ones.
    pub scope: Vec<String>,
    /// Acceptance commands to add: `command`, or `command :: text that it must print`.
    pub accept: Vec<String>,
    /// Decisions to record.
    pub decisions: Vec<String>,
    /// What stands in the way. A task with a blocker cannot be completed.
    pub blockers: Vec<String>,
    /// The exact text of acceptance commands or blockers of your own, to remove.
    pub remove: Vec<String>,
}

impl Task {
    pub fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub(crate) fn gates_passed(&self) -> u32 {
        match (self.state, &self.evidence) {
            (State::Complete, _) => 3,
            (State::Verified, _) => 2,
            (State::Implemented, _) | (State::Aborted, Some(_)) => 1,
            (State::Started | State::Aborted, _) => 0,
        }
    }

    pub(crate) fn has_models_command(&self, command: &str) -> bool {
        let mut own = self.acceptance.iter().filter(|item| item.by == Author::Model);
        own.any(|item| split_acceptance(&item.text).0 == command)
    }

    /// On an error the task is half changed, and must not be kept.
    pub(super) fn amend(&mut self, amendment: Amendment, by: Author) -> Result<()> {
        let Amendment { scope, accept, decisions, blockers, remove } = amendment;
        let (locale, demands) = (&by.locale(), (self.scope.clone(), self.acceptance.clone()));
        if !scope.is_empty() {
            if !self.scope.globs.is_empty() && !by.may_undo(self.scope.by) {
                return Err(users_own("the scope"));
            }
            check_count(scope.len(), by)?;
            let globs = scope.iter().map(|glob| checked(glob, by)).collect::<Result<_>>()?;
            self.scope = Scope::new(globs, by)?;
        }
        for text in remove {
            self.remove(text.trim(), by)?;
        }
        if let Some(empty) = accept.iter().find(|text| split_acceptance(text).0.is_empty()) {
            return Err(refusal(t!("task.no_command", locale = locale, text = empty)));
        }
        add(&mut self.acceptance, &accept, by)?;
        add(&mut self.decisions, &decisions, by)?;
        add(&mut self.blockers, &blockers, by)?;
        if self.state == State::Verified && demands != (self.scope.clone(), self.acceptance.clone())
        {
            self.state = State::Implemented;
        }
        Ok(())
    }

    fn remove(&mut self, text: &str, by: Author) -> Result<()> {
        let find = |items: &[Item]| items.iter().position(|item| item.text == text);
        let removed = match (find(&self.acceptance), find(&self.blockers)) {
            (Some(index), _) => {
                add(
                    &mut self.decisions,
                    &[format!("Dropped the acceptance command `{text}`")],
                    by,
                )?;
                self.acceptance.remove(index)
            }
            (None, Some(index)) => self.blockers.remove(index),
            (None, None) => {
                return Err(refusal(t!("task.no_item", locale = &by.locale(), text = text)));
            }
        };
        if by.may_undo(removed.by) { Ok(()) } else { Err(users_own(&format!("`{text}`"))) }
    }
}

/// The command and what it must print. `::` needs spaces round it, as it is common in test names.
pub(super) fn split_acceptance(text: &str) -> (&str, Option<&str>) {
    match text.split_once(" :: ") {
        Some((command, expected)) => (command.trim(), Some(expected.trim())),
        None if text.trim_start().starts_with(":: ") => ("", None),
        None => (text.trim().trim_end_matches(" ::"), None),
    }
}

fn add(items: &mut Vec<Item>, texts: &[String], by: Author) -> Result<()> {
    for text in texts {
        let text = checked(text, by)?;
        match items.iter_mut().find(|item| item.text == text) {
            Some(same) if by == Author::User => same.by = by,
            Some(_) => {}
            None => items.push(Item { text, by }),
        }
        check_count(items.len(), by)?;
    }
    Ok(())
}

pub(super) fn checked(text: &str, by: Author) -> Result<String> {
    match text.trim() {
        text if (1..=MAX_TEXT_BYTES).contains(&text.len()) => Ok(text.into()),
        _ => Err(refusal(t!("task.bad_text", locale = &by.locale(), most = MAX_TEXT_BYTES))),
    }
}

pub(super) fn check_count(count: usize, by: Author) -> Result<()> {
    if count <= MAX_ITEMS {
        return Ok(());
    }
    Err(refusal(t!("task.too_many", locale = &by.locale(), most = MAX_ITEMS)))
}

/// A message's second line is its hint.
pub(crate) fn refusal(text: Cow<'_, str>) -> Fault {
    match text.rsplit_once('\n') {
        Some((message, hint)) => Fault::new("TASK", message).hint(hint),
        None => Fault::new("TASK", text),
    }
}

pub(super) fn users_own(what: &str) -> Fault {
    Fault::new("TASK", format!("the user set {what}, so only the user can change it"))
        .hint("Work within it. If it is wrong, record a blocker and say so in your answer.")
}
