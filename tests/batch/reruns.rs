//! Running a batch again: after a change, a crash or a signal, or beside another run.

use super::*;

#[test]
fn a_rerun_prints_finished_tasks_again_and_runs_only_a_line_that_changed() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    list(&project, [task("a", "touch a"), task("b", "touch b")]);
    let first = by_id(batch(&project, &model, &[]).assert_exit(0));
    let (a, b) = (task("a", "touch a"), task("b", "touch other"));
    project.write(BATCH[1], format!("\u{FEFF}{b}\r\n\r\n  {a}\r\n"));

    let run = batch(&project, &model, &[]);

    let second = by_id(run.assert_exit(0).assert_stderr("finished earlier: 1"));
    assert_eq!(second["a"], first["a"]);
    assert_contains!(second["b"]["patch"].as_str().unwrap(), "b/other");
    assert_eq!(model.request_count(), 6);
}

/// Runs three tasks in turn, until the second has run its command and waits for the model.
fn stalled(project: &Project) -> (Child, FakeModel) {
    list(project, numbered(3));
    let model = FakeModel::respond(|request| {
        let stalls = request.was_told("echo 1") && !request.tool_results().is_empty();
        if stalls { Reply::silence() } else { obey(request) }
    });
    let child = command(project, &model, &["--jobs", "1"]).spawn().unwrap();
    wait_until("the second task waits", || model.request_count() == 4);
    (child, model)
}

fn assert_a_rerun_does_only_what_is_left(project: &Project, before: &Run) {
    let model = FakeModel::respond(obey);
    let lines = by_id(batch(project, &model, &[]).assert_exit(0));
    assert_eq!(lines["t0"], by_id(before)["t0"]);
    assert_eq!(["echo 0", "echo 1", "echo 2"].map(|it| model.requests_told(it).len()), [0, 1, 2]);
    assert_eq!(lines["t1"]["verdict"], "unverified");
    assert!(lines["t1"]["cost"].as_f64() > lines["t2"]["cost"].as_f64().map(|cost| cost * 0.9));
    apply(project, ".", &lines["t1"]);
    assert_eq!(project.read("1.txt"), "1\n");
    assert_no_worktree_is_left(project);
}

#[test]
fn after_kill_9_no_result_is_lost_and_a_cut_off_session_goes_on() {
    let project = repository();
    let (mut child, _model) = stalled(&project);

    child.kill().unwrap();

    assert_a_rerun_does_only_what_is_left(&project, &ended(child));
}

#[test]
fn a_turn_that_ended_just_before_a_crash_is_not_paid_for_again() {
    let project = repository();
    let checked = json!({"id": "a", "task": "Run: touch ok", "check": "test -f ok"});
    list(&project, [checked]);
    // This git holds the run between the end of the turn and the saving of its result.
    let (git, held) = (project.sh("command -v git"), project.path("../held"));
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *--binary*) touch {0}; while [ -e {0} ]; do sleep 0.05; done; exit 1;; esac\nexec {1} \"$@\"\n",
        held.display(),
        git.trim()
    );
    project.write("../bin/git", script);
    let path = project.sh("chmod +x ../bin/git && echo $PWD/../bin:$PATH");
    let model = FakeModel::respond(obey);
    let mut child = command(&project, &model, &[]).env("PATH", path.trim()).spawn().unwrap();
    wait_until("the patch is being made", || held.exists());
    child.kill().unwrap();
    ended(child);
    std::fs::remove_file(held).unwrap();

    let lines = by_id(batch(&project, &model, &[]).assert_exit(0));

    assert_eq!((&lines["a"]["verdict"], model.request_count()), (&json!("verified"), 2));
    assert_contains!(lines["a"]["patch"].as_str().unwrap(), "b/ok");
}

#[test]
fn ctrl_c_accounts_for_every_task_and_a_rerun_goes_on() {
    let project = repository();
    let (child, _model) = stalled(&project);

    project.sh(&format!("kill -INT {}", child.id()));

    let run = ended(child);
    let lines = by_id(run.assert_exit(130).assert_stderr("unfinished: 2"));
    let verdicts: Vec<_> = lines.values().map(|line| &line["verdict"]).collect();
    assert_eq!(verdicts, ["unverified", "interrupted", "interrupted"]);
    assert_a_rerun_does_only_what_is_left(&project, &run);
}

#[test]
fn two_runs_of_one_file_share_the_work_and_both_print_all_of_it() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    list(&project, numbered(6));

    let runs = [0, 1].map(|_| command(&project, &model, &["-j", "2"]).spawn().unwrap()).map(ended);

    let [first, second] = runs.map(|run| by_id(run.assert_exit(0)));
    assert_eq!((first.len(), model.request_count()), (6, 12));
    assert_eq!(first, second);
}
