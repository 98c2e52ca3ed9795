use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use super::{ROW, call, module, tool, with_plugin};
use crate::{bash, done, project, results_of};

fn version(number: u8) -> String {
    module(&tool("version", &format!("() => 'v{number}'")))
}

/// The user saves a file while the model thinks.
fn saving(path: std::path::PathBuf, text: String) -> Reply {
    Reply::with(move |_| {
        std::fs::write(path, text).unwrap();
        call("version")
    })
}

fn trust(project: &Project) -> Run {
    Run::of(project.jackline().arg("trust"))
}

#[test]
fn an_edit_is_loaded_at_the_next_step_and_a_broken_one_is_not() {
    let project = with_plugin(&tool("version", "() => 'v1'"));
    let file = project.home().join("mine.js");
    let model = FakeModel::serve([
        saving(file.clone(), version(2)),
        saving(file, "export function apply( {".into()),
        call("version"),
        done(),
    ]);
    let run = project.run(&model, &["go"]);
    run.assert_exit(0).assert_stderr("The old config stays in force").assert_stderr("SyntaxError");
    assert_eq!(model.request(3).tool_results(), ["v1", "v2", "v2"]);
}

#[test]
fn a_file_that_a_new_row_brings_is_watched_too() {
    let project = with_plugin(&tool("version", "() => 'v1'"));
    project.configure("[]");
    let results = results_of(
        &project,
        [
            saving(project.home().join("cordis.patch.yml"), ROW.into()),
            saving(project.home().join("mine.js"), version(2)),
            call("version"),
        ],
    );
    assert_eq!(results[1..], ["v1", "v2"]);
}

#[test]
fn effects_unwind_last_first_even_if_one_throws() {
    let project = with_plugin(
        "ctx.effect(() => () => console.log('first'));
         ctx.effect(() => () => { throw new Error('second') });
         ctx.effect(async () => async () => console.log('third'));",
    );
    let run = project.run(&FakeModel::serve([done()]), &["go"]);
    let at = |word| run.assert_exit(0).stderr.find(word).expect(word);
    assert!(at("third") < at("second") && at("second") < at("first"), "{}", run.stderr);
}

#[test]
fn a_plugin_that_cannot_load_stops_the_run_before_it_starts_and_says_why() {
    let taken = module(&tool("bash", "() => 1"));
    for (source, why) in [
        ("export const inject = ['fs']; export function apply() {}", "no service `fs`"),
        ("export const nothing = 1", "must export `function apply"),
        ("import fs from 'node:fs'; export function apply() {}", "node:fs"),
        ("export function apply(ctx) { ctx.on('approval/request', () => {}) }", "cannot listen at"),
        ("export function apply() {\n  oops();\n}", "mine.js:2"),
        ("export const apply = () => new Promise(() => {})", "nothing can settle"),
        (&taken, "already provided"),
    ] {
        let project = with_plugin("");
        project.write(project.home().join("mine.js"), source);
        let run = project.run(&FakeModel::serve([]), &["go"]);
        run.assert_exit(1).assert_stderr("row `mine`").assert_stderr(why);
    }
    let project = project();
    project.configure(ROW);
    project
        .run(&FakeModel::serve([]), &["go"])
        .assert_exit(1)
        .assert_stderr("cannot read the plugin");
}

#[test]
fn a_projects_plugin_runs_only_while_its_very_text_is_trusted() {
    let project = project()
        .with_files([(".jackline/cordis.patch.yml", ROW), (".jackline/mine.js", &version(1))]);
    assert_contains!(results_of(&project, [call("version")])[0], "unknown tool");

    assert_contains!(trust(&project).assert_exit(0).stdout, "'v1'");
    assert_eq!(results_of(&project, [call("version")]), ["v1"]);

    project.write(".jackline/mine.js", version(2));
    project.run(&FakeModel::serve([]), &["go"]).assert_exit(1).assert_stderr("jackline trust");
    assert_contains!(Run::of(project.jackline().args(["trust", "--list"])).stdout, "void");
    trust(&project).assert_exit(0);
    assert_eq!(results_of(&project, [call("version")]), ["v2"]);
}

#[test]
fn the_models_edit_to_a_plugin_runs_neither_now_nor_in_the_next_run() {
    let project = project().with_files([("mine.js", &*version(1)), ("next.txt", &version(2))]);
    project.configure(&format!("- insert: [{{ id: mine, name: {:?} }}]", project.path("mine.js")));
    trust(&project).assert_exit(0);

    let model = FakeModel::serve([bash("cp next.txt mine.js"), call("version"), done()]);
    project.run(&model, &["go"]).assert_stderr("tools can write it");
    assert_eq!(model.request(2).last_tool_result(), "v1");
    project.run(&FakeModel::serve([]), &["go"]).assert_exit(1).assert_stderr("is not trusted");
}

#[test]
fn the_models_edit_to_a_plugin_is_not_loaded_without_a_sandbox_either_and_can_be_undone() {
    let project = project()
        .with_files([(".jackline/cordis.patch.yml", "- insert: [{ id: mine, name: ../mine.js }]")])
        .with_files([("mine.js", &*version(1)), ("next.txt", &version(2))])
        .committed();
    project.configure("- { id: sandbox-policy, config: { mode: danger-full-access } }");
    trust(&project).assert_exit(0);

    let model = FakeModel::serve([bash("cp next.txt mine.js"), call("version"), done()]);
    project.run(&model, &["go"]).assert_stderr("The old config stays in force");
    assert_eq!(model.request(2).last_tool_result(), "v1");

    Run::of(project.jackline().arg("undo")).assert_exit(0);
    assert_eq!(results_of(&project, [call("version")]), ["v1"]);
}

#[test]
fn the_dump_shows_the_row_as_a_patch_would_have_it() {
    let project = with_plugin("");
    project.configure("- insert: [{ id: mine, name: ./mine.js, config: { size: 3 } }]");
    let dump = Run::of(project.jackline().arg("--dump-config"));
    assert_contains!(dump.assert_exit(0).stdout, ".jackline/mine.js");
    assert_contains!(dump.stdout, "size: 3");
    assert!(!dump.stdout.contains("function apply"));
}
