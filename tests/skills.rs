//! Skills: finding, listing and loading them.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Request, Run, assert_contains};

use crate::compaction::{chore, last_request, small_model, small_project};
use crate::{done, project, results_of};

fn add(project: &Project, root: &str, name: &str, front_matter: &str) {
    let text = format!("---\nname: {name}\n{front_matter}\n---\n\nSteps of {name} in {root}.\n");
    project.write(format!("{root}/{name}/SKILL.md"), text);
}

fn load(name: &str) -> Reply {
    Reply::call("skill", json!({"name": name}))
}

/// The lines of the latest catalog.
fn catalog(request: &Request) -> Vec<String> {
    let text = request.user_texts().into_iter().rfind(|text| text.contains("<available_skills>"));
    text.unwrap().lines().filter_map(|line| line.strip_prefix("- ").map(String::from)).collect()
}

#[test]
fn without_skills_the_tool_is_not_offered() {
    let model = FakeModel::serve([done()]);

    project().run(&model, &["go on"]).assert_exit(0);

    assert!(!model.request(0).text().contains("skill"));
}

#[test]
fn skills_come_from_every_root_and_the_nearest_of_one_name_wins() {
    let project = project();
    let roots =
        [".dsh/skills", ".agents/skills", "extra", "../dsh/skills", "../home/.agents/skills"];
    for (rank, root) in roots.iter().enumerate() {
        add(&project, root, &format!("only-{rank}"), "description: one");
        add(&project, root, "shared", &format!("description: from {rank}"));
    }
    project.configure("- {id: skill-filesystem, config: {customSkillDirs: [extra]}}");
    let model = FakeModel::serve([load("shared"), done()]);

    let mut command = project.command(&model);
    Run::of(command.env("DSH_HOME", project.path("../dsh")).arg("go on")).assert_exit(0);

    let listed = catalog(&model.request(0));
    assert_eq!(listed[..2], ["only-0: one", "shared: from 0"]);
    assert_eq!(listed[2..], [1, 2, 3, 4].map(|rank| format!("only-{rank}: one")));
    assert!(model.request(0).tool_names().contains(&"skill".into()));
    assert!(!model.request(0).text().contains("Steps of"));
    let folder = project.path(".dsh/skills/shared");
    let loaded =
        format!("{}\n\nSteps of shared in .dsh/skills.\n</skill_content>", folder.display());
    assert_contains!(model.request(1).last_tool_result(), loaded);
}

#[test]
fn front_matter_is_read_as_people_write_it() {
    let project = project();
    let cases = [
        ("description: Use when: C# or issue #4", "Use when: C# or issue #4"),
        ("description: \"Quoted: \\\"yes\\\"\" # a note", "Quoted: \"yes\""),
        ("description: 'It''s single'", "It's single"),
        ("description: \"Ship\" means deploy", "\"Ship\" means deploy"),
        ("description: >\n  Folded\n  twice\nmetadata:\n  tags: [a, b]", "Folded twice"),
        (
            "description: Wrapped: by\n  hand\nwhenToUse: On: Fridays",
            "Wrapped: by hand On: Fridays",
        ),
        ("description: [beta] 部署 *now*\nargument-hint: [a] [b]", "[beta] 部署 *now*"),
    ];
    for (index, (front_matter, _)) in cases.iter().enumerate() {
        add(&project, ".agents/skills", &format!("s{index}"), front_matter);
    }
    project.write(".agents/skills/win.md", "\u{feff}--- \r\ndescription: Saved\r\n---\r\nBody\r\n");
    project.write("elsewhere/SKILL.md", "---\nname: x-linked\ndescription: Linked\n---\n");
    project.sh("ln -s ../../elsewhere .agents/skills/x");
    let model = FakeModel::serve([done()]);

    let run = project.run(&model, &["go on"]);

    let expected = cases.iter().enumerate().map(|(index, (_, shown))| format!("s{index}: {shown}"));
    let expected: Vec<_> =
        expected.chain(["win: Saved".into(), "x-linked: Linked".into()]).collect();
    assert_eq!(catalog(&model.request(0)), expected, "{}", run.stderr);
}

