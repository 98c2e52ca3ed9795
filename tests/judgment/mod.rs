//! The judgment layer: the judge, its ledger, and each feature with and without it.

mod admission;
mod approval;
mod findings;
mod ranking;
mod records;
mod sdk;
mod service;
mod supervision;

use serde_json::Value;
use testkit::{FakeJudge, FakeModel, Project, Run};

/// Runs with `--judge`. A judge that never answers gets a short deadline.
fn run_judged(project: &Project, model: &FakeModel, judge: &FakeJudge, args: &[&str]) -> Run {
    let mut command = project.command(model);
    if judge.is_slow() {
        let patch = project.user_home().join("impatient.yml");
        project.write(&patch, "- { id: judge, config: { timeoutMs: 300 } }");
        command.arg("--patch").arg(patch);
    }
    Run::of(judge.attach(&mut command).args(args))
}

/// Each line has `id` and `fact`: `asked`, `answer`, `adoption`, `permission`, `execution`,
/// `reduction` or `read-back`.
fn ledger(project: &Project) -> Vec<Value> {
    let text = std::fs::read_to_string(project.home().join("judgments/ledger.jsonl"));
    text.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
