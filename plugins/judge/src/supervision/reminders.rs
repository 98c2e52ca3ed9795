//! Reminders that a judge works out in the background.
//!
//! One enters the next step that happens anyway, unless it is stale by then. The same words are
//! quoted once for each request.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use kernel::event::Position;
use kernel::message::UserMessage;
use kernel::points::{PreStep, SessionEnd, StepDecision};
use kernel::{Agent, Context, Job, JobEnd, JobSpec, JobStatus, Result, Terms, async_trait};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::adopt;
use crate::evidence;

const MAX_UNDER_WAY: usize = 4;
const MAX_AGE_IN_STEPS: u64 = 12;
const MAX_QUOTES: usize = 3;

pub(super) struct Reminder {
    /// The judgment's.
    pub(super) id: String,
    pub(super) lead: String,
    pub(super) quotes: Vec<String>,
}

/// What was quoted for one request. It is kept in the session.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Told {
    request: u64,
    quotes: Vec<u64>,
}

impl Told {
    pub(super) fn of(agent: &Agent, row: &str) -> Self {
        let request = digest(&evidence::assignment(agent));
        let told = agent.recall::<Self>(row, "told").filter(|told| told.request == request);
        told.unwrap_or(Self { request, quotes: Vec::new() })
    }

    pub(super) fn has(&self, quote: &str) -> bool {
        self.quotes.contains(&digest(quote))
    }

    pub(super) fn add(mut self, agent: &Agent, row: &str, quotes: &[String]) -> Result<()> {
        self.quotes.extend(quotes.iter().map(digest));
        agent.remember(row, "told", &self)
    }
}

fn digest(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) struct Reminders {
    ctx: Context,
    row: &'static str,
}

/// One row's, for one agent.
#[derive(Default)]
struct Tray {
    jobs: Vec<Job>,
    /// Each with the request and the step that it is about.
    ready: Vec<(Reminder, u64, Position)>,
}

fn tray<T>(agent: &Agent, row: &'static str, with: impl FnOnce(&mut Tray) -> T) -> T {
    with(agent.local::<Mutex<HashMap<&str, Tray>>>().lock().entry(row).or_default())
}

impl Reminders {
    pub(super) fn open(ctx: &Context, row: &'static str) -> Arc<Self> {
        let reminders = Arc::new(Self { ctx: ctx.clone(), row });
        ctx.on_terms::<dyn PreStep>(Terms::ADVISORY, reminders.clone());
        ctx.on::<dyn SessionEnd>(reminders.clone());
        reminders
    }

    /// While the judge is far behind, the work is dropped.
    pub(super) fn start(
        &self,
        agent: &Agent,
        work: impl Future<Output = Result<Option<Reminder>>> + Send + 'static,
    ) -> Result<()> {
        let row = self.row;
        let under_way = tray(agent, row, |tray| {
            tray.jobs.retain(Job::is_live);
            tray.jobs.len()
        });
        if under_way >= MAX_UNDER_WAY {
            return Ok(());
        }
        let (request, position) = (digest(&evidence::assignment(agent)), agent.position());
        let about = agent.clone();
        // It has no owner, since an owner would see it among its jobs.
        let spec = JobSpec { kind: row, label: row.into(), owner: None };
        let job = self.ctx.start_job(spec, |job| async move {
            let done = job.cancellation().run_until_cancelled(work).await;
            if let Some(reminder) = done.transpose()?.flatten() {
                tray(&about, row, |tray| tray.ready.push((reminder, request, position)));
            }
            Ok(JobEnd { status: JobStatus::Completed, detail: None })
        })?;
        tray(agent, row, |tray| tray.jobs.push(job));
        Ok(())
    }
}

#[async_trait]
impl PreStep for Reminders {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let ready = tray(agent, self.row, |tray| std::mem::take(&mut tray.ready));
        let mut news = Vec::new();
        for (Reminder { id, lead, mut quotes }, request, then) in ready {
            let (told, now) = (Told::of(agent, self.row), agent.position());
            let is_stale = request != told.request
                || incoming.iter().any(UserMessage::is_human)
                || (then.turn, then.step + MAX_AGE_IN_STEPS) < (now.turn, now.step);
            quotes.retain(|quote| !told.has(quote));
            quotes.truncate(MAX_QUOTES);
            if is_stale {
                adopt(agent, &id, false, "stale: the work or the request has moved on")?;
            } else if quotes.is_empty() {
                adopt(agent, &id, false, "nothing new to remind of")?;
            } else {
                adopt(agent, &id, true, "reminded")?;
                told.add(agent, self.row, &quotes)?;
                news.push(format!("[{}] {lead}\n- {}", self.row, quotes.join("\n- ")));
            }
        }
        if news.is_empty() {
            return Ok(StepDecision::Enter);
        }
        Ok(StepDecision::Add(UserMessage::news(self.row, news.join("\n"))))
    }
}

#[async_trait]
impl SessionEnd for Reminders {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        // A job holds the agent, and so the lock on its log.
        for job in tray(agent, self.row, |tray| std::mem::take(&mut tray.jobs)) {
            job.cancellation().cancel();
            job.finished().await;
        }
        let ready = tray(agent, self.row, |tray| std::mem::take(&mut tray.ready));
        ready.iter().try_for_each(|(it, ..)| adopt(agent, &it.id, false, "stale: no step followed"))
    }
}
