//! `status`: the active gates, what they and the checks have found lately, and what they cost.
//!
//! A session that called a tool leaves one note in the home when it ends. Losing it loses no work,
//! so it waits for no disk.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use kernel::points::{self, Observer, SessionEnd};
use kernel::{
    Agent, Command, Context, Event, Kernel, NoConfig, Plugin, Point, Record, Result, Service,
    Storage, Store, async_trait, need,
};
use parking_lot::Mutex;
use rust_i18n::t;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{GateFinding, Receipt, Verdict};

use crate::freeze::Freeze;
use crate::gate::{Gate, Level};
use crate::score::Score;
use crate::tasks::place::{Place, listed};
use crate::tasks::{Author, Desk, Task};
use crate::tracking::{self, Counts};

const MAX_RECENT: usize = 10;
const MAX_TASKS_COUNTED: usize = 100;
const MAX_MESSAGE_BYTES: usize = 200;

pub(crate) struct StatusPlugin;

impl Plugin for StatusPlugin {
    const NAME: &str = "status";
    const NEEDS: &[&str] = &[need::<dyn Store>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let recorder = Arc::new(Recorder(ctx.storage()?));
        ctx.on::<dyn Observer>(recorder.clone());
        ctx.on::<dyn SessionEnd>(recorder.clone());
        ctx.command(StatusCommand);
        ctx.provide(recorder)
    }
}

/// What a project's sessions have left behind. Lists are oldest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct History {
    verdicts: Vec<Dated<Judged>>,
    findings: Vec<Dated<GateFinding>>,
    last_run: Option<Run>,
    pub(crate) by_task: BTreeMap<u64, Counts>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Dated<T> {
    time: u64,
    #[serde(flatten)]
    what: T,
}

#[derive(Clone, Serialize, Deserialize)]
struct Judged {
    verdict: Verdict,
    reason: String,
}

#[derive(Serialize, Deserialize)]
struct Run {
    session: String,
    counts: Counts,
    points: Vec<PointTime>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize, Deserialize)]
struct PointTime {
    point: String,
    /// Listeners heard, all together.
    calls: u64,
    micros: u64,
    slowest: String,
}

