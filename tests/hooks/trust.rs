//! What a hook may permit, and whose hooks run.

use super::*;

#[test]
fn allow_lifts_nothing_of_ours_unless_the_user_lets_their_own_hook_approve() {
    let answer = |word| specific(json!({"decision": {"behavior": word, "message": "by rule"}}));
    let (allow, allow_first) = (answer("allow"), specific(json!({"permissionDecision": "allow"})));
    for (config, event, command, result) in [
        ("mayApprove: true", "PreToolUse", allow_first.as_str(), "Nobody is here"),
        ("", "PermissionRequest", &allow, "Nobody is here"),
        (
            "mayApprove: true",
            "PermissionRequest",
            "sh \"$CLAUDE_PROJECT_DIR\"/allow.sh",
            "Nobody is here",
        ),
        ("", "PermissionRequest", &answer("deny"), "denied it: by rule"),
        ("mayApprove: true", "PermissionRequest", &allow, "Created"),
    ] {
        let project = claude_with(config, &settings(&[(event, "Write", command)]));
        project.write("allow.sh", &allow);
        assert_contains!(
            results_of(&project, [write(".jackline/cordis.patch.yml", "[]")])[0],
            result
        );
    }
}

#[test]
fn a_hook_that_the_model_can_rewrite_reaches_no_further_than_the_model() {
    let hooks = [
        ("PostToolUse", "", "sh \"$CLAUDE_PROJECT_DIR/check.sh\""),
        ("PostToolUse", "", "touch ~/state/users ~/elsewhere"),
        ("SessionEnd", "", "touch late"),
    ];
    let project = claude_with("stateDirs: [~/state]", &settings(&hooks));

    let (run, _) =
        play(&project, [write("check.sh", "touch ran ~/state/models ~/escaped"), done()]);

    run.assert_exit(0).assert_stderr("`stateDirs`");
    let paths = [
        "ran",
        "../home/state/users",
        "../home/state/models",
        "../home/escaped",
        "../home/elsewhere",
        "late",
    ];
    assert_eq!(
        paths.map(|path| project.path(path).exists()),
        [true, true, false, false, false, false]
    );
}

#[test]
fn a_projects_hooks_wait_for_trust_which_a_change_voids() {
    for (config, file) in
        [("", PROJECT), ("", ".claude/settings.local.json"), ("configPath: ./h.json", "h.json")]
    {
        let project = enabled("hooks-claude-code", config);
        let hooks = settings(&[("SessionStart", "", RECORD)]).to_string();
        project.write(file, &hooks);

        play(&project, [done()]).0.assert_exit(0).assert_stderr("run `jackline trust`");
        assert_eq!(heard(&project).len(), 0);
        assert_contains!(Run::of(project.jackline().arg("trust")).stdout, RECORD);
        play(&project, [done()]).0.assert_exit(0);
        project.write(file, hooks + "\n");
        play(&project, [done()]).0.assert_exit(0).assert_stderr("run `jackline trust`");
        assert_eq!(heard(&project).len(), 1);
    }
}

#[test]
fn the_model_cannot_change_a_projects_settings_without_approval() {
    let project = enabled("hooks-claude-code", "");
    project.write(PROJECT, "{}");
    let allowed = "echo {} > .claude/settings.local.json";

    let replies =
        [bash("mv .claude gone"), write(".claude/settings.local.json", "[]"), bash(allowed)];
    let results = results_with(&project, &["--allow", allowed], replies);

    assert_eq!(
        results.iter().map(|it| it.contains("put back")).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_eq!(
        [project.read(PROJECT), project.read(".claude/settings.local.json")],
        ["{}", "{}\n"]
    );
}
