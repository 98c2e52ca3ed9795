//! Snapshots, and `jackline diff`, `undo` and `redo`.

mod crashes;
mod limits;
mod property;
mod repository;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use snapshots::{Author, Limits, Options, Workspace};
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use crate::{bash, done, project};

const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// Each path's mode, with its kind, and its content or target.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn tree(root: &Path) -> Tree {
    let (mut found, mut pending) = (Tree::new(), vec![root.to_path_buf()]);
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let content = match metadata.file_type() {
            kind if kind.is_file() => fs::read(&path).unwrap(),
            kind if kind.is_symlink() => path.read_link().unwrap().into_os_string().into_vec(),
            _ => Vec::new(),
        };
        if metadata.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
        found.insert(
            path.strip_prefix(root).unwrap().into(),
            (metadata.permissions().mode(), content),
        );
    }
    found
}

#[track_caller]
fn assert_tree(root: &Path, wanted: &Tree, context: &str) {
    let found = tree(root);
    let shown = |tree: &Tree, path| {
        tree.get(path)
            .map(|(mode, bytes)| format!("{mode:o} {:.60}", String::from_utf8_lossy(bytes)))
    };
    let differing =
        found.keys().chain(wanted.keys()).filter(|path| found.get(*path) != wanted.get(*path));
    let differing: BTreeMap<_, _> =
        differing.map(|path| (path, (shown(&found, path), shown(wanted, path)))).collect();
    assert!(differing.is_empty(), "(found, wanted): {differing:#?}\n{context}");
}

/// A run in which no gate asks before a destructive command.
fn unguarded(project: &Project, model: &FakeModel) -> Command {
    project.write("../unguarded.yml", "- { id: hazard-guard, disabled: true }\n");
    let mut command = project.command(model);
    command.arg("--patch").arg(project.path("../unguarded.yml")).arg("do the chores");
    command
}

fn turn(project: &Project, replies: impl IntoIterator<Item = Reply>) -> Run {
    turn_in(project, "", replies)
}

fn turn_in(project: &Project, folder: &str, replies: impl IntoIterator<Item = Reply>) -> Run {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    let run = Run::of(unguarded(project, &model).current_dir(project.path(folder)));
    run.assert_exit(0);
    for result in model.requests().last().unwrap().tool_results() {
        assert!(!result.contains("[exit code") && !result.starts_with("Error"), "{result}");
    }
    run
}

fn jackline(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().args(args))
}

