//! The ledger: what was asked, answered, adopted, permitted and executed, as separate facts.
//!
//! Facts about one operation share its id. A fact that is missing is unconfirmed, and is never a
//! reason to do something again.

mod file;
mod read;
mod text;

use std::path::PathBuf;

use kernel::{Agent, OrFault, Result};
use serde::Serialize;
use serde_json::Value;
use services::{Launch, Opinion, Question};

use self::file::Folder;
pub(crate) use self::read::Reader;
pub use self::text::{facts_text, list_text, stats_text};

const CODE: &str = "LEDGER";
const VERSION: u32 = 1;

#[derive(Debug, Serialize)]
#[serde(tag = "fact", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Fact {
    Asked {
        feature: String,
        state: Value,
        questions: Vec<Question>,
    },
    Answer(Answer),
    Adoption {
        is_adopted: bool,
        reason: String,
    },
    Permission {
        call_id: String,
        subject: String,
    },
    /// A command that exits with 1 did not succeed.
    Execution {
        call_id: String,
        succeeded: bool,
        detail: String,
    },
    Reduction {
        feature: String,
        bytes_before: u64,
        bytes_after: u64,
        original: Option<PathBuf>,
    },
    /// The original of this id's reduction was read.
    ReadBack,
}

/// It has either opinions or a fault.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) opinions: Vec<Opinion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fault: Option<String>,
    /// As the back end named it, which an alias does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    pub(crate) is_cached: bool,
    pub(crate) requests: u32,
    pub(crate) latency_ms: u64,
    /// US dollars, as far as prices are known.
    pub(crate) cost: f64,
}

#[derive(Serialize)]
struct Line<'a> {
    v: u32,
    id: &'a str,
    time: u64,
    session: &'a str,
    #[serde(flatten)]
    fact: Value,
}

pub(crate) fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// The fact is written, with secrets masked, when this returns. If it fails, do not take the step
/// that the fact leads to.
pub(crate) fn record(agent: &Agent, id: &str, fact: Fact) -> Result<()> {
    // One sync covers the question, the answer and the adoption that came before.
    let must_last = matches!(fact, Fact::Permission { .. });
    let folder = Folder::of(&*agent.kernel().service::<Launch>()?);
    let attempt = || format!("cannot write to the ledger in {}", folder.path().display());
    let mut fact = serde_json::to_value(fact).or_fault(CODE, attempt)?;
    agent.kernel().redact_json(&mut fact);
    let line = Line { v: VERSION, id, time: kernel::event::now(), session: agent.id(), fact };
    let line = serde_json::to_vec(&line).or_fault(CODE, attempt)?;
    folder.append(line, must_last).or_fault(CODE, attempt)
}