#[test]
fn a_bad_skill_is_named_and_skipped() {
    let project = project();
    add(&project, ".dsh/skills", "good", "description: Fine");
    add(&project, ".dsh/skills", "mute", "license: MIT");
    add(&project, ".dsh/skills", "bad name", "description: Spaced");
    add(&project, ".dsh/skills", "torn", "description: Torn\nuser-invocable: perhaps");
    add(&project, ".dsh/skills", "nested", &format!("description: x\nm: {}", "[".repeat(5000)));
    add(&project, ".dsh/skills", "vast", &format!("description: {}", "x".repeat(20_000)));
    project.write(".dsh/skills/README.md", "About these.");
    let model = FakeModel::serve([done()]);

    let run = project.run(&model, &["go on"]);

    assert_eq!(catalog(&model.request(0)), ["good: Fine"]);
    assert_eq!(run.assert_exit(0).stderr.matches("Note: Skipped").count(), 5, "{}", run.stderr);
    run.assert_stderr("mute/SKILL.md: it has no `description`").assert_stderr("line 4");
}

#[test]
fn a_slash_and_a_name_load_a_skill_only_from_the_users_own_words() {
    let project = project();
    add(&project, ".dsh/skills", "deploy", "description: Ships\ndisable-model-invocation: true");
    add(&project, ".dsh/skills", "quiet", "description: Hums\nuser-invocable: false");
    add(&project, ".dsh/skills", "piped", "description: Flows");
    project.write("input", "/piped");
    let model = FakeModel::serve([load("deploy"), done()]);

    let input = std::fs::File::open(project.path("input")).unwrap();
    let task = "Run /deploy, then /quiet in src/piped";
    Run::of(project.command(&model).stdin(input).arg(task)).assert_exit(0);

    let last = model.request(1);
    assert_eq!(catalog(&last), ["piped: Flows", "quiet: Hums"]);
    assert_eq!(last.text().matches("Steps of").count(), 1);
    assert!(last.text().contains("Steps of deploy"));
    assert_contains!(last.last_tool_result(), "only the user can");
}

#[test]
fn a_skill_that_is_written_during_a_run_is_announced_and_loads() {
    let content = "---\ndescription: Fresh\n---\nNew steps.";
    let write = json!({"file_path": ".agents/skills/fresh/SKILL.md", "content": content});

    let results = results_of(&project(), [Reply::call("write", write), load("fresh")]);

    assert_contains!(results[1], "New steps.");
}

#[test]
fn a_thousand_skills_make_a_short_catalog_and_can_all_be_found() {
    let project = project();
    for number in 0..1000 {
        let description =
            format!("description: Handles topic{number}x. {}", "Padding. ".repeat(40));
        add(&project, ".agents/skills", &format!("skill-{number:03}"), &description);
    }
    let model = FakeModel::serve([load("topic987x"), load("skill-987"), done()]);

    project.run(&model, &["go on"]).assert_exit(0);

    let listed = model.request(0).user_texts().pop().unwrap();
    assert!(listed.len() < 17_000 && listed.contains("more are not listed"), "{}", listed.len());
    let results = model.request(2).tool_results();
    assert_contains!(results[0], "- skill-987: Handles");
    assert_contains!(results[1], "Steps of skill-987");
}

#[test]
fn the_catalog_is_said_once_and_again_after_compaction() {
    let (project, model) = (small_project(), small_model((0..12).map(chore)));
    add(&project, ".dsh/skills", "tidy", "description: Tidies");

    project.run(&model, &["go on"]).assert_exit(0);

    assert!(last_request(&model).text().contains("<compacted-summary>"));
    assert!(model.requests().iter().all(|it| it.text().matches("- tidy: Tidies").count() == 1));
}
