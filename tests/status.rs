//! `jackline status`, and the counts that it keeps.

use std::fs;

use serde_json::{Value, json};
use testkit::{Project, Reply, assert_contains};

use crate::tasks::{calculator, task, user, write};
use crate::{bash, results_of};

fn status(project: &Project) -> Value {
    user(project, &["status", "--json"]).assert_exit(0).json().remove(0)
}

fn level(status: &Value, gate: &str) -> Option<Value> {
    let gates = status["gates"].as_array().unwrap();
    gates.iter().find(|it| it["name"] == gate).map(|it| it["level"].clone())
}

#[test]
fn it_lists_the_gates_that_are_on_with_their_levels() {
    let project = calculator();
    project.configure("- id: task-drift\n  config: {level: 'off'}\n");

    let status = status(&project);

    let levels = ["freeze-guard", "task-guard", "task-drift", "file-sentinel"];
    assert_eq!(
        json!(levels.map(|gate| level(&status, gate))),
        json!(["block", "advise", null, null])
    );
}

#[test]
fn it_shows_the_last_runs_verdict_findings_counts_and_time_per_point() {
    let project = calculator();
    user(&project, &["freeze", "calc.py"]).assert_exit(0);
    results_of(&project, [write("other.py"), bash("false"), bash("echo '# sums' >> calc.py")]);

    let status = status(&project);

    assert_eq!(status["verdicts"][0]["verdict"], "verified");
    assert_eq!(status["findings"][0]["gate"], "freeze-guard");
    let counts = json!({
        "calls": {"bash": 2, "write": 1}, "failures": {"bash": 1}, "advised": 0, "blocked": 1, "refuted": 0,
    });
    assert_eq!(status["lastRun"]["counts"], counts);
    let text = user(&project, &["status"]).stdout;
    assert_contains!(text, "verified: the checks pass");
    assert_contains!(text, "tools/pre-execute");
}

#[test]
fn a_run_with_no_tool_call_writes_nothing() {
    let project = calculator();

    results_of(&project, []);

    assert!(!project.home().join("storages/status").exists());
}

#[test]
fn a_note_that_was_damaged_is_started_afresh() {
    let project = calculator();
    results_of(&project, [bash("true")]);
    let note = fs::read_dir(project.home().join("storages/status")).unwrap().next().unwrap();
    fs::write(note.unwrap().path(), "").unwrap();

    assert_eq!(status(&project)["lastRun"], Value::Null);
    results_of(&project, [bash("true")]);
    assert_eq!(status(&project)["lastRun"]["counts"]["calls"], json!({"bash": 1}));
}

#[test]
fn a_tasks_counts_add_up_over_sessions_and_its_score_joins_the_trend() {
    let project = calculator();
    results_of(&project, [bash("true")]);
    task(&project, &["start", "comment"]);
    results_of(&project, [bash("false")]);
    let verify = Reply::call("task", json!({"action": "verify"}));
    results_of(&project, [bash("echo '# sums' >> calc.py"), verify]);

    let completed = task(&project, &["complete"]);

    assert_eq!(completed["counts"]["calls"], json!({"bash": 2, "task": 1}));
    assert_eq!(completed["counts"]["failures"], json!({"bash": 1}));
    let trend = json!([{"task": 1, "state": "complete", "points": 92, "known": 100}]);
    assert_eq!(status(&project)["trend"], trend);
}
