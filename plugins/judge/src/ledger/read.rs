//! Reading the ledger back: one pass that folds facts into operations and skips the evidence.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use kernel::{Fault, OrFault, Result};
use serde::Deserialize;
use serde_json::Value;
use services::{FeatureStats, Launch, Ledger, Operation};

use super::file::Folder;
use super::{CODE, VERSION};

pub(crate) struct Reader(Folder);

/// The fields of any fact that a summary needs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Brief<'a> {
    v: u32,
    id: &'a str,
    time: u64,
    session: &'a str,
    fact: &'a str,
    feature: Option<&'a str>,
    fault: Option<Cow<'a, str>>,
    is_cached: Option<bool>,
    requests: Option<u32>,
    latency_ms: Option<u64>,
    cost: Option<f64>,
    is_adopted: Option<bool>,
    succeeded: Option<bool>,
    bytes_before: Option<u64>,
    bytes_after: Option<u64>,
}

impl Reader {
    pub(crate) fn new(launch: &Launch) -> Self {
        Self(Folder::of(launch))
    }

    /// Torn lines, and those of a later version, are passed over.
    fn read(
        &self,
        wanted: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(Brief, &[u8]),
    ) -> Result<()> {
        let read = self.0.read(|line| {
            if wanted(line)
                && let Ok(brief @ Brief { v: VERSION, .. }) = serde_json::from_slice(line)
            {
                visit(brief, line);
            }
        });
        read.or_fault(CODE, || format!("cannot read the ledger in {}", self.0.path().display()))
    }
}

impl Ledger for Reader {
    fn operations(&self) -> Result<Vec<Operation>> {
        let (mut operations, mut places) = (Vec::new(), HashMap::<String, usize>::new());
        self.read(
            |_| true,
            |fact, _| {
                let place = places.get(fact.id).copied().unwrap_or_else(|| {
                    let (id, session) = (fact.id.to_owned(), fact.session.to_owned());
                    places.insert(id.clone(), operations.len());
                    operations.push(Operation {
                        id,
                        session,
                        time: fact.time,
                        ..Operation::default()
                    });
                    operations.len() - 1
                });
                fold(&mut operations[place], fact);
            },
        )?;
        Ok(operations)
    }

    fn facts(&self, id: &str) -> Result<Vec<Value>> {
        let mut facts = Vec::<Value>::new();
        let mut is_ambiguous = false;
        self.read(
            |line| memchr::memmem::find(line, id.as_bytes()).is_some(),
            |fact, line| {
                if fact.id.starts_with(id) {
                    is_ambiguous |= facts.first().is_some_and(|first| first["id"] != fact.id);
                    if !is_ambiguous {
                        facts.extend(serde_json::from_slice(line).ok());
                    }
                }
            },
        )?;
        let problem = match (facts.is_empty(), is_ambiguous) {
            (true, _) => rust_i18n::t!("judge.no_such_id", id = id),
            (false, true) => rust_i18n::t!("judge.ambiguous_id", id = id),
            (false, false) => return Ok(facts),
        };
        Err(Fault::new(CODE, problem).hint(rust_i18n::t!("judge.see_list")))
    }

    fn stats(&self, operations: &[Operation]) -> Vec<FeatureStats> {
        let mut by_feature = BTreeMap::<&str, Vec<&Operation>>::new();
        for operation in operations {
            by_feature.entry(&operation.feature).or_default().push(operation);
        }
        by_feature.into_iter().map(|(feature, operations)| sum(feature, &operations)).collect()
    }
}

fn fold(operation: &mut Operation, fact: Brief) {
    if let Some(feature) = fact.feature.filter(|_| operation.feature.is_empty()) {
        operation.feature = feature.into();
    }
    match fact.fact {
        "asked" => operation.was_asked = true,
        "answer" => {
            operation.was_answered = fact.fault.is_none();
            operation.fault = fact.fault.map(String::from);
            operation.is_cached = fact.is_cached.unwrap_or_default();
            operation.latency_ms = fact.latency_ms.filter(|_| fact.requests > Some(0));
            operation.cost = fact.cost.unwrap_or_default();
        }
        "adoption" => operation.is_adopted = fact.is_adopted,
        "permission" => operation.was_permitted = true,
        "execution" => operation.succeeded = fact.succeeded,
        "reduction" => {
            operation.bytes_before = fact.bytes_before;
            operation.bytes_after = fact.bytes_after;
        }
        "read-back" => operation.was_read_back = true,
        _ => {}
    }
}

fn sum(feature: &str, operations: &[&Operation]) -> FeatureStats {
    let count = |holds: fn(&Operation) -> bool| operations.iter().filter(|it| holds(it)).count();
    let bytes = |of: fn(&Operation) -> Option<u64>| {
        operations.iter().filter_map(|it| of(it)).fold(0, u64::saturating_add)
    };
    let mut latencies: Vec<_> = operations.iter().filter_map(|it| it.latency_ms).collect();
    latencies.sort_unstable();
    let percentile = |percent: usize| {
        latencies.get((latencies.len() * percent).div_ceil(100).saturating_sub(1)).copied()
    };
    FeatureStats {
        feature: feature.into(),
        asked: count(|it| it.was_asked),
        answered: count(|it| it.was_answered),
        cached: count(|it| it.is_cached),
        faults: count(|it| it.fault.is_some()),
        adopted: count(|it| it.was_answered && it.is_adopted == Some(true)),
        permitted: count(|it| it.was_permitted),
        succeeded: count(|it| it.succeeded == Some(true)),
        failed: count(|it| it.succeeded == Some(false)),
        median_ms: percentile(50),
        p95_ms: percentile(95),
        cost: operations.iter().fold(0.0, |cost, it| cost + it.cost),
        reductions: count(|it| it.bytes_before.is_some()),
        bytes_before: bytes(|it| it.bytes_before),
        bytes_saved: bytes(|it| Some(it.bytes_before?.saturating_sub(it.bytes_after?))),
        read_back: count(|it| it.was_read_back),
    }
}
