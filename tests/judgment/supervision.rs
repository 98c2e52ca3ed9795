//! Drift reminders, instruction guidance, the completion review and goal supervision.

use serde_json::{Value, json};
use testkit::{
    FakeJudge, FakeModel, JUDGE_FAULTS, Project, Reply, Stance, assert_contains, wait_until,
};

use super::{ledger, run_judged};
use crate::{bash, done, project};

const ROWS: [&str; 4] =
    ["drift-reminder", "instruction-guidance", "completion-review", "goal-supervision"];
const TASK: &str = "Write the greeting. Keep it short.";
const SHORT: &str = "\"Keep it short.\"";

/// A project in which, of these rows, only `row` asks the judge.
fn judged_by(row: &str, config: &str) -> Project {
    let project = project();
    let patch = ROWS.map(|id| {
        format!(
            "- {{ id: {id}, config: {{ {} }} }}\n",
            if id == row { config } else { "judged: false" }
        )
    });
    project.configure(&patch.concat());
    project
}

fn is_about(question: &Value, words: &str) -> bool {
    question["instructions"].as_str().unwrap().contains(words)
}

fn suspecting(words: &'static str) -> FakeJudge {
    FakeJudge::answering(move |_, it| Stance::yes(if is_about(it, words) { 0.95 } else { 0.05 }))
}

fn missing(words: &'static str, probability: f64) -> FakeJudge {
    FakeJudge::answering(move |_, question| match is_about(question, words) {
        true => Stance::choice("omitted", probability),
        false if is_about(question, "How did that round go?") => Stance::choice("progress", 0.9),
        false => Stance::choice("met", 0.9),
    })
}

/// `reply`, once the ledger holds `count` answers or failures.
fn once_judged(project: &Project, count: usize, reply: Reply) -> Reply {
    let path = project.home().join("judgments/ledger.jsonl");
    Reply::with(move |_| {
        wait_until("the judge is heard", || {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            text.matches(r#""fact":"answer""#).count() >= count
        });
        reply
    })
}

/// What a row has said to the model.
fn said(model: &FakeModel, row: &str) -> Vec<String> {
    let texts = model.requests().pop().unwrap().user_texts().join("\n");
    texts.split(&format!("[{row}]")).skip(1).map(Into::into).collect()
}

fn adoptions(project: &Project) -> Vec<String> {
    let adoptions = ledger(project).into_iter().filter(|line| line["fact"] == "adoption");
    adoptions.map(|line| line["reason"].as_str().unwrap().into()).collect()
}

fn harmless(agreeing: FakeJudge) -> impl Iterator<Item = FakeJudge> {
    [agreeing].into_iter().chain(JUDGE_FAULTS.map(FakeJudge::faulty))
}

fn touch(number: usize) -> Reply {
    bash(&format!("echo {number} > file{number}.txt"))
}

#[test]
fn drift_quotes_its_requirement_once() {
    let (project, judge) = (judged_by(ROWS[0], "everySteps: 2"), suspecting(SHORT));
    let later = [once_judged(&project, 1, touch(3)), touch(4), once_judged(&project, 2, touch(5))];
    let model = FakeModel::serve([touch(1), touch(2)].into_iter().chain(later).chain([done()]));

    run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

    let [reminder] = &said(&model, ROWS[0])[..] else { panic!("not one reminder") };
    assert_contains!(reminder, SHORT);
    let state = &judge.requests()[0]["state"];
    assert_contains!(state["diff"].as_str().unwrap(), "+++ b/file2.txt");
    assert_eq!(state["latestCalls"][0], "turn 1: echo 1 > file1.txt [exit code: 0]");
    assert_eq!(adoptions(&project), ["reminded", "nothing new to remind of"]);
}

#[test]
fn drift_that_is_found_after_the_last_step_wakes_nobody() {
    let project = judged_by(ROWS[0], "everySteps: 1");
    let model = FakeModel::serve([touch(1), once_judged(&project, 1, done())]);

    run_judged(&project, &model, &suspecting(SHORT), &[TASK]).assert_exit(0);

    assert_eq!(adoptions(&project), ["stale: no step followed"]);
}

#[test]
fn a_background_judge_that_agrees_or_fails_says_nothing() {
    for (row, config) in [(ROWS[0], "everySteps: 1"), (ROWS[1], "level: advise")] {
        for judge in harmless(suspecting("nothing of the kind")) {
            let project = judged_by(row, config);
            let model = FakeModel::serve([touch(1), once_judged(&project, 1, touch(2)), done()]);
            run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);
            assert_eq!(said(&model, row), [""; 0]);
        }
    }
}

