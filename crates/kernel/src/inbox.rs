//! Messages on their way to the model. They are logged when queued, so a crash loses none.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::event::{Deferred, Dropped};
use crate::message::UserMessage;
use crate::{Agent, Event, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// Starts a turn of its own, after the current one.
    Followup,
    /// Enters the next step, and makes sure that there is one.
    Steer,
    /// Enters the next step, whenever that comes.
    Inject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub id: u64,
    pub delivery: Delivery,
    pub message: UserMessage,
}

/// The id of the last message that was urged.
#[derive(Default)]
struct Urgent(Mutex<Option<u64>>);

impl Agent {
    pub fn followup(&self, message: UserMessage) -> Result<u64> {
        self.send(Delivery::Followup, message)
    }

    pub fn steer(&self, message: UserMessage) -> Result<u64> {
        self.send(Delivery::Steer, message)
    }

    pub fn inject(&self, message: UserMessage) -> Result<u64> {
        self.send(Delivery::Inject, message)
    }

    /// Queues a message and returns its id.
    pub fn send(&self, delivery: Delivery, message: UserMessage) -> Result<u64> {
        let id = self.log_at(|id| Event::Queued(Queued { id, delivery, message }))?;
        if delivery != Delivery::Inject {
            self.wake();
        }
        Ok(id)
    }

    /// Makes a queued message a follow-up. It keeps its place, and is never out of the inbox.
    pub fn defer(&self, id: u64) -> Result<()> {
        self.log(Event::Deferred(Deferred { id }))
    }

    /// Cuts the model's reply short while this steering message waits. Calls and children go on.
    pub fn urge(&self, id: u64) {
        *self.local::<Urgent>().0.lock() = Some(id);
        self.activity().send_modify(|_| {});
    }

    pub(crate) async fn urged(&self) {
        let urgent = self.local::<Urgent>();
        let is_waiting = |id| {
            let is_it = |queued: &Queued| queued.id == id && queued.delivery == Delivery::Steer;
            self.state(|state| state.inbox.iter().any(is_it))
        };
        self.await_that(|| urgent.0.lock().is_some_and(is_waiting)).await;
    }

    /// Takes back the queued messages that `unwanted` picks.
    pub fn withdraw(&self, unwanted: impl Fn(&Queued) -> bool) -> Result<()> {
        let ids: Vec<u64> = self.state(|state| {
            state.inbox.iter().filter(|queued| unwanted(queued)).map(|queued| queued.id).collect()
        });
        if ids.is_empty() { Ok(()) } else { self.log(Event::Dropped(Dropped { ids })) }
    }

    pub(crate) fn has_queued(&self, delivery: Delivery) -> bool {
        self.state(|state| state.inbox.iter().any(|queued| queued.delivery == delivery))
    }

    /// What the next step would deliver. It stays queued until it is logged as said.
    pub(crate) fn due(&self, opens_turn: bool) -> Vec<Queued> {
        let mut takes_followup = opens_turn;
        let is_due = |queued: &&Queued| {
            queued.delivery != Delivery::Followup || std::mem::take(&mut takes_followup)
        };
        self.state(|state| state.inbox.iter().filter(is_due).cloned().collect())
    }
}
