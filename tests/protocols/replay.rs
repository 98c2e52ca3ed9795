use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run};

use super::{bash, project_with};

/// A project with one session, which wrote a file by its absolute path.
fn recorded() -> Project {
    let project = project_with("");
    let write = json!({"file_path": project.path("note.txt"), "content": "noted\n"});
    let model = FakeModel::serve([
        Reply::call("write", write).thinking("A file."),
        bash("cp note.txt copy.txt"),
        Reply::text("Noted twice."),
    ]);
    project.run(&model, &["take a note"]).assert_exit(0);
    project
}

#[test]
fn a_replay_needs_no_key_or_task_and_works_in_the_new_folder() {
    let (original, project) = (recorded(), project_with(""));
    original.sh("rm note.txt");

    let run = Run::of(project.jackline().arg("--replay").arg(&original.logs()[0]));

    assert_eq!(run.assert_exit(0).stdout, "Noted twice.\n");
    assert_eq!(project.read("copy.txt"), "noted\n");
    assert!(!original.path("note.txt").exists());
    assert!(!run.stderr.contains("usage:"));
}

#[test]
fn a_torn_recording_plays_as_far_as_it_goes_and_then_says_so() {
    let (original, project) = (recorded(), project_with(""));
    let log = original.read(&original.logs()[0]);
    project.write("torn.jsonl", &log[..log.find("Noted twice.").unwrap()]);

    let run = Run::of(project.jackline().args(["--replay", "torn.jsonl"]));

    run.assert_exit(1).assert_stderr("no reply left");
    assert_eq!(project.read("copy.txt"), "noted\n");
}

#[test]
fn a_file_that_is_not_a_log_is_refused() {
    let project = project_with("").with_files([("notes.txt", "hello\n")]);

    let run = Run::of(project.jackline().args(["--replay", "notes.txt"]));

    run.assert_exit(1).assert_stderr("not a session log");
}
