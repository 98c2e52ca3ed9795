//! Killed runs, killed undos, damaged stores, and runs side by side.

use std::fs;
use std::process::Child;
use std::time::{Duration, SystemTime};

use testkit::{FakeModel, Project, assert_contains, wait_until};

use super::{POEM, assert_tree, jackline, log_of, tree, turn, unguarded};
use crate::{bash, done, project};

/// Starts a run whose command does `damage` and then waits for the file `go` in the temporary folder.
fn in_the_middle_of(project: &Project, damage: &str) -> (Child, FakeModel) {
    let wait = r#"touch "$TMPDIR/waiting"; until [ -e "$TMPDIR/go" ]; do sleep 0.01; done"#;
    let model = FakeModel::serve([bash(&format!("{damage}; {wait}")), done()]);
    let run = unguarded(project, &model).spawn().unwrap();
    wait_until("the command waits", || project.path("../tmp/waiting").exists());
    (run, model)
}

#[test]
fn undo_waits_its_turn_and_the_damage_of_a_killed_run_can_be_undone() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", "b\n")]);
    let before = tree(&project.workspace());
    let (mut run, _model) = in_the_middle_of(&project, "rm a.txt; echo x > b.txt");
    jackline(&project, &["undo"]).assert_exit(1).assert_stderr("a tool is running");

    run.kill().and_then(|()| run.wait()).unwrap();

    wait_until("the run's lock is free", || jackline(&project, &["undo"]).code == Some(0));
    assert_tree(&project.workspace(), &before, "");
}

#[test]
fn what_is_written_long_after_a_kill_is_the_users() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", "b\n")]);
    let (mut run, _model) = in_the_middle_of(&project, "rm a.txt");
    run.kill().and_then(|()| run.wait()).unwrap();
    for beat in fs::read_dir(log_of(&project).with_file_name("runs")).unwrap() {
        fs::File::open(beat.unwrap().path())
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(1))
            .unwrap();
    }
    project.sh("echo mine >> b.txt; echo mine > c.txt");

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.sh("cat a.txt b.txt c.txt"), format!("{POEM}b\nmine\nmine\n"));
}

#[test]
fn two_runs_in_one_workspace_are_undone_one_by_one() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", POEM)]);
    let (mut run, _model) = in_the_middle_of(&project, "rm a.txt");
    turn(&project, [bash("rm b.txt")]);
    project.write("../tmp/go", "");
    assert!(run.wait().unwrap().success());

    for wanted in ["b.txt\n", "a.txt\nb.txt\n"] {
        jackline(&project, &["undo"]).assert_exit(0);
        assert_eq!(project.sh("ls"), wanted);
    }
}

#[test]
fn the_next_command_finishes_an_undo_that_was_killed() {
    let project = project();
    (0..1500).for_each(|n| project.write(format!("{}/{n}", n % 5), n.to_string()));
    project.sh("chmod 750 0 4; echo file > kind");
    let before = tree(&project.workspace());
    turn(&project, [bash("rm -r 0 1 2 3 4 kind; mkdir kind; touch kind/inside")]);

    let mut undo = project.jackline().arg("undo").spawn().unwrap();
    wait_until("the undo has begun", || project.path("0").exists());
    undo.kill().and_then(|()| undo.wait()).unwrap();
    jackline(&project, &["diff"]).assert_exit(0);

    assert_tree(&project.workspace(), &before, "");
    jackline(&project, &["redo"]).assert_exit(0);
    assert_eq!(project.sh("find . -type f"), "./kind/inside\n");
}

#[test]
fn a_torn_log_is_mended_and_damaged_content_is_never_restored() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", "spoilt\n")]);
    turn(&project, [bash("rm a.txt b.txt")]);
    let mut log = fs::read(log_of(&project)).unwrap();
    let at = log.windows(6).position(|bytes| bytes == b"spoilt").unwrap();
    log[at] = b'S';
    log.extend_from_within(..30);
    fs::write(log_of(&project), log).unwrap();

    let run = jackline(&project, &["undo"]);

    assert_contains!(
        run.assert_exit(4).stderr,
        "Left b.txt as it is: the saved copy is missing or damaged"
    );
    assert_eq!(project.sh("ls -A; cat a.txt"), format!("a.txt\n{POEM}"));
}
