//! Goals: their tools, their rounds and `/goal`.

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Request, assert_contains};

use super::{Flag, TASK, in_background, last_request, quiz, waited_for};
use crate::{bash, done, project};

const OBJECTIVE: &str = "find the answer";
const SET: &str = "/goal find the answer";

fn create(rounds: u32) -> Reply {
    Reply::call("create_goal", json!({"objective": OBJECTIVE, "max_goal_rounds": rounds}))
}

/// The arguments for `update_goal` that the model was last given.
fn handle(request: &Request) -> Value {
    let told = request.user_texts().join("\n");
    let rest = told.rsplit_once("call update_goal with ").unwrap().1;
    serde_json::from_str(&rest[..=rest.find('}').unwrap()]).unwrap()
}

fn update(action: &str) -> Reply {
    update_with(json!({"action": action, "objective": "", "max_goal_rounds": 0}))
}

fn update_with(more: Value) -> Reply {
    Reply::with(move |request| {
        let mut arguments = handle(request);
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Reply::call("update_goal", arguments)
    })
}

fn result(model: &FakeModel, request: usize) -> Value {
    serde_json::from_str(&model.request(request).last_tool_result()).unwrap()
}

fn shown(project: &Project, command: &str) -> String {
    project.run(&FakeModel::serve([]), &["-c", command]).assert_exit(0).stdout.clone()
}

#[test]
fn rounds_run_until_the_goal_is_complete_and_the_receipt_covers_them_all() {
    let project = quiz("0\n");
    let model = FakeModel::serve([
        Reply::call("get_goal", json!({})),
        create(0),
        bash("echo 42 > answer.txt"),
        done(),
        bash("touch first.txt"),
        done(),
        bash("touch second.txt"),
        update("complete"),
        Reply::text("It was 42."),
    ]);

    let run = project.run(&model, &[TASK]);

    run.assert_exit(0).assert_stderr("verdict: verified");
    run.assert_stderr("answer.txt").assert_stderr("first.txt").assert_stderr("second.txt");
    assert_eq!(run.stdout, "It was 42.\n");
    assert_eq!(result(&model, 1), json!({"goal": null}));
    let goal = json!({"id": handle(&model.request(2))["goal_id"], "revision": 1, "objective": OBJECTIVE,
        "phase": "active", "roundsStarted": 0, "maxGoalRounds": 256});
    assert_eq!(result(&model, 2), json!({"goal": goal, "activation": "armed"}));
    assert!(model.request(6).was_told("Round: 2/256"));
    assert_eq!(result(&model, 8)["goal"]["phase"], "complete");
    assert_eq!(project.events("goal/change").len(), 2);
}

#[test]
fn a_liar_gets_the_objection_and_is_stopped_for_lack_of_progress() {
    let project = quiz("0\n");
    let model = FakeModel::serve([update("complete"), done(), done(), done(), done()]);

    let run = project.run(&model, &[SET]);

    run.assert_exit(5).assert_stderr("the goal is blocked: no progress in 3 rounds");
    assert_contains!(model.request(1).last_tool_result(), "the answer is wrong");
    assert_eq!(model.request_count(), 5);
}

#[test]
fn the_cap_blocks_the_goal_and_continue_gives_it_as_many_rounds_again() {
    let project = project();
    let model = FakeModel::serve([create(1), done(), done()]);

    project.run(&model, &[TASK]).assert_exit(5).assert_stderr("the rounds ran out");

    assert_contains!(json!(project.events("goal/change")).to_string(), "round-limit");
    assert_contains!(shown(&project, "/goal"), "After 1 of 1 rounds it is blocked");
    let model = FakeModel::serve([done(), update("complete"), done()]);
    project.run(&model, &["--continue"]).assert_exit(0);
    assert!(model.request(1).was_told("Round: 2/2"));
}

