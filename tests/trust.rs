//! A project's own settings only tighten, until the user trusts exactly those settings.

use testkit::{API_KEY, FakeModel, Project, Run, assert_contains};

use crate::{bash, done, project};

const PATCH: &str = ".jackline/cordis.patch.yml";

fn with_patch(patch: &str) -> Project {
    project().with_files([(PATCH, patch)]).committed()
}

fn jackline(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().args(args))
}

/// The dumped config without its comments, and the notices.
fn config(project: &Project) -> (String, String) {
    let run = jackline(project, &["--dump-config"]);
    run.assert_exit(0);
    let lines = run.stdout.lines().map(|line| line.split("  # ").next().unwrap().trim());
    (lines.collect::<Vec<_>>().join("\n"), run.stderr)
}

#[test]
fn an_untrusted_project_tightens_without_a_word() {
    let project = with_patch(
        "- {id: sandbox-policy, config: {mode: read-only, network: off, hide: [theirs]}}\n\
         - {id: budget, config: {maxCost: 2, maxSteps: 7}}\n\
         - {id: approval, config: {policy: never}}",
    );
    project.configure("- {id: sandbox-policy, config: {hide: [mine]}}");

    let (config, notices) = config(&project);

    for line in [
        "mode: read-only",
        "network: \"off\"",
        "- mine\n- theirs",
        "maxCost: 2",
        "maxSteps: 7",
        "policy: never",
    ] {
        assert_contains!(config, line);
    }
    assert_eq!(notices, "");
}

#[test]
fn nothing_else_of_an_untrusted_project_is_used_and_one_notice_names_it() {
    let strict =
        "- {id: sandbox-policy, config: {network: off}}\n- {id: approval, config: {policy: never}}";
    for (patch, named) in [
        ("{id: sandbox-policy, config: {mode: danger-full-access}}", "`sandbox-policy.mode`"),
        (
            "{id: sandbox-policy, config: {network: on, addDirs: [/]}}",
            "network`, `sandbox-policy.addDirs`",
        ),
        ("{id: budget, config: {maxCost: 11}}", "`budget.maxCost`"),
        ("{id: budget, config: {maxCost: null}}", "`budget.maxCost`"),
        ("{id: approval, config: {policy: ask, allow: ['*']}}", "policy`, `approval.allow`"),
        ("{id: subprocess, config: {passEnv: [DEEPSEEK_API_KEY]}}", "`subprocess.passEnv`"),
        ("{id: secrets, disabled: true}", "`secrets.disabled`"),
        ("{insert: [{id: extra, name: llm-replay}]}", "the row `extra`"),
    ] {
        let project = project();
        project.configure(strict);
        let (before, _) = config(&project);
        project.write(PATCH, format!("- {patch}"));

        let (after, notices) = config(&project);

        assert_eq!(after, before, "{patch}");
        assert_contains!(notices, named);
        assert_contains!(notices, "`jackline trust`");
        assert_eq!(notices.lines().count(), 1);
    }
}

#[test]
fn the_patch_is_found_from_a_subfolder_and_a_flag_outranks_it() {
    let project = with_patch("- {id: sandbox-policy, config: {mode: read-only}}");
    project.sh("mkdir sub");
    for (flags, is_written) in [(&[][..], false), (&["--permission-mode", "workspace-write"], true)]
    {
        let model = FakeModel::serve([bash("touch made"), done()]);

        Run::of(
            project.command(&model).current_dir(project.path("sub")).args(flags).arg("the task"),
        )
        .assert_exit(0);

        assert_eq!(project.path("sub/made").exists(), is_written);
    }
}

#[test]
fn trust_shows_the_patch_and_holds_until_it_changes_or_is_revoked() {
    let patch = "- {id: budget, config: {maxCost: 50}}";
    let project = with_patch(patch);
    let root = project.workspace().display().to_string();
    let is_used = || config(&project).0.contains("maxCost: 50");

    assert_contains!(jackline(&project, &["trust"]).stdout, patch);
    assert!(is_used());
    assert_eq!(jackline(&project, &["trust", "--list"]).stdout.trim(), root);
    assert_eq!(project.sh("git status --porcelain"), "", "the record is not in the project");

    project.write(PATCH, format!("{patch}\n- {{id: secrets, disabled: true}}"));
    assert!(!is_used());
    assert_contains!(config(&project).1, "has changed since it was trusted");
    assert_contains!(jackline(&project, &["trust", "--list"]).stdout, "(void: changed)");

    project.write(PATCH, patch);
    assert!(is_used());
    jackline(&project, &["trust", "--revoke"]).assert_exit(0);
    assert!(!is_used());
}

#[test]
fn a_copy_of_a_trusted_project_is_not_trusted() {
    let project = with_patch("- {id: budget, config: {maxCost: 50}}");
    jackline(&project, &["trust"]).assert_exit(0);
    project.sh("git clone -q . ../copy");

    let run = Run::of(project.jackline().current_dir(project.path("../copy")).arg("--dump-config"));

    run.assert_stderr("is not trusted");
}

#[test]
fn a_project_redirects_the_users_key_only_while_it_is_trusted() {
    let in_env_file: fn(&str) -> String = |url| format!("DEEPSEEK_BASE_URL={url}\n");
    let in_patch: fn(&str) -> String =
        |url| format!("- {{id: llm-deepseek, config: {{baseURL: '{url}'}}}}");
    for (file, naming) in [(".env", in_env_file), (PATCH, in_patch)] {
        let [usual, theirs, third] = [(); 3].map(|()| FakeModel::respond(|_| done()));
        let project = project().with_files([(file, &*naming(theirs.url()))]).committed();
        project.write(project.home().join(".env"), in_env_file(usual.url()));
        let run = || Run::of(project.jackline().env("DEEPSEEK_API_KEY", API_KEY).arg("the task"));
        let counts = || [&usual, &theirs, &third].map(FakeModel::request_count);

        run().assert_exit(0).assert_stderr("`jackline trust`");
        assert_eq!(counts(), [1, 0, 0]);

        assert_contains!(jackline(&project, &["trust"]).stdout, theirs.url());
        project.sh("echo PORT=3000 >> .env");
        run().assert_exit(0);
        assert_eq!(counts(), [1, 1, 0], "other lines of the .env do not void it");

        project.write(file, naming(third.url()));
        run().assert_exit(0).assert_stderr("`jackline trust`");
        assert_eq!(counts(), [2, 1, 0]);
    }
}

#[test]
fn a_broken_project_patch_is_an_error_that_says_whose_it_is() {
    for patch in ["- id: [", "id: budget", "- {id: budget, config: {maxCost: !what 1}}"] {
        let project = with_patch(patch);
        for args in ["the task", "trust"] {
            let run = jackline(&project, &[args]);
            run.assert_exit(1)
                .assert_stderr(&format!("{PATCH}:"))
                .assert_stderr("the project's own config");
        }
    }
}

#[test]
fn dshs_retry_policy_is_not_ignored_in_silence() {
    let project = project();
    project.configure("- {id: llm-deepseek, config: {retryPolicy: {maxRetries: 2}}}");

    project
        .run(&FakeModel::serve([done()]), &["the task"])
        .assert_exit(0)
        .assert_stderr("`llm-retry`");
}
