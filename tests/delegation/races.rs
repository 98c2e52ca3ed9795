//! What a child does, or is told, while something else is under way.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, wait_until};

use super::{Flag, TASK, in_background, last_request, started_id};
use crate::{bash, done, project};

#[test]
fn what_a_child_writes_during_a_check_is_not_verified_by_it() {
    let makefile = "test:\n\t@test ! -e bad.py\n\t@touch ../tmp/checked\n\
        \t@until [ -e ../tmp/go ]; do sleep 0.01; done\n";
    let project = project().with_files([("Makefile", makefile)]).committed();
    let (checked, go) = (Flag::new(&project, "checked"), Flag::new(&project, "go"));
    let own_work = [bash("touch good.py"), in_background("meddle"), bash("make test")];
    let model = FakeModel::cast([
        ("meddle", vec![checked.then(bash("touch bad.py")), go.raise(done())]),
        (TASK, own_work.into_iter().chain([done(), done(), done()]).collect()),
    ]);

    project.run(&model, &[TASK]).assert_exit(3).assert_stderr("bad.py (new)");
}

/// A run that one step without progress stops. The flag `logged` goes up once `text` is in its log.
fn run_impatiently(project: &Project, model: &FakeModel, text: &str) -> Run {
    project.configure("- { id: repeat-tool-reminder, config: { stopAfter: 1 } }");
    let run = project.command(model).arg(TASK).spawn().unwrap();
    wait_until("parent and child have asked", || model.request_count() >= 3);
    let log = project.logs().remove(0);
    wait_until("it is logged", || project.read(&log).contains(text));
    project.sh("touch ../tmp/logged");
    run.wait_with_output().unwrap().into()
}

#[test]
fn waiting_for_children_is_no_lack_of_progress() {
    let project = project();
    let model = FakeModel::cast([
        ("dig", vec![Flag::new(&project, "logged").then(Reply::text("Dug."))]),
        (TASK, vec![in_background("dig"), Reply::text("I shall wait."), done()]),
    ]);

    run_impatiently(&project, &model, "I shall wait.").assert_exit(0);

    assert_eq!(project.events("turn/start").len(), 1);
    assert!(last_request(&model, TASK).was_told("has finished.\nDug."));
}

#[test]
fn a_report_does_not_start_a_stopped_run_again() {
    let project = project();
    let (asked, logged) = (Flag::new(&project, "asked"), Flag::new(&project, "logged"));
    let futile = Reply::call("no_such_tool", json!({}));
    let model = FakeModel::cast([
        ("dig", vec![asked.then(Reply::text("Dug."))]),
        (TASK, vec![in_background("dig"), asked.raise(logged.then(futile)), done()]),
    ]);

    run_impatiently(&project, &model, "has finished").assert_exit(5);
}

#[test]
fn a_message_right_after_an_interrupt_is_heard() {
    let redirect = Reply::with(|request| {
        let id = started_id(request);
        Reply::calls([
            ("interrupt_agent", json!({"agent_id": id})),
            ("send_message", json!({"agent_id": id, "message": "turn left"})),
        ])
    });
    let project = project();
    let at_work = Flag::new(&project, "at-work");
    let model = FakeModel::cast([
        ("turn left", vec![Reply::text("Turned.")]),
        ("drive", vec![at_work.raise(Reply::silence())]),
        (TASK, vec![in_background("drive"), at_work.then(redirect), done(), done(), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    let parent = last_request(&model, TASK);
    assert!(parent.was_told("it was interrupted") && parent.was_told("has finished.\nTurned."));
}

#[test]
fn a_structured_answer_that_crossed_with_a_message_is_asked_for_again() {
    let project = project();
    let (asked, sent) = (Flag::new(&project, "asked"), Flag::new(&project, "sent"));
    let answer = |colour| Reply::call("structured_output", json!({"colour": colour}));
    let start = Reply::call(
        "subagent",
        json!({"description": "a chore", "prompt": "paint", "schema": {"type": "object"}}),
    );
    let steer = asked.then_with(|request| {
        Reply::call("send_message", json!({"agent_id": started_id(request), "message": "in red"}))
    });
    let model = FakeModel::cast([
        ("paint", vec![asked.raise(sent.then(answer("blue"))), done(), answer("red")]),
        (TASK, vec![start, steer, sent.raise(done()), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert!(last_request(&model, TASK).was_told(r#"{"colour":"red"}"#));
}