#[test]
fn in_a_round_the_model_cannot_rewrite_the_goal_nor_give_up_early() {
    let blocked = || update_with(json!({"action": "blocked", "blocked_reason": "I need a key"}));
    let model = FakeModel::serve([
        done(),
        update_with(json!({"action": "edit", "objective": "do nothing"})),
        update("pause"),
        create(0),
        update_with(json!({"revision": 7})),
        blocked(),
        done(),
        done(),
        blocked(),
        Reply::text("Please add the key."),
    ]);

    let run = project().run(&model, &[SET]);

    run.assert_exit(5).assert_stderr("the goal is blocked: I need a key");
    assert_eq!(run.stdout, "Please add the key.\n");
    let results = model.request(6).tool_results();
    for refusal in &results[..3] {
        assert_contains!(refusal, "needs a message from the user");
    }
    assert_contains!(results[3], "stale revision");
    assert_contains!(results[4], "only from round 3");
}

#[test]
fn a_paused_goal_runs_no_round_until_it_is_resumed() {
    let project = project();
    let edit = update_with(json!({"action": "edit", "objective": "find the question"}));
    let model = FakeModel::serve([create(0), edit, update("pause"), done(), done()]);
    project.run(&model, &[TASK]).assert_exit(0);
    project.run(&model, &["-c", "say hello"]).assert_exit(0);
    assert_contains!(shown(&project, "/goal"), "question\nAfter 0 of 256 rounds it is paused");

    let model = FakeModel::serve([done(), update("complete"), done()]);
    project.run(&model, &["-c", "/goal resume"]).assert_exit(0);

    assert!(model.request(1).was_told("<goal_round>"));
    assert_eq!(shown(&project, "/goal clear"), "There is no goal.\n");
    project.run(&model, &["-c", "/goal pause"]).assert_exit(1).assert_stderr("no open goal");
}

#[test]
fn a_goal_that_was_killed_in_a_round_goes_on_with_continue() {
    let project = project();
    let in_round = Flag::new(&project, "in-round");
    let model = FakeModel::serve([done(), in_round.raise(Reply::silence())]);
    let mut command = project.command(&model);
    let mut first = command.arg(SET).stdin(std::process::Stdio::null()).spawn().unwrap();
    in_round.wait();
    first.kill().and_then(|()| first.wait()).unwrap();

    let model = FakeModel::serve([done(), update("complete"), done()]);
    project.run(&model, &["--continue"]).assert_exit(0);

    assert!(model.request(1).was_told("Round: 2/256"));
}

#[test]
fn the_goal_is_restated_after_compaction() {
    let project = project();
    let long = || Reply::text((0..3000).map(|n| format!("{n} ")).collect::<String>());
    let model = FakeModel::serve([create(1), long(), long()]);
    project.run(&model, &[TASK]).assert_exit(5);
    shown(&project, "/goal pause");
    project.run(&FakeModel::serve([long()]), &["-c", "say more"]).assert_exit(0);
    let summariser = FakeModel::respond(|_| Reply::text("Some work was done."));
    project.run(&summariser, &["-c", "/compact"]).assert_exit(0);

    let model = FakeModel::serve([done()]);
    project.run(&model, &["-c", "say hello"]).assert_exit(0);

    let request = model.request(0);
    assert!(request.was_told("Some work was done.") && request.was_told("goal is paused"));
    assert!(request.was_told(OBJECTIVE));
}

#[test]
fn a_child_has_no_goal_tools() {
    let model = FakeModel::cast([
        (TASK, vec![waited_for("a small chore", json!({})), done()]),
        ("a small chore", vec![create(0), done()]),
    ]);
    let project = project();

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(last_request(&model, "a small chore").last_tool_result(), "Error");
    assert!(project.events("goal/change").is_empty());
}

#[test]
fn a_goal_is_not_complete_while_a_child_is_at_work() {
    let project = quiz("42\n");
    let refused = Flag::new(&project, "refused");
    let early = [in_background("dig"), update("complete"), refused.raise(done())];
    let model = FakeModel::cast([
        ("dig", vec![refused.then(done())]),
        (OBJECTIVE, early.into_iter().chain([update("complete"), done()]).collect()),
    ]);

    project.run(&model, &[SET]).assert_exit(0);

    let results = last_request(&model, OBJECTIVE).tool_results();
    assert_contains!(results[1], "subagents are still at work");
    assert_contains!(results[2], r#""phase":"complete""#);
}
