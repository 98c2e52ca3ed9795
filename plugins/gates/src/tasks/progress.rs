//! A task's way through its gates: implement, verify, complete.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::event::now;
use kernel::{Agent, Result};
use rust_i18n::t;
use services::{Checks, Receipt, Snapshots};

use super::Tasks;
use super::baseline::{self, Baseline};
use super::board::Board;
use super::evidence::Evidence;
use super::place::Place;
use super::task::{
    Amendment, Author, Brief, State, Task, check_count, checked, refusal, users_own,
};
use crate::tracking;

/// Tasks as one author sees and changes them.
pub struct Desk<'a> {
    pub(super) tasks: Arc<Tasks>,
    pub(super) agent: &'a Agent,
    pub(super) by: Author,
}

impl<'a> Desk<'a> {
    pub fn new(agent: &'a Agent, by: Author) -> Result<Self> {
        Ok(Self { tasks: agent.kernel().service()?, agent, by })
    }

    /// That task, or else the active one.
    pub fn get(&self, id: Option<u64>) -> Result<Task> {
        self.find(&self.tasks.shelf.read(self.agent)?, id).map(|task| self.counted(task))
    }

    /// Oldest first, with the id of the active one.
    pub fn list(&self) -> Result<(Vec<Task>, Option<u64>)> {
        let board = self.tasks.shelf.read(self.agent)?;
        let mut tasks: Vec<_> = board.all().map(|task| self.counted(task)).collect();
        tasks.sort_by_key(Task::id);
        Ok((tasks, board.active().map(Task::id)))
    }

    /// The folder in which the active task was started, if it is still there.
    pub fn folder(&self) -> Result<Option<PathBuf>> {
        let active = self.tasks.active(self.agent)?;
        Ok(active.and_then(|task| task.home(self.agent).canonicalize().ok()))
    }

    pub async fn start(&self, brief: Brief, details: Amendment) -> Result<Task> {
        let (agent, by, locale) = (self.agent, self.by, &self.by.locale());
        let folder = agent.cwd().strip_prefix(Place::of(agent).root).unwrap_or(Path::new(""));
        let mut task = Task {
            goal: checked(&brief.goal, by)?,
            by,
            folder: folder.into(),
            branch: brief.branch.or_else(|| baseline::branch(agent.cwd())),
            depends_on: brief.depends_on,
            started_at: now(),
            ..Task::default()
        };
        check_count(task.depends_on.len(), by)?;
        task.amend(details, by)?;
        task.baseline = Baseline::take(&*self.snapshots()?, agent).await?;
        self.tasks.shelf.change(agent, |board| {
            check_count(board.open.len() + 1, by)?;
            for &id in &task.depends_on {
                match self.find(board, Some(id))?.state {
                    State::Complete => {}
                    State::Aborted => {
                        return Err(refusal(t!("task.aborted", locale = locale, id = id)));
                    }
                    _ => task.waits_for.push(id),
                }
            }
            // Or a new task would be a way out of the user's scope and acceptance commands.
            if let Some(active) = board.active().filter(|active| !may_leave(active, by))
                && !task.waits_for.contains(&active.id)
            {
                return Err(users_own(&format!("task {} as the active one", active.id))
                    .hint(format!("Complete it first, or give `depends_on: [{}]`.", active.id)));
            }
            task.id = board.all().map(Task::id).max().unwrap_or(0) + 1;
            board.open.push(task.clone());
            Ok(task)
        })
    }

    pub fn amend(&self, id: Option<u64>, amendment: Amendment) -> Result<Task> {
        self.change(id, |task| task.amend(amendment, self.by))
    }

    /// Runs the project's checks and the acceptance commands on the files as they are.
    pub async fn verify(&self) -> Result<(Task, Receipt)> {
        let (agent, snapshots, locale) = (self.agent, self.snapshots()?, &self.by.locale());
        let task = self.get(None)?;
        self.tasks.shelf.look_again(agent)?;
        let home = task.home(agent);
        if !home.starts_with(agent.cwd()) {
            return Err(refusal(t!("task.elsewhere", locale = locale, folder = home.display())));
        }
        let work = task.baseline.work(&*snapshots, agent).await?;
        if work.is_complete && snapshots.digest(&work.now)? == task.baseline.content {
            return Err(refusal(t!("task.not_implemented", locale = locale, id = task.id)));
        }
        let words = Vec::from_iter((task.by == Author::User).then(|| task.goal.clone()));
        let checks = agent.kernel().service::<dyn Checks>()?;
        let receipt = checks.verify_work(agent, work.clone(), &words).await?;
        let content = snapshots.digest(&snapshots.work(agent, u64::MAX).await?.now)?;
        let evidence = Evidence::gather(&*snapshots, agent, &task, (&work, content), &receipt)?;
        let verified = self.change(Some(task.id), |now| {
            if (&now.acceptance, &now.scope) != (&task.acceptance, &task.scope) {
                return Err(refusal(t!("task.amended", locale = locale, id = task.id)));
            }
            now.state = if evidence.has_passed() { State::Verified } else { State::Implemented };
            now.failed_verifications += u32::from(!evidence.has_passed());
            now.evidence = Some(evidence);
            Ok(())
        })?;
        Ok((verified, receipt))
    }

