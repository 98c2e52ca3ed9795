//! What changes outside calls while an agent's background jobs run. With no job, it costs nothing.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Agent, Job, Result, ToolContext};
use parking_lot::Mutex;
use services::{Change, Checks, Snapshot, Snapshots};

use super::strays::{cannot_write, only_reads};
use super::{Bounds, Strays, put_back};
use crate::gate::Gate;

const SHELL_JOB: &str = "bash";

/// By gate.
#[derive(Default)]
struct States(Mutex<HashMap<&'static str, State>>);

#[derive(Default)]
struct State {
    /// The files with every change that is accounted for.
    accepted: Option<Snapshot>,
    /// The commands of the jobs that may have written since then, by id.
    suspects: HashMap<String, String>,
    seen: HashSet<String>,
}

pub(super) struct JobWatch<'a> {
    agent: &'a Agent,
    gate: &'static str,
}

impl<'a> JobWatch<'a> {
    pub(super) fn of(agent: &'a Agent, gate: &Gate) -> Self {
        Self { agent, gate: gate.name }
    }

    /// The commands that may have written since the last time. A job that has ended is given once.
    pub(super) fn take_suspects(&self) -> Vec<String> {
        let jobs = self.agent.jobs();
        self.with(|state| {
            state.admit(&jobs);
            if state.suspects.is_empty() {
                state.accepted = None;
            }
            let mut commands: Vec<_> = state.suspects.values().cloned().collect();
            commands.sort_unstable();
            state.suspects.retain(|id, _| jobs.iter().any(|job| job.id() == id && job.is_live()));
            commands
        })
    }

    pub(super) fn forget(&self) {
        self.with(|state| state.accepted = None);
    }

    /// Accepts what a call changed, except for what is about to be put back.
    pub(super) fn after_call(&self, cx: &ToolContext, refused: Option<&Strays>) -> Result<()> {
        let jobs = self.agent.jobs();
        let is_watching = self.with(|state| {
            state.admit(&jobs);
            !state.suspects.is_empty()
        });
        if is_watching
            && !put_back::is_own(&cx.call)
            && let Some(snapshots) = self.snapshots()
            && let Some((before, after)) = snapshots.around(self.agent, &cx.call.id)
        {
            let changes =
                if cannot_write(cx) { Vec::new() } else { snapshots.changes(&before, &after)? };
            let base = self.with(|state| state.accepted.take()).unwrap_or(before);
            self.accept(&*snapshots, (&base, &after), changes, refused)?;
        }
        Ok(())
    }

    /// What has changed out of bounds with no call to account for it.
    pub(super) async fn look(
        &self,
        commands: &[String],
        bounds: &dyn Bounds,
        will_put_back: bool,
    ) -> Result<Option<Strays>> {
        let (agent, Some(snapshots)) = (self.agent, self.snapshots()) else { return Ok(None) };
        let now = snapshots.work(agent, u64::MAX).await?.now;
        let base = self.with(|state| state.accepted.take()).unwrap_or_else(|| now.clone());
        let forbid = |path: &std::path::Path| bounds.forbid(agent, path);
        let mut strays = Strays::between(agent, snapshots.clone(), &base, &now, forbid)?;
        if strays.is_some() && self.are_checks(commands, &base)? {
            strays = None;
        }
        let refused = strays.as_ref().filter(|_| will_put_back);
        self.accept(&*snapshots, (&base, &now), snapshots.changes(&base, &now)?, refused)?;
        Ok(strays)
    }

    /// A refused file keeps its old version here, so one that a job changes again before it can be
    /// put back is found the next time.
    fn accept(
        &self,
        snapshots: &dyn Snapshots,
        (base, newer): (&Snapshot, &Snapshot),
        changes: Vec<Change>,
        refused: Option<&Strays>,
    ) -> Result<()> {
        let refused = refused.map(Strays::restorable).transpose()?.unwrap_or_default();
        let paths = changes.into_iter().map(|change| change.path);
        let paths: Vec<PathBuf> = paths.filter(|path| !refused.contains(&**path)).collect();
        let accepted = snapshots.blend(base, newer, &paths)?;
        self.with(|state| state.accepted = Some(accepted).filter(|_| !state.suspects.is_empty()));
        Ok(())
    }

    fn are_checks(&self, commands: &[String], files: &Snapshot) -> Result<bool> {
        let Ok(checks) = self.agent.kernel().service::<dyn Checks>() else { return Ok(false) };
        commands.iter().try_fold(true, |all, command| {
            Ok(all && checks.is_check(self.agent, files, command, "".as_ref())?)
        })
    }

    fn snapshots(&self) -> Option<Arc<dyn Snapshots>> {
        self.agent.kernel().service().ok()
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(self.agent.local::<States>().0.lock().entry(self.gate).or_default())
    }
}

impl State {
    fn admit(&mut self, jobs: &[Job]) {
        for job in jobs.iter().filter(|job| job.spec().kind == SHELL_JOB) {
            if self.seen.insert(job.id().into()) && !only_reads(&job.spec().label) {
                self.suspects.insert(job.id().into(), job.spec().label.clone());
            }
        }
    }
}
