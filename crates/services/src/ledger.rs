//! Reading the record of judgments and reductions.

use kernel::{Result, Service};
use serde::Serialize;
use serde_json::Value;

/// It is there whether or not the judge is on. Each call reads the disk.
pub trait Ledger: Send + Sync {
    /// Of all sessions, oldest first.
    fn operations(&self) -> Result<Vec<Operation>>;

    /// Each fact, as it is stored, of the one operation whose id starts with `id`.
    fn facts(&self, id: &str) -> Result<Vec<Value>>;

    /// Sums `operations` up by feature.
    fn stats(&self, operations: &[Operation]) -> Vec<FeatureStats>;
}

impl Service for dyn Ledger {
    const NAME: &str = "ledger";
}

/// The facts that share an id. `None` is unconfirmed, which is not the same as no.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub id: String,
    /// Of its first fact, in milliseconds since 1970.
    pub time: u64,
    pub session: String,
    /// The row's id, or empty if no fact names it.
    pub feature: String,
    pub was_asked: bool,
    pub was_answered: bool,
    pub is_cached: bool,
    pub fault: Option<String>,
    /// `None` if nothing was sent.
    pub latency_ms: Option<u64>,
    /// US dollars.
    pub cost: f64,
    pub is_adopted: Option<bool>,
    pub was_permitted: bool,
    pub succeeded: Option<bool>,
    pub bytes_before: Option<u64>,
    pub bytes_after: Option<u64>,
    pub was_read_back: bool,
}

/// Each count is of operations.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FeatureStats {
    pub feature: String,
    pub asked: usize,
    pub answered: usize,
    pub cached: usize,
    pub faults: usize,
    pub adopted: usize,
    pub permitted: usize,
    pub succeeded: usize,
    pub failed: usize,
    pub median_ms: Option<u64>,
    pub p95_ms: Option<u64>,
    pub cost: f64,
    pub reductions: usize,
    pub bytes_before: u64,
    pub bytes_saved: u64,
    pub read_back: usize,
}
