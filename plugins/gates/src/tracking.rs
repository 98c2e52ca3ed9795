//! `tool-track` and `failure-track`: counts by session and by task.
//!
//! They are kept in memory, and `status` writes them once, when the session ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernel::points::{Decision, OnResult, PreExecute};
use kernel::{Agent, Catalog, Context, Output, Plugin, Result, Terms, ToolContext, async_trait};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use services::{ShellResult, ToolMode};

use crate::edits::Advising;
use crate::gate::Gate;
use crate::status;
use crate::tasks::active;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Counts {
    /// By tool.
    pub(crate) calls: BTreeMap<String, u64>,
    /// By tool: errors, and commands that did not exit with 0.
    pub(crate) failures: BTreeMap<String, u64>,
    pub(crate) advised: u64,
    pub(crate) blocked: u64,
    /// Stops at which the answer claimed what was not so.
    pub(crate) refuted: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, other: &Self) {
        for (own, more) in [(&mut self.calls, &other.calls), (&mut self.failures, &other.failures)]
        {
            more.iter().for_each(|(tool, count)| *own.entry(tool.clone()).or_default() += count);
        }
        self.advised += other.advised;
        self.blocked += other.blocked;
        self.refuted += other.refuted;
    }

    pub(crate) fn text(&self, locale: &str) -> String {
        let (calls, failures) =
            (self.calls.values().sum::<u64>(), self.failures.values().sum::<u64>());
        let Self { advised, blocked, .. } = self;
        rust_i18n::t!(
            "status.counts",
            locale = locale,
            calls = calls,
            failures = failures,
            advised = advised,
            blocked = blocked
        )
        .into()
    }
}

/// What a root agent and its children have done since it started.
#[derive(Clone, Default)]
pub(crate) struct Tallies {
    pub(crate) session: Counts,
    pub(crate) by_task: BTreeMap<u64, Counts>,
}

pub(crate) fn tallies(agent: &Agent) -> Arc<Mutex<Tallies>> {
    agent.root().local()
}

/// Counts for the session and for the active task.
pub(crate) fn count(agent: &Agent, add: impl Fn(&mut Counts)) {
    let (task, tallies) = (active(agent).ok().flatten(), tallies(agent));
    let mut tallies = tallies.lock();
    add(&mut tallies.session);
    if let Some(task) = task {
        add(tallies.by_task.entry(task.id).or_default());
    }
}

/// In this session and in those that have ended.
pub(crate) fn counts_of(agent: &Agent, task: u64) -> Counts {
    let mut counts = status::history(agent).by_task.remove(&task).unwrap_or_default();
    tallies(agent).lock().by_task.get(&task).inspect(|live| counts.add(live));
    counts
}

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(Track(Calls)).add(Track(Failures));
}

/// Which of the model's calls a row counts, and where.
trait Counter: Copy + Send + Sync + 'static {
    const NAME: &str;

    fn includes(self, output: &Output) -> bool;

    fn by_tool(self, counts: &mut Counts) -> &mut BTreeMap<String, u64>;
}

#[derive(Clone, Copy)]
struct Calls;

impl Counter for Calls {
    const NAME: &str = "tool-track";

    fn includes(self, _: &Output) -> bool {
        true
    }

    fn by_tool(self, counts: &mut Counts) -> &mut BTreeMap<String, u64> {
        &mut counts.calls
    }
}

#[derive(Clone, Copy)]
struct Failures;

impl Counter for Failures {
    const NAME: &str = "failure-track";

    fn includes(self, output: &Output) -> bool {
        let has_failed = output.error.is_some()
            || output.value::<ShellResult>().is_some_and(|shell| shell.exit_code != Some(0));
        has_failed && !output.was_denied
    }

    fn by_tool(self, counts: &mut Counts) -> &mut BTreeMap<String, u64> {
        &mut counts.failures
    }
}

struct Track<C>(C);

impl<C: Counter> Plugin for Track<C> {
    const NAME: &str = C::NAME;
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if Gate::open(ctx, C::NAME, config.level).is_some() {
            ctx.on_terms::<dyn PreExecute>(Terms::ADVISORY, Arc::new(Self(self.0)));
            ctx.on::<dyn OnResult>(Arc::new(Self(self.0)));
        }
        Ok(())
    }
}

/// The id of an agent's latest `run_code`. The calls of that script are the model's own.
#[derive(Default)]
struct Script(Mutex<Option<String>>);

#[async_trait]
impl<C: Counter> PreExecute for Track<C> {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        if cx.call.name == ToolMode::RUN_CODE {
            *cx.agent.local::<Script>().0.lock() = Some(cx.call.id.clone());
        }
        Ok(Decision::Allow)
    }
}

#[async_trait]
impl<C: Counter> OnResult for Track<C> {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let parent = &cx.call.parent;
        let is_models = parent.is_none() || *parent == *cx.agent.local::<Script>().0.lock();
        if is_models && self.0.includes(output) {
            let tool = &cx.call.name;
            count(&cx.agent, |counts| {
                *self.0.by_tool(counts).entry(tool.clone()).or_default() += 1
            });
        }
        Ok(())
    }
}
