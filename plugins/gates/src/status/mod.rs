//! `status`: the active gates, what they and the checks have found lately, and what they cost.

mod history;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use kernel::points::{Observer, SessionEnd};
use kernel::{Agent, Command, Context, NoConfig, Plugin, Result, Store, async_trait, need};
use rust_i18n::t;
use serde_json::{Value, json};
use services::Receipt;

use self::history::{Dated, History, Judged, PointTime, Recorder, Run, Skipped};
pub(crate) use self::history::{add_recent, headline, history};
use crate::freeze::Freeze;
use crate::gate::{Gate, GateFinding, Level};
use crate::phrase::Phrase;
use crate::score::Score;
use crate::tasks::place::listed;
use crate::tasks::{Author, Desk, Task};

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
        let findings = findings.iter().map(|Dated { time, what }| {
            json!(Dated { time: *time, what: GateFinding { phrase: None, ..what.clone() } })
        });
        let trend = self.scored.iter().map(|task| {
            let Score { points, known, .. } = Score::of(task, "en");
            json!({"task": task.id, "state": task.state, "points": points, "known": known})
        });
        json!({
            "gates": gates.collect::<Value>(),
            "frozenTo": self.frozen_to,
            "task": self.active.as_ref().map(Task::to_json),
            "verdicts": verdicts,
            "findings": findings.collect::<Value>(),
            "subagents": self.history.subagents,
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
            let receipt = Receipt::new(it.what.verdict, &it.what.reason);
            format!("{}  {}", when(it.time), receipt.conclusion())
        };
        section("status.verdicts", verdicts.iter().map(verdict).collect());
        let finding = |Dated { time, what }: &Dated<GateFinding>| {
            let level = if what.blocked { t!("status.block") } else { t!("status.advise") };
            let message =
                what.phrase.as_ref().map_or_else(|| what.message.clone(), Phrase::for_person);
            format!("{}  {} ({level}): {}", when(*time), what.gate, headline(&message))
        };
        section("status.findings", findings.iter().map(finding).collect());
        section("subagents.title", self.history.subagents.lines());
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