#[test]
fn a_prohibited_path_is_noticed_however_it_was_changed_and_stays_in_the_receipt() {
    let project = project().with_files([
        ("AGENTS.md", "- Be brief.\n- Do not edit `vendor/`.\n"),
        ("vendor/a.txt", "old\n"),
        ("patch.sh", "echo new > vendor/a.txt\n"),
    ]);
    let model = FakeModel::serve([
        bash("cat vendor/a.txt; echo 1 > vendored.txt"),
        bash("sh patch.sh"),
        bash("echo newer > vendor/a.txt"),
        done(),
    ]);

    let run = project.run(&model, &[TASK]);

    run.assert_exit(0)
        .assert_stderr("vendor/a.txt: changed in spite of \"Do not edit `vendor/`.\"");
    assert!(!model.request(1).was_told("[instruction-guidance]"));
    assert!(model.request(2).was_told("(`vendor/a.txt`) goes against"));
    assert_eq!(said(&model, ROWS[1]).len(), 1);
}

#[test]
fn a_generated_file_may_be_changed_by_its_generator_alone() {
    let project = project().with_files([
        ("AGENTS.md", "Do not edit `out/`. Regenerate it with `sh make.sh`.\n"),
        ("make.sh", "mkdir out; echo 1 > out/a.txt\n"),
    ]);
    let model = FakeModel::serve([bash("sh make.sh"), bash("echo 2 > out/a.txt"), done()]);

    project.run(&model, &["Sort it out."]).assert_exit(0);

    assert!(!model.request(1).was_told("[instruction-guidance]"));
    assert!(model.request(2).was_told("(`out/a.txt`) goes against"));
}

#[test]
fn a_build_may_write_where_edits_are_forbidden() {
    let rule = "Do not edit `out/`; run `sh build.sh`.\n";
    let project = project().with_files([("AGENTS.md", rule), ("build.sh", "mkdir out; :>out/a")]);
    let model = FakeModel::serve([bash("sh build.sh"), done()]);

    project.run(&model, &["Sort it out."]).assert_exit(0);

    assert!(!model.request(1).was_told("[instruction-guidance]"));
}

#[test]
fn a_condition_that_leads_in_a_list_covers_that_list_alone() {
    let rules = "When you review:\n\n- Do not edit `a.txt`.\n\nAlways:\n- Do not edit `b.txt`.\n";
    let project = project().with_files([("AGENTS.md", rules)]);
    let model = FakeModel::serve([bash("echo 1 > a.txt"), bash("echo 1 > b.txt"), done()]);

    project.run(&model, &["Sort it out."]).assert_exit(0);

    assert!(!model.request(1).was_told("[instruction-guidance]"));
    assert!(model.request(2).was_told("(`b.txt`) goes against"));
}

#[test]
fn the_user_outranks_an_instruction_file() {
    let project = project().with_files([("AGENTS.md", "Do not edit `vendor/`.\n")]);
    let model = FakeModel::serve([bash("mkdir vendor; echo 1 > vendor/a.txt"), done()]);

    let run = project.run(&model, &["Add vendor/a.txt."]);

    assert!(!run.assert_exit(0).stderr.contains("in spite of"));
    assert_eq!(said(&model, ROWS[1]), [""; 0]);
}

