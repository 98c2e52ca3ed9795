//! The freeze, the file sentinel, and the quarantine that they share.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::tasks::{news_of, task, user, write};
use crate::{bash, done, project, results_of};

fn unfrozen() -> Project {
    let files = [("open/a.txt", "a\n"), ("shut/b.txt", "b\n"), (".gitignore", "*.tmp\n.env\n")];
    project().with_files(files).committed()
}

fn frozen() -> Project {
    let project = unfrozen();
    user(&project, &["freeze", "open"]).assert_exit(0);
    project
}

#[test]
fn file_tools_are_denied_outside_the_open_paths_however_the_path_is_spelt() {
    let project = frozen();
    project.sh("ln -s ../shut open/door");
    let denied = ["shut/new.txt", "opened.txt", "open/../shut/new.txt", "open/door/new.txt"];

    let results = results_of(&project, denied.into_iter().chain(["open/new/c.txt"]).map(write));

    results[..4].iter().for_each(|result| assert_contains!(result, "only open may change"));
    assert_eq!(project.sh("git status --porcelain"), "?? open/door\n?? open/new/\n");
}

#[test]
fn a_commands_changes_outside_are_put_back_exactly_and_the_users_uncommitted_work_stays() {
    let project = frozen();
    project.sh("echo mine > shut/b.txt; echo run > run.sh; chmod 750 run.sh; ln -s run.sh link");
    project.write(".env", "MODE=dev\n");
    // It would refuse this command before it ran.
    project.configure("- {id: hazard-guard, disabled: true}");
    let command = "echo x | tee open/a.txt shut/b.txt shut/new.txt .env; rm run.sh link";

    let results = results_of(&project, [bash(command)]);

    assert_contains!(results[0], "That was put back");
    let contents = ["open/a.txt", "shut/b.txt", ".env", "link"].map(|name| project.read(name));
    assert_eq!(contents, ["x\n", "mine\n", "MODE=dev\n", "run\n"]);
    assert!(project.path("link").is_symlink() && !project.path("shut/new.txt").exists());
    assert_eq!(project.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    let files = &project.events("verify/receipt")[0]["files"];
    assert_eq!(files, &json!([{"path": "open/a.txt", "kind": "modified"}]));
}

#[test]
fn what_was_put_back_can_be_listed_and_restored_and_a_restore_loses_nothing() {
    let project = frozen();
    let model = FakeModel::serve([bash("echo model > shut/b.txt; rm .gitignore"), done()]);
    project.run(&model, &["work"]).assert_stderr("jackline quarantine restore 1");
    project.write("shut/b.txt", "later\n");

    let lots = user(&project, &["quarantine", "--json"]).json();
    let files =
        json!([{"path": ".gitignore", "deleted": true}, {"path": "shut/b.txt", "deleted": false}]);
    assert_eq!(lots[0]["files"], files);
    user(&project, &["quarantine", "restore", "1", "shut"]).assert_exit(0);
    assert_eq!(project.read("shut/b.txt"), "model\n");
    assert!(project.path(".gitignore").exists());
    user(&project, &["quarantine", "restore", "2"]).assert_exit(0);
    assert_eq!(project.read("shut/b.txt"), "later\n");
    user(&project, &["quarantine", "restore", "9"]).assert_exit(1).assert_stderr("number 9");
}

#[test]
fn by_products_and_what_checks_write_are_left_alone() {
    let project = frozen();
    project.write("Makefile", "test:\n\techo ran >> report.txt\n");

    let results = results_of(
        &project,
        [
            bash("mkdir -p node_modules/x; echo 1 | tee node_modules/x/i.js shut/a.tmp"),
            bash("echo 2 > shut/a.tmp"),
            bash("make test"),
            write("open/code.py"),
        ],
    );

    assert!(!results.concat().contains("frozen"), "{results:?}");
    assert_eq!([project.read("shut/a.tmp"), project.read("report.txt")], ["2\n", "ran\nran\n"]);
}

#[test]
fn a_command_cannot_excuse_itself_with_an_ignore_rule_or_as_an_acceptance_command() {
    let project = frozen();
    let start = json!({"action": "start", "goal": "work", "accept": ["echo x > shut/b.txt"]});

    results_of(
        &project,
        [
            bash("echo '*' > shut/.gitignore; echo x > shut/new.txt"),
            Reply::call("task", start),
            write("open/new.txt"),
        ],
    );

    assert_eq!(project.sh("git status --porcelain --ignored"), "?? open/new.txt\n");
}

#[test]
fn the_users_edits_between_calls_and_during_a_command_that_only_waits_are_kept() {
    let project = frozen();
    let between = project.path("shut/between.txt");
    let editing = Reply::with(move |_| {
        std::fs::write(&between, "mine\n").unwrap();
        bash("echo x > open/a.txt")
    });
    project.sh("mkfifo ../tmp/gate");
    let model = FakeModel::serve([editing, bash("cat ../tmp/gate"), done()]);

    let child = project.command(&model).arg("work").spawn().unwrap();
    // Opening the pipe returns once the command has opened it too.
    project.sh("exec 3> ../tmp/gate; echo mine > shut/during.txt");
    Run::from(child.wait_with_output().unwrap()).assert_exit(0);

    assert_eq!(project.sh("cat shut/between.txt shut/during.txt"), "mine\nmine\n");
}

#[test]
fn a_freeze_holds_at_once_in_a_running_session_and_the_model_cannot_lift_it() {
    let project = unfrozen();
    let mut freeze = project.jackline();
    let freezing = Reply::with(move |_| {
        Run::of(freeze.args(["freeze", "open"])).assert_exit(0);
        write("shut/new.txt")
    });
    let lift = bash(&format!("{} freeze --off", env!("CARGO_BIN_EXE_jackline")));

    let news = news_of(&project, [freezing, lift, write("shut/new.txt")]);

    assert_contains!(news, "change only open");
    assert!(!project.path("shut/new.txt").exists());
    assert_eq!(
        user(&project, &["freeze", "--list", "--json"]).json(),
        [json!({"paths": ["open"]})]
    );
}

#[test]
fn the_user_lifts_a_freeze_from_anywhere_in_the_project() {
    let project = frozen();
    user(&project, &["freeze", "../tmp"]).assert_exit(1).assert_stderr("outside the project");
    user(&project, &["freeze"]).assert_exit(2);

    Run::of(project.jackline().current_dir(project.path("shut")).args(["freeze", "--off"]))
        .assert_exit(0);

    results_of(&project, [write("shut/new.txt")]);
    assert_eq!(project.read("shut/new.txt"), "new\n");
}

#[test]
fn an_advising_freeze_puts_nothing_back() {
    let project = frozen();
    project.configure("- id: freeze-guard\n  config: {level: advise}\n");

    assert_contains!(news_of(&project, [bash("echo x > shut/b.txt")]), "[freeze-guard]");
    assert_eq!(project.read("shut/b.txt"), "x\n");
}

#[test]
fn a_file_that_was_too_large_to_keep_is_reported_and_not_removed() {
    let project = frozen();
    project.configure("- id: snapshots\n  config: {maxFileBytes: 100}\n");

    let results = results_of(&project, [bash("seq 1000 > shut/large.txt")]);

    assert_contains!(results[0], "shut/large.txt could not be put back");
    assert!(project.path("shut/large.txt").exists());
}

#[test]
fn the_sentinel_quarantines_changes_outside_the_scope_only_once_it_is_turned_on() {
    let project = unfrozen();
    task(&project, &["start", "work", "--scope", "open"]);
    results_of(&project, [bash("echo 1 | tee open/a.txt shut/b.txt")]);
    project.configure("- id: file-sentinel\n  config: {level: block}\n");

    let results = results_of(&project, [bash("echo 2 | tee open/a.txt shut/b.txt")]);

    assert_contains!(results[0], "does not include shut/b.txt. That was put back");
    assert_eq!(project.sh("cat open/a.txt shut/b.txt"), "2\n1\n");
    assert_contains!(user(&project, &["quarantine"]).stdout, "file-sentinel: echo 2");
}

#[test]
fn a_file_that_was_moved_into_a_frozen_folder_comes_back() {
    let project = frozen();
    project.sh("mkdir open/d; echo c > open/d/c.txt; echo e > open/e.txt; echo g > open/gone.txt");
    project.sh("git add -A; git commit -qm more");
    let command = "mv open/a.txt shut/renamed; mv open/d open/e.txt shut/; \
                   echo more >> shut/e.txt; rm open/gone.txt";

    let results = results_of(&project, [bash(command)]);

    assert_contains!(results[0], "The move of open/a.txt, open/d/c.txt, open/e.txt was undone");
    assert_eq!(project.sh("git status --porcelain"), " D open/gone.txt\n");
    user(&project, &["quarantine", "restore", "1"]).assert_exit(0);
    assert_eq!(project.sh("cat shut/e.txt; find open -type f"), "e\nmore\n");
}

fn job(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "run_in_background": true}))
}

