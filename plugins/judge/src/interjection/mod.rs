//! The `interjection-routing` row: when a message that is typed during a run gets heard.
//!
//! The message goes into the inbox by rule, at once. A judge can only change how that one entry is
//! delivered, while it is still there, so nothing that befalls the judge can lose or delay it.

mod cues;

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::{Agent, Context, Delivery, Plugin, Result};
use serde_json::json;
use services::{Course, Inquiry, Interjection, Interjections, Judge, Question};

use crate::evidence;
use crate::ledger::{self, Fact};
use crate::switch::{self, Switch};

const MAX_MESSAGE_BYTES: usize = 8 * 1024;
const THRESHOLD: f64 = 0.7;

const COURSES: [(Course, &str, &str); 3] = [
    (Course::Steer, "steer", "It corrects, adds to or asks about the work under way."),
    (Course::Queue, "queue", "It is a separate task, which can wait until this one is done."),
    (Course::Interrupt, "interrupt", "The work under way is wrong or unwanted, and must stop now."),
];

pub(crate) struct InterjectionRouting;

impl Plugin for InterjectionRouting {
    const NAME: &str = "interjection-routing";
    type Config = Switch;

    async fn apply(&self, ctx: &Context, config: Switch) -> Result<()> {
        ctx.provide::<dyn Interjections>(Arc::new(config))
    }
}

impl Interjections for Switch {
    fn submit(&self, agent: &Agent, message: UserMessage) -> Result<Interjection> {
        let text = message.text();
        let ruled = if agent.is_running() { cues::course_of(&text) } else { Some(Course::Queue) };
        let course = ruled.unwrap_or(Course::Steer);
        let delivery = if course == Course::Queue { Delivery::Followup } else { Delivery::Steer };
        let id = agent.send(delivery, message)?;
        if course == Course::Interrupt {
            agent.urge(id);
        }
        let judge = switch::judge(agent, self.judged && ruled.is_none() && !text.trim().is_empty());
        let review = judge.map(|judge| tokio::spawn(review(judge, agent.clone(), id, text)));
        Ok(Interjection { id, course, review })
    }
}

async fn review(judge: Arc<dyn Judge>, agent: Agent, id: u64, text: String) -> Option<Course> {
    let turn = agent.position().turn;
    let question = Question::Choice {
        instructions: "A user typed `message` while an agent was working on `request`. How should \
                       it reach the agent?"
            .into(),
        options: COURSES.map(|(_, name, meaning)| (name.into(), meaning.into())).into(),
    };
    let state = json!({
        "request": evidence::shown_request(&agent, &evidence::requests(&agent)),
        "message": evidence::excerpt(&agent, &text, MAX_MESSAGE_BYTES),
    });
    let feature = InterjectionRouting::NAME;
    let inquiry = Inquiry { feature, state, questions: vec![question], deadline: None };
    let judgment = judge.ask(&agent, inquiry).await?;
    let is_likely = |name| judgment.opinions.iter().any(|it| it.probability(name) >= THRESHOLD);
    let chosen = COURSES.into_iter().find(|(_, name, _)| is_likely(name));
    let is_waiting = agent.state(|state| {
        state.position.turn == turn && state.inbox.iter().any(|queued| queued.id == id)
    });
    let (course, reason) = match chosen {
        None => (None, "no course is likely enough"),
        Some(_) if !is_waiting => (None, "the message had gone ahead"),
        Some((course, name, _)) => (Some(course), name),
    };
    let adoption = Fact::Adoption { is_adopted: course.is_some(), reason: reason.into() };
    ledger::record(&agent, &judgment.id, adoption).ok()?;
    match course? {
        Course::Steer => {}
        Course::Queue => agent.defer(id).ok()?,
        Course::Interrupt => agent.urge(id),
    }
    course
}
