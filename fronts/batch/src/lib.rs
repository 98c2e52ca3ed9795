//! Many tasks at once, each a root agent in a worktree of its own.
//!
//! One JSON line for each goes to stdout, and all else to stderr. The budget and the pace of
//! requests are rows' business: they learn of the batch through [`services::Errand`].

mod attempts;
mod ledger;
mod line;
mod roster;
mod screen;
mod tasks;

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use kernel::points::Observer;
use kernel::{Agent, Context, Fault, Kernel, Result};
use parking_lot::Mutex;
use serde_json::Value;
use services::{Ending, Launch, Outcome, Shortfall, Worktrees};

use crate::attempts::Attempts;
use crate::ledger::Ledger;
use crate::line::Line;
use crate::roster::Roster;
use crate::screen::{Finished, Screen};
use crate::tasks::Task;
pub use crate::tasks::{Shard, Tasks};

rust_i18n::i18n!("locales", fallback = "en");

/// Between looks at tasks that another run is working on.
const CLAIM_WAIT: Duration = Duration::from_millis(50);

pub struct Batch {
    kernel: Kernel,
    tasks: Tasks,
    screen: Arc<Screen>,
    roster: Arc<Roster>,
}

impl Batch {
    /// Attach it before rows load, so that their notices reach the person.
    pub fn attach(ctx: &Context, tasks: Tasks) -> Self {
        let (screen, roster) = (Arc::new(Screen::new(tasks.list.len())), Arc::<Roster>::default());
        ctx.on_first::<dyn Observer>(kernel::Terms::ADVISORY, roster.clone());
        ctx.on::<dyn Observer>(screen.clone());
        Self { kernel: ctx.kernel().clone(), tasks, screen, roster }
    }

    /// Returns the exit code. A result is reused only under the `standard` that it was judged by.
    pub async fn run(&self, jobs: u32, attempts: u32, standard: &Value) -> Result<u8> {
        let Self { kernel, tasks, screen, roster } = self;
        let launch = kernel.service::<Launch>()?;
        services::cancel_on_signal(&screen.interrupted)?;
        let mut owners = HashMap::new();
        for Task { dir, .. } in &tasks.list {
            let owner = || (Agent::unrecorded(kernel, dir.clone()), 0);
            owners.entry(&**dir).or_insert_with(owner).1 += 1;
        }
        let run = Run {
            batch: Agent::unrecorded(kernel, launch.workspace.clone()),
            worktrees: kernel.service()?,
            ledger: Ledger::open(&launch.home, &tasks.file)?,
            screen,
            roster,
            standard,
            attempts,
            queue: Mutex::new(tasks.list.iter().collect()),
            owners: Mutex::new(owners),
            fatal: OnceLock::new(),
        };
        screen.start();
        join_all((0..tasks.list.len().min(jobs as usize)).map(|_| run.work())).await;
        if let Some(fault) = run.fatal.get() {
            let hint = fault.hint.as_deref().unwrap_or_default();
            kernel.notice(format!("{fault}. {hint}").trim_end());
        }
        screen.finish()
    }
}

struct Run<'a> {
    /// Holds what the tasks share.
    batch: Agent,
    worktrees: Arc<dyn Worktrees>,
    ledger: Ledger,
    screen: &'a Screen,
    roster: &'a Roster,
    standard: &'a Value,
    attempts: u32,
    queue: Mutex<VecDeque<&'a Task>>,
    /// An agent in each directory that worktrees are made of, and how many tasks still need it.
    owners: Mutex<HashMap<&'a Path, (Agent, usize)>>,
    /// An error after which no task is worth starting.
    fatal: OnceLock<Fault>,
}

impl<'a> Run<'a> {
    async fn work(&self) {
        while let Some(task) = self.next() {
            let owner = self.owners.lock()[&*task.dir].0.clone();
            let unjudged =
                |ending| (Line::new(&task.id, &Outcome::new(ending, None)), Finished::No);
            let (line, finished) = match (self.ledger.claim(&task.id), self.halt()) {
                (Ok(Some(claim)), _) => {
                    Attempts { run: self, task, owner: &owner, claim }.finish().await
                }
                (Ok(None), None) => {
                    self.queue.lock().push_back(task);
                    tokio::time::sleep(CLAIM_WAIT).await;
                    continue;
                }
                (Ok(None), Some(ending)) => unjudged(ending),
                (Err(fault), _) => unjudged(Ending::Error(fault)),
            };
            self.screen.print(&line, finished);
            if self.was_last_in(&task.dir) {
                // That ends the watch on its directory, and no result depends on it.
                let _ = owner.close().await;
            }
        }
    }

    fn next(&self) -> Option<&'a Task> {
        self.queue.lock().pop_front()
    }

    fn was_last_in(&self, dir: &Path) -> bool {
        self.owners.lock().get_mut(dir).is_some_and(|(_, left)| {
            *left -= 1;
            *left == 0
        })
    }

    /// Why no further attempt starts.
    fn halt(&self) -> Option<Ending> {
        if self.screen.interrupted.is_cancelled() {
            return Some(Ending::Interrupted);
        }
        let shortfall = Shortfall::of(&self.batch).map(Ending::Stopped);
        shortfall.or_else(|| self.fatal.get().cloned().map(Ending::Error))
    }
}
