//! One task, from its claim to its line.
//!
//! A session is noted before it asks the model anything, and a result before its worktree goes.
//! So whenever the process dies, the next run finds the one or the other.

use std::path::Path;

use kernel::message::UserMessage;
use kernel::model::ErrorKind;
use kernel::{Agent, OrFault, Result, TurnEnding};
use parking_lot::Mutex;
use services::{Archive, Checks, Ending, Errand, Outcome, Shortfall};

use crate::Run;
use crate::ledger::{Claim, Progress};
use crate::line::{Line, Standing, add_costs};
use crate::roster::{Post, Tally};
use crate::screen::Finished;
use crate::tasks::Task;

const GO_ON: &str = "The run was cut off. Check the state of the files, and finish the task.";

/// Every other task would fail the same way.
const FATAL: [ErrorKind; 4] =
    [ErrorKind::Auth, ErrorKind::MissingCredential, ErrorKind::NoAdapter, ErrorKind::Quota];

pub(crate) struct Attempts<'a, 'run> {
    pub(crate) run: &'a Run<'run>,
    pub(crate) task: &'a Task,
    /// Stands in the task's own directory, and never acts.
    pub(crate) owner: &'a Agent,
    pub(crate) claim: Claim,
}

impl Attempts<'_, '_> {
    pub(crate) async fn finish(mut self) -> (Line, Finished) {
        let fingerprint = self.task.fingerprint(self.run.standard);
        if self.claim.progress.fingerprint != fingerprint {
            let worktree = self.claim.progress.worktree.take();
            self.claim.progress = Progress { fingerprint, worktree, ..Progress::default() };
        }
        let mut finished = Finished::Earlier;
        loop {
            let Progress { kept, session, .. } = &self.claim.progress;
            let is_enough = |it: &&Line| it.is_verified() || it.attempts >= self.run.attempts;
            let (result, has_session) =
                (kept.as_ref().filter(is_enough).cloned(), session.is_some());
            if !has_session {
                self.drop_worktree().await;
            }
            if let Some(line) = result {
                return (line, finished);
            }
            if let Some(ending) = self.run.halt() {
                return (self.unjudged(ending), Finished::No);
            }
            match self.attempt().await {
                Ok(None) => finished = Finished::Now,
                Ok(Some(line)) => return (line, Finished::No),
                // Ctrl-C also reaches the git that makes a worktree.
                Err(_) if self.run.screen.interrupted.is_cancelled() => {}
                Err(fault) => return (self.unjudged(Ending::Error(fault)), Finished::No),
            }
        }
    }

    /// Gives a line only if the attempt was cut short. A rerun goes on with it.
    async fn attempt(&mut self) -> Result<Option<Line>> {
        let agent = self.open().await?;
        let line = self.work(&agent).await;
        if self.claim.progress.session.is_none() {
            self.drop_worktree().await;
        }
        if let Err(fault) = agent.close().await {
            agent.kernel().notice(&format!("{}: {fault}", self.task.id));
        }
        line
    }

    async fn open(&mut self) -> Result<Agent> {
        let Run { batch, roster, worktrees, .. } = self.run;
        let (original, check) = (self.task.dir.clone(), self.task.check.clone());
        let errand = Errand { batch: batch.clone(), original, check };
        let post = |tally| Post { errand, tally };
        if let Progress { session: Some(session), worktree: Some(folder), .. } =
            &self.claim.progress
            && folder.is_dir()
            && let Ok(tally) = Tally::recall(&*batch.kernel().service::<dyn Archive>()?, session)
        {
            return roster.start(post(tally), folder, Some(session.clone())).await;
        }
        let post = post(Tally::default());
        self.drop_worktree().await;
        let folder = worktrees.copy(self.owner).await?;
        (self.claim.progress.session, self.claim.progress.worktree) = (None, Some(folder.clone()));
        self.claim.save()?;
        roster.start(post, &folder, None).await
    }

