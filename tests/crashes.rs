//! Sessions outlive a killed run, a damaged log, a second writer and a full disk.

mod damage;
mod kills;

use std::process::Command;
use std::sync::mpsc;

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::{bash, done, project};

/// Runs with no file allowed to grow beyond `bytes`, which is a full disk to the log.
fn run_within(project: &Project, model: &FakeModel, bytes: u64, args: &[&str]) -> Run {
    let program = project.command(model);
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!(r#"ulimit -f {} && exec "$@""#, bytes / 512), "sh"]);
    limited.arg(program.get_program()).args(args).current_dir(project.workspace()).env_clear();
    Run::of(limited.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

#[test]
fn a_full_disk_stops_the_effect_that_could_not_be_logged() {
    let project = project();
    // The reply that asks for it fits. The record that it has started does not.
    let long = format!("touch second # {}", "x".repeat(100_000));
    let model = FakeModel::serve([bash("touch first"), bash(&long), done()]);

    let full = run_within(&project, &model, 170_000, &["the task"]);

    full.assert_exit(1).assert_stderr("cannot write the session log").assert_stderr("--continue");
    assert!(project.path("first").exists() && !project.path("second").exists());
    let resumed = project.run(&model, &["--continue", "go on"]);
    assert!(!resumed.assert_exit(0).stderr.contains("damaged"), "{}", resumed.stderr);
    assert_contains!(model.request(2).last_tool_result(), "before this call started");
    assert!(!project.path("second").exists());
}

#[test]
fn a_result_that_does_not_fit_on_the_disk_leaves_the_outcome_unknown() {
    let project = project().with_files([("long.txt", &*"a line of text\n".repeat(2000))]);
    // A snapshot would meet the limit first.
    project.configure("[{id: snapshots, disabled: true}, {id: verify, disabled: true}]");
    let size = {
        project.run(&FakeModel::serve([done()]), &["the task"]).assert_exit(0);
        project.logs()[0].metadata().unwrap().len()
    };
    let model = FakeModel::serve([bash("echo ran >> effects; cat long.txt"), done()]);

    run_within(&project, &model, size + 8000, &["--continue", "go on"]).assert_exit(1);
    project.run(&model, &["--continue", "and now?"]).assert_exit(0);

    assert_contains!(model.request(1).last_tool_result(), "outcome unknown");
    assert_eq!(project.read("effects"), "ran\n");
}

#[test]
fn with_no_room_for_a_header_nothing_is_sent_and_nothing_is_left() {
    let (project, model) = (project(), FakeModel::serve([]));

    run_within(&project, &model, 0, &["the task"]).assert_exit(1).assert_stderr("Free some space");

    assert_eq!(project.logs().len(), 0);
}

#[test]
fn a_session_in_use_can_be_read_and_forked_but_not_resumed_or_removed() {
    let project = project();
    let (release, released) = mpsc::channel::<()>();
    let held = Reply::with(move |_| {
        released.recv().ok();
        done()
    });
    let model = FakeModel::serve([Reply::call("glob", json!({"pattern": "*"})), held, done()]);
    let first = project.command(&model).arg("the task").spawn().unwrap();
    wait_until("the run waits for the model", || model.request_count() == 2);
    let log = project.logs().remove(0);
    let (id, before) = (log.file_stem().unwrap().to_str().unwrap(), project.read(&log));

    for args in [&["--continue", "me too"][..], &["sessions", "rm", id]] {
        project.run(&model, args).assert_exit(1).assert_stderr("in use by another run");
    }
    assert_contains!(project.run(&model, &["sessions", "show", id]).stdout, "call glob");
    project.run(&model, &["sessions", "fork", id]).assert_exit(0);

    assert_eq!(project.read(&log), before);
    drop(release);
    Run::from(first.wait_with_output().unwrap()).assert_exit(0);
    project.run(&model, &["--session-id", id, "my turn"]).assert_exit(0);
}
