//! Gates that look at what a call did to files, whichever tool or script it used.
//!
//! Each is an [`Inspector`]. They share one [`Edit`] per call, and report only what it introduced.

mod assertions;
mod compile;
mod conventions;
mod data;
mod edit;
mod markdown;
mod nudge;
mod parse;
mod problem;
#[cfg(test)]
mod tests;
mod workflow;
mod yaml;

use std::marker::PhantomData;
use std::sync::Arc;

use kernel::points::{PostExecute, Review};
use kernel::{Catalog, Context, Output, Plugin, Result, Terms, ToolContext, async_trait};

pub(crate) use self::edit::{Edit, is_by_model};
pub(crate) use self::nudge::runs_tests;
pub(crate) use crate::gate::Advising;
use crate::gate::{Concern, Gate, Level};

pub(crate) fn install(catalog: &mut Catalog) {
    catalog
        .add(Row::<assertions::AssertionCheck>(PhantomData))
        .add(Row::<conventions::Conventions>(PhantomData))
        .add(Row::<markdown::DocLint>(PhantomData))
        .add(Row::<nudge::TestNudge>(PhantomData))
        .add(Row::<parse::SyntaxCheck>(PhantomData))
        .add(Row::<workflow::WorkflowGuard>(PhantomData))
        .add(compile::AutoCompile);
}

#[async_trait]
trait Inspector: Send + Sync + 'static {
    const NAME: &str;

    /// What is wrong with a call that changed files.
    async fn inspect(&self, gate: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>>;

    /// Hears of every call of the model's that could have changed files, after `inspect`.
    fn called(&self, _cx: &ToolContext) -> Result<()> {
        Ok(())
    }
}

struct Finding {
    /// The same for the same fault, on whatever line.
    topic: String,
    concern: Concern,
}

/// The row of an inspector that needs no settings.
struct Row<I>(PhantomData<I>);

impl<I: Inspector + Default> Plugin for Row<I> {
    const NAME: &str = I::NAME;
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        listen(ctx, config.level, Terms::ADVISORY, I::default());
        Ok(())
    }
}

fn listen<I: Inspector>(ctx: &Context, level: Level, terms: Terms, inspector: I) {
    if let Some(gate) = Gate::open(ctx, I::NAME, level) {
        ctx.on_terms::<dyn PostExecute>(terms, Arc::new(Listener { gate, inspector }));
    }
}

struct Listener<I> {
    gate: Gate,
    inspector: I,
}

#[async_trait]
impl<I: Inspector> PostExecute for Listener<I> {
    async fn review(&self, cx: &ToolContext, _: &mut Output) -> Result<Review> {
        if !cx.call.effect.is_external() || !is_by_model(cx) {
            return Ok(Review::Accept);
        }
        let finding = match Edit::of(cx)? {
            Some(edit) => self.inspector.inspect(&self.gate, cx, &edit).await?,
            None => None,
        };
        self.inspector.called(cx)?;
        finding.map_or(Ok(Review::Accept), |it| self.gate.after(&cx.agent, &it.topic, &it.concern))
    }
}
