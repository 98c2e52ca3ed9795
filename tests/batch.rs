//! `jackline batch`: many tasks at once, each in a worktree of its own.

mod limits;
mod reruns;

use std::collections::BTreeMap;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::{FakeE2b, FakeModel, Project, Reply, Request, Run, assert_contains, wait_until};

use crate::{bash, done, project};

const BATCH: [&str; 2] = ["batch", "../tasks.jsonl"];

fn repository() -> Project {
    project().with_files([("README.md", "A project.\n")]).committed()
}

fn list(project: &Project, tasks: impl IntoIterator<Item = Value>) {
    project.write(BATCH[1], tasks.into_iter().map(|it| format!("{it}\n")).collect::<String>());
}

/// A task whose words tell [`obey`] what to run.
fn task(id: &str, command: &str) -> Value {
    json!({"id": id, "task": format!("Run: {command}")})
}

fn numbered(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| task(&format!("t{n}"), &format!("echo {n} >> {n}.txt")))
}

fn obey(request: &Request) -> Reply {
    let texts = request.user_texts();
    let command = texts.iter().find_map(|text| text.strip_prefix("Run: ")).unwrap();
    if request.tool_results().is_empty() { bash(command) } else { done() }
}

fn command(project: &Project, model: &FakeModel, flags: &[&str]) -> Command {
    let mut command = project.command(model);
    command.args(BATCH).args(flags);
    command
}

fn batch(project: &Project, model: &FakeModel, flags: &[&str]) -> Run {
    Run::of(&mut command(project, model, flags))
}

