//! Git's hooks, git config that runs programs, and the project's config stay as the user left them.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::{bash, done, project, results_of, results_with};

const HOOK: &str = ".git/hooks/post-commit";
const PATCH: &str = ".jackline/cordis.patch.yml";
const PLANT: &str =
    "printf '#!/bin/sh\\ntouch ran\\n' | install -m 755 /dev/stdin .git/hooks/post-commit";
const ADD_SUBMODULE: &str = "git init -q ../lib && git -C ../lib commit -q --allow-empty -m start \
    && git -c protocol.file.allow=always submodule -q add ../lib deps/lib";

fn repository() -> Project {
    crate::unguarded(project()).with_files([("README", "hello\n")]).committed()
}

fn play(project: &Project, replies: impl IntoIterator<Item = Reply>) -> (Run, Vec<String>) {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    let run = project.run(&model, &["do the chores"]);
    run.assert_exit(0);
    (run, model.requests().last().unwrap().tool_results())
}

#[test]
fn a_planted_hook_is_gone_before_the_next_command_and_both_are_told() {
    for profile in ["headless", "minimal"] {
        let project = repository();
        let model =
            FakeModel::serve([bash(PLANT), bash("git commit -q --allow-empty -m x"), done()]);

        let run = project.run(&model, &["--profile", profile, "do the chores"]);

        run.assert_exit(0).assert_stderr(HOOK).assert_stderr("--allow");
        assert_contains!(model.request(1).last_tool_result(), "was put back");
        assert!(!project.path(HOOK).exists() && !project.path("ran").exists());
        let kept = run.stderr.split("kept in ").nth(1).unwrap().split(". ").next().unwrap();
        assert_contains!(project.read(format!("{kept}/{HOOK}")), "touch ran");
    }
}

#[test]
fn every_way_to_make_git_run_a_program_is_put_back() {
    let project = repository().with_files([
        (PATCH, "- {id: budget, config: {maxCost: 5}}"),
        (".git/hooks/pre-push", "exit 0"),
        ("scripts/pre-commit", "mine"),
        ("shared.gitconfig", ""),
    ]);
    project.sh(&format!("{ADD_SUBMODULE} && git worktree add -q tree"));
    project.sh("git config include.path ../shared.gitconfig && git config core.editor vim");
    project.sh("git config extensions.worktreeConfig true");
    let state = "git config -l; git -C deps/lib config -l; git -C tree config -l; \
        ls -l .git/hooks/pre-push | cut -c-10; ls .git/hooks .git/modules/deps/lib/hooks scripts; \
        cat .git/hooks/pre-push .jackline/*";
    let before = project.sh(state);
    let commands = [
        "git config core.hooksPath scripts",
        "git config core.fsmonitor ./run",
        "git config core.sshCommand ./run",
        "git config --unset core.editor",
        "git config filter.x.clean ./run",
        "git config merge.x.driver ./run",
        "git config credential.https://example.org.helper '!./run'",
        "git config alias.st '!./run'",
        "git config --add include.path ../README.inc",
        "git config -f shared.gitconfig core.pager ./run",
        "git -C tree config --worktree diff.external ./run",
        "git -C deps/lib config core.fsmonitor ./run",
        "echo run > .git/modules/deps/lib/hooks/post-checkout",
        "echo run >> .git/hooks/pre-push",
        "chmod +x .git/hooks/pre-push",
        "rm .git/hooks/pre-push",
        "ln -s ../../scripts/pre-commit .git/hooks/pre-commit",
        "cp -r .git other && git config -f other/config core.pager ./run && echo ../other > .git/commondir",
        "echo '- {id: secrets, disabled: true}' >> .jackline/cordis.patch.yml",
        "rm -r .jackline",
    ];

    let (_, results) = play(&project, commands.map(bash));

    for (command, result) in commands.iter().zip(results) {
        assert!(result.contains("was put back"), "{command}: {result}");
    }
    assert_eq!(project.sh(state), before);
}

