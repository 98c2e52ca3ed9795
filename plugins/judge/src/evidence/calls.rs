//! The latest commands and writes, and how each ended. Their output is not kept.
//!
//! They are a ring in the session, so a step logs one entry however many came before.

use std::sync::Arc;

use kernel::points::OnResult;
use kernel::{Agent, Context, Output, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use services::ShellResult;

use super::excerpt;
use crate::switch;

const SPACE: &str = "judge-calls";
const SLOTS: u64 = 32;
const MAX_SUBJECT_BYTES: usize = 180;

/// Keeps the calls while there is a judge to show them to. Any number of rows may ask for it.
pub(crate) fn keep(ctx: &Context, is_judged: bool) {
    if is_judged {
        ctx.on::<dyn OnResult>(Arc::new(Keeper));
    }
}

/// Oldest first.
pub(crate) fn latest(agent: &Agent) -> Vec<String> {
    entries(agent).into_iter().map(|(_, line)| line).collect()
}

pub(crate) fn ending(output: &Output) -> String {
    match (output.value::<ShellResult>(), &output.error) {
        _ if output.was_denied => "denied".into(),
        (Some(shell), _) => shell.ending(),
        (None, Some(code)) => format!("failed: {code}"),
        (None, None) => "no error".into(),
    }
}

fn entries(agent: &Agent) -> Vec<(u64, String)> {
    let slots = (0..SLOTS).filter_map(|slot| agent.recall(SPACE, &slot.to_string()));
    let mut entries: Vec<_> = slots.collect();
    entries.sort();
    entries
}

struct Keeper;

/// The number and the id of the last call that this run has kept.
#[derive(Default)]
struct Last(Mutex<Option<(u64, String)>>);

#[async_trait]
impl OnResult for Keeper {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let ToolContext { agent, call, .. } = cx;
        if !call.effect.is_external() || switch::judge(agent, true).is_none() {
            return Ok(());
        }
        let last = agent.local::<Last>();
        let before = last.0.lock().clone();
        let number = match before {
            Some((_, id)) if id == call.id => return Ok(()),
            Some((number, _)) => number + 1,
            None => entries(agent).last().map_or(0, |(number, _)| number + 1),
        };
        *last.0.lock() = Some((number, call.id.clone()));
        let subject = excerpt(agent, &cx.subject(), MAX_SUBJECT_BYTES);
        let line = format!("turn {}: {subject} [{}]", agent.position().turn, ending(output));
        agent.remember(SPACE, &(number % SLOTS).to_string(), &(number, line))
    }
}
