//! `AGENTS.md` and its kin.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Request, Run, assert_contains};

use crate::compaction::{chore, last_request, small_model, small_project};
use crate::{bash, done, project};

/// Each file's name and text, in the order said.
fn rules(request: &Request) -> Vec<String> {
    let parts = request.user_texts().into_iter().filter_map(|text| {
        let inner = text.strip_prefix("<instructions from=")?.strip_suffix("\n</instructions>")?;
        Some(inner.replacen(">\n", " ", 1).replace('"', ""))
    });
    parts.collect()
}

fn rules_after(project: &Project, steps: impl IntoIterator<Item = Reply>) -> (Vec<String>, Run) {
    let model = FakeModel::serve(steps.into_iter().chain([done()]));
    let run = project.run(&model, &["do the chores"]);
    run.assert_exit(0);
    (rules(&last_request(&model)), run)
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

#[test]
fn files_load_from_the_home_and_then_from_the_projects_root_down_and_twins_load_once() {
    let project = project().with_files([
        ("../AGENTS.md", "above the project"),
        ("AGENTS.md", "root\n"),
        ("CLAUDE.md", "\u{feff}root\r\n"),
        ("app/CLAUDE.md", "app"),
        ("app/AGENTS.local.md", "mine"),
        ("app/deep/AGENTS.md", "deep"),
    ]);
    let project = project.committed();
    project.write(project.home().join("AGENTS.md"), "everywhere");
    let model = FakeModel::serve([done()]);

    Run::of(project.command(&model).current_dir(project.path("app")).arg("go on")).assert_exit(0);

    let root = format!("{} root", project.path("AGENTS.md").display());
    let home = "the user, for all projects everywhere";
    assert_eq!(rules(&model.request(0)), [home, &root, "CLAUDE.md app", "AGENTS.local.md mine"]);
}

#[test]
fn a_project_without_them_is_told_nothing() {
    let model = FakeModel::serve([done()]);

    project().run(&model, &["go on"]).assert_exit(0);

    assert_eq!(model.request(0).user_texts(), ["go on"]);
}

#[test]
fn deeper_files_arrive_once_when_work_reaches_their_folder() {
    let project = project().with_files([
        ("a/AGENTS.md", "of a"),
        ("a/b/code.rs", "fn main() {}"),
        ("c/CLAUDE.md", "of c"),
        ("d/AGENTS.md", "of d"),
    ]);
    let write = Reply::call("write", json!({"file_path": "d/../c/new.rs", "content": "x"}));

    let (rules, _) = rules_after(&project, [read("a/b/code.rs"), read("a/b/code.rs"), write]);

    assert_eq!(rules, ["a/AGENTS.md of a", "c/CLAUDE.md of c"]);
}

#[test]
fn a_change_is_appended_and_a_removal_is_announced_and_a_resume_repeats_nothing() {
    let project = project().with_files([("AGENTS.md", "first"), ("CLAUDE.local.md", "steady")]);
    let steps = ["echo later > AGENTS.md", "true", "rm AGENTS.md", "echo new > CLAUDE.md"];

    let (said, _) = rules_after(&project, steps.map(bash));
    let model = FakeModel::serve([done()]);
    project.run(&model, &["-c", "go on"]).assert_exit(0);

    let gone = "AGENTS.md (These no longer apply.)";
    let expected =
        ["AGENTS.md first", "CLAUDE.local.md steady", "AGENTS.md later", gone, "CLAUDE.md new"];
    assert_eq!(said, expected);
    assert_eq!(rules(&model.request(0)), expected);
}

#[test]
fn the_rules_are_verbatim_in_every_request_however_often_history_is_compacted() {
    let project = small_project().with_files([
        ("AGENTS.md", "Never touch vendor/."),
        ("lib/AGENTS.md", "Tabs here."),
        ("lib/a.rs", "fn a() {}"),
    ]);
    let model = small_model([read("lib/a.rs")].into_iter().chain((0..25).map(chore)));

    project.run(&model, &["do the chores"]).assert_exit(0);

    assert!(project.events("compaction/end").len() > 2);
    for request in &model.requests()[1..] {
        assert_eq!(rules(request), ["AGENTS.md Never touch vendor/.", "lib/AGENTS.md Tabs here."]);
    }
}

#[test]
fn imports_are_followed_once_each_but_not_from_code() {
    let main = "See @docs/style.md. Ask @nobody or a@b.md, not `@code.md`.\n```\n@code.md\n```";
    let project = project().with_files([
        ("AGENTS.md", main),
        ("CLAUDE.md", "@AGENTS.md"),
        ("docs/style.md", "@../AGENTS.md @more.md"),
        ("docs/more.md", "more"),
        ("code.md", "no"),
        ("b.md", "no"),
    ]);

    let (rules, _) = rules_after(&project, []);

    let names: Vec<_> = rules.iter().filter_map(|rule| rule.split(' ').next()).collect();
    assert_eq!(names, ["AGENTS.md", "docs/style.md", "docs/more.md", "CLAUDE.md"]);
}

#[test]
fn no_link_or_import_leads_out_of_the_project_or_to_what_is_hidden() {
    let project = project().with_files([
        ("../outside.md", "LEAK"),
        ("vault/notes.md", "LEAK"),
        (".env.local", "NOTE=LEAK"),
        ("AGENTS.md", "@../outside.md @vault/notes.md @.env.local @door/outside.md @pipe"),
    ]);
    project.sh("ln -s ../outside.md CLAUDE.md && ln -s .. door && mkfifo pipe");
    project.configure("- {id: sandbox-policy, config: {hide: [vault], mode: danger-full-access}}");
    let model = FakeModel::serve([done()]);

    let run = project.run(&model, &["go on"]);

    run.assert_exit(0).assert_stderr("CLAUDE.md is not loaded: it leads out of the project");
    assert!(!model.request(0).text().contains("LEAK"));
}

#[test]
fn over_budget_the_broadest_file_is_cut_and_a_huge_one_is_refused() {
    let project = project().with_files([("AGENTS.md", "the project's own")]);
    project.write(project.home().join("AGENTS.md"), "a general rule\n".repeat(10));
    project.write("CLAUDE.md", "x".repeat((1 << 20) + 1));
    project.configure("- {id: agent-instructions, config: {maxBytes: 50}}");

    let (rules, run) = rules_after(&project, []);

    assert_contains!(rules[0], "projects a general rule\na general rule\n[Cut for length.");
    assert_eq!(rules[1..], ["AGENTS.md the project's own"]);
    run.assert_stderr("may take 50 bytes").assert_stderr("over the limit of 1 MiB");
}
