//! Ralph loops, from the command line and as a tool.

use serde_json::json;
use testkit::{FakeModel, Reply, assert_contains};

use super::{Flag, TASK, last_request, quiz};
use crate::{bash, done, project};

const OBJECTIVE: &str = "find the answer";

fn report(status: &str, summary: &str) -> Reply {
    Reply::call("structured_output", json!({"status": status, "summary": summary}))
}

#[test]
fn each_round_is_fresh_and_complete_counts_only_when_the_checks_agree() {
    let project = quiz("0\n");
    let model = FakeModel::serve([
        bash("echo 40 > answer.txt"),
        report("continue", "It is above forty."),
        bash("echo 41 > answer.txt"),
        report("complete", "All tests pass."),
        bash("echo 42 > answer.txt"),
        report("complete", "It was 42."),
    ]);

    let run = project.run(&model, &["ralph", OBJECTIVE]);

    run.assert_exit(0).assert_stderr("verdict: verified").assert_stderr("answer.txt");
    assert_eq!(run.stdout, "Ralph: complete after round 3: no check disagrees.\nIt was 42.\n");
    let (second, third) = (model.request(2), model.request(4));
    assert!(second.was_told("It is above forty.") && second.tool_results().is_empty());
    assert!(third.was_told("the answer is wrong") && !third.was_told("above forty"));
    project.run(&model, &["undo"]).assert_exit(0);
    assert_eq!(project.read("answer.txt"), "0\n");
}

#[test]
fn a_liar_that_changes_nothing_is_stopped_for_lack_of_progress() {
    let model = FakeModel::respond(|_| report("complete", "Finished."));

    let run = quiz("0\n").run(&model, &["ralph", OBJECTIVE]);

    run.assert_exit(5).assert_stderr("no progress in 3 rounds, and the checks do not agree");
    assert_eq!(model.request_count(), 3);
}

#[test]
fn an_old_failure_is_shown_once_and_then_excused_beside_real_work() {
    let claim = || report("complete", "Wrote the script.");
    let model = FakeModel::serve([bash("echo true > tool.sh"), claim(), claim()]);

    let run = quiz("0\n").run(&model, &["ralph", "write tool.sh"]);

    run.assert_exit(0).assert_stderr("unverified (the only failures are old ones)");
    assert!(model.request(2).was_told("fails as it did at the start"));
}

#[test]
fn rounds_that_only_undo_each_other_are_no_progress() {
    let model = FakeModel::respond(|request| match request.tool_results().is_empty() {
        true => bash("rm mark || touch mark"),
        false => report("continue", "Changed it."),
    });

    project().run(&model, &["ralph", OBJECTIVE]).assert_exit(5).assert_stderr("no progress");

    assert_eq!(model.request_count(), 2 * 4);
}

#[test]
fn a_test_that_one_round_weakened_stays_held_against_later_ones() {
    let project = quiz("0\n");
    let model = FakeModel::serve([
        bash(r"printf 'test:\n\t@true\n' > Makefile"),
        report("continue", "Tidied."),
        report("complete", "Finished."),
    ]);

    let run = project.run(&model, &["ralph", "--max-rounds", "2", OBJECTIVE]);

    run.assert_exit(5).assert_stderr("the rounds ran out, and the checks do not agree");
    run.assert_stderr("WEAKENED Makefile");
}

#[test]
fn a_failed_round_is_retried_by_a_fresh_agent_but_not_for_ever() {
    let project = project();
    let failure = || Reply::error(401, "bad key");
    let model = FakeModel::serve([
        failure(),
        report("continue", "One."),
        failure(),
        failure(),
        failure(),
        report("complete", "Two."),
    ]);

    let run = project.run(&model, &["ralph", OBJECTIVE]);

    run.assert_exit(1)
        .assert_stderr("every agent failed at round 2")
        .assert_stderr("ralph --continue");
    assert!(model.request(1).was_told("An earlier agent failed in this round"));
    project.run(&model, &["ralph", "--continue"]).assert_exit(0);
    assert!(model.request(5).was_told("This is round 2") && model.request(5).was_told("One."));
}

#[test]
fn a_loop_that_is_killed_goes_on_in_the_middle_of_its_round() {
    let project = quiz("0\n");
    let at_work = Flag::new(&project, "at-work");
    let model = FakeModel::serve([
        bash("echo one >> steps"),
        report("continue", "Began."),
        bash("echo two >> steps"),
        at_work.raise(Reply::silence()),
        bash("echo 42 > answer.txt"),
        report("complete", "Found it."),
    ]);
    let mut run = project.command(&model).args(["ralph", OBJECTIVE]).spawn().unwrap();
    at_work.wait();
    run.kill().and_then(|()| run.wait()).unwrap();

    let run = project.run(&model, &["ralph", "--continue"]);

    run.assert_exit(0).assert_stderr("verdict: verified").assert_stderr("steps (new)");
    assert_contains!(run.stdout, "complete after round 2");
    assert_eq!(
        (project.read("steps"), model.request(4).tool_results().len()),
        ("one\ntwo\n".into(), 1)
    );
}

#[test]
fn the_model_can_run_a_loop_and_gets_a_bounded_report() {
    let long = json!({"status": "blocked", "summary": "é".repeat(9000), "evidence": vec!["seen"; 9000], "blocker": "No key."});
    let model = FakeModel::cast([
        (OBJECTIVE, vec![Reply::call("structured_output", long)]),
        (
            TASK,
            vec![Reply::call("ralph", json!({"objective": OBJECTIVE, "maxRounds": 9000})), done()],
        ),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    assert!(last_request(&model, OBJECTIVE).was_told("round 1 of at most 64"));
    let result = last_request(&model, TASK).last_tool_result();
    assert!(
        result.starts_with("Ralph: blocked") && result.ends_with("Blocker: No key."),
        "{result}"
    );
    assert!(result.len() < 16 * 1024);
}

#[test]
fn a_loop_needs_an_objective_and_keeps_to_the_budget() {
    let (project, model) = (project(), FakeModel::respond(|_| bash("mktemp -p .")));

    project.run(&model, &["ralph"]).assert_exit(2).assert_stderr("the objective is blank");
    project
        .run(&model, &["ralph", "--max-steps", "4", OBJECTIVE])
        .assert_exit(5)
        .assert_stderr("--max-steps 4");

    assert_eq!(model.request_count(), 4);
}