/// The user runs a script while the model thinks, and then the model replies.
fn meanwhile(project: &Project, script: &str, reply: Reply) -> Reply {
    let (workspace, script) = (project.workspace(), script.to_owned());
    Reply::with(move |_| {
        Run::of(Command::new("sh").args(["-c", &script]).current_dir(workspace)).assert_exit(0);
        reply
    })
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

/// Records a call without the program and without a watcher, as another front might.
fn record(project: &Project, turn: u64, tool: &str, script: &str) {
    let (home, workspace, limits) = (project.home(), project.workspace(), Limits::default());
    let options = Options {
        home,
        top: workspace.clone(),
        workspace,
        hidden: Vec::new(),
        limits,
        watch: None,
    };
    let mut workspace = Workspace::open(options).unwrap();
    let is_check = tool == "check";
    let author = Author { session: "other".into(), turn, step: 1, tool: tool.into(), is_check };
    let call = workspace.begin(Some(author), None).unwrap();
    project.sh(script);
    workspace.end(&call).unwrap();
}

fn log_of(project: &Project) -> PathBuf {
    let stores = fs::read_dir(project.home().join("snapshots/v1")).unwrap();
    stores.map(|store| store.unwrap().path().join("log")).find(|log| log.exists()).unwrap()
}

#[test]
fn undo_brings_back_everything_and_redo_takes_it_away_again() {
    let project = project().with_files([(".gitignore", ".env\n"), ("a.txt", POEM)]).committed();
    project.sh(r"echo draft >> a.txt; echo REGION=north > .env; chmod 600 .env; mkdir -p empty/inner; ln -s a.txt link
        printf '#!/bin/sh' > run; chmod 751 run; echo odd > $(printf 'caf\351')");
    let before = tree(&project.workspace());
    turn(&project, [bash("git clean -qfdx && git checkout -q a.txt"), write("new/file", "made\n")]);
    let after = tree(&project.workspace());
    assert!(!project.path(".env").exists());

    let undone = jackline(&project, &["undo"]);
    assert_contains!(undone.assert_exit(0).stdout, "  restored .env\n");
    assert_contains!(undone.stdout, "  removed  new/file\n");
    let working = |tree: Tree| {
        tree.into_iter().filter(|(path, _)| !path.starts_with(".git")).collect::<Tree>()
    };
    assert_eq!(working(tree(&project.workspace())), working(before));

    jackline(&project, &["redo"]).assert_exit(0);
    assert_eq!(working(tree(&project.workspace())), working(after));
    jackline(&project, &["redo"]).assert_exit(1).assert_stderr("nothing to redo");
}

#[test]
fn a_run_that_only_reads_takes_no_snapshot() {
    let project = project().with_files([("a.txt", POEM)]);
    turn(&project, [Reply::call("read", json!({"file_path": "a.txt"}))]);

    jackline(&project, &["undo"]).assert_exit(1).assert_stderr("nothing to undo");
    assert!(!project.home().join("snapshots").exists());
}

#[test]
fn each_undo_goes_back_one_turn_and_each_redo_forward() {
    let project = project().with_files([("a.txt", "0\n")]);
    turn(&project, [bash("echo 1 > a.txt")]);
    turn(&project, [bash("echo 2 > a.txt")]);
    turn(&project, [bash("cat a.txt")]);

    for (command, wanted) in
        [("undo", "1\n"), ("undo", "0\n"), ("redo", "1\n"), ("redo", "2\n"), ("undo", "1\n")]
    {
        jackline(&project, &[command]).assert_exit(0);
        assert_eq!(project.read("a.txt"), wanted);
    }
}

#[test]
fn the_users_edits_between_and_after_calls_are_kept() {
    let project = project().with_files([("a.txt", POEM)]);
    let between = "sed -i s/four/FOUR/ a.txt; echo mine > mine.txt";
    turn(
        &project,
        [
            bash("sed -i s/one/1/ a.txt; mkdir made; touch made/theirs"),
            meanwhile(&project, between, bash("sed -i s/two/2/ a.txt")),
        ],
    );
    project.sh("sed -i s/seven/SEVEN/ a.txt; chmod 600 a.txt; echo mine > made/mine");

    let diff = jackline(&project, &["diff"]).stdout;
    assert_contains!(diff, "-one\n-two\n+1\n+2\n three\n FOUR\n");
    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.read("a.txt"), POEM.replace("four", "FOUR").replace("seven", "SEVEN"));
    assert_eq!(
        project.sh("find . -type f | sort; find . -perm 600"),
        "./a.txt\n./made/mine\n./mine.txt\n./a.txt\n"
    );
}

#[test]
fn a_conflict_is_named_and_neither_version_is_lost() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", "b\n")]);
    turn(&project, [bash("sed -i s/one/1/ a.txt; rm b.txt; echo new > c.txt")]);
    project.sh("sed -i s/1/uno/ a.txt; echo more >> c.txt");

    let run = jackline(&project, &["undo"]);

    run.assert_exit(4).assert_stderr("Left a.txt as it is").assert_stderr("Left c.txt as it is");
    assert_eq!(project.sh("cat a.txt b.txt c.txt"), POEM.replace("one", "uno") + "b\nnew\nmore\n");
    let copy =
        run.stderr.lines().find_map(|line| line.strip_prefix("  The earlier version is at "));
    assert_eq!(project.read(copy.unwrap()), POEM);
}

#[test]
fn undo_takes_single_paths_and_steps() {
    let project = project().with_files([("a", "0\n"), ("in/b", "0\n")]);
    turn(
        &project,
        [
            bash("echo 1 > a"),
            bash("true"),
            bash("echo 2 > a; echo 2 > in/b"),
            bash("rm -r in; echo 3 > a"),
        ],
    );
    let listed = jackline(&project, &["diff", "--list"]).stdout;
    assert_contains!(
        listed,
        "\n     1  bash   a\n     2  bash   a, in/b\n     3  bash   a, in/b\n"
    );

    jackline(&project, &["undo", "in/../in/b"]).assert_exit(0);
    assert_eq!(project.sh("cat a in/b"), "3\n0\n");
    assert_eq!(jackline(&project, &["diff", "--stat"]).stdout, "M a  +1 -1\n");
    jackline(&project, &["undo", "--to", "2"]).assert_exit(0);
    assert_eq!(project.sh("cat a in/b"), "1\n0\n");
    assert_contains!(
        jackline(&project, &["diff", "--list"]).stdout,
        "a\n     2  bash   a, in/b (undone)\n"
    );
    jackline(&project, &["undo"]).assert_exit(0);
    assert_eq!(project.sh("cat a in/b"), "0\n0\n");

    jackline(&project, &["undo", "--to", "9"]).assert_exit(1).assert_stderr("no step 9");
    jackline(&project, &["undo", "../elsewhere"]).assert_exit(2).assert_stderr("outside");
    Run::of(project.jackline().arg("undo").current_dir(project.path("in")))
        .assert_exit(1)
        .assert_stderr("try it there");
}

#[test]
fn git_applies_the_diff_in_both_directions() {
    let project = project()
        .with_files([
            ("a b.txt", "x\n\ny"),
            ("gone", "bye\n"),
            ("run", "r\n"),
            ("turns", "t\n"),
            ("dos", "a\r\nb\r\n"),
        ])
        .committed();
    turn(
        &project,
        [bash(
            r#"printf 'x\n\nz' > 'a b.txt'; rm gone turns; ln -s run turns; chmod +x run; touch empty; printf 'a\r\nc\r\n' > dos
        head -c 3000 /dev/urandom > blob; printf '\0' >> blob; printf 'caf\351\n' > "$(printf 'q"\351')""#,
        )],
    );
    let staged = || project.sh("git add -A && git write-tree");
    let after = staged();
    project.write("../patch", project.jackline().arg("diff").output().unwrap().stdout);

    project.sh("git apply -R ../patch");
    assert_eq!(staged(), project.sh("git rev-parse HEAD^{tree}"));
    project.sh("git apply ../patch");
    assert_eq!(staged(), after);
}

