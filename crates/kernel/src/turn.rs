//! The agent loop. A step is one reply and its tool calls; a turn is a run of steps.

use std::ops::ControlFlow;

use crate::event::{Position, TurnEnd, TurnStart, UserSaid};
use crate::listener::contain;
use crate::message::{ToolResult, UserMessage};
use crate::model::Finish;
use crate::points::{PreStep, StepDecision, StopDecision, Stopping, TurnOver, TurnStopping};
use crate::{Agent, CancellationToken, Delivery, Event, Fault, Result, TurnEnding};

/// How often listeners may send one turn back, all together.
pub(crate) const MAX_SEND_BACKS: usize = 8;

/// An early end of the turn.
pub(crate) struct Halt(pub(crate) TurnEnding);

impl Halt {
    pub(crate) const ABORTED: Self = Self(TurnEnding::Aborted);
}

impl From<Fault> for Halt {
    fn from(error: Fault) -> Self {
        Self(TurnEnding::Error { error })
    }
}

impl Agent {
    pub(crate) async fn run_turn(&self, cancel: &CancellationToken) -> Result<TurnEnding> {
        let turn = self.position().turn + 1;
        self.log(Event::TurnStart(TurnStart { turn }))?;
        let steps = contain(async {
            Ok(match self.take_order() {
                Some(order) => self.obey(order, turn, cancel).await,
                None => self.run_steps(turn, cancel).await,
            })
        });
        let steps = steps.await;
        self.end_held_work(cancel).await;
        let reason = steps.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(|halt| halt.0);
        let mut reason = self.stopped_or(reason);
        for listener in self.kernel().all::<dyn TurnOver>().iter() {
            if let Err(error) = listener.consult(listener.over(self)).await {
                reason = TurnEnding::Error { error };
            }
        }
        self.kernel().redactor().ending(&mut reason);
        self.close_open_calls()?;
        self.log(Event::TurnEnd(TurnEnd { turn, reason: reason.clone() }))?;
        self.sync()?;
        Ok(reason)
    }

    async fn run_steps(&self, turn: u64, cancel: &CancellationToken) -> Result<TurnEnding, Halt> {
        let mut send_backs = 0;
        let mut position = Position { turn, step: 0 };
        loop {
            position.step += 1;
            cancel.run_until_cancelled(self.enter(Some(position))).await.ok_or(Halt::ABORTED)??;
            let flow = self.step(cancel).await?;
            self.log(Event::StepEnd(position))?;
            let ControlFlow::Break((answer, finish)) = flow else { continue };
            cancel.run_until_cancelled(self.await_news()).await;
            if self.has_queued(Delivery::Steer) && !cancel.is_cancelled() {
                continue;
            }
            let stopping = Stopping { answer, finish, may_send_back: send_backs < MAX_SEND_BACKS };
            cancel
                .run_until_cancelled(self.hear_objections(&stopping))
                .await
                .ok_or(Halt::ABORTED)??;
            if !(stopping.may_send_back && self.has_queued(Delivery::Steer)) {
                return Ok(match finish {
                    Finish::MaxTokens => TurnEnding::MaxTokens,
                    Finish::Stop | Finish::Interrupted => TurnEnding::Completed,
                });
            }
            send_backs += 1;
        }
    }

    /// Runs `agent/pre-step`, then says what is due to the model. A retry opens no step.
    pub(crate) async fn enter(&self, opens: Option<Position>) -> Result<(), Halt> {
        self.kernel().settled().await;
        self.prompt().await?;
        let due = self.due(opens.is_some_and(|position| position.step == 1));
        let mut incoming: Vec<UserMessage> =
            due.iter().map(|queued| queued.message.clone()).collect();
        for listener in self.kernel().all::<dyn PreStep>().iter() {
            match listener.consult(listener.decide(self, &incoming)).await? {
                None | Some(StepDecision::Enter) => {}
                Some(StepDecision::Add(message)) => incoming.push(message),
                Some(StepDecision::Stop(reason)) => {
                    return Err(Halt(TurnEnding::Stopped { reason }));
                }
                Some(StepDecision::Reject(reason)) => {
                    self.withdraw(|queued| {
                        queued.delivery != Delivery::Inject && due.contains(queued)
                    })?;
                    return Err(Halt(TurnEnding::Blocked { reason }));
                }
            }
        }
        if let Some(position) = opens {
            self.log(Event::StepStart(position))?;
        }
        for (index, message) in incoming.into_iter().enumerate() {
            let queued = due.get(index).map(|queued| queued.id);
            self.log(Event::User(UserSaid { message, queued }))?;
        }
        Ok(())
    }

    /// Gets a reply and runs its calls. Breaks with the answer when the model wants to stop.
    async fn step(
        &self,
        cancel: &CancellationToken,
    ) -> Result<ControlFlow<(String, Finish)>, Halt> {
        let reply = self.next_reply(cancel).await?;
        let calls: Vec<_> = reply.message.calls().cloned().collect();
        let stops = match reply.finish {
            _ if calls.is_empty() => true,
            Finish::Stop => self.run_calls(calls, cancel).await?,
            Finish::MaxTokens | Finish::Interrupted => {
                let cut = Fault::new(
                    "REPLY_CUT",
                    "your reply hit the output limit, so nothing in it was run",
                )
                .hint("Send it again in smaller pieces.");
                for call in calls {
                    self.log(Event::ToolResult(ToolResult::failed(call.id, &cut)))?;
                }
                false
            }
        };
        Ok(if stops {
            ControlFlow::Break((reply.message.text(), reply.finish))
        } else {
            ControlFlow::Continue(())
        })
    }

    pub(crate) async fn hear_objections(&self, stopping: &Stopping) -> Result<()> {
        for listener in self.kernel().all::<dyn TurnStopping>().iter() {
            if let Some(StopDecision::SendBack(message)) =
                listener.consult(listener.decide(self, stopping)).await?
                && stopping.may_send_back
            {
                self.steer(message)?;
            }
        }
        if stopping.may_send_back {
            return Ok(());
        }
        // A listener that steers by itself must not get round the cap by starting a new turn.
        self.withdraw(|queued| queued.delivery == Delivery::Steer && !queued.message.is_human())
    }
}
