//! Holding an agent's work against what it was asked: as it goes, when it stops, and round by round.

mod completion;
mod drift;
mod goals;
mod guidance;
mod omissions;
mod prohibition;
mod reminders;
mod rulebook;

use kernel::{Agent, Catalog, Result};

use crate::evidence::excerpt;
use crate::ledger::{self, Fact};

/// From this probability on, an opinion is acted on.
const LIKELY: f64 = 0.8;
const MAX_QUOTE_BYTES: usize = 900;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(drift::DriftReminder);
    catalog.add(guidance::InstructionGuidance);
    catalog.add(completion::CompletionReview);
    catalog.add(goals::GoalSupervision);
}

fn quote(agent: &Agent, words: &str) -> String {
    format!("\"{}\"", excerpt(agent, words, MAX_QUOTE_BYTES))
}

fn adopt(agent: &Agent, id: &str, is_adopted: bool, reason: &str) -> Result<()> {
    ledger::record(agent, id, Fact::Adoption { is_adopted, reason: reason.into() })
}
