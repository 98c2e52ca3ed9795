//! What a denial says, and asking for more than the sandbox allows.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use crate::{bash, done, project, results_of, results_with};

const WRITE_BOTH: &str = "echo x > ~/a/file && echo x > ~/b/file";

fn two_outside_folders() -> Project {
    crate::unguarded(project()).with_files([("../home/a/keep", ""), ("../home/b/keep", "")])
}

fn escalated(command: &str, mode: &str) -> Reply {
    Reply::call(
        "bash",
        json!({"command": command, "sandbox_permissions": mode, "justification": "it must"}),
    )
}

#[test]
fn a_denial_names_the_grant_that_lifts_it_and_unattended_nobody_approves() {
    let project = two_outside_folders();

    let results =
        results_of(&project, [bash(WRITE_BOTH), escalated(WRITE_BOTH, "danger-full-access")]);

    let grant = format!("--add-dir {}/a`", project.user_home().display());
    assert_contains!(results[0], "[sandbox: file access denied under workspace-write mode]");
    assert_contains!(results[0], grant);
    assert_contains!(results[1], "Nobody is here to approve it.");
    assert_contains!(results[1], grant);
    assert!(!project.path("../home/a/file").exists());
}

#[test]
fn an_approved_escalation_covers_only_the_denied_path_and_only_that_call() {
    let project = two_outside_folders();
    let replies =
        [bash(WRITE_BOTH), escalated(WRITE_BOTH, "danger-full-access"), bash("echo y > ~/a/file")];

    let results = results_with(&project, &["--allow", WRITE_BOTH], replies);

    assert_eq!(project.read("../home/a/file"), "x\n");
    assert!(!project.path("../home/b/file").exists());
    assert_contains!(results[2], "[sandbox: file access denied");
}

#[test]
fn an_allowed_prefix_carries_no_second_command() {
    let project = two_outside_folders();
    let commands = [
        "touch ~/a/one",
        "touch ~/a/x; touch ~/b/two",
        "touch $(touch ~/b/two)",
        "touch x > ~/b/two",
    ];

    results_with(
        &project,
        &["--allow", "touch *"],
        commands.map(|command| escalated(command, "danger-full-access")),
    );

    assert_eq!(project.sh("cd ~; echo a/* b/*"), "a/keep a/one b/keep\n");
}

#[test]
fn asking_for_what_is_already_held_just_runs() {
    assert_eq!(results_of(&project(), [escalated("echo ran", "workspace-write")]), ["ran\n"]);
}

#[test]
fn a_refusal_that_is_not_the_sandboxs_is_not_blamed_on_it() {
    let project = project().with_files([("script.sh", "echo hi")]);

    let results = results_of(&project, [bash("./script.sh")]);

    assert_contains!(results[0], "Permission denied");
    assert!(!results[0].contains("sandbox"));
}

#[test]
fn a_workspace_that_holds_the_home_starts_read_only_and_says_why() {
    let (project, model) = (project(), FakeModel::serve([bash("touch .bashrc"), done()]));

    let run = Run::of(project.command(&model).current_dir(project.user_home()).arg("tidy up"));

    run.assert_exit(0).assert_stderr("read-only, because its workspace contains");
    assert_contains!(model.request(1).last_tool_result(), "denied under read-only mode");
}

#[test]
fn a_change_of_mode_is_news_and_leaves_the_prompt_alone() {
    let (project, model) = (project(), FakeModel::serve([done(), bash("true"), done()]));
    project.run(&model, &["the task"]).assert_exit(0);

    let mut resumed = project.command(&model);
    Run::of(resumed.env("DSH_PERMISSION_MODE", "read-only").args(["--continue", "go on"]))
        .assert_exit(0);

    let texts = model.request(2).user_texts();
    assert_eq!(texts.len(), 3);
    assert_contains!(texts[2], "Sandbox (read-only)");
    assert_eq!(model.request(2).system(), model.request(0).system());
}

#[test]
fn the_model_cannot_widen_its_sandbox_by_editing_a_patch_file() {
    let project = two_outside_folders().with_files([("patch.yml", "[]")]);
    let widen = "echo '[{id: sandbox-policy, config: {mode: danger-full-access}}]' > patch.yml";

    let results =
        results_with(&project, &["--patch", "patch.yml"], [bash(widen), bash(WRITE_BOTH)]);

    assert_contains!(results[1], "denied under workspace-write mode");
}

#[test]
fn an_approved_escalation_works_where_the_file_alone_would_not_do() {
    let project = two_outside_folders();
    let commands = ["rm ~/a/keep", "touch ~/new 2>&1 | tail -1", "cd ~/b && touch new"];
    let replies = commands
        .into_iter()
        .flat_map(|command| [bash(command), escalated(command, "danger-full-access")]);

    let results =
        results_with(&project, &commands.map(|command| ["--allow", command]).concat(), replies);

    assert_contains!(results[2], "--permission-mode danger-full-access");
    assert_contains!(results[4], "--add-dir");
    assert_eq!(project.sh("cd ~; echo a/* b/* new*"), "a/* b/keep b/new new\n");
}

#[test]
fn a_grant_for_a_command_does_not_follow_it_out_of_the_workspace() {
    let project = two_outside_folders();
    let call = json!({"command": "rm keep", "workdir": "~/a", "sandbox_permissions": "danger-full-access", "justification": "x"});

    results_with(&project, &["--allow", "rm keep"], [Reply::call("bash", call)]);

    assert!(project.path("../home/a/keep").exists());
}

#[test]
fn a_write_that_is_allowed_anyway_needs_no_approval_and_a_tilde_is_the_users_home() {
    let project = project();
    let write = |path, mode| {
        Reply::call(
            "write",
            json!({"file_path": path, "content": "x", "sandbox_permissions": mode}),
        )
    };

    let results =
        results_of(&project, [write("in.txt", "danger-full-access"), write("~/out.txt", "")]);

    assert_eq!(project.sh("ls"), "in.txt\n");
    assert_contains!(results[1], "the sandbox denies");
}

#[test]
fn credentials_are_hidden_where_a_variable_has_moved_them() {
    let project = project().with_files([("../elsewhere/gh/hosts.yml", "oauth")]);
    let model = FakeModel::serve([bash("cat $XDG_CONFIG_HOME/gh/hosts.yml"), done()]);

    Run::of(
        project
            .command(&model)
            .env("XDG_CONFIG_HOME", project.path("../elsewhere"))
            .arg("the task"),
    )
    .assert_exit(0);

    assert_contains!(model.request(1).last_tool_result(), "--allow-read");
}

#[test]
fn read_only_covers_modes_and_times_too() {
    let project = project().with_files([("file", "")]);
    let before = project.sh("stat -c '%a %y' file");
    let command = "chmod 777 file; touch -d 2001-01-01 file; touch $TMPDIR/scratch && echo works";

    let results = results_with(&project, &["--permission-mode", "read-only"], [bash(command)]);

    assert_eq!(project.sh("stat -c '%a %y' file"), before);
    assert!(results[0].starts_with("works\n"));
}
