//! What is not covered, and the bounds on the store.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;
use testkit::{FakeModel, Reply, Run, assert_contains};

use super::{POEM, jackline, log_of, turn, turn_in, write};
use crate::{bash, done, project};

fn limit(config: &str) -> String {
    format!("- id: snapshots\n  config: {{ {config} }}\n")
}

#[test]
fn dependency_and_build_folders_are_left_out_unless_they_are_source() {
    let project = project().with_files([
        (".gitignore", "target\ndist\nnotes\n"),
        ("dist/tracked", "x"),
        ("build/script", "x"),
    ]);
    project.sh("git init -q && git add -f .gitignore dist && mkdir target node_modules env notes && touch target/x node_modules/x env/pyvenv.cfg notes/x");
    turn(&project, [bash("rm -r build dist env node_modules notes target")]);

    jackline(&project, &["undo"])
        .assert_exit(0)
        .assert_stderr("not covered: env, node_modules, target.");

    assert_eq!(project.sh("find * -type f | sort"), "build/script\ndist/tracked\nnotes/x\n");
}

#[test]
fn a_folder_that_becomes_source_is_not_taken_for_new() {
    let project = project().with_files([(".gitignore", "build\n"), ("build/old", "x")]).committed();
    turn(&project, [bash("rm .gitignore; touch build")]);

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.sh("cat .gitignore build/old"), "build\nx");
}

#[test]
fn a_file_tools_target_is_covered_anywhere() {
    let project = project().with_files([("node_modules/p/index.js", "old\n")]);
    let read = Reply::call("read", json!({"file_path": "node_modules/p/index.js"}));
    turn(
        &project,
        [read, write("node_modules/p/index.js", "new\n"), write("node_modules/q/new.js", "new\n")],
    );

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.sh("grep -r . node_modules"), "node_modules/p/index.js:old\n");
}

#[test]
fn a_file_that_is_too_large_is_named_and_never_removed() {
    let project =
        project().with_files([("big", &*"x".repeat(2000)), ("grows", POEM), ("small", POEM)]);
    project.configure(&limit("maxFileBytes: 1000"));
    turn(&project, [bash("cp big made; cat big >> grows; rm big small")]);

    let run = jackline(&project, &["undo"]);

    run.assert_exit(4).assert_stderr("Left big as it is: it was never saved (over the size limit)");
    run.assert_stderr("Left made as it is: what is there now could not be saved")
        .assert_stderr("earlier version is at");
    assert_eq!(
        project.sh("ls; cat grows made | wc -c").replace(' ', ""),
        "grows\nmade\nsmall\n4034\n"
    );
}

#[test]
fn a_large_ignored_file_that_was_moved_is_not_removed_as_new() {
    let big = "x".repeat(2000);
    let project = project().with_files([(".gitignore", "data\n"), ("data/big", &*big)]).committed();
    project.configure(&limit("maxIgnoredFileBytes: 1000"));
    turn(&project, [bash("mv data old")]);

    let run = jackline(&project, &["undo"]);

    run.assert_exit(4).assert_stderr("Left old/big as it is: it was moved here");
    assert!(!run.stdout.contains("removed"), "{}", run.stdout);
    assert_eq!(project.read("old/big"), big);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_moved_out_of_a_build_folder_stays_while_copies_and_new_files_go() {
    let files = [(".gitignore", "build\n"), ("build/only", POEM), ("a", "a\n")];
    let project = project().with_files(files).committed();
    // An earlier turn, so that the files are older than the one that is undone.
    turn(&project, [bash("touch earlier")]);
    turn(&project, [bash("cp -p build/only copy; mv build old; mv a b; touch old/new")]);

    jackline(&project, &["undo"]).assert_exit(4).assert_stderr("Left old/only as it is");

    assert_eq!(project.sh("find * -type f | sort"), "a\nearlier\nold/only\n");
    assert_eq!(project.read("old/only"), POEM);
}

#[test]
fn hidden_paths_never_reach_the_store() {
    let project =
        project().with_files([("private/key", "never-saved\n"), ("open/a", "was-saved\n")]);
    project.configure("- id: sandbox-policy\n  config: { hide: [private] }\n");
    turn(&project, [bash("rm open/a")]);
    jackline(&project, &["undo"]).assert_exit(0);

    let log = String::from_utf8_lossy(&fs::read(log_of(&project)).unwrap()).into_owned();
    assert!(log.contains("was-saved") && !log.contains("never-saved"));
    assert_eq!(project.sh("cat private/key open/a"), "never-saved\nwas-saved\n");
}

#[test]
fn a_huge_tree_is_covered_in_part_and_says_so() {
    let project = project().with_files([("a.txt", POEM), ("z/target", "old\n")]);
    (0..200).for_each(|n| project.write(format!("z/{n}"), "x"));
    project.configure(&limit("maxFiles: 100"));
    let read = Reply::call("read", json!({"file_path": "z/target"}));

    turn(&project, [bash("rm a.txt"), read, write("z/target", "new\n")])
        .assert_stderr("Undo will not cover: z (too many files)");
    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(
        project.sh("cat a.txt z/target; ls z | wc -l").replace(' ', ""),
        format!("{POEM}old\n201\n")
    );
}

#[test]
fn a_full_store_drops_old_turns_and_keeps_the_start_of_the_last() {
    let project = project();
    project.configure(&limit("maxStoreBytes: 200000"));
    let noise = |n| bash(&format!("head -c 20000 /dev/urandom > data; touch {n}; ls"));
    (0..12).for_each(|n| drop(turn(&project, [noise(n)])));
    project.write("data", POEM);
    turn(&project, (12..30).map(noise));

    assert!(log_of(&project).metadata().unwrap().len() < 250_000);
    assert!(!jackline(&project, &["diff", "--list"]).stdout.contains("     1  bash"));
    jackline(&project, &["undo"]).assert_exit(0);
    assert_eq!(project.read("data"), POEM);
}

#[test]
fn a_store_that_has_not_been_used_expires() {
    let project = project().with_files([("old/a", POEM), ("new/a", POEM)]);
    turn_in(&project, "old", [bash("rm a")]);
    let log = log_of(&project);
    for file in [&log, &project.home().join("snapshots/v1/swept")] {
        fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(15 * 24))
            .unwrap();
    }

    turn_in(&project, "new", [bash("rm a")]);

    assert!(!log.exists());
}

#[test]
fn a_call_that_could_not_be_undone_is_not_run() {
    let project = project().with_files([("precious", &*"x".repeat(1 << 20))]);
    let model = FakeModel::serve([bash("rm precious"), done()]);
    let program = project.command(&model);
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", r#"ulimit -f 400 && exec "$0" chores now"#])
        .arg(program.get_program())
        .current_dir(project.workspace());
    limited.env_clear().envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));

    Run::of(&mut limited)
        .assert_stderr("A call was not run, because it could not have been undone");

    assert_contains!(model.request(1).last_tool_result(), "nothing was run");
    assert!(project.path("precious").exists());
}