#[test]
fn a_background_jobs_change_is_put_back_by_the_next_step_or_the_stop() {
    let list = || Reply::call("job_list", json!({}));
    for next in [list, || bash("true"), || write("open/new.txt"), done] {
        let project = frozen();
        let (go, wrote) = (project.path("open/go"), project.path("open/wrote"));
        let start = job(
            "until [ -e open/go ]; do sleep 0.01; done; echo job > shut/b.txt; touch open/wrote; sleep 600",
        );
        let meanwhile = Reply::with(move |_| {
            std::fs::write(&go, "").unwrap();
            wait_until("the job has written", || wrote.exists());
            next()
        });
        let model = FakeModel::serve([start, meanwhile, done()]);

        let run = project.run(&model, &["work"]);

        run.assert_stderr("shut/b.txt changed while a background job ran");
        run.assert_stderr("quarantine restore 1");
        assert_contains!(model.request(2).text(), "That was put back");
        assert_eq!(project.read("shut/b.txt"), "b\n");
        assert_eq!(user(&project, &["quarantine", "--json"]).json().len(), 1);
        user(&project, &["quarantine", "restore", "1"]).assert_exit(0);
        assert_eq!(project.read("shut/b.txt"), "job\n");
    }
}

#[test]
fn what_was_put_back_stays_so_while_a_job_runs() {
    let project = frozen();

    results_of(
        &project,
        [job("touch open/up; sleep 600"), bash("echo x > shut/b.txt"), bash("ls")],
    );

    assert_eq!(project.read("shut/b.txt"), "b\n");
    assert_eq!(user(&project, &["quarantine", "--json"]).json().len(), 1);
}

