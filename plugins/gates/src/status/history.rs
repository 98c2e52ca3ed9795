//! What sessions leave behind for `status`.
//!
//! A session that called a tool leaves one note in the home when it ends. Losing it loses no work,
//! so it waits for no disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernel::points::{self, Observer, SessionEnd};
use kernel::{Agent, Event, Kernel, Point, Record, Result, Service, Storage, async_trait};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use services::{Receipt, Verdict};

use crate::gate::GateFinding;
use crate::subagents::Subagents;
use crate::tasks::place::Place;
use crate::tracking::{self, Counts};

const MAX_RECENT: usize = 10;
const MAX_TASKS_COUNTED: usize = 100;
const MAX_MESSAGE_BYTES: usize = 200;

/// What a project's sessions have left behind. Lists are oldest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct History {
    pub(super) verdicts: Vec<Dated<Judged>>,
    pub(super) findings: Vec<Dated<GateFinding>>,
    pub(super) last_run: Option<Run>,
    pub(super) subagents: Subagents,
    pub(crate) by_task: BTreeMap<u64, Counts>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Dated<T> {
    pub(super) time: u64,
    #[serde(flatten)]
    pub(super) what: T,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Judged {
    pub(super) verdict: Verdict,
    pub(super) reason: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) session: String,
    pub(super) counts: Counts,
    pub(super) points: Vec<PointTime>,
    pub(super) skipped: Vec<Skipped>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PointTime {
    pub(super) point: String,
    /// Listeners heard, all together.
    pub(super) calls: u64,
    pub(super) micros: u64,
    pub(super) slowest: String,
}

/// A listener that failed or timed out.
#[derive(Serialize, Deserialize)]
pub(super) struct Skipped {
    pub(super) point: String,
    pub(super) row: String,
    pub(super) times: u64,
    pub(super) cause: String,
}

/// What the present session has seen.
#[derive(Default)]
struct Live {
    has_called: bool,
    verdicts: Vec<Dated<Judged>>,
    findings: Vec<Dated<GateFinding>>,
}

fn live(agent: &Agent) -> Arc<Mutex<Live>> {
    agent.root().local()
}

pub(super) struct Recorder(pub(super) Storage);

impl Service for Recorder {
    const NAME: &str = "status";
}

/// As of the last session that ended. A note that a power cut damaged counts as none.
pub(crate) fn history(agent: &Agent) -> History {
    let recorder = agent.kernel().service::<Recorder>().ok();
    recorder.and_then(|it| it.0.get(&Place::of(agent).key).ok()?).unwrap_or_default()
}

pub(crate) fn add_recent<T>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    list.extend(more);
    list.drain(..list.len().saturating_sub(MAX_RECENT));
}

/// As much of a finding as a list has room for.
pub(crate) fn headline(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

impl Observer for Recorder {
    fn event(&self, agent: &Agent, Record { time, event, .. }: &Record) {
        let time = *time;
        if let Event::ToolCall(_) = event {
            live(agent).lock().has_called = true;
        } else if let Some(mut what) = event.read::<GateFinding>() {
            tracking::count(agent, |counts| {
                *if what.blocked { &mut counts.blocked } else { &mut counts.advised } += 1;
            });
            what.message = headline(&what.message).into();
            what.phrase = what.phrase.map(|phrase| phrase.clipped(MAX_MESSAGE_BYTES));
            add_recent(&mut live(agent).lock().findings, [Dated { time, what }]);
        } else if let Some(Receipt { verdict, reason, refuted_claims, .. }) = event.read() {
            tracking::count(agent, |counts| {
                counts.refuted += u64::from(!refuted_claims.is_empty())
            });
            let judged = Dated { time, what: Judged { verdict, reason } };
            add_recent(&mut live(agent).lock().verdicts, [judged]);
        }
    }
}

#[async_trait]
impl SessionEnd for Recorder {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        if agent.parent().is_some() || !agent.is_stored() || !live(agent).lock().has_called {
            return Ok(());
        }
        let _lock = self.0.lock()?;
        self.0.jot(&Place::of(agent).key, &History::until_now(agent))
    }
}

impl History {
    pub(super) fn until_now(agent: &Agent) -> Self {
        let (mut history, live) = (history(agent), live(agent));
        let (live, tallies) = (live.lock(), tracking::tallies(agent).lock().clone());
        add_recent(&mut history.verdicts, live.verdicts.iter().cloned());
        add_recent(&mut history.findings, live.findings.iter().cloned());
        history.subagents.add(&Subagents::live(agent).lock());
        for (task, counts) in &tallies.by_task {
            history.by_task.entry(*task).or_default().add(counts);
        }
        while history.by_task.len() > MAX_TASKS_COUNTED {
            history.by_task.pop_first();
        }
        if live.has_called {
            let (session, mut counts) = (agent.root().id().to_owned(), tallies.session);
            let earlier = history.last_run.as_ref().filter(|run| run.session == session);
            earlier.inspect(|run| counts.add(&run.counts));
            let run = Run { session, counts, points: Vec::new(), skipped: Vec::new() };
            history.last_run = Some(run.timed(agent.kernel()));
        }
        history
    }
}

impl Run {
    fn timed(mut self, kernel: &Kernel) -> Self {
        self.time::<dyn points::SessionStart>(kernel);
        self.time::<dyn points::Assemble>(kernel);
        self.time::<dyn points::PreStep>(kernel);
        self.time::<dyn points::Routing>(kernel);
        self.time::<dyn points::RequestError>(kernel);
        self.time::<dyn points::PreExecute>(kernel);
        self.time::<dyn points::Guard>(kernel);
        self.time::<dyn points::Approver>(kernel);
        self.time::<dyn points::PostExecute>(kernel);
        self.time::<dyn points::OnResult>(kernel);
        self.time::<dyn points::TurnStopping>(kernel);
        self
    }

    fn time<P: Point + ?Sized>(&mut self, kernel: &Kernel) {
        let listeners = kernel.all::<P>();
        let tallies: Vec<_> =
            listeners.iter().map(|entry| (&*entry.owner, entry.tally())).collect();
        let heard = tallies.iter().filter(|(_, tally)| tally.calls > 0);
        let Some((slowest, _)) = heard.clone().max_by_key(|(_, tally)| tally.time) else { return };
        self.points.push(PointTime {
            point: P::NAME.into(),
            calls: heard.clone().map(|(_, tally)| tally.calls).sum(),
            micros: heard.clone().map(|(_, tally)| tally.time.as_micros() as u64).sum(),
            slowest: (*slowest).into(),
        });
        self.skipped.extend(heard.filter_map(|(row, tally)| {
            let cause = tally.last_failure.clone()?;
            let cause = kernel.redact(&cause).unwrap_or(cause);
            Some(Skipped {
                point: P::NAME.into(),
                row: (*row).into(),
                times: tally.failures,
                cause,
            })
        }));
    }
}
