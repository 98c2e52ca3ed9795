//! Which agent is at which task, and what it has said and spent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kernel::points::Observer;
use kernel::{Agent, AgentOptions, Event, Record, Result, TurnEnding};
use parking_lot::Mutex;
use services::{Archive, Errand, LastWords, Receipt, RequestUsage};

use crate::line::add_costs;

/// What one attempt's sessions have logged.
pub(crate) struct Tally {
    pub(crate) cost: Option<f64>,
    pub(crate) words: LastWords,
    /// Whether its last turn is over, and went well.
    pub(crate) is_complete: bool,
    /// That of its last turn.
    pub(crate) receipt: Option<Receipt>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { cost: Some(0.0), words: LastWords::default(), is_complete: false, receipt: None }
    }
}

impl Tally {
    /// From the logs of a session and of its descendants.
    pub(crate) fn recall(archive: &dyn Archive, session: &str) -> Result<Self> {
        let (mut tally, mut family) = (Self::default(), vec![session.to_owned()]);
        let all = archive.list(None).items;
        while let Some(id) = family.pop() {
            archive.read(&id, &mut |record| {
                tally.add(&record.event, id == session);
                Ok(())
            })?;
            let children = all.iter().filter(|it| it.header.parent_session.as_ref() == Some(&id));
            family.extend(children.map(|child| child.header.id.clone()));
        }
        Ok(tally)
    }

    fn add(&mut self, event: &Event, is_root: bool) {
        if let Some(RequestUsage { usage, .. }) = event.read() {
            self.cost = add_costs(self.cost, usage.cost);
        } else if is_root {
            self.words.hear(event);
            match event {
                Event::TurnStart(_) => (self.is_complete, self.receipt) = (false, None),
                Event::TurnEnd(end) => self.is_complete = end.reason == TurnEnding::Completed,
                _ => self.receipt = event.read().or(self.receipt.take()),
            }
        }
    }
}

pub(crate) struct Post {
    pub(crate) errand: Errand,
    pub(crate) tally: Tally,
}

/// Hands an agent its post as it opens, before any row has looked at it.
#[derive(Default)]
pub(crate) struct Roster(Mutex<HashMap<PathBuf, Post>>);

impl Roster {
    pub(crate) async fn start(
        &self,
        post: Post,
        worktree: &Path,
        resume: Option<String>,
    ) -> Result<Agent> {
        let kernel = post.errand.batch.kernel().clone();
        self.0.lock().insert(worktree.into(), post);
        Agent::start(&kernel, AgentOptions { cwd: worktree.into(), resume, parent: None }).await
    }
}

impl Observer for Roster {
    fn opened(&self, agent: &Agent) {
        let Some(Post { errand, tally }) = self.0.lock().remove(agent.cwd()) else { return };
        errand.give_to(agent);
        *agent.local::<Mutex<Tally>>().lock() = tally;
    }

    fn event(&self, agent: &Agent, record: &Record) {
        agent.root().local::<Mutex<Tally>>().lock().add(&record.event, agent.parent().is_none());
    }
}
