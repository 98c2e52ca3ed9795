//! Children in worktrees of their own, and merging their work back.

use std::path::PathBuf;

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use super::{Flag, TASK, last_request, quiz, waited_for};
use crate::{bash, done, project};

const CHORE: &str = "do the chore apart";
const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

fn isolated(prompt: &str) -> Reply {
    waited_for(prompt, json!({"isolation": "worktree"}))
}

/// One child runs `script` in a worktree.
fn cast(script: &str) -> FakeModel {
    FakeModel::cast([(CHORE, vec![bash(script), done()]), (TASK, vec![isolated(CHORE), done()])])
}

/// The same, and the user runs `meanwhile` once the worktree is there.
fn cast_beside(project: &Project, meanwhile: &'static str, script: &str) -> FakeModel {
    let (workspace, reply) = (project.workspace(), bash(script));
    let reply = Reply::with(move |_| {
        let mut shell = std::process::Command::new("sh");
        Run::of(shell.args(["-c", meanwhile]).current_dir(workspace)).assert_exit(0);
        reply
    });
    FakeModel::cast([(CHORE, vec![reply, done()]), (TASK, vec![isolated(CHORE), done()])])
}

fn heard(model: &FakeModel, cue: &str) -> String {
    last_request(model, cue).last_tool_result()
}

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

fn worktrees(project: &Project) -> Vec<PathBuf> {
    entries(project.user_home().join(".cache/jackline/worktrees"))
}

fn assert_none_left(project: &Project) {
    assert_eq!(worktrees(project), [] as [PathBuf; 0]);
    assert_eq!(entries(project.path(".git/worktrees")), [] as [PathBuf; 0]);
    assert_eq!(entries(project.home().join("snapshots/v1")).len(), 1);
}

#[test]
fn a_child_starts_from_uncommitted_work_and_every_kind_of_change_comes_back_and_is_undone() {
    let files = [("poem", POEM), ("old/gone", "x"), ("run", "x"), ("turns/x", "x"), ("flat", "x")];
    let project = project().with_files(files).with_files([(".gitignore", "*.log\n")]).committed();
    project.sh(
        "echo draft > draft; echo eight >> poem; mkdir node_modules; echo dep > node_modules/d",
    );
    let state = "git status --porcelain; git for-each-ref; git worktree list; cat poem";
    let before = project.sh(state);
    let model = cast(
        "cat draft node_modules/d; sed -i s/one/ONE/ poem; rm -r old turns flat; chmod +x run
        echo file > turns; mkdir flat; ln -s ../poem flat/link; printf 'a\\0b' > blob
        git add poem blob; git -c user.name=T -c user.email=t@example.org commit -qm work
        echo noise > debug.log; mkdir __pycache__; echo x > __pycache__/a.pyc",
    );

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!(heard(&model, CHORE).trim(), "draft\ndep");
    assert_eq!(project.read("poem"), POEM.replace("one", "ONE") + "eight\n");
    assert_eq!([project.read("blob"), project.read("turns")], ["a\0b", "file\n"]);
    project
        .sh("test -x run && test -L flat/link && test -d node_modules && ! test -L node_modules");
    assert!(["old", "debug.log", "__pycache__"].iter().all(|name| !project.path(name).exists()));
    assert_none_left(&project);
    project.run(&model, &["undo"]).assert_exit(0);
    assert_eq!(project.sh(state), before);
}

#[test]
fn changes_to_other_lines_of_a_file_are_joined() {
    let project = project().with_files([("poem", POEM)]).committed();
    let model = cast_beside(&project, "sed -i s/seven/7/ poem", "sed -i s/one/1/ poem");

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!(project.read("poem"), POEM.replace("one", "1").replace("seven", "7"));
}

#[test]
fn a_conflict_merges_nothing_and_leaves_the_worktree_and_a_patch_until_they_are_old() {
    let project = project().with_files([("poem", POEM)]).committed();
    let model = cast_beside(&project, "sed -i s/one/uno/ poem", "sed -i s/one/1/ poem; echo a > a");

    project.run(&model, &[TASK]).assert_exit(0).assert_stderr("not merged: ");

    assert_contains!(heard(&model, TASK), "conflict with yours in poem");
    assert!(project.read("poem").starts_with("uno") && !project.path("a").exists());
    let place = worktrees(&project).remove(0).display().to_string();
    assert_contains!(heard(&model, TASK), &format!("{place}/changes.patch"));
    let apply =
        format!("git checkout -q poem && git apply {place}/changes.patch && head -qn1 a poem");
    assert_eq!(project.sh(&apply).trim(), "a\n1");

    project.sh(&format!("touch -d '15 days ago' {place}"));
    project.run(&cast("true"), &[TASK]).assert_exit(0);
    assert!(worktrees(&project).is_empty() && entries(project.path(".git/worktrees")).is_empty());
}