    async fn work(&mut self, agent: &Agent) -> Result<Option<Line>> {
        self.claim.progress.session = Some(agent.id().into());
        self.claim.save()?;
        let tally = agent.local::<Mutex<Tally>>();
        let has_answer = || tally.lock().words.is_answer;
        let was_complete = tally.lock().is_complete;
        let ending = if was_complete && has_answer() {
            let receipt = tally.lock().receipt.take();
            if let (Some(receipt), Ok(checks)) = (receipt, agent.kernel().service::<dyn Checks>()) {
                checks.restore(agent, receipt);
            }
            Some(Some(TurnEnding::Completed))
        } else if self.run.screen.interrupted.is_cancelled() {
            None
        } else {
            self.set_going(agent)?;
            self.run.screen.interrupted.run_until_cancelled(agent.idle()).await
        };
        agent.cancel();
        agent.idle().await;
        let ending = ending.map_or(Ending::Interrupted, |it| Ending::of(it, has_answer()));
        if let Ending::Error(fault) = &ending
            && FATAL.iter().any(|kind| kind.code() == fault.code)
        {
            self.run.fatal.get_or_init(|| fault.clone());
        }
        self.settle(agent, Outcome::of(agent, ending).await).await
    }

    async fn settle(&mut self, agent: &Agent, outcome: Outcome) -> Result<Option<Line>> {
        let patch = match outcome.ending {
            Ending::Interrupted => Ok(String::new()),
            _ => self.patch(agent.cwd()).await,
        };
        let (outcome, patch) = match patch {
            Ok(patch) => (outcome, Some(patch)),
            Err(fault) => (Outcome::new(Ending::Error(fault), None), None),
        };
        let is_over = self.is_over(&outcome.ending);
        let has_no_changes = patch.as_deref() == Some("");
        let patch = patch.unwrap_or_default();
        let (cost, session) = (agent.local::<Mutex<Tally>>().lock().cost, Some(agent.id().into()));
        let line = Line { cost, attempts: 1, session, patch, ..Line::new(&self.task.id, &outcome) };
        let line = self.with_earlier(line);
        // An error that cost nothing and left nothing is not worth a worktree.
        let is_void = line.verdict == Standing::Error && cost == Some(0.0) && has_no_changes;
        if !is_over && !is_void {
            return Ok(Some(line));
        }
        let progress = &mut self.claim.progress;
        let session = progress.session.take();
        if is_over {
            progress.kept = Some(match progress.kept.take() {
                Some(best) if best.merit() >= line.merit() => {
                    Line { cost: line.cost, attempts: line.attempts, ..best }
                }
                _ => line.clone(),
            });
        }
        self.claim.save().inspect_err(|_| self.claim.progress.session = session)?;
        Ok((!is_over).then_some(line))
    }

    fn is_over(&self, ending: &Ending) -> bool {
        match ending {
            Ending::Finished => true,
            // The next run has a new total.
            Ending::Stopped(reason) => Shortfall::of(&self.run.batch).as_ref() != Some(reason),
            Ending::Error(_) | Ending::Interrupted => false,
        }
    }

    fn set_going(&self, agent: &Agent) -> Result<()> {
        if agent.state(|state| state.inbox.iter().any(|queued| queued.message.is_human())) {
            agent.wake();
        } else if agent.position().turn == 0 {
            agent.followup(UserMessage::human(&self.task.words))?;
        } else {
            agent.followup(UserMessage::news("batch", GO_ON))?;
        }
        Ok(())
    }

    async fn patch(&self, worktree: &Path) -> Result<String> {
        let file = self.run.worktrees.patch(self.owner, worktree).await.map_err(|mut fault| {
            fault.message += &format!(". The work is in {}", worktree.display());
            fault
        })?;
        std::fs::read_to_string(&file)
            .or_fault("BATCH", || format!("cannot read {}", file.display()))
    }

    /// It may be gone already, and what cannot be removed now is swept up later.
    async fn drop_worktree(&mut self) {
        if let Some(folder) = self.claim.progress.worktree.take() {
            let _ = self.run.worktrees.remove(self.owner, &folder).await;
        }
    }

    fn unjudged(&self, ending: Ending) -> Line {
        let session = self.claim.progress.session.clone();
        self.with_earlier(Line { session, ..Line::new(&self.task.id, &Outcome::new(ending, None)) })
    }

    fn with_earlier(&self, line: Line) -> Line {
        let Some(Line { cost, attempts, .. }) = self.claim.progress.kept else { return line };
        Line { cost: add_costs(cost, line.cost), attempts: attempts + line.attempts, ..line }
    }
}
