//! Skill selection and file ranking.

use serde_json::{Value, json};
use testkit::{
    FakeJudge, FakeModel, JUDGE_FAULTS, Project, Reply, Request, Run, Stance, assert_contains,
};

use super::ledger;
use crate::compaction::{chore, last_request, small_model, small_project};
use crate::{done, project};

const TASK: &str = "Why are the invoices rounded?";
const RANKED: &str = "(Ranked by relevance to the task, then newest first.)";

/// A judge that says yes to a question with one of these words, as surely as it is told to.
fn favouring(words: &'static [(&str, f64)]) -> FakeJudge {
    FakeJudge::answering(move |_: &Value, question: &Value| {
        let asked = question["instructions"].as_str().unwrap();
        Stance::yes(words.iter().find(|(word, _)| asked.contains(word)).map_or(0.1, |it| it.1))
    })
}

/// Nothing but the ranking has questions for the judge.
fn run_judged(project: &Project, model: &FakeModel, judge: &FakeJudge) -> Run {
    let patch = project.user_home().join("unreviewed.yml");
    project.write(&patch, "- { id: completion-review, disabled: true }");
    super::run_judged(project, model, judge, &["--patch", patch.to_str().unwrap(), TASK])
}

fn adoptions(project: &Project) -> usize {
    ledger(project).iter().filter(|line| line["isAdopted"] == true).count()
}

fn add_skill(project: &Project, name: &str, description: &str) {
    let text = format!("---\ndescription: {description}\n---\nSteps of {name}.\n");
    project.write(format!(".agents/skills/{name}.md"), text);
}

fn with_skills(project: Project, others: usize) -> Project {
    add_skill(&project, "billing", "Issue an invoice.");
    add_skill(&project, "decimals", "Arithmetic on money.");
    add_skill(&project, "release", "Tag and publish.");
    for number in 0..others {
        add_skill(&project, &format!("other-{number:03}"), &"Padding. ".repeat(30));
    }
    project
}

/// The skills that a request describes, in all its catalogs.
fn listed(request: &Request) -> Vec<String> {
    let texts = request.user_texts();
    let lines =
        texts.iter().filter(|it| it.contains("<available_skills>")).flat_map(|it| it.lines());
    lines.filter_map(|line| Some(line.strip_prefix("- ")?.split_once(':')?.0.into())).collect()
}

fn catalog(arguments: Value) -> Reply {
    Reply::call("more_tools", json!({"name": "skill_catalog", "arguments": arguments}))
}

#[test]
fn a_small_catalog_is_shown_whole_and_the_judge_is_not_asked() {
    let (project, judge) = (with_skills(project(), 0), favouring(&[]));
    let model = FakeModel::serve([done()]);

    run_judged(&project, &model, &judge).assert_exit(0);

    assert_eq!(listed(&model.request(0)), ["billing", "decimals", "release"]);
    assert!(judge.requests().is_empty());
}

