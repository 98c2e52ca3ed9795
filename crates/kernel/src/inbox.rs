//! Messages on their way to the model. They are logged when queued, so a crash loses none.

use serde::{Deserialize, Serialize};

use crate::event::Dropped;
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
