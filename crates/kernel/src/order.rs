//! A turn in which the user, and not the model, calls one tool.

use parking_lot::Mutex;
use serde_json::Value;

use crate::event::{Position, UserSaid};
use crate::message::{UserMessage, text_of};
use crate::model::Finish;
use crate::points::Stopping;
use crate::turn::Halt;
use crate::{Agent, Call, CancellationToken, Delivery, Event, Fault, Result, TurnEnding};

/// What an order's call has as its parent.
const USER: &str = "user";

pub struct Order {
    pub tool: String,
    pub arguments: Value,
}

#[derive(Default)]
struct Pending(Mutex<Option<Order>>);

impl Call {
    /// Whether the user made it, so that no model waits for its result.
    pub fn is_order(&self) -> bool {
        self.parent.as_deref() == Some(USER)
    }
}

impl Agent {
    /// Starts that turn. `words` say what the user wants of it. Listeners are heard as in any
    /// turn, but none can send it back.
    pub fn order(&self, words: UserMessage, order: Order) -> Result<()> {
        if self.is_running() || self.has_queued(Delivery::Followup) {
            return Err(Fault::new("BUSY", "the agent is at work").hint("Wait, or interrupt it."));
        }
        self.tool(&order.tool)?;
        self.followup(words)?;
        *self.local::<Pending>().0.lock() = Some(order);
        Ok(())
    }

    pub(crate) fn take_order(&self) -> Option<Order> {
        self.local::<Pending>().0.lock().take()
    }

    pub(crate) async fn obey(
        &self,
        Order { tool, arguments }: Order,
        turn: u64,
        cancel: &CancellationToken,
    ) -> Result<TurnEnding, Halt> {
        let position = Position { turn, step: 1 };
        cancel.run_until_cancelled(self.enter(Some(position))).await.ok_or(Halt::ABORTED)??;
        let output = self.call_tool(USER, &tool, &arguments, cancel).await?;
        let text = text_of(&output.content);
        // For a model that is asked to go on from here.
        let message =
            UserMessage::news(&tool, format!("The harness ran `{tool}` for that:\n{text}"));
        self.log(Event::User(UserSaid { message, queued: None }))?;
        self.log(Event::StepEnd(position))?;
        if let Some(code) = output.error.filter(|_| !cancel.is_cancelled()) {
            return Err(Fault::new(code, text.trim_start_matches("Error: ")).into());
        }
        let stopping =
            Stopping { answer: String::new(), finish: Finish::Stop, may_send_back: false };
        cancel
            .run_until_cancelled(self.hear_objections(&stopping))
            .await
            .ok_or(Halt::ABORTED)??;
        Ok(TurnEnding::Completed)
    }
}
