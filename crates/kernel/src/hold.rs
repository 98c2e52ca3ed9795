//! Background work that a turn waits for. None of it outlives the turn.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Agent, CancellationToken, Delivery};

/// While it lives, the agent's turn does not end. Its work should steer the agent with the outcome,
/// and stop when the turn's cancellation fires.
#[must_use]
pub struct Hold(Agent);

#[derive(Default)]
struct Holds(AtomicUsize);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.local::<Holds>().0.fetch_sub(1, Ordering::Relaxed);
        self.0.activity().send_modify(|_| {});
    }
}

impl Agent {
    pub fn hold(&self) -> Hold {
        self.local::<Holds>().0.fetch_add(1, Ordering::Relaxed);
        Hold(self.clone())
    }

    pub fn is_held(&self) -> bool {
        self.local::<Holds>().0.load(Ordering::Relaxed) > 0
    }

    /// Waits until there is something to say to the model, or no work is left to wait for.
    pub(crate) async fn await_news(&self) {
        self.await_that(|| self.has_queued(Delivery::Steer) || !self.is_held()).await;
    }

    pub(crate) async fn end_held_work(&self, cancel: &CancellationToken) {
        if self.is_held() {
            cancel.cancel();
            self.await_that(|| !self.is_held()).await;
        }
    }

    pub(crate) async fn await_that(&self, holds: impl Fn() -> bool) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.activity().subscribe().wait_for(|_| holds()).await;
    }
}
