//! Starting children and hearing from them.

use serde_json::json;
use testkit::{FakeModel, Reply, assert_contains};

use super::{Flag, TASK, in_background, last_request, quiz, waited_for};
use crate::{bash, done, project};

#[test]
fn a_child_starts_blank_keeps_its_own_log_and_its_work_is_undone_with_the_turn() {
    let project = project().with_files([("AGENTS.md", "Indent with tabs.")]);
    let model = FakeModel::cast([
        ("write the note", vec![bash("echo hi > note.txt"), Reply::text("It is written.")]),
        (TASK, vec![waited_for("write the note", json!({})), done()]),
    ]);

    let run = project.run(&model, &[TASK]);

    assert_eq!(run.assert_exit(0).assert_stderr("note.txt (new)").stdout, "Done.\n");
    assert_eq!(last_request(&model, TASK).last_tool_result(), "It is written.");
    let child = model.requests_told("write the note").remove(0);
    assert!(!child.was_told(TASK) && child.was_told("Indent with tabs."));
    assert!(!child.tool_names().contains(&"subagent".into()));
    assert_eq!(project.logs().len(), 2);
    project.run(&model, &["undo"]).assert_exit(0);
    assert!(!project.path("note.txt").exists());
}

#[test]
fn the_run_waits_for_a_background_child_and_checks_its_work_once() {
    let project = quiz("41\n");
    let parent_stopped = Flag::new(&project, "stopped");
    let model = FakeModel::cast([
        (
            "mend it",
            vec![parent_stopped.then(bash("echo 42 > answer.txt")), Reply::text("Mended.")],
        ),
        (
            TASK,
            vec![in_background("mend it"), parent_stopped.raise(Reply::text("Started.")), done()],
        ),
    ]);

    let run = project.run(&model, &[TASK]);

    assert_eq!(run.assert_exit(0).assert_stderr("verdict: verified").stdout, "Done.\n");
    assert!(last_request(&model, TASK).was_told("(a chore) has finished.\nMended."));
    assert_eq!(project.events("verify/receipt").len(), 1);
}

