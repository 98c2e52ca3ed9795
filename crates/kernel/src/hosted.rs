//! An agent whose loop runs elsewhere, in another harness.
//!
//! Its driver says when a turn opens, a step passes and the model wants to stop, and listeners are
//! heard as in our own loop. What they say to the model is logged as user messages, for an
//! [`crate::points::Observer`] to pass on.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::activity::Activity;
use crate::event::{Position, TurnEnd, TurnStart};
use crate::message::UserMessage;
use crate::model::Finish;
use crate::points::Stopping;
use crate::turn::{Halt, MAX_SEND_BACKS};
use crate::{Agent, AgentOptions, Delivery, Event, Kernel, Result, TurnEnding};

pub struct Hosted {
    agent: Agent,
    send_backs: AtomicUsize,
}

/// Where a method returns a text, a listener has refused to go on, for that reason.
impl Hosted {
    pub async fn start(kernel: &Kernel, options: AgentOptions) -> Result<Self> {
        let agent = Agent::start_as(kernel, options, Activity::Hosted).await?;
        Ok(Self { agent, send_backs: AtomicUsize::new(0) })
    }

    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    pub async fn open_turn(&self, message: Option<UserMessage>) -> Result<Option<String>> {
        self.end_turn(TurnEnding::Aborted)?;
        message.map(|message| self.agent.followup(message)).transpose()?;
        self.send_backs.store(0, Ordering::Relaxed);
        let turn = self.agent.position().turn + 1;
        self.agent.log(Event::TurnStart(TurnStart { turn }))?;
        self.enter(Some(Position { turn, step: 1 })).await
    }

    /// For a driver that was not told of the turn's start.
    pub async fn ensure_turn(&self) -> Result<()> {
        if self.agent.state(|state| state.turn_open) {
            Ok(())
        } else {
            self.open_turn(None).await.map(drop)
        }
    }

    pub async fn next_step(&self) -> Result<Option<String>> {
        self.ensure_turn().await?;
        let position = self.agent.position();
        self.agent.log(Event::StepEnd(position))?;
        self.enter(Some(Position { step: position.step + 1, ..position })).await
    }

    /// Says what is due without opening a step.
    pub async fn catch_up(&self) -> Result<Option<String>> {
        self.enter(None).await
    }

    /// Ends the turn and returns true, unless a listener sends it back.
    pub async fn try_stop(&self, answer: String) -> Result<bool> {
        self.ensure_turn().await?;
        let may_send_back = self.send_backs.fetch_add(1, Ordering::Relaxed) < MAX_SEND_BACKS;
        self.agent
            .hear_objections(&Stopping { answer, finish: Finish::Stop, may_send_back })
            .await?;
        if may_send_back && self.agent.has_queued(Delivery::Steer) {
            return self.next_step().await.map(|_| false);
        }
        self.end_turn(TurnEnding::Completed).map(|()| true)
    }

    pub async fn close(&self) -> Result<()> {
        self.end_turn(TurnEnding::Aborted)?;
        self.agent.close().await
    }

    async fn enter(&self, opens: Option<Position>) -> Result<Option<String>> {
        match self.agent.enter(opens).await {
            Err(Halt(TurnEnding::Error { error })) => Err(error),
            Err(Halt(TurnEnding::Blocked { reason } | TurnEnding::Stopped { reason })) => {
                Ok(Some(reason))
            }
            Ok(()) | Err(_) => Ok(None),
        }
    }

    fn end_turn(&self, reason: TurnEnding) -> Result<()> {
        let open = self.agent.state(|state| state.turn_open.then_some(state.position.turn));
        open.map_or(Ok(()), |turn| self.agent.log(Event::TurnEnd(TurnEnd { turn, reason })))
    }
}

impl Agent {
    /// Whether another harness runs its loop, and its tools.
    pub fn is_hosted(&self) -> bool {
        matches!(*self.activity().borrow(), Activity::Hosted)
    }
}