#[test]
fn nothing_lands_through_a_link_that_leaves_the_workspace() {
    let project = project().with_files([("notes/a", "a")]).committed();
    let model = cast_beside(&project, "mv notes ../tmp; ln -s ../tmp/notes .", "echo b > notes/b");

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(heard(&model, TASK), "conflict with yours in notes/b");
    assert!(!project.path("notes/b").exists());
}

#[test]
fn children_side_by_side_all_land_and_what_their_checks_made_stays_behind() {
    let makefile = "test:\n\t@pwd | grep -q worktrees && touch report.txt; true\n";
    let project = project().with_files([("Makefile", makefile), ("poem.c", POEM)]).committed();
    let both_began = Flag::new(&project, "began");
    let start = |prompt| {
        ("subagent", json!({"prompt": prompt, "isolation": "worktree", "run_in_background": false}))
    };
    let model = FakeModel::cast([
        ("the top", vec![both_began.then(bash("sed -i s/one/1/ poem.c")), done()]),
        ("the end", vec![both_began.raise(bash("sed -i s/seven/7/ poem.c")), done()]),
        (TASK, vec![Reply::calls([start("the top"), start("the end")]), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0).assert_stderr("verdict: verified");

    assert_eq!(project.read("poem.c"), POEM.replace("one", "1").replace("seven", "7"));
    assert!(!project.path("report.txt").exists());
    assert_none_left(&project);
}

#[test]
fn work_that_fails_the_checks_is_not_merged() {
    let project = quiz("42\n");
    let model = FakeModel::cast([
        (CHORE, vec![bash("echo 41 > answer.txt; touch a.c"), done(), done()]),
        (TASK, vec![isolated(CHORE), done()]),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(heard(&model, TASK), "Nothing was merged");
    assert_eq!(project.read("answer.txt"), "42\n");
}

#[test]
fn a_workspace_may_be_a_folder_of_its_repository() {
    let project = project().with_files([("app/a", "a\n"), ("shared", "shared\n")]).committed();
    project.configure("- { id: sandbox-policy, config: { workspaceRoot: . } }");
    let model = cast("cat ../shared; echo b >> a");

    Run::of(project.command(&model).current_dir(project.path("app")).arg(TASK)).assert_exit(0);

    assert_eq!(heard(&model, CHORE).trim(), "shared");
    assert_eq!(project.read("app/a"), "a\nb\n");
    assert_none_left(&project);
}

#[test]
fn without_a_commit_the_model_is_told_to_go_on_without_isolation() {
    let (project, model) = (project(), FakeModel::serve([isolated(CHORE), done()]));

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(heard(&model, TASK), "a git repository with a commit");
}

#[test]
fn a_freeze_holds_inside_the_worktree_and_one_set_later_keeps_back_the_whole_merge() {
    let project = project().with_files([("open/a", "a"), ("shut", "shut")]).committed();
    let mut freeze = project.jackline();
    let late = Reply::with(move |_| {
        Run::of(freeze.args(["freeze", "open"])).assert_exit(0);
        done()
    });
    let script = "echo b > open/a; echo b > shut";
    let model =
        FakeModel::cast([(CHORE, vec![bash(script), late]), (TASK, vec![isolated(CHORE), done()])]);

    project.run(&model, &[TASK]).assert_exit(0);
    assert_contains!(heard(&model, TASK), "frozen");
    assert_eq!([project.read("open/a"), project.read("shut")], ["a", "shut"]);

    project.run(&cast(script), &[TASK]).assert_exit(0);
    assert_eq!([project.read("open/a"), project.read("shut")], ["b\n", "shut"]);
}

#[test]
fn protected_files_that_come_and_go_with_a_worktree_are_left_alone_and_no_hook_runs() {
    let hook = "#!/bin/sh\ntouch \"$HOME/ran\"\n";
    let files = [(".hooks/post-checkout", hook), (".jackline/cordis.patch.yml", "[]\n")];
    let project = project().with_files(files);
    project.sh("chmod +x .hooks/*");
    let project = project.committed();
    project.sh("git config core.hooksPath .hooks");
    project.configure("- { id: sandbox-policy, config: { mode: danger-full-access } }");
    let model = FakeModel::cast([
        (CHORE, vec![bash("touch b"), done()]),
        (TASK, vec![bash("touch a"), isolated(CHORE), bash("touch c"), done()]),
    ]);

    let run = project.run(&model, &[TASK]);

    assert!(!run.assert_exit(0).stderr.contains("put back"), "{run:?}");
    assert!(project.path("b").exists() && !project.user_home().join("ran").exists());
    assert_none_left(&project);
}

#[test]
fn undo_leaves_alone_a_worktree_that_went_during_a_command() {
    let project = project().with_files([("a", "a")]).committed();
    let (began, is_waiting) = (Flag::new(&project, "began"), Flag::new(&project, "waiting"));
    let flag = is_waiting.0.display();
    let wait = format!("touch {flag} mine; while ls .git/worktrees/*; do sleep 0.01; done");
    let start = Reply::call(
        "subagent",
        json!({"description": "aside", "prompt": CHORE, "isolation": "worktree"}),
    );
    let model = FakeModel::cast([
        (CHORE, vec![began.raise(bash("true")), is_waiting.then(done())]),
        (TASK, vec![start, began.then(bash(&wait)), done(), done()]),
    ]);
    project.run(&model, &[TASK]).assert_exit(0);

    project.run(&model, &["undo"]).assert_exit(0);

    assert!(!project.path("mine").exists());
    assert_none_left(&project);
}

#[test]
fn a_child_imports_its_own_python_and_has_the_users_permission_to_change_a_test() {
    let test = "def test_old():\n    assert 1 == 1\n\ndef test_new():\n    assert 2 == 2\n";
    let project =
        project().with_files([("src/pkg.py", "X = 1\n"), ("test_a.py", test)]).committed();
    let model = cast(
        "echo 'X = 2' > src/pkg.py; python3 -Bc 'import pkg; print(pkg.X)'; sed -i 1,3d test_a.py",
    );
    let mut command = project.command(&model);
    command.env("PYTHONPATH", project.path("src"));

    Run::of(command.arg(format!("{TASK}. Delete the test test_old."))).assert_exit(0);

    assert_eq!(heard(&model, CHORE).trim(), "2");
    assert!(!project.read("test_a.py").contains("test_old"));
}

#[test]
fn a_worktree_outlives_a_killed_run_and_is_merged_when_its_child_goes_on() {
    let project = project().with_files([("a", "a")]).committed();
    let has_written = Flag::new(&project, "written");
    let model = FakeModel::cast([
        (CHORE, vec![bash("echo b > a"), has_written.raise(Reply::silence())]),
        (TASK, vec![isolated(CHORE)]),
    ]);
    let mut run = project.command(&model).arg(TASK).spawn().unwrap();
    has_written.wait();
    run.kill().and_then(|()| run.wait()).unwrap();
    let header = project.read(&project.logs()[1]);
    let header: serde_json::Value = serde_json::from_str(header.lines().next().unwrap()).unwrap();
    let id = header["id"].clone();
    let go_on = Reply::call("send_message", json!({"agent_id": id, "message": "go on"}));
    let model = FakeModel::cast([(TASK, vec![go_on, done(), done()]), (CHORE, vec![done()])]);

    project.run(&model, &["--continue", "carry on"]).assert_exit(0);

    assert_eq!(project.read("a"), "b\n");
    assert_none_left(&project);
}

#[test]
fn a_merge_that_cannot_write_one_file_takes_back_the_others() {
    let project = project().with_files([("a", "a"), ("gone/a", "a"), ("z/a", "a")]).committed();
    project.configure("- { id: sandbox-policy, config: { hide: [z/new] } }");
    let model = cast("echo b > a; rm -r gone; mkdir b; touch b/new z/new");

    project.run(&model, &[TASK]).assert_exit(0);

    assert_contains!(heard(&model, TASK), "cannot write z/new");
    assert_eq!(project.sh("git status --porcelain"), "");
    assert!(!project.path("b").exists());
}

#[test]
fn a_protected_file_that_a_child_changed_keeps_back_the_whole_merge() {
    let project = project().with_files([("a", "a")]).committed();
    let script = "echo b > a; mkdir .jackline; echo '[]' > .jackline/cordis.patch.yml";
    let model = cast(script);

    project.run(&model, &["--allow", script, TASK]);

    assert_contains!(heard(&model, TASK), "can make programs run outside the sandbox");
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn a_file_written_in_the_same_command_as_a_check_is_no_by_product() {
    let project = quiz("42\n");

    project.run(&cast("echo 'int a;' > new.c && make test"), &[TASK]).assert_exit(0);

    assert_eq!(project.read("new.c"), "int a;\n");
}
