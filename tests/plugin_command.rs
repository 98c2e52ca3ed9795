//! `jackline plugin`.

use std::path::PathBuf;

use testkit::{FakeModel, Project, Run, assert_contains};

use crate::{done, project};

const MINE: &str = "# mine\n- id: tool-fs   # shorter\n  config:\n    readLimit: !!js 2 + 3\n";

fn plugin(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().arg("plugin").args(args))
}

fn patch(project: &Project, profile: &str) -> PathBuf {
    project.home().join("profiles").join(profile).join("cordis.patch.yml")
}

fn is_enabled(project: &Project, profile: &str, id: &str) -> Option<bool> {
    let rows = plugin(project, &["list", "--json", "--profile", profile]).assert_exit(0).json();
    rows.iter().find(|row| row["id"] == id).and_then(|row| row["enabled"].as_bool())
}

#[test]
fn a_file_is_added_and_removed_and_the_users_own_lines_stay() {
    let source = "export function apply(ctx, config) {\n  ctx.systemPrompt.section({ name: 'motto', order: 5, text: config.motto });\n}\n";
    let project = project().with_files([("motto.js", source)]);
    let file = patch(&project, "headless");
    project.write(&file, MINE);

    plugin(&project, &["add", "motto.js", "--config", r#"{"motto": "Measure: twice #1"}"#])
        .assert_exit(0)
        .assert_stderr("`jackline trust`");
    Run::of(project.jackline().arg("trust")).assert_exit(0);

    assert_contains!(project.read(&file), project.path("motto.js").to_str().unwrap());
    assert_contains!(plugin(&project, &["list"]).stdout, "motto.js");
    let model = FakeModel::serve([done()]);
    project.run(&model, &["say hello"]).assert_exit(0);
    assert_contains!(model.request(0).system(), "Measure: twice #1");
    std::fs::remove_file(project.path("motto.js")).unwrap();
    plugin(&project, &["remove", "motto"]).assert_exit(0);
    assert_eq!(project.read(&file), MINE);
}

#[test]
fn a_shipped_row_is_disabled_and_enabled_again() {
    let project = project();
    let file = patch(&project, "headless");
    project.write(&file, "# nothing yet\r\n[]\r\n");

    plugin(&project, &["remove", "tool-todo"]).assert_exit(0);
    assert_eq!(is_enabled(&project, "headless", "tool-todo"), Some(false));
    plugin(&project, &["add", "tool-todo"]).assert_exit(0);

    assert_eq!(is_enabled(&project, "headless", "tool-todo"), Some(true));
    assert_eq!(project.read(&file), "# nothing yet\r\n");
}

#[test]
fn a_built_in_is_added_to_one_profile_and_a_row_is_cut_from_among_others() {
    let project = project();
    let file = patch(&project, "minimal");
    let rest = "- insert:\n    # why\n    - id: answer-check\n";
    project.write(
        &file,
        rest.replace(
            "- insert:\n",
            "- insert:\n    - id: goal\n      config:\n        maxRounds: 2\n",
        ),
    );

    plugin(&project, &["remove", "goal", "--profile", "minimal"]).assert_exit(0);
    assert_eq!(project.read(&file), rest);
    plugin(&project, &["add", "goal", "--id", "aims", "--profile", "minimal"]).assert_exit(0);

    assert_eq!(is_enabled(&project, "minimal", "aims"), Some(true));
    assert_eq!(is_enabled(&project, "headless", "aims"), None);
}

#[test]
fn what_would_not_load_is_refused_and_nothing_is_written() {
    let project = project().with_files([("broken.js", "export function apply( {")]);
    project.configure("- insert: [{id: aims, name: goal, disabled: true}]");

    for (args, why) in [
        (&["add", "@scope/some-package"][..], "npm packages cannot be added"),
        (&["add", "tool-tod"], "Did you mean `tool-todo`?"),
        (&["add", "missing.js"], "cannot open missing.js"),
        (&["add", "broken.js"], "SyntaxError"),
        (&["add", "tool-todo"], "already"),
        (&["add", "tool-todo", "--id", "second"], "already provided"),
        (&["add", "goal", "--id", "g", "--config", r#"{"maxRound": 1}"#], "`maxRounds`"),
        (&["add", "nothing", "--profile", "fresh"], "no built-in plugin"),
        (&["add", "goal", "--profile", "../out"], "cannot be a profile's name"),
        (&["remove", "tool-tod"], "Did you mean `tool-todo`?"),
        (&["remove", "subprocess"], "needs the service"),
        (&["remove", "aims"], "Delete it there"),
    ] {
        plugin(&project, args).assert_exit(1).assert_stderr(why);
    }

    assert_eq!(std::fs::read_dir(project.home().join("profiles")).unwrap().count(), 0);
}

#[test]
fn a_layout_that_cannot_be_edited_safely_is_left_alone() {
    let project = project();
    let (file, text) = (patch(&project, "minimal"), "- insert: [{id: goal}, {id: answer-check}]\n");
    project.write(&file, text);

    let run = plugin(&project, &["remove", "goal", "--profile", "minimal"]);

    run.assert_exit(1).assert_stderr("Edit it by hand");
    assert_eq!(project.read(&file), text);
}

#[test]
fn trust_covers_a_projects_plugin_in_any_profile() {
    let source = "export const apply = (ctx) => ctx.systemPrompt.section({ text: 'Be brief.' });";
    let project = project().with_files([("brief.js", source)]);
    plugin(&project, &["add", "brief.js", "--profile", "mine"]).assert_exit(0);

    assert_contains!(Run::of(project.jackline().arg("trust")).assert_exit(0).stdout, source);

    let model = FakeModel::serve([done()]);
    project.run(&model, &["--profile", "mine", "say hello"]).assert_exit(0);
    assert_contains!(model.request(0).system(), "Be brief.");
}