    pub async fn complete(&self) -> Result<Task> {
        let (id, locale) = (self.get(None)?.id, &self.by.locale());
        let baseline = Baseline::take(&*self.snapshots()?, self.agent).await?;
        self.tasks.shelf.change(self.agent, |board| {
            let task = self.find_open(board, Some(id))?;
            let evidence = task.evidence.as_ref().filter(|_| task.state == State::Verified);
            let objection = match (evidence, task.blockers.first()) {
                (None, _) => t!("task.not_verified", locale = locale, id = id),
                (Some(evidence), _) if evidence.content != baseline.content => {
                    t!("task.stale", locale = locale, id = id)
                }
                (_, Some(blocker)) => {
                    t!("task.blocked", locale = locale, id = id, text = blocker.text)
                }
                (Some(_), None) => {
                    self.close(task, State::Complete);
                    let task = task.clone();
                    release_waiting(board, id, &baseline);
                    return Ok(task);
                }
            };
            Err(refusal(objection))
        })
    }

    pub fn abort(&self, id: Option<u64>) -> Result<Task> {
        self.change(id, |task| {
            if !may_leave(task, self.by) {
                return Err(users_own(&format!("task {}", task.id)));
            }
            self.close(task, State::Aborted);
            Ok(())
        })
    }

    fn close(&self, task: &mut Task, state: State) {
        *task = Task { state, closed_at: Some(now()), ..self.counted(task) };
        task.baseline = Baseline::default();
    }

    fn change(&self, id: Option<u64>, edit: impl FnOnce(&mut Task) -> Result<()>) -> Result<Task> {
        self.tasks.shelf.change(self.agent, |board| {
            let task = self.find_open(board, id)?;
            edit(task).map(|()| self.counted(task))
        })
    }

    fn find<'b>(&self, board: &'b Board, id: Option<u64>) -> Result<&'b Task> {
        let locale = &self.by.locale();
        match id {
            None => board.active().ok_or_else(|| refusal(t!("task.none", locale = locale))),
            Some(id) => (board.all().find(|task| task.id == id))
                .ok_or_else(|| refusal(t!("task.unknown", locale = locale, id = id))),
        }
    }

    fn find_open<'b>(&self, board: &'b mut Board, id: Option<u64>) -> Result<&'b mut Task> {
        let id = self.find(board, id)?.id;
        (board.open.iter_mut().find(|task| task.id == id))
            .ok_or_else(|| refusal(t!("task.closed", locale = &self.by.locale(), id = id)))
    }

    /// An open task's counts are kept apart, so that counting never has to write the task.
    fn counted(&self, task: &Task) -> Task {
        let live = task.is_open().then(|| tracking::counts_of(self.agent, task.id));
        Task { counts: live.unwrap_or_else(|| task.counts.clone()), ..task.clone() }
    }

    fn snapshots(&self) -> Result<Arc<dyn Snapshots>> {
        self.agent.kernel().service()
    }
}

/// Whether nothing in the task is beyond this author's power to undo.
fn may_leave(task: &Task, by: Author) -> bool {
    let items = task.acceptance.iter().chain(&task.blockers).map(|item| item.by);
    let scope = (!task.scope.globs.is_empty()).then_some(task.scope.by);
    items.chain(scope).chain([task.by]).all(|author| by.may_undo(author))
}

/// A task's own work starts when the last one that it waited for is complete.
fn release_waiting(board: &mut Board, completed: u64, baseline: &Baseline) {
    for task in board.open.iter_mut().filter(|task| task.waits_for.contains(&completed)) {
        task.waits_for.retain(|id| *id != completed);
        (task.baseline, task.started_at) = (baseline.clone(), now());
    }
}
