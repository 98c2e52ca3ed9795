//! What a person types while an agent is at work.

use kernel::message::UserMessage;
use kernel::{Agent, Result, Service};
use tokio::task::JoinHandle;

pub trait Interjections: Send + Sync {
    /// The message is in the agent's inbox when this returns, and is heard once whatever follows.
    /// After an error it is not there.
    fn submit(&self, agent: &Agent, message: UserMessage) -> Result<Interjection>;
}

impl Service for dyn Interjections {
    const NAME: &str = "interjections";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// It enters the next step.
    Steer,
    /// It starts a turn of its own.
    Queue,
    /// It cuts off the model's reply, and steers. Calls that are running finish.
    Interrupt,
}

/// A message on its way. Dropping this changes nothing.
pub struct Interjection {
    /// Its id in the inbox.
    pub id: u64,
    /// By rule.
    pub course: Course,
    /// Gives the course that a judge changed it to.
    pub review: Option<JoinHandle<Option<Course>>>,
}

impl Interjection {
    /// The course, once no judge can change it.
    pub async fn settled(self) -> Course {
        let Some(review) = self.review else { return self.course };
        review.await.ok().flatten().unwrap_or(self.course)
    }
}