#[test]
fn of_a_thousand_skills_the_fitting_are_shown_and_the_rest_can_be_listed_searched_and_loaded() {
    let project = with_skills(project(), 997);
    let model = FakeModel::serve([
        catalog(json!({})),
        catalog(json!({"offset": 999})),
        catalog(json!({"query": "publishing tags"})),
        catalog(json!({"offset": u64::MAX})),
        Reply::call("skill", json!({"name": "release"})),
        done(),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    let last = model.request(5);
    assert_eq!(listed(&last), ["billing"]);
    assert!(last.was_told("999 more are not listed. To search"));
    assert!(!last.tool_names().contains(&"skill_catalog".into()));
    let results = last.tool_results();
    let count = results[0].lines().count() - 1;
    assert_contains!(results[0], format!("({count} of 1000. Go on with offset {count}.)"));
    assert_eq!(results[1..3], ["- release: Tag and publish."; 2]);
    assert_eq!(results[3], "No skills here; 1000 in all.");
    assert_contains!(results[4], "Steps of release");
}

#[test]
fn a_later_request_adds_only_what_is_new_and_leaves_the_prefix_alone() {
    let project = with_skills(project(), 40);
    let model = FakeModel::serve([done(), done(), done(), done()]);

    project.run(&model, &[TASK]).assert_exit(0);
    project.run(&model, &["--continue", "Publish the invoice"]).assert_exit(0);
    project.sh("rm .agents/skills/decimals.md .agents/skills/billing.md");
    project.run(&model, &["--continue", "Publish again"]).assert_exit(0);
    project.run(&model, &["--continue", "Publish once more"]).assert_exit(0);

    let (first, last) = (model.request(0), model.request(3));
    assert!(first.was_told("42 more are not listed (decimals, other-000, "));
    assert_eq!(listed(&last), ["billing", "release"]);
    assert_eq!(last.text().matches("These skills are gone: billing").count(), 1);
    assert_eq!(last.system(), first.system());
    assert!(last.user_texts().starts_with(&first.user_texts()));
}

#[test]
fn the_chosen_skills_are_shown_again_after_compaction() {
    let (project, model) = (with_skills(small_project(), 300), small_model((0..12).map(chore)));

    project.run(&model, &[TASK]).assert_exit(0);

    assert!(last_request(&model).text().contains("<compacted-summary>"));
    assert_eq!(listed(&last_request(&model)), ["billing"]);
}

#[test]
fn a_judge_chooses_skills_by_their_summaries_above_a_floor() {
    let cases: [(&[_], &[_]); 3] = [
        (&[("billing", 0.9)], &["billing"]),
        (&[("release", 0.6), ("decimals", 0.9), ("billing", 0.4)], &["decimals", "release"]),
        (&[], &[]),
    ];
    for (favoured, expected) in cases {
        let (project, judge) = (with_skills(project(), 300), favouring(favoured));
        let model = FakeModel::serve([Reply::call("skill", json!({"name": "billing"})), done()]);

        run_judged(&project, &model, &judge).assert_exit(0);

        assert_eq!(listed(&model.request(1)), expected);
        let sent = json!(judge.requests()).to_string();
        assert_eq!(sent.matches("Would this skill help").count(), 303);
        assert!(sent.contains(TASK) && !sent.contains("Steps of"));
        assert_eq!(adoptions(&project), 1);
    }
}

#[test]
fn a_summary_with_hidden_text_reaches_neither_the_judge_nor_a_search() {
    let (project, judge) = (with_skills(project(), 40), favouring(&[("veiled", 0.9)]));
    add_skill(&project, "veiled", "An invoice\u{e0041}\u{e0042}\u{e0043}\u{e0044}");
    project.configure("- {id: skill-scan, config: {level: block}}");
    let search = Reply::call("skill", json!({"name": "invoice"}));
    let model = FakeModel::serve([catalog(json!({})), search, done()]);

    run_judged(&project, &model, &judge).assert_exit(0);

    assert_contains!(model.request(2).last_tool_result(), "- billing");
    assert!(!model.request(2).text().contains("veiled"));
    assert!(!json!(judge.requests()).to_string().contains("veiled"));
}

/// Newest first: `notes.rs`, `src/money.rs`, `src/sendInvoice.rs`.
fn with_files(project: Project) -> Project {
    let files = ["notes.rs", "src/money.rs", "src/sendInvoice.rs"];
    let project = project.with_files(files.map(|name| (name, "// contents")));
    project.sh("touch -t 202101010000 src/money.rs; touch -t 202001010000 src/sendInvoice.rs");
    project
}

fn glob() -> Reply {
    Reply::call("glob", json!({"pattern": "*.rs"}))
}

fn paths(model: &FakeModel) -> Vec<String> {
    model.request(1).last_tool_result().lines().map(String::from).collect()
}

const NEWEST_FIRST: [&str; 3] = ["notes.rs", "src/money.rs", "src/sendInvoice.rs"];
const BY_RULE: [&str; 4] = [RANKED, "src/sendInvoice.rs", "notes.rs", "src/money.rs"];

#[test]
fn glob_is_ranked_by_the_request_and_unchanged_without_a_signal() {
    for (task, expected) in [(TASK, &BY_RULE[..]), ("Look at the .rs files", &NEWEST_FIRST)] {
        let model = FakeModel::serve([glob(), done()]);

        with_files(project()).run(&model, &[task]).assert_exit(0);

        assert_eq!(paths(&model), expected);
    }
}

#[test]
fn the_models_last_words_count_too() {
    let model = FakeModel::serve([Reply::text("The invoice is next."), glob(), done()]);
    let project = with_files(project());

    project.run(&model, &["Look around"]).assert_exit(0);
    project.run(&model, &["--continue", "Go on"]).assert_exit(0);

    assert_eq!(model.request(2).last_tool_result(), BY_RULE.join("\n"));
}

#[test]
fn the_oldest_of_very_many_files_is_shown_if_it_fits_and_the_full_list_is_one_read_away() {
    let project = with_files(project());
    project.sh("mkdir many && cd many && seq -f %g.rs 10100 | xargs touch");
    let read = Reply::with(|request| {
        let result = request.last_tool_result();
        let (_, path) = result.trim_end_matches(')').rsplit_once("Full list: ").unwrap();
        Reply::call("read", json!({"file_path": path, "offset": 10_103}))
    });
    let model = FakeModel::serve([glob(), read, done()]);

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!(paths(&model)[..2], BY_RULE[..2]);
    assert_contains!(model.request(1).last_tool_result(), "(Showing 100 of 10103. ");
    assert_contains!(model.request(2).last_tool_result(), "src/money.rs");
}

#[test]
fn a_judge_reorders_the_best_paths_and_sees_no_contents() {
    let against = [RANKED, "src/money.rs", "src/sendInvoice.rs", "notes.rs"];
    let cases: [(&[_], _, _); 3] = [
        (&[("sendInvoice", 0.9)], 200, BY_RULE),
        (&[("money", 0.9)], 200, against),
        (&[("money", 0.9)], 2, BY_RULE),
    ];
    for (favoured, most, expected) in cases {
        let (project, judge) = (with_files(project()), favouring(favoured));
        project.configure(&format!("- {{id: file-ranking, config: {{maxJudged: {most}}}}}"));
        let model = FakeModel::serve([glob(), done()]);

        run_judged(&project, &model, &judge).assert_exit(0);

        assert_eq!(paths(&model), expected);
        assert!(!json!(judge.requests()).to_string().contains("// contents"));
        assert_eq!(adoptions(&project), 1);
    }
}

#[test]
fn the_rules_stand_when_the_judge_fails() {
    for fault in JUDGE_FAULTS {
        let (project, judge) = (with_files(with_skills(project(), 40)), FakeJudge::faulty(fault));
        let model = FakeModel::serve([glob(), done()]);

        run_judged(&project, &model, &judge).assert_exit(0);

        assert_eq!(listed(&model.request(1)), ["billing"], "{fault:?}");
        assert_eq!(paths(&model), BY_RULE, "{fault:?}");
        assert_eq!(adoptions(&project), 0);
    }
}

#[test]
fn each_row_has_its_own_switch_for_the_judge() {
    let (project, judge) = (with_files(with_skills(project(), 40)), favouring(&[("money", 0.9)]));
    project.configure(
        "- {id: file-ranking, config: {judged: false}}\n\
         - {id: skill-selection, config: {judged: false}}",
    );
    let model = FakeModel::serve([glob(), done()]);

    run_judged(&project, &model, &judge).assert_exit(0);

    assert_eq!(paths(&model), BY_RULE);
    assert!(judge.requests().is_empty());
}

#[test]
fn a_child_is_shown_what_fits_its_brief() {
    let project = with_files(with_skills(project(), 40));
    let brief = json!({"description": "a chore", "prompt": TASK, "run_in_background": false});
    let model = FakeModel::cast([
        (TASK, vec![glob(), done()]),
        ("Publish the notes", vec![Reply::call("subagent", brief), done()]),
    ]);

    project.run(&model, &["Publish the notes"]).assert_exit(0);

    let child = model.requests_told(TASK).remove(1);
    assert_eq!(listed(&child), ["billing"]);
    assert_eq!(child.last_tool_result(), BY_RULE.join("\n"));
}
