//! The `subagent` row: starting children, running them to a report, and the limits on both.
//!
//! A child is open only while it works. Between its turns it is just a log, so any number of
//! settled children cost nothing, and a crash loses none.

mod journal;
mod opening;
mod settling;
mod structured;
mod terms;

use std::sync::Arc;

use kernel::message::{Source, UserMessage};
use kernel::{
    Agent, CancellationToken, Context, Plugin, Result, Service, Store, async_trait, need,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Agents, Brief, Report};

pub(crate) use self::settling::Life;
pub(crate) use self::terms::label_of;

pub(crate) struct Subagents;

/// Whether it tells a child what to do, unlike other news.
fn is_assignment(message: &UserMessage) -> bool {
    match &message.source {
        Source::Plugin(name) => name == Subagents::NAME,
        Source::User => true,
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Children {
    /// How many generations there may be below the root. With 1, children have no children.
    #[schemars(extend("x-project" = "lower"))]
    max_depth: usize,
    /// How many children of one agent work at a time. The others wait.
    #[schemars(extend("x-project" = "lower"))]
    max_active_subagents: usize,
    /// How many children a whole tree may start in one turn of its root.
    #[schemars(extend("x-project" = "lower"))]
    max_subagents: usize,
}

impl Default for Children {
    fn default() -> Self {
        Self { max_depth: 1, max_active_subagents: 8, max_subagents: 1000 }
    }
}

impl Service for Children {
    const NAME: &str = "children";
}

impl Plugin for Subagents {
    const NAME: &str = "subagent";
    const NEEDS: &[&str] = &[need::<dyn Store>()];
    type Config = Children;

    async fn apply(&self, ctx: &Context, children: Children) -> Result<()> {
        terms::enforce(ctx);
        structured::offer(ctx)?;
        let children = Arc::new(children);
        ctx.provide(children.clone())?;
        ctx.provide::<dyn Agents>(children)
    }
}

#[async_trait]
impl Agents for Children {
    async fn run(
        &self,
        parent: &Agent,
        brief: Brief,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        let place = self.place(parent, cancel).await?;
        Ok(settling::see_through(self.open(parent, brief).await?, place, cancel).await)
    }

    async fn run_once(
        &self,
        parent: &Agent,
        journal: &str,
        key: &str,
        brief: Brief,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        journal::Entry::new(parent, journal, key).run(self, brief, cancel).await
    }

    fn forget(&self, parent: &Agent, journal: &str) -> Result<()> {
        journal::forget(parent, journal)
    }

    fn brief(&self, agent: &Agent) -> Option<Brief> {
        terms::Terms::of(agent).map(|terms| terms.brief)
    }

    fn may_delegate(&self, agent: &Agent) -> bool {
        agent.ancestors().count() < self.max_depth
    }
}