/// A listener that failed or timed out.
#[derive(Serialize, Deserialize)]
struct Skipped {
    point: String,
    row: String,
    times: u64,
    cause: String,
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

struct Recorder(Storage);

impl Service for Recorder {
    const NAME: &str = "status";
}

/// As of the last session that ended. A note that a power cut damaged counts as none.
pub(crate) fn history(agent: &Agent) -> History {
    let recorder = agent.kernel().service::<Recorder>().ok();
    recorder.and_then(|it| it.0.get(&Place::of(agent).key).ok()?).unwrap_or_default()
}

fn add_recent<T>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    list.extend(more);
    list.drain(..list.len().saturating_sub(MAX_RECENT));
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
            what.message = what.message.lines().next().unwrap_or_default().into();
            what.message.truncate(what.message.floor_char_boundary(MAX_MESSAGE_BYTES));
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
    fn until_now(agent: &Agent) -> Self {
        let (mut history, live) = (history(agent), live(agent));
        let (live, tallies) = (live.lock(), tracking::tallies(agent).lock().clone());
        add_recent(&mut history.verdicts, live.verdicts.iter().cloned());
        add_recent(&mut history.findings, live.findings.iter().cloned());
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

pub struct Status {
    gates: Vec<(&'static str, Level)>,
    frozen_to: Vec<std::path::PathBuf>,
    active: Option<Task>,
    /// The tasks that were closed last, oldest first.
    scored: Vec<Task>,
    history: History,
}

impl Status {
    pub fn of(agent: &Agent) -> Result<Self> {
        let desk = Desk::new(agent, Author::User).ok();
        let (mut tasks, active) = desk.map(|desk| desk.list()).transpose()?.unwrap_or_default();
        let active = tasks.iter().find(|task| Some(task.id) == active).cloned();
        tasks.retain(|task| !task.is_open() && task.evidence.is_some());
        tasks.sort_by_key(|task| task.closed_at);
        let mut scored = Vec::new();
        add_recent(&mut scored, tasks);
        Ok(Self {
            gates: agent
                .kernel()
                .all::<Gate>()
                .iter()
                .map(|gate| (gate.name, gate.level))
                .collect(),
            frozen_to: Freeze::of(agent).map_or(Ok(Vec::new()), |freeze| freeze.paths(agent))?,
            active,
            scored,
            history: History::until_now(agent),
        })
    }

    pub fn to_json(&self) -> Value {
        let History { verdicts, findings, last_run, .. } = &self.history;
        let gates = self.gates.iter().map(|(name, level)| json!({"name": name, "level": level}));
        let trend = self.scored.iter().map(|task| {
            let Score { points, known, .. } = Score::of(task, "en");
            json!({"task": task.id, "state": task.state, "points": points, "known": known})
        });
        json!({
            "gates": gates.collect::<Value>(),
            "frozenTo": self.frozen_to,
            "task": self.active.as_ref().map(Task::to_json),
            "verdicts": verdicts,
            "findings": findings,
            "lastRun": last_run,
            "trend": trend.collect::<Value>(),
        })
    }

    pub fn text(&self) -> String {
        let (History { verdicts, findings, last_run, .. }, locale) =
            (&self.history, &Author::User.locale());
        let mut text = Vec::new();
        let mut section = |title: &str, lines: Vec<String>| {
            text.extend((!lines.is_empty()).then(|| format!("{}:", t!(title))));
            text.extend(lines.iter().map(|line| format!("  {line}")));
        };
        let at = |level, label: &str| {
            let names = self.gates.iter().filter(|gate| gate.1 == level).map(|gate| gate.0);
            let names = names.collect::<Vec<_>>().join(", ");
            (!names.is_empty()).then(|| format!("{}: {names}", t!(label)))
        };
        let gates = [at(Level::Block, "status.block"), at(Level::Advise, "status.advise")];
        section("status.gates", gates.into_iter().flatten().collect());
        let frozen = (!self.frozen_to.is_empty()).then(|| listed(&self.frozen_to));
        section("status.frozen", Vec::from_iter(frozen));
        section("status.task", self.active.iter().map(|task| task.summary(Author::User)).collect());
        let verdict = |it: &Dated<Judged>| {
            format!("{}  {}: {}", when(it.time), it.what.verdict, it.what.reason)
        };
        section("status.verdicts", verdicts.iter().map(verdict).collect());
        let finding = |Dated { time, what }: &Dated<GateFinding>| {
            let level = if what.blocked { t!("status.block") } else { t!("status.advise") };
            format!("{}  {} ({level}): {}", when(*time), what.gate, what.message)
        };
        section("status.findings", findings.iter().map(finding).collect());
        if let Some(Run { session, counts, points, skipped }) = last_run {
            section("status.last_run", vec![format!("{session}: {}", counts.text(locale))]);
            let point = |PointTime { point, calls, micros, slowest }: &PointTime| {
                let time = format!("{point:<22} {:>9.3} ms", *micros as f64 / 1000.0);
                t!("status.point", time = time, calls = calls, slowest = slowest).into_owned()
            };
            section("status.points", points.iter().map(point).collect());
            let skip = |Skipped { point, row, times, cause }: &Skipped| {
                format!("{row} ({point}) ×{times}: {cause}")
            };
            section("status.skipped", skipped.iter().map(skip).collect());
        }
        section(
            "status.trend",
            self.scored.iter().map(|task| task.summary(Author::User)).collect(),
        );
        text.join("\n")
    }
}

/// Milliseconds since the Unix epoch, as a date and time in UTC.
pub(crate) fn when(time: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(time)).to_string()
}

struct StatusCommand;

#[async_trait]
impl Command for StatusCommand {
    fn name(&self) -> &str {
        "status"
    }

    fn description(&self) -> &str {
        "Show the gates, recent verdicts, time per point and the trend of scores."
    }

    async fn run(&self, agent: &Agent, _: &str) -> Result<String> {
        Ok(Status::of(agent)?.text())
    }
}