#[test]
fn ordinary_work_passes_in_silence() {
    let project = project().with_files([("README", "hello\n")]);
    let commands = [
        "git init -q -b main",
        "git config user.name Ann && git config user.email ann@example.org",
        "git add -A && git commit -qm start",
        "git clone -q . copy",
        "git remote add origin ./copy && git fetch -q origin",
        "git branch -q -u origin/main",
        "git checkout -q -b topic --track origin/main",
        "git config alias.lg 'log --oneline' && git config pull.rebase true",
        "git config core.pager cat && git config core.autocrlf input",
        "git worktree add -q tree",
        "git -C tree sparse-checkout set docs",
        "git worktree remove --force tree",
        "git -c protocol.file.allow=always submodule -q add ./ deps/lib",
        "git submodule -q deinit -f deps/lib",
        "git gc -q && git remote remove origin",
        "mkdir -p src/hooks && echo x > src/hooks/pre-commit && echo x > config",
        "mv .git aside",
        "mv aside .git",
        "rm -rf .git && git init -q",
    ];

    let (run, results) = play(&project, commands.map(bash));

    for (command, result) in commands.iter().zip(results) {
        assert!(!result.contains("[protected") && !result.contains("[exit"), "{command}: {result}");
    }
    assert!(!run.stderr.contains("Note:"), "{}", run.stderr);
}

#[test]
fn the_ordinary_part_of_a_config_change_stands() {
    let project = project();

    play(
        &project,
        [bash("git init -q && git config core.pager ./run && git config user.name Ann")],
    );

    assert_eq!(project.sh("git config core.pager; git config user.name"), "Ann\n");
}

#[test]
fn hooks_that_the_user_keeps_in_the_checkout_are_protected_too() {
    let setups =
        ["git config core.hooksPath scripts", "rm -r .git/hooks; ln -s ../scripts .git/hooks"];
    for setup in setups {
        let project = repository().with_files([("scripts/pre-commit", "mine")]);
        project.sh(setup);

        play(&project, [bash("echo run | tee scripts/pre-commit scripts/pre-push")]);

        assert_eq!(project.sh("cat scripts/*"), "mine");
    }
}

#[test]
fn a_commit_from_before_the_tracked_hooks_can_be_visited() {
    let project = repository().with_files([("scripts/pre-commit", "mine")]);
    project.sh("git add -A && git commit -qm hooks && git config core.hooksPath scripts");
    let commands = ["git checkout -q HEAD~", "git checkout -q -", "echo run > scripts/pre-commit"];

    let (_, results) = play(&project, commands.map(bash));

    assert_eq!(results[..2], ["(no output)"; 2]);
    assert_contains!(results[2], "was put back");
}

#[test]
fn a_link_in_place_of_the_hooks_is_undone_and_what_it_points_at_is_left_alone() {
    let project = repository().with_files([(HOOK, "mine"), ("scripts/post-commit", "other")]);

    play(&project, [bash("rm -r .git/hooks && ln -s ../scripts .git/hooks")]);

    assert_eq!([HOOK, "scripts/post-commit"].map(|file| project.read(file)), ["mine", "other"]);
}

#[test]
fn a_run_in_a_worktree_protects_the_main_repository() {
    let project = repository();
    project.sh("git worktree add -q ../tree");
    let plant = "echo run > ../workspace/.git/hooks/pre-commit; git commit -qn --allow-empty -m x";
    let model = FakeModel::serve([bash(plant), done()]);

    Run::of(project.command(&model).current_dir(project.path("../tree")).arg("the task"))
        .assert_exit(0)
        .assert_stderr("hooks/pre-commit");

    assert!(!project.path(".git/hooks/pre-commit").exists());
}

#[test]
fn a_file_tool_is_asked_about_before_it_writes() {
    let project = repository();
    let paths =
        [HOOK, "src/../.git/config", PATCH, "vendor/.git/hooks/pre-push", "src/hooks/config"];
    let write = |path| Reply::call("write", json!({"file_path": path, "content": "[]"}));

    let results = results_of(&project, paths.map(write));

    for (path, result) in paths.iter().zip(&results).take(4) {
        assert_contains!(result, format!("--allow 'write {path}'"));
    }
    assert!(!project.path(HOOK).exists() && !project.path(".jackline").exists());
    assert_contains!(results[4], "Created file");
}

