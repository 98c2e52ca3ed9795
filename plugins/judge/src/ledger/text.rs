//! The ledger in words, for a person.

use std::borrow::Cow;
use std::time::{Duration, UNIX_EPOCH};

use rust_i18n::t;
use serde_json::Value;
use services::{FeatureStats, Operation};

/// The last moment that has a four-digit year.
const MAX_MILLISECONDS: u64 = 253_402_300_799_999;

pub fn list_text(operations: &[Operation]) -> String {
    let width = operations.iter().map(|it| name(&it.feature).len()).max().unwrap_or_default();
    let line = |it: &Operation| {
        format!("{}  {}  {:width$}  {}", it.id, stamp(it.time), name(&it.feature), course(it))
    };
    or_empty(operations.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// Each fact under a heading, with its fields as they are stored.
pub fn facts_text(facts: &[Value]) -> String {
    let mut lines = Vec::new();
    if let Some(first) = facts.first() {
        let [id, session] = ["id", "session"].map(|key| first[key].as_str().unwrap_or_default());
        lines.push(t!("judge.heading", id = id, session = session).into_owned());
    }
    for fact in facts {
        let (time, kind) = (fact["time"].as_u64(), fact["fact"].as_str().unwrap_or_default());
        lines.push(format!("\n{}  {kind}", stamp(time.unwrap_or_default())));
        let fields = fact.as_object().into_iter().flatten();
        for (key, value) in fields
            .filter(|(key, _)| !["v", "id", "time", "session", "fact"].contains(&key.as_str()))
        {
            match value {
                Value::String(text) => {
                    lines.push(format!("  {key}: {}", text.replace('\n', "\n    ")))
                }
                Value::Array(items) => {
                    lines.push(format!("  {key}:"));
                    lines.extend(
                        (1..).zip(items).map(|(number, item)| format!("    {number}. {item}")),
                    );
                }
                value => lines.push(format!("  {key}: {value}")),
            }
        }
    }
    lines.join("\n")
}

pub fn stats_text(stats: &[FeatureStats]) -> String {
    or_empty(stats.iter().map(feature_text).collect::<Vec<_>>().join("\n"))
}

fn feature_text(it: &FeatureStats) -> String {
    let judged = (it.asked > 0).then(|| {
        t!(
            "judge.stats.judged",
            asked = it.asked,
            answered = it.answered,
            cached = it.cached,
            adopted = it.adopted,
            faults = it.faults,
            cost = format!("{:.4}", it.cost)
        )
    });
    let latency = (it.median_ms.zip(it.p95_ms))
        .map(|(median, p95)| t!("judge.stats.latency", median = median, p95 = p95));
    let acted = (it.permitted + it.succeeded + it.failed > 0).then(|| {
        t!(
            "judge.stats.acted",
            permitted = it.permitted,
            succeeded = it.succeeded,
            failed = it.failed
        )
    });
    let reduced = (it.reductions > 0).then(|| {
        t!(
            "judge.stats.reduced",
            count = it.reductions,
            saved = it.bytes_saved,
            percent =
                format!("{:.0}", 100.0 * it.bytes_saved as f64 / it.bytes_before.max(1) as f64),
            read = it.read_back
        )
    });
    let lines = [Some(name(&it.feature).into()), judged, latency, acted, reduced];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n  ")
}

/// What became of it, fact by fact.
fn course(it: &Operation) -> String {
    let said =
        |holds: bool, key: &str| holds.then(|| t!(format!("judge.course.{key}")).into_owned());
    let sizes = it.bytes_before.zip(it.bytes_after);
    let parts = [
        said(it.was_answered, if it.is_cached { "cached" } else { "answered" }),
        said(it.was_asked && !it.was_answered && it.fault.is_none(), "unconfirmed"),
        it.fault.as_ref().map(|cause| t!("judge.course.fault", cause = cause).into()),
        said(it.is_adopted == Some(true), "adopted"),
        said(it.is_adopted == Some(false), "not_adopted"),
        said(it.was_permitted, "permitted"),
        said(it.succeeded == Some(true), "succeeded"),
        said(it.succeeded == Some(false), "failed"),
        sizes.map(|(before, after)| {
            t!("judge.course.reduced", before = before, after = after).into()
        }),
        said(it.was_read_back, "read_back"),
    ];
    let separator: Cow<str> = t!("judge.course.separator");
    parts.into_iter().flatten().collect::<Vec<_>>().join(&separator).replace('\n', " ")
}

fn name(feature: &str) -> &str {
    if feature.is_empty() { "-" } else { feature }
}

fn stamp(milliseconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(milliseconds.min(MAX_MILLISECONDS));
    humantime::format_rfc3339_seconds(time).to_string()
}

fn or_empty(text: String) -> String {
    if text.is_empty() { t!("judge.empty").into() } else { text }
}
