//! `/forge-status`, and the record of runs that it shows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::{Agent, Command, Result, async_trait};
use rust_i18n::t;

use super::Forge;
use super::roster::{Group, ROSTER};
use crate::event::Event;
use crate::runner::Failure;

const RUNS_KEPT: usize = 50;

/// One run of one group.
pub(super) struct GroupRun {
    pub group: &'static Group,
    pub time: Duration,
    pub blocker: Option<&'static str>,
    pub fell_back: Option<Failure>,
    /// The hooks that failed open.
    pub lost: Vec<(&'static str, Failure)>,
}

#[derive(Default)]
pub(super) struct History {
    recent: VecDeque<GroupRun>,
    times: BTreeMap<Event, Times>,
}

#[derive(Default)]
struct Times {
    runs: u32,
    total: Duration,
    longest: Duration,
}

impl History {
    pub fn add(&mut self, run: GroupRun) {
        let times = self.times.entry(run.group.event).or_default();
        times.runs += 1;
        times.total += run.time;
        times.longest = times.longest.max(run.time);
        self.recent.truncate(RUNS_KEPT - 1);
        self.recent.push_front(run);
    }
}

pub(super) struct Status(pub Arc<Forge>);

#[async_trait]
impl Command for Status {
    fn name(&self) -> &str {
        "forge-status"
    }

    fn description(&self) -> &str {
        "Show whether Forge works, its hooks and their recent runs"
    }

    async fn run(&self, _: &Agent, _: &str) -> Result<String> {
        let Self(forge) = self;
        let locale = &forge.locale();
        let wants_batches = forge.wants_batches();
        let state = forge.state.lock();
        let probe = match &state.probe {
            None => t!("status.not_probed", locale = locale),
            Some(Ok(version)) => t!("status.probe_ok", locale = locale, version = version),
            Some(Err(it)) => {
                t!("status.probe_failed", locale = locale, cause = it.describe(locale))
            }
        };
        let dispatch = match (wants_batches, state.batching.is_struck_out) {
            (true, false) => t!("status.batched", locale = locale),
            (true, true) => t!("status.struck_out", locale = locale),
            (false, _) => t!("status.one_by_one", locale = locale),
        };
        let head = t!(
            "status.head",
            locale = locale,
            program = forge.program,
            probe = probe,
            dispatch = dispatch
        );
        let mut lines = vec![head.into_owned(), t!("status.groups", locale = locale).into()];
        for (index, group) in ROSTER.iter().enumerate() {
            let is_held = state.batching.is_held(index, Instant::now());
            let held = if is_held { t!("status.held", locale = locale) } else { "".into() };
            lines.push(format!("  {}: {}{held}", label(group), group.hooks.replace(' ', ", ")));
        }
        if state.history.recent.is_empty() {
            return Ok(lines.join("\n"));
        }
        lines.push(t!("status.times", locale = locale).into());
        lines.extend(state.history.times.iter().map(|(event, Times { runs, total, longest })| {
            format!(
                "  {event}: {runs}, {} ms, {} ms",
                (*total / *runs).as_millis(),
                longest.as_millis()
            )
        }));
        lines.push(t!("status.recent", locale = locale).into());
        lines.extend(state.history.recent.iter().map(|run| describe(run, locale)));
        Ok(lines.join("\n"))
    }
}

fn label(group: &Group) -> String {
    format!("{} {}", group.event, group.matcher).trim_end().into()
}

fn describe(run: &GroupRun, locale: &str) -> String {
    let mut parts = vec![format!("  {}: {} ms", label(run.group), run.time.as_millis()).into()];
    parts.extend(run.blocker.map(|hook| t!("status.blocked", locale = locale, hook = hook)));
    parts.extend(
        run.fell_back
            .iter()
            .map(|it| t!("status.fell_back", locale = locale, cause = it.describe(locale))),
    );
    parts.extend(run.lost.iter().map(|(hook, it)| {
        t!("forge.lost", locale = locale, hook = hook, cause = it.describe(locale))
    }));
    parts.join("; ")
}