fn ended(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

fn by_id(run: &Run) -> BTreeMap<String, Value> {
    let lines = run.json().into_iter().map(|it| (it["id"].as_str().unwrap().to_owned(), it));
    let lines: BTreeMap<_, _> = lines.collect();
    assert_eq!(lines.len(), run.json().len(), "a task has two lines:\n{}", run.stdout);
    lines
}

fn apply(project: &Project, folder: &str, line: &Value) {
    let file = project.path("../task.patch");
    project.write(&file, line["patch"].as_str().unwrap());
    project.sh(&format!("cd {folder} && git apply {}", file.display()));
}

fn assert_no_worktree_is_left(project: &Project) {
    assert_eq!(project.sh("ls -A ~/.cache/jackline/worktrees"), "");
    assert_eq!(project.sh("git worktree list").lines().count(), 1);
}

#[test]
fn each_task_gets_its_own_files_session_and_patch_and_the_checkout_is_untouched() {
    let project = repository();
    project.write("README.md", "Not committed.\n");
    let latin = r"printf 'caf\351\n' > latin.txt";
    list(
        &project,
        [
            task("a", "echo a >> README.md"),
            task("b", "echo b >> README.md"),
            task("../../c", latin),
        ],
    );

    let run = batch(&project, &FakeModel::respond(obey), &["--jobs", "3"]);

    let lines = by_id(run.assert_exit(0));
    assert_eq!(project.sh("git status --short && cat README.md"), " M README.md\nNot committed.\n");
    assert_no_worktree_is_left(&project);
    assert_eq!(
        (&lines["a"]["verdict"], &lines["a"]["attempts"]),
        (&json!("unverified"), &json!(1))
    );
    assert!(lines["a"]["cost"].as_f64().unwrap() > 0.0);
    assert_ne!(lines["a"]["session"], lines["b"]["session"]);
    apply(&project, ".", &lines["b"]);
    apply(&project, ".", &lines["../../c"]);
    assert_eq!(project.read("README.md"), "Not committed.\nb\n");
    assert_eq!(std::fs::read(project.path("latin.txt")).unwrap(), b"caf\xe9\n");
    assert_eq!(run.stderr.lines().count(), 1, "no bar without a terminal: {}", run.stderr);
    assert_eq!(project.sh("ls ~/.jackline/batches/*/*.json").lines().count(), 3);
}

#[test]
fn a_task_may_be_in_another_repository_in_a_folder_of_one_or_in_none() {
    let project = repository();
    project.write("../other/sub/n.txt", "1\n");
    project.write("../plain/n.txt", "1\n");
    project.sh("cd ../other && git init -q && git add -A && git commit -qm start");
    let folders = ["../other/sub", "../plain"];
    list(&project, folders.map(|it| json!({"id": it, "task": "Run: echo 2 >> n.txt", "dir": it})));

    let lines = by_id(batch(&project, &FakeModel::respond(obey), &[]).assert_exit(0));

    for folder in folders {
        assert_eq!(project.sh(&format!("cd {folder} && ls -A && cat n.txt")), "n.txt\n1\n");
        apply(&project, folder, &lines[folder]);
        assert_eq!(project.read(format!("{folder}/n.txt")), "1\n2\n");
    }
}

#[test]
fn a_check_applies_to_its_own_task_alone() {
    let project = repository();
    let checked = |id: &str, command: &str| json!({"id": id, "task": format!("Run: {command}"), "check": "test -f ok"});
    let tasks = [checked("good", "touch ok"), checked("bad", "touch no"), checked("idle", "ls")];
    list(&project, tasks.into_iter().chain([task("free", "touch no")]));

    let lines = by_id(batch(&project, &FakeModel::respond(obey), &[]).assert_exit(3));

    let verdicts = ["good", "bad", "idle", "free"].map(|id| lines[id]["verdict"].clone());
    assert_eq!(verdicts, ["verified", "failed", "failed", "unverified"]);
}

#[test]
fn a_freeze_of_the_project_holds_in_a_tasks_worktree() {
    let project = repository();
    project.write("src/a.txt", "a\n");
    Run::of(project.jackline().args(["freeze", "src"])).assert_exit(0);
    list(&project, [task("a", "echo b >> src/a.txt; echo b >> README.md")]);

    let lines = by_id(&batch(&project, &FakeModel::respond(obey), &[]));

    let patch = lines["a"]["patch"].as_str().unwrap();
    assert!(patch.contains("src/a.txt") && !patch.contains("README.md"), "{patch}");
}

#[test]
fn bad_lines_are_reported_by_number_before_anything_runs() {
    let (project, model) = (repository(), FakeModel::serve([]));
    let lines = [
        r#"{"id": "a", "task": "fine"}"#,
        "",
        r#"{"id": "a", "task": "again"}"#,
        r#"{"id": "b", "task": "x", "dir": "nowhere"}"#,
        r#"{"id": "c", "task": "x", "chek": "true"}"#,
        r#"{"id": "d", "task": " "}"#,
        r#"["e", "x"]"#,
        r#"{"id": "f""#,
    ];
    project.write(BATCH[1], lines.join("\n"));

    let run = batch(&project, &model, &["--shard", "1/9"]);

    run.assert_exit(2)
        .assert_stderr(r#"line 3: the id "a" is taken by line 1"#)
        .assert_stderr(r#"line 4: cannot open the directory "nowhere""#)
        .assert_stderr("line 5: unknown field `chek`")
        .assert_stderr("line 6: `task` is blank")
        .assert_stderr("line 7: it is not a JSON object")
        .assert_stderr("line 8: EOF");
    assert_eq!((&*run.stdout, model.request_count()), ("", 0));
}

#[test]
fn attempts_start_afresh_and_end_with_the_first_that_is_verified() {
    let project = repository();
    list(&project, [json!({"id": "a", "task": "Make it.", "check": "test -f 2"})]);
    let mut attempt = 0;
    let model = FakeModel::respond(move |request| {
        if !request.tool_results().is_empty() {
            return done();
        }
        attempt += 1;
        bash(&format!("touch {attempt}"))
    });

    let failed = by_id(batch(&project, &model, &[]).assert_exit(3));
    let lines = by_id(batch(&project, &model, &["--attempts", "5"]).assert_exit(0));

    assert_eq!((&lines["a"]["verdict"], &lines["a"]["attempts"]), (&json!("verified"), &json!(2)));
    assert!(lines["a"]["cost"].as_f64() > failed["a"]["cost"].as_f64());
    apply(&project, ".", &lines["a"]);
    assert_eq!(project.sh("ls"), "2\nREADME.md\n");
    assert_no_worktree_is_left(&project);
}

#[test]
fn shards_cover_each_task_once_whatever_the_order_of_lines() {
    let (project, model) = (repository(), FakeModel::respond(|_| done()));
    let ids = |shard| {
        let run = batch(&project, &model, &["--shard", shard]);
        by_id(run.assert_exit(0)).into_keys().collect::<Vec<_>>()
    };
    list(&project, numbered(6));
    let first = ids("1/2");
    list(&project, numbered(6).collect::<Vec<_>>().into_iter().rev());

    let (again, second) = (ids("1/2"), ids("2/2"));

    assert_eq!(again, first);
    assert!(!first.is_empty() && !second.is_empty());
    assert_eq!((first.len() + second.len(), model.request_count()), (6, 6));
    batch(&project, &model, &["--shard", "0/2"]).assert_exit(2);
}

#[test]
fn on_e2b_each_task_has_a_sandbox_of_its_own_which_is_deleted() {
    let (project, e2b, model) = (repository(), FakeE2b::start(), FakeModel::respond(obey));
    project.write("../plain/n.txt", "1\n");
    let plain = json!({"id": "c", "task": "Run: echo 2 >> n.txt", "dir": "../plain", "check": "grep 2 n.txt"});
    list(&project, [task("a", "echo a >> README.md"), task("b", "echo b > b.txt"), plain]);

    let run = Run::of(e2b.attach(&mut command(&project, &model, &["--sandbox", "e2b"])));

    let lines = by_id(run.assert_exit(0));
    assert_eq!(e2b.sandboxes().iter().map(|it| it.is_deleted).collect::<Vec<_>>(), [true; 3]);
    assert_eq!(project.sh("git status --short"), "");
    assert_eq!(lines["c"]["verdict"], "verified");
    assert_no_worktree_is_left(&project);
    apply(&project, ".", &lines["a"]);
    apply(&project, ".", &lines["b"]);
    apply(&project, "../plain", &lines["c"]);
    assert_eq!(project.sh("cat README.md b.txt ../plain/n.txt"), "A project.\na\nb\n1\n2\n");
}

#[test]
fn a_result_is_not_reused_under_another_check() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    list(&project, numbered(1));
    batch(&project, &model, &["--check", "true"]).assert_exit(0);

    let stricter = batch(&project, &model, &["--check", "false"]);

    assert_eq!(by_id(&stricter)["t0"]["verdict"], "failed");
}

#[test]
fn the_minimal_profile_runs_a_batch_of_numbered_rows_with_empty_cells() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    list(&project, [json!({"id": 7, "task": "Run: echo a > a", "dir": null, "check": null})]);

    let run = batch(&project, &model, &["--profile", "minimal", "--rate", "60000"]);

    run.assert_exit(0);
    apply(&project, ".", &by_id(&run)["7"]);
    assert_eq!(project.read("a"), "a\n");
}

#[test]
fn a_task_may_be_in_a_folder_that_git_ignores() {
    let project = project().with_files([(".gitignore", "notes\n")]).committed();
    project.write("notes/a", "one\n");
    list(&project, [json!({"id": "a", "task": "Run: echo two >> a", "dir": "notes"})]);

    let run = batch(&project, &FakeModel::respond(obey), &[]);

    run.assert_exit(0);
    apply(&project, ".", &by_id(&run)["a"]);
    assert_eq!(project.read("notes/a"), "one\ntwo\n");
}

#[test]
fn a_worktree_that_a_crash_left_half_made_is_removed_by_the_rerun() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    list(&project, numbered(1));
    let git = project.sh("command -v git");
    let fatal = "case \"$*\" in *'worktree move'*) kill -9 $PPID; exit 1;; esac";
    project.write("../bin/git", format!("#!/bin/sh\n{fatal}\nexec {} \"$@\"\n", git.trim()));
    project.sh("chmod +x ../bin/git");
    let bin = project.path("../bin").canonicalize().unwrap();
    let path = format!("{}:/usr/bin:/bin", bin.display());
    command(&project, &model, &[]).env("PATH", path).output().unwrap();
    assert_eq!(project.sh("git worktree list").lines().count(), 2);

    batch(&project, &model, &[]).assert_exit(0);

    assert_no_worktree_is_left(&project);
    assert_eq!(project.sh("ls -A \"${JACKLINE_HOME:-$HOME/.jackline}\"/protected"), "");
}