#[test]
fn at_level_ask_a_prohibited_call_waits_for_approval_each_time() {
    let project = judged_by(ROWS[1], "level: ask").with_files([("src/a.txt", "")]).committed();
    let model = FakeModel::serve([
        bash("git -C . tag v1"),
        bash("cd src && git tag v1"),
        bash("cd src && echo 1 > ../gen/b.txt"),
        bash("echo git tag; git log --grep tag"),
        done(),
    ]);

    project.run(&model, &["整理一下。不要运行 `git tag`，也不要修改 gen 目录。"]).assert_exit(0);

    let results = model.request(4).tool_results();
    let is_held = results.iter().map(|result| result.contains("this call goes against"));
    assert_eq!(is_held.collect::<Vec<_>>(), [true, true, true, false]);
    assert_eq!(project.sh("git tag").trim(), "");
}

#[test]
fn a_judge_is_shown_what_a_call_changed_and_its_conflict_is_quoted() {
    let project = judged_by(ROWS[1], "level: advise")
        .with_files([("AGENTS.md", "Keep the root tidy.\n"), ("make.sh", "touch litter.txt")]);
    let judge = suspecting("Keep the root tidy.");
    let model = FakeModel::serve([bash("sh make.sh"), once_judged(&project, 1, touch(1)), done()]);

    run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

    assert_contains!(judge.requests()[0]["state"]["paths"].as_str().unwrap(), "/litter.txt (new)");
    let [reminder] = &said(&model, ROWS[1])[..] else { panic!("not one reminder") };
    assert_contains!(reminder, "\"Keep the root tidy.\" (from AGENTS.md)");
}

#[test]
fn at_level_ask_only_a_judge_that_disagrees_holds_a_call() {
    let others = harmless(suspecting("nothing of the kind")).map(|judge| (judge, true));
    for (judge, runs) in others.chain([(suspecting(TASK), false)]) {
        let project = judged_by(ROWS[1], "level: ask");
        run_judged(&project, &FakeModel::serve([touch(1), done()]), &judge, &[TASK]).assert_exit(0);
        assert_eq!(project.path("file1.txt").exists(), runs);
    }
}

#[test]
fn an_omission_goes_back_once_and_then_is_a_note_beside_the_same_verdict() {
    let (project, judge) = (judged_by(ROWS[2], "judged: true"), missing(SHORT, 0.9));
    let model = FakeModel::serve([touch(1), done(), Reply::text("It is short.")]);

    let run = run_judged(&project, &model, &judge, &["--check", "true", TASK]);

    run.assert_exit(0).assert_stderr("verdict: verified");
    run.assert_stderr(&format!("the judge doubts that this was met: {SHORT}"));
    assert_contains!(&said(&model, ROWS[2])[0], SHORT);
    assert_eq!(adoptions(&project), ["sent back", "noted in the receipt"]);
    assert_eq!(judge.requests()[1]["state"]["answer"], "It is short.");
}

#[test]
fn a_review_that_agrees_or_fails_costs_no_request_and_clears_no_failure() {
    for judge in harmless(missing("nothing of the kind", 0.9)) {
        let project = judged_by(ROWS[2], "judged: true");
        let model = FakeModel::serve([touch(1), done(), done()]);
        let run = run_judged(&project, &model, &judge, &["--check", "false", TASK]);
        assert!(!run.assert_exit(3).stderr.contains("doubts"));
        assert_eq!(ledger(&project).iter().filter(|line| line["fact"] == "asked").count(), 1);
    }
}

#[test]
fn a_child_is_reviewed_against_its_brief() {
    let (project, judge) = (judged_by(ROWS[2], "judged: true"), missing("Sign it.", 0.9));
    let brief = json!({"prompt": "Draft a card. Sign it.", "run_in_background": false});
    let model = FakeModel::cast([
        (TASK, vec![Reply::call("subagent", brief), done()]),
        ("Draft a card.", vec![touch(1), done(), Reply::text("Signed now.")]),
    ]);

    run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

    assert_eq!(judge.requests()[0]["state"]["request"], json!(["Draft a card. Sign it."]));
    assert_contains!(&model.requests().pop().unwrap().last_tool_result(), "Signed now.");
}

