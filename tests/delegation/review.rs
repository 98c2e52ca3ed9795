//! The gates `review-stop` and `subagent-track`.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use super::{TASK, last_request, quiz, waited_for};
use crate::{bash, done, project};

const REVIEWER: &str = "Review another agent's change";

fn reviewed(project: Project, level: &str) -> Project {
    project.configure(&format!("- {{ id: review-stop, config: {{ level: {level} }} }}"));
    project
}

fn finds(problem: &str) -> Reply {
    let findings = json!([{"file": "a.py", "line": 1, "problem": problem}]);
    Reply::call("structured_output", json!({"findings": findings}))
}

#[test]
fn findings_go_back_to_the_model_and_the_same_diff_is_not_reviewed_twice() {
    let project = reviewed(project(), "block");
    let model = FakeModel::cast([
        (REVIEWER, vec![bash("echo spoilt > a.py"), finds("x is odd")]),
        (TASK, vec![bash("echo 'x = 1' > a.py"), done(), Reply::text("It is meant to be.")]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    let reviewer = last_request(&model, REVIEWER);
    assert!(reviewer.was_told(TASK) && reviewer.was_told("+x = 1"));
    assert!(model.requests().pop().unwrap().was_told("a.py:1: x is odd"));
    assert_eq!((project.read("a.py").as_str(), project.logs().len()), ("x = 1\n", 2));
}

#[test]
fn a_turn_has_two_reviews_at_most() {
    let project = reviewed(project(), "block");
    let edit = |number| [bash(&format!("echo 'x = {number}' > a.py")), done()];
    let model = FakeModel::cast([
        (REVIEWER, vec![finds("too small"), finds("still too small")]),
        (TASK, (1..=3).flat_map(edit).collect()),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!((project.read("a.py").as_str(), project.logs().len()), ("x = 3\n", 3));
}

#[test]
fn advice_waits_for_the_checks_and_changes_no_verdict() {
    let project = reviewed(quiz("42\n"), "advise");
    let spoil = bash("echo 41 > answer.txt; echo 'x = 1' > a.py");
    let mend = bash("echo 42 > answer.txt; echo 'x = 2' > a.py");
    let model = FakeModel::cast([
        (REVIEWER, vec![finds("x is even")]),
        (TASK, vec![spoil, done(), mend, done()]),
    ]);

    let run = project.run(&model, &[TASK]);

    run.assert_exit(0).assert_stderr("a.py:1: x is even").assert_stderr("verdict: verified");
    assert!(last_request(&model, REVIEWER).was_told("+x = 2"));
}

#[test]
fn a_reviewer_that_fails_blocks_nothing() {
    let project = reviewed(project(), "block");
    let model = FakeModel::cast([
        (REVIEWER, vec![Reply::error(401, "no such key")]),
        (TASK, vec![bash("echo 'x = 1' > a.py"), done()]),
    ]);

    let run = project.run(&model, &[TASK]);

    assert_eq!(run.assert_exit(0).assert_stderr("was not reviewed").stdout, "Done.\n");
}

#[test]
fn status_counts_children_and_lists_the_last() {
    let project = project();
    let model = FakeModel::cast([
        ("look around", vec![Reply::text("All quiet.\nMore.")]),
        ("look again", vec![Reply::error(401, "no such key")]),
        (
            TASK,
            vec![waited_for("look around", json!({})), waited_for("look again", json!({})), done()],
        ),
    ]);
    project.run(&model, &[TASK]).assert_exit(0);

    let status = Run::of(project.jackline().arg("status")).stdout;

    assert_contains!(status, "1 finished, 1 did not");
    assert_contains!(status, "(look around) finished; 16 characters: All quiet.\n");
    assert_contains!(status, "(look again) did not finish");
}