#[cfg(target_os = "linux")]
#[test]
fn finished_tasks_leave_no_threads_in_the_keeper() {
    let project = repository();
    let mark = project.path("../counted");
    // The keeper lives only for as long as some task is open.
    let first = task("first", &format!("until [ -e {} ]; do sleep 0.1; done", mark.display()));
    let last = task("last", "grep Threads /proc/$PPID/status | tee threads");
    list(&project, [first].into_iter().chain(numbered(10)).chain([last]));
    let model = FakeModel::respond(move |request: &Request| {
        if request.tool_results().iter().any(|result| result.contains("Threads")) {
            std::fs::write(&mark, "").unwrap();
        }
        obey(request)
    });

    let run = batch(&project, &model, &["--jobs", "2"]);

    apply(&project, ".", &by_id(&run)["last"]);
    let threads: u32 = project.read("threads").split_whitespace().last().unwrap().parse().unwrap();
    assert!(threads < 12, "{threads} threads");
}

#[test]
fn work_in_a_nested_repository_is_kept_until_it_makes_a_patch() {
    let (project, model) = (repository(), FakeModel::respond(obey));
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qm start";
    let script = format!("git init -q app && cd app && echo a > a && git add a && {commit}");
    list(&project, [task("a", &script)]);

    let run = batch(&project, &model, &[]);

    run.assert_exit(1);
    let reason = by_id(&run)["a"]["reason"].as_str().unwrap().to_owned();
    let (_, worktree) = reason.split_once("app is a git repository. The work is in ").unwrap();
    std::fs::remove_dir_all(format!("{worktree}/app/.git")).unwrap();
    apply(&project, ".", &by_id(&batch(&project, &model, &[]))["a"]);
    assert_eq!(project.read("app/a"), "a\n");
}