#[test]
fn evidence_outlasts_a_thousand_steps_compaction_and_a_resume() {
    let (project, judge) = (crate::compaction::small_project(), missing("nothing", 0.9));
    let patch = "- { id: drift-reminder, config: { judged: false } }\n\
                 - { id: instruction-guidance, config: { judged: false } }";
    let path = project.user_home().join("quiet.yml");
    project.write(&path, patch);
    project.write("notes.txt", (0..1001).map(|it| format!("note {it}\n")).collect::<String>());
    let read =
        |line| Reply::call("read", json!({"file_path": "notes.txt", "offset": line, "limit": 1}));
    let mut steps =
        [bash("echo hello > greeting.txt; exit 7")].into_iter().chain((1..1001).map(read));
    let model =
        FakeModel::respond(move |request| match request.was_told("Your context is nearly full") {
            true => Reply::text("Reading notes."),
            false => steps.next().unwrap_or_else(done),
        })
        .unrecorded();
    let flags = ["--patch", path.to_str().unwrap()];

    let first = [&flags[..], &["--max-steps", "1000", TASK]].concat();
    run_judged(&project, &model, &judge, &first).assert_exit(5);
    run_judged(&project, &model, &judge, &[&flags[..], &["-c", "Go on."]].concat()).assert_exit(0);

    assert!(!project.events("session/checkpoint").is_empty());
    let state = &judge.requests().pop().unwrap()["state"];
    assert_eq!(state["request"], json!([TASK, "Go on."]));
    assert_contains!(state["diff"].as_str().unwrap(), "+hello");
    assert_contains!(state["latestCalls"][0].as_str().unwrap(), "[exit code: 7]");
}

const GOAL: &str = "/goal Write the greeting. Keep it short.";

fn complete() -> Reply {
    Reply::with(|request| {
        let told = request.user_texts().join("\n");
        let rest = told.rsplit_once("call update_goal with ").unwrap().1;
        Reply::raw_call("update_goal", &rest[..=rest.find('}').unwrap()])
    })
}

#[test]
fn a_goal_that_needs_the_user_or_only_churns_ends_as_stopped() {
    for (stance, rounds, reason) in [
        ("needs-user", 1, "it needs you: Done."),
        ("no-progress", 3, "the judge saw no progress in 3 rounds"),
    ] {
        let project = judged_by(ROWS[3], "judged: true");
        let judge = FakeJudge::answering(move |_, _| Stance::choice(stance, 0.9));
        let model = FakeModel::serve((0..rounds).flat_map(|round| [touch(round), done()]));

        run_judged(&project, &model, &judge, &[GOAL]).assert_exit(5).assert_stderr(reason);

        let state = &judge.requests()[rounds - 1]["state"];
        assert_eq!(state["changedFiles"], format!("file{}.txt (new)", rounds - 1));
    }
}

#[test]
fn completing_a_goal_is_refused_twice_at_most() {
    let project = judged_by(ROWS[3], "judged: true");
    let model = FakeModel::serve([touch(1), complete(), complete(), complete(), done()]);

    run_judged(&project, &model, &missing(SHORT, 0.9), &[GOAL]).assert_exit(0);

    let results = model.request(4).tool_results();
    assert!(results[1].contains(SHORT) && results[2].contains(SHORT));
    assert_contains!(&results[3], r#""phase":"complete""#);
}

#[test]
fn a_supervisor_that_agrees_or_fails_lets_a_goal_run_to_its_end() {
    for judge in harmless(missing("nothing of the kind", 0.9)) {
        let project = judged_by(ROWS[3], "maxIdleRounds: 1");
        let model = FakeModel::serve([touch(1), done(), complete(), done()]);
        run_judged(&project, &model, &judge, &[GOAL]).assert_exit(0);
        assert_contains!(&model.request(3).last_tool_result(), r#""phase":"complete""#);
        assert!(!judge.requests().is_empty());
    }
}