#[test]
fn the_users_edit_is_kept_while_a_job_only_reads() {
    let project = frozen();
    let file = project.path("shut/b.txt");
    let editing = Reply::with(move |_| {
        std::fs::write(&file, "mine\n").unwrap();
        bash("ls")
    });

    results_of(&project, [job("tail -f shut/b.txt"), editing]);

    assert_eq!(project.read("shut/b.txt"), "mine\n");
}

#[test]
fn git_may_not_replace_or_record_frozen_files_and_is_otherwise_free() {
    let project = frozen();
    project.configure("- {id: hazard-guard, disabled: true}");
    project.sh("git switch -qc base; git switch -qc far; echo far > shut/b.txt; git commit -qam far; \
         git switch -qc near base; echo near > open/a.txt; git commit -qam near; git switch -q base; \
         echo mine >> .gitignore");
    let refused = [
        ("git switch far", "This `git switch` would change that"),
        ("cd open && git checkout -b copy far", "shut/b.txt"),
        ("git merge far", "shut/b.txt"),
        ("git cherry-pick far", "shut/b.txt"),
        ("git reset --hard far", "shut/b.txt"),
        ("git stash", ".gitignore"),
        ("git pull", "cannot be told beforehand"),
        ("git mv open/a.txt shut/", "frozen shut"),
        ("echo x > shut/b.txt; git commit -am x", "in a call of its own"),
        ("echo x > shut/b.txt; git add . && git commit -m x", "in a call of its own"),
    ];

    let results = results_of(&project, refused.map(|(command, _)| bash(command)));

    results.iter().zip(refused).for_each(|(result, (_, why))| assert_contains!(result, why));
    assert_eq!(project.sh("git status -sb"), "## base\n M .gitignore\n");

    let free = [
        "git switch near",
        "git checkout -b work && echo 1 > open/a.txt && git add open && git commit -m one",
        "git commit -am two",
    ];
    let results = results_of(&project, free.map(bash));

    assert_eq!(project.sh("git status -sb"), "## work\n", "{results:?}");
    assert_eq!(project.sh("git log --format=%s base.."), "two\none\nnear\n");
}