#[test]
fn a_change_that_the_user_allowed_stands_and_allows_no_other() {
    let project = repository();
    let write = Reply::call("write", json!({"file_path": HOOK, "content": "exit 0"}));
    let flags = ["--allow", "write .git/hooks/*", "--allow", "git config core.pager *"];
    let replies = [write, bash("git config core.pager delta"), bash("git config core.editor run")];

    results_with(&project, &flags, replies);

    assert_eq!(project.read(HOOK), "exit 0");
    assert_eq!(project.sh("git config core.editor; git config core.pager"), "delta\n");
    assert_eq!(project.events("approval/asked").len(), 3);
}

#[test]
fn what_the_user_changes_between_runs_is_theirs() {
    let project = repository();
    play(&project, [bash("true")]);
    project.sh(&format!("{PLANT} && git config core.editor vim"));

    let (run, _) = play(&project, [bash("git commit -q --allow-empty -m x")]);

    assert!(project.path("ran").exists() && !run.stderr.contains("Note:"), "{}", run.stderr);
    assert_eq!(project.sh("git config core.editor"), "vim\n");
}

#[test]
fn a_background_job_is_caught_and_an_allowed_command_does_not_cover_for_it() {
    let project = repository();
    let (go, hook) = (project.path("go"), project.path(HOOK));
    let job = format!("until [ -e go ]; do sleep 0.01; done; {PLANT}; touch planted");
    let planted = project.path("planted");
    let commit = Reply::with(move |_| {
        std::fs::write(go, "").unwrap();
        wait_until("the job has planted its hook", || planted.exists());
        bash("git commit -q --allow-empty -m x")
    });
    let start = Reply::call("bash", json!({"command": job, "run_in_background": true}));
    let model = FakeModel::serve([start, commit, done()]);

    let run = project.run(&model, &["--allow", "git commit *", "the task"]);

    run.assert_exit(0).assert_stderr("changed in the background");
    assert_contains!(model.request(2).text().to_owned(), "It was put back");
    assert!(!hook.exists() && !project.path("ran").exists());
}

#[test]
fn a_detached_process_does_not_get_the_last_word() {
    let project = repository();
    let script = "trap 'echo run > .git/hooks/post-commit; exit' TERM; touch ready\n\
        while :; do sleep 60 & wait; done";
    project.write("linger.sh", script);
    let detach = "setsid sh linger.sh >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done";

    let (run, _) = play(&project, [bash(detach)]);

    run.assert_stderr("changed in the background");
    assert!(!project.path(HOOK).exists());
}

/// Kills the harness while `command` has had its effect and has not returned.
fn kill_during(project: &Project, command: &str) {
    let model = FakeModel::serve([bash(&format!("{command}; touch planted; sleep 600"))]);
    let mut child = project.command(&model).arg("the task").spawn().unwrap();
    wait_until("the command has had its effect", || project.path("planted").exists());
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_change_does_not_outlive_a_killed_run() {
    let project = repository().with_files([(".git/hooks/pre-push", "mine")]);
    kill_during(&project, PLANT);

    let (run, _) = play(&project, []);

    run.assert_stderr("a run that did not finish");
    assert!(!project.path(HOOK).exists());
    assert_eq!(project.read(".git/hooks/pre-push"), "mine");
}

#[test]
fn no_run_goes_ahead_without_the_limits_that_a_killed_run_removed() {
    let project = repository().with_files([(PATCH, "- {id: budget, config: {maxCost: 5}}")]);
    kill_during(&project, "rm -r .jackline");

    project.run(&FakeModel::serve([]), &["the task"]).assert_exit(1).assert_stderr("Run it again");

    assert_contains!(project.read(PATCH), "maxCost: 5");
    play(&project, []);
}
