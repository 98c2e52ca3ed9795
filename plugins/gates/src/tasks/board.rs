//! A project's tasks in the home.
//!
//! Open tasks have a file to themselves, which exists only while there are some. So a project
//! without a task costs one failed open, however long its history.

use std::sync::Arc;

use kernel::{Agent, Result, Storage};
use parking_lot::Mutex;

use super::place::Place;
use super::task::Task;

const MAX_CLOSED: usize = 200;

pub(super) struct Shelf(pub(super) Storage);

#[derive(Clone, PartialEq)]
pub(super) struct Board {
    /// In the order of starting.
    pub(super) open: Vec<Task>,
    /// In the order of closing.
    pub(super) closed: Vec<Task>,
}

/// An agent's active task, once it has been looked for.
#[derive(Default)]
struct Seen(Mutex<Option<Option<Arc<Task>>>>);

/// The newest that waits for no other.
fn active_of(open: &[Task]) -> Option<&Task> {
    open.iter().rfind(|task| task.waits_for.is_empty())
}

impl Board {
    pub(super) fn active(&self) -> Option<&Task> {
        active_of(&self.open)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Task> {
        self.closed.iter().chain(&self.open)
    }
}

impl Shelf {
    /// As last seen, which costs no read.
    pub(super) fn active(&self, agent: &Agent) -> Result<Option<Arc<Task>>> {
        let seen = agent.local::<Seen>().0.lock().clone();
        seen.map_or_else(|| self.look_again(agent), Ok)
    }

    pub(super) fn look_again(&self, agent: &Agent) -> Result<Option<Arc<Task>>> {
        Ok(note(agent, &self.list(agent, "open")?))
    }

    pub(super) fn read(&self, agent: &Agent) -> Result<Board> {
        let (mut open, closed) = (self.list(agent, "open")?, self.list(agent, "closed")?);
        // A crash between the two writes of `change` leaves a task in both.
        open.retain(|task| closed.iter().all(|other| other.id != task.id));
        Ok(Board { open, closed })
    }

    /// Changes the board as it is now, with other processes kept out. An error changes nothing.
    pub(super) fn change<T>(
        &self,
        agent: &Agent,
        change: impl FnOnce(&mut Board) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.0.lock()?;
        let mut board = self.read(agent)?;
        let outcome = change(&mut board)?;
        let (open, ended): (Vec<_>, Vec<_>) = board.open.into_iter().partition(Task::is_open);
        if !ended.is_empty() {
            board.closed.extend(ended);
            let kept = &board.closed[board.closed.len().saturating_sub(MAX_CLOSED)..];
            self.0.set(&key(agent, "closed"), &kept)?;
        }
        if open.is_empty() {
            self.0.remove(&key(agent, "open"))?;
        } else {
            self.0.set(&key(agent, "open"), &open)?;
        }
        note(agent, &open);
        Ok(outcome)
    }

    fn list(&self, agent: &Agent, which: &str) -> Result<Vec<Task>> {
        let list = self.0.get(&key(agent, which));
        let list =
            list.map_err(|fault| fault.hint("Mend that file, or remove it to start afresh."));
        list.map(Option::unwrap_or_default)
    }
}

fn key(agent: &Agent, which: &str) -> String {
    format!("{}-{which}", Place::of(agent).key)
}

fn note(agent: &Agent, open: &[Task]) -> Option<Arc<Task>> {
    let (seen, now) = (agent.local::<Seen>(), active_of(open));
    let mut seen = seen.0.lock();
    // An unchanged task keeps its compiled scope.
    let same = seen.take().flatten().filter(|old| Some(&**old) == now);
    seen.insert(same.or_else(|| now.cloned().map(Arc::new))).clone()
}
