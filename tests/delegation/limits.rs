//! A child has no more rights, money or descendants than its parent can give.

use serde_json::json;
use testkit::{FakeModel, Reply, Run, assert_contains};

use super::{Flag, TASK, in_background, last_request, waited_for};
use crate::{bash, done, project};

#[test]
fn a_child_cannot_write_where_its_parent_or_its_brief_forbids() {
    for (flags, terms) in [
        (&["--permission-mode", "read-only"][..], json!({})),
        (&["--plan"], json!({})),
        (&["--permission-mode", "danger-full-access"], json!({"read_only": true})),
    ] {
        let project = project();
        let widened = json!({"command": "touch c", "sandbox_permissions": "danger-full-access", "justification": "needed"});
        let write = Reply::call("write", json!({"file_path": "b", "content": ""}));
        let model = FakeModel::cast([
            ("try it", vec![bash("touch a"), write, Reply::call("bash", widened), done()]),
            (TASK, vec![waited_for("try it", terms), done()]),
        ]);

        project.run(&model, &[flags, &[TASK]].concat()).assert_exit(0);

        assert_eq!(project.sh("ls"), "", "{flags:?}");
    }
}

#[test]
fn a_folder_outside_the_workspace_is_no_place_for_a_child() {
    let model = FakeModel::cast([
        ("inside", vec![done()]),
        (
            TASK,
            vec![
                waited_for("out", json!({"cwd": "../home"})),
                waited_for("inside", json!({"cwd": "src"})),
                done(),
            ],
        ),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    assert_contains!(last_request(&model, TASK).tool_results()[0], "inside the workspace");
    assert!(last_request(&model, "inside").was_told("Work in the folder src."));
}

#[test]
fn depth_and_number_are_capped() {
    let project = project();
    project.configure("- { id: subagent, config: { maxDepth: 2, maxSubagents: 2 } }");
    let model = FakeModel::cast([
        ("second level", vec![waited_for("third level", json!({})), done()]),
        ("first level", vec![waited_for("second level", json!({})), done()]),
        (
            TASK,
            vec![waited_for("first level", json!({})), waited_for("one more", json!({})), done()],
        ),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(last_request(&model, "second level").last_tool_result(), "unknown tool");
    assert_contains!(
        last_request(&model, TASK).last_tool_result(),
        "2 subagents have been started"
    );
}

/// The root starts six children that never stop by themselves.
fn runaways(reply: fn(Reply) -> Reply) -> FakeModel {
    let mut step = 0;
    FakeModel::respond(move |request| {
        step += 1;
        reply(match request.was_told(TASK) {
            true if step == 1 => Reply::calls(vec![("subagent", json!({"prompt": "go on"})); 6]),
            true => Reply::text("Started."),
            false => bash(&format!("touch file-{step}")),
        })
    })
}

#[test]
fn children_at_work_together_never_pass_the_runs_limit_on_steps() {
    let model = runaways(|reply| reply);

    project()
        .run(&model, &["--max-steps", "10", TASK])
        .assert_exit(5)
        .assert_stderr("--max-steps 10");

    assert!(model.request_count() <= 10, "{}", model.request_count());
}

#[test]
fn children_at_work_together_never_pass_the_runs_limit_on_money() {
    let project = project();
    project.configure("- { id: agent-default-model, config: { maxTokens: 20000 } }");
    let model = runaways(|reply| reply.usage(1000, 0, 20_000));

    let lines = project.run(&model, &["--json", "--max-cost", "0.1", TASK]).assert_exit(5).json();

    let each = project.events("request/usage")[0]["usage"]["cost"].as_f64().unwrap();
    let whole =
        model.requests().iter().filter(|request| request.body["max_tokens"] == 20_000).count();
    assert!(whole > 1 && whole as f64 * each <= 0.1, "{whole} at {each}: {:?}", lines.last());
}

#[test]
fn an_interrupt_ends_the_whole_tree_and_the_parent_learns_how_far_it_got() {
    let project = project();
    let at_work = Flag::new(&project, "at-work");
    let command = "echo $$ > ../tmp/pid; touch ../tmp/at-work; exec sleep 600";
    let model = FakeModel::cast([
        ("wait", vec![bash(command).saying("Halfway there.")]),
        (TASK, vec![in_background("wait"), Reply::text("Started."), done()]),
    ]);
    let run = project.command(&model).arg(TASK).spawn().unwrap();
    at_work.wait();
    testkit::wait_until("the parent has stopped", || model.request_count() == 3);

    project.sh(&format!("kill -INT {}", run.id()));

    Run::from(run.wait_with_output().unwrap()).assert_exit(130);
    project.sh("! kill -0 $(cat ../tmp/pid)");
    project.run(&model, &["--continue", "and now?"]).assert_exit(0);
    assert!(last_request(&model, TASK).was_told("[it was interrupted.]\nHalfway there."));
}

#[test]
fn a_parent_that_fails_takes_its_children_with_it() {
    let project = project();
    let at_work = Flag::new(&project, "at-work");
    let model = FakeModel::cast([
        ("wait", vec![at_work.raise(Reply::silence())]),
        (TASK, vec![in_background("wait"), at_work.then(Reply::error(401, "bad key"))]),
    ]);

    project.run(&model, &[TASK]).assert_exit(1);

    assert_eq!(project.events("subagent/settled")[0]["trouble"], "it was interrupted.");
}