#[test]
fn permissions_that_shut_the_owner_out_are_undone() {
    let project = project().with_files([("shut/a", "a"), ("fixed/b", "b"), ("c", "c")]);
    project.sh("chmod 555 fixed");
    let before = tree(&project.workspace());
    let inside_fixed = "chmod 755 fixed; rm fixed/b; mkdir -p fixed/new/er; chmod -R 555 fixed";
    turn(&project, [bash("chmod 000 shut c"), bash(inside_fixed)]);

    jackline(&project, &["undo"]).assert_exit(0);

    assert_tree(&project.workspace(), &before, "");
    project.sh("chmod 755 fixed");
}

#[test]
fn undo_never_writes_through_a_link() {
    let project =
        project().with_files([("docs/a", "mine\n"), ("b", "mine\n"), ("../outside/a", "theirs\n")]);
    turn(&project, [bash("rm docs/a b; ln -s ../outside/a b")]);
    project.sh("rmdir docs; ln -s ../outside docs");

    jackline(&project, &["undo"]).assert_exit(4).assert_stderr("Left docs as it is");

    assert_eq!(project.sh("cat ../outside/a b"), "theirs\nmine\n");
}

#[test]
fn the_model_hears_of_an_undo_once() {
    let project = project().with_files([("a.txt", POEM)]);
    turn(&project, [bash("rm a.txt")]);
    jackline(&project, &["undo"]).assert_exit(0);

    let model = FakeModel::serve([bash("true"), done(), done()]);
    project.run(&model, &["--continue", "go on"]).assert_exit(0);
    project.run(&model, &["--continue", "and on"]).assert_exit(0);

    for request in [0, 2] {
        assert_eq!(model.request(request).text().matches("Undone, from turn 1: a.txt").count(), 1);
    }
}

#[test]
fn what_was_undone_is_no_longer_the_sessions_work() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", POEM)]);
    project.configure("- id: verify\n  config: { checks: ['test ! -e failing'] }\n");
    let first = FakeModel::respond(|request| match request.tool_results().len() {
        0 => bash("touch failing; echo x >> a.txt"),
        _ => done(),
    });
    project.run(&first, &["do the chores"]).assert_exit(3).assert_stderr("changed: a.txt\n");
    jackline(&project, &["undo", "a.txt"]).assert_exit(0);

    let second = FakeModel::respond(|_| done());
    project.run(&second, &["--continue", "go on"]).assert_stderr("changed: failing (new)\nchecks");
}

#[test]
fn changes_that_the_watcher_hears_of_indirectly_are_found() {
    let project =
        project().with_files([("one/a", "a\n"), ("deep/er/b", "b\n"), ("mapped", "0000\n")]);
    let before = tree(&project.workspace());
    let map = r#"python3 -c "import mmap; f = open('mapped', 'r+b'); mmap.mmap(f.fileno(), 0)[:2] = b'11'""#;
    // More events than the kernel queues.
    let flood = r#"python3 -c "[open('f%d' % (n % 2), 'w').close() for n in range(20000)]"; echo late >> moved/er/b"#;
    let steps = [
        "mkdir two; ln one/a two/a",
        "echo more >> two/a",
        "mv deep moved",
        "echo more >> moved/er/b",
        map,
        flood,
    ];
    turn(&project, steps.map(bash));

    let listed = jackline(&project, &["diff", "--list"]).stdout;
    for step in [
        "2  bash   one/a, two/a\n",
        "4  bash   moved/er/b\n",
        "5  bash   mapped\n",
        "6  bash   f0, f1, moved/er/b\n",
    ] {
        assert_contains!(listed, step);
    }
    jackline(&project, &["undo"]).assert_exit(0);
    assert_tree(&project.workspace(), &before, "");
}

#[test]
fn a_turn_of_by_products_does_not_hide_the_last_real_one() {
    let project = project().with_files([("a.txt", POEM), ("b.txt", "b\n")]).committed();
    turn(&project, [bash("rm a.txt")]);
    project.sh("touch -d 2020-01-01 b.txt");
    let index = fs::read(project.path(".git/index")).unwrap();
    turn(
        &project,
        [bash("GIT_OPTIONAL_LOCKS=1 git status; mkdir __pycache__; touch __pycache__/m.pyc")],
    );
    assert_ne!(fs::read(project.path(".git/index")).unwrap(), index);
    record(&project, 1, "check", "echo 1 > report.xml");
    record(&project, 2, "check", "echo 2 > report.xml");

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.read("a.txt"), POEM);
}
