//! `tool-track` and `failure-track`: counts by session and by task.
//!
//! They are kept in memory, and `status` writes them once, when the session ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernel::points::OnResult;
use kernel::{Agent, Context, Output, Plugin, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use services::ShellResult;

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

pub(crate) struct ToolTrack;

impl Plugin for ToolTrack {
    const NAME: &str = "tool-track";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if Gate::open(ctx, Self::NAME, config.level).is_some() {
            ctx.on::<dyn OnResult>(Arc::new(Self));
        }
        Ok(())
    }
}

#[async_trait]
impl OnResult for ToolTrack {
    async fn observe(&self, cx: &ToolContext, _: &Output) -> Result<()> {
        if cx.call.parent.is_none() {
            count(&cx.agent, |counts| *counts.calls.entry(cx.call.name.clone()).or_default() += 1);
        }
        Ok(())
    }
}

pub(crate) struct FailureTrack;

impl Plugin for FailureTrack {
    const NAME: &str = "failure-track";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if Gate::open(ctx, Self::NAME, config.level).is_some() {
            ctx.on::<dyn OnResult>(Arc::new(Self));
        }
        Ok(())
    }
}

#[async_trait]
impl OnResult for FailureTrack {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let has_failed = output.error.is_some()
            || output.value::<ShellResult>().is_some_and(|shell| shell.exit_code != Some(0));
        if has_failed && !output.was_denied && cx.call.parent.is_none() {
            let tool = &cx.call.name;
            count(&cx.agent, |counts| *counts.failures.entry(tool.clone()).or_default() += 1);
        }
        Ok(())
    }
}
