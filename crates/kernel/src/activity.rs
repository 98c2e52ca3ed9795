//! When an agent runs: waking, idling, cancelling and closing.

use crate::points::SessionEnd;
use crate::{Agent, CancellationToken, Delivery, Queued, Result, TurnEnding};

pub(crate) enum Activity {
    /// With the ending of the last turn, if this agent has run one.
    Idle(Option<TurnEnding>),
    Running {
        cancel: CancellationToken,
        woken: bool,
        stop_reason: Option<String>,
    },
    /// Its turns are run elsewhere, so nothing wakes it.
    Hosted,
    Closed,
}

impl Agent {
    /// Makes sure that what is queued gets its turn.
    pub fn wake(&self) {
        self.activity().send_modify(|activity| match activity {
            Activity::Idle(_) => *activity = self.spawn_turn(),
            Activity::Running { woken, .. } => *woken = true,
            Activity::Hosted | Activity::Closed => {}
        });
    }

    /// Runs one turn, then the next if there is input for it. After a turn that did not complete,
    /// only input that came during it counts: old input would fail the same way for ever.
    /// Only a person overrules a stop.
    async fn drive(self, cancel: CancellationToken) {
        let ending =
            self.run_turn(&cancel).await.unwrap_or_else(|error| TurnEnding::Error { error });
        let is_stopped = matches!(ending, TurnEnding::Stopped { .. });
        let is_input = |queued: &Queued| {
            queued.delivery != Delivery::Inject && (!is_stopped || queued.message.is_human())
        };
        let has_input = || self.state(|state| state.inbox.iter().any(is_input));
        self.activity().send_modify(|activity| {
            let Activity::Running { woken, .. } = *activity else { return };
            *activity = if (woken || ending == TurnEnding::Completed) && has_input() {
                self.spawn_turn()
            } else {
                Activity::Idle(Some(ending))
            };
        });
    }

    fn spawn_turn(&self) -> Activity {
        let cancel = CancellationToken::new();
        tokio::spawn(self.clone().drive(cancel.clone()));
        Activity::Running { cancel, woken: false, stop_reason: None }
    }

    pub fn is_running(&self) -> bool {
        matches!(*self.activity().borrow(), Activity::Running { .. })
    }

    /// Waits until no turn is running or due, and says how the last one ended.
    pub async fn idle(&self) -> Option<TurnEnding> {
        let mut changes = self.activity().subscribe();
        let activity =
            changes.wait_for(|activity| !matches!(activity, Activity::Running { .. })).await;
        match &*activity.ok()? {
            Activity::Idle(ending) => ending.clone(),
            Activity::Running { .. } | Activity::Hosted | Activity::Closed => None,
        }
    }

    /// Ends the current turn, here and in all children. What is queued waits for the next wake.
    pub fn cancel(&self) {
        self.halt(None);
    }

    /// Like [`Agent::cancel`], but the turn ends as stopped, for this reason.
    pub fn stop(&self, reason: impl AsRef<str>) {
        self.halt(Some(reason.as_ref()));
    }

    fn halt(&self, reason: Option<&str>) {
        self.activity().send_modify(|activity| {
            if let Activity::Running { cancel, woken, stop_reason } = activity {
                cancel.cancel();
                *woken = false;
                *stop_reason = stop_reason.take().or(reason.map(Into::into));
            }
        });
        self.children().iter().for_each(|child| child.halt(reason));
    }

    pub(crate) fn stopped_or(&self, ending: TurnEnding) -> TurnEnding {
        match (&*self.activity().borrow(), ending) {
            (Activity::Running { stop_reason: Some(reason), .. }, TurnEnding::Aborted) => {
                TurnEnding::Stopped { reason: reason.clone() }
            }
            (_, ending) => ending,
        }
    }

    /// Ends the turn, the children and the jobs, and takes no more turns.
    pub async fn close(&self) -> Result<()> {
        while self.is_running() {
            self.cancel();
            self.idle().await;
        }
        if matches!(self.activity().send_replace(Activity::Closed), Activity::Closed) {
            return Ok(());
        }
        // One failure must not leave the rest open.
        let mut outcome = Ok(());
        for child in self.children() {
            outcome = outcome.and(Box::pin(child.close()).await);
        }
        self.kernel().end_jobs(|job| job.is_owned_by(self)).await;
        self.kernel().0.agents.lock().retain(|agent| agent.id() != self.id());
        for listener in self.kernel().all::<dyn SessionEnd>().iter() {
            outcome = outcome.and(listener.consult(listener.ending(self)).await.map(drop));
        }
        outcome
    }
}