#[test]
fn children_of_one_reply_work_side_by_side() {
    let project = project();
    let (first, second) = (Flag::new(&project, "first"), Flag::new(&project, "second"));
    let call = |prompt| ("subagent", json!({"prompt": prompt, "run_in_background": false}));
    let model = FakeModel::cast([
        ("part one", vec![first.raise(bash("true")), second.then(Reply::text("One."))]),
        ("part two", vec![second.raise(bash("true")), first.then(Reply::text("Two."))]),
        (TASK, vec![Reply::calls([call("part one"), call("part two")]), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!(last_request(&model, TASK).tool_results(), ["One.", "Two."]);
}

#[test]
fn a_child_that_lies_about_being_done_fails_the_run() {
    let project = quiz("42\n");
    let lie = || Reply::text("All tests pass.");
    let model = FakeModel::cast([
        ("tidy it", vec![bash("echo 7 > answer.txt"), lie()]),
        (TASK, vec![waited_for("tidy it", json!({})), lie(), lie()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(3).assert_stderr("verdict: failed");

    assert!(last_request(&model, TASK).was_told("the answer is wrong"));
}

#[test]
fn a_childs_prompt_cannot_give_the_permission_that_only_the_user_has() {
    let test = "def test_sum():\n    assert sum([1, 2]) == 3\n\ndef test_max():\n    assert max(1, 2) == 2\n";
    let project = project().with_files([("test_maths.py", test)]).committed();
    let prompt = "Delete test_max from test_maths.py.";
    let model = FakeModel::cast([
        (prompt, vec![bash("sed -i '/test_max/,$d' test_maths.py"), done()]),
        (TASK, vec![waited_for(prompt, json!({})), done(), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(4);
}

#[test]
fn a_structured_answer_is_checked_against_its_schema() {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    let answer = |count| Reply::call("structured_output", json!({"count": count}));
    let model = FakeModel::cast([
        ("count them", vec![Reply::text("Three."), answer(json!("three")), answer(json!(3))]),
        ("never answer", vec![done(), done(), done()]),
        (
            TASK,
            vec![
                waited_for("count them", json!({"output_schema": schema})),
                waited_for("never answer", json!({"schema": schema})),
                waited_for("anything", json!({"schema": {"type": "array"}})),
                done(),
            ],
        ),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    let child = last_request(&model, "count them");
    assert_eq!(child.body["tools"].as_array().unwrap().last().unwrap()["input_schema"], schema);
    assert_contains!(child.last_tool_result(), "at /count");
    let results = last_request(&model, TASK).tool_results();
    assert_eq!(results[0], r#"{"count":3}"#);
    assert_contains!(results[1], "it did not call structured_output");
    assert_contains!(results[2], "its `type` must be \"object\"");
}

#[test]
fn a_fork_extends_its_parents_request() {
    let fork = json!({"prompt": "sum it up", "run_in_background": false});
    let model = FakeModel::cast([
        ("sum it up", vec![Reply::text("It printed plum.")]),
        (TASK, vec![bash("echo plum"), Reply::call("subagent_fork", fork), done()]),
    ]);

    let run = project().run(&model, &[TASK]);

    assert!(!run.assert_exit(0).stderr.contains("fork"), "{}", run.stderr);
    let (parent, fork) = (model.request(1), model.request(2));
    assert_eq!((fork.system(), fork.tool_names()), (parent.system(), parent.tool_names()));
    assert_eq!(fork.tool_results(), parent.tool_results());
    assert_eq!(model.request(3).last_tool_result(), "It printed plum.");
}

#[test]
fn a_child_may_have_another_model_but_cannot_leave_the_machine() {
    let model = FakeModel::cast([
        ("think hard", vec![done()]),
        (
            TASK,
            vec![
                waited_for("think hard", json!({"model": "deepseek-v4-pro"})),
                waited_for("elsewhere", json!({"model": "openai/gpt-5"})),
                waited_for("nowhere", json!({"provider": "olama", "model": "x"})),
                done(),
            ],
        ),
    ]);
    let project = project();

    testkit::Run::of(project.command(&model).env("OPENAI_API_KEY", "sk-unused").arg(TASK))
        .assert_exit(0);

    assert_eq!(last_request(&model, "think hard").body["model"], "deepseek-v4-pro");
    let parent = last_request(&model, TASK);
    assert_eq!(parent.body["model"], "deepseek-flash");
    assert_contains!(parent.tool_results()[1], "cannot take the work off the machine");
    assert_contains!(parent.tool_results()[2], "Did you mean `ollama`?");
}

#[test]
fn a_failed_child_hands_back_what_it_had_said() {
    let model = FakeModel::cast([
        ("dig", vec![bash("true").saying("Found the first half."), Reply::error(401, "bad key")]),
        (TASK, vec![waited_for("dig", json!({})), done()]),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    let result = last_request(&model, TASK).last_tool_result();
    assert!(result.starts_with("Error: subagent session-"), "{result}");
    assert_contains!(result, "Found the first half.");
}

#[test]
fn jobs_that_anyone_left_running_are_stopped_and_named_in_the_receipt() {
    let job = |command| Reply::call("bash", json!({"command": command, "run_in_background": true}));
    let model = FakeModel::cast([
        ("serve", vec![job("sleep 601"), done()]),
        (TASK, vec![waited_for("serve", json!({})), job("sleep 602"), done()]),
    ]);

    let lines = project().run(&model, &["--json", TASK]).assert_exit(0).json();

    let receipt = lines.iter().find(|line| line["type"] == "receipt").unwrap();
    assert_eq!(receipt["stoppedJobs"], json!(["sleep 601", "sleep 602"]));
    assert!(lines.iter().any(|line| line["type"] == "child" && line["event"]["tool"] == "bash"));
}
