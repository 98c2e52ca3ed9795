//! The judge itself. File ranking asks it one question for each path.

use serde_json::{Value, json};
use testkit::{FakeJudge, FakeModel, Fault, JUDGE_FAULTS, JUDGE_KEY, Project, Reply, Run, Stance};
use testkit::{assert_contains, wait_until};

use super::{ledger, run_judged};
use crate::{done, project};

const TASK: &str = "look around";
const NO_REVIEW: &str = "- { id: completion-review, disabled: true }";
const NOTICE: &str = "The judge failed";

pub(super) fn project_of(files: usize) -> Project {
    let project = project();
    project.configure(NO_REVIEW);
    (0..files).for_each(|n| project.write(format!("f{n}.txt"), ""));
    project
}

fn glob(pattern: &str) -> Reply {
    Reply::call("glob", json!({"pattern": pattern}))
}

pub(super) fn globbing(patterns: &[&str]) -> FakeModel {
    FakeModel::serve(patterns.iter().map(|pattern| glob(pattern)).chain([done()]))
}

pub(super) fn agreeable() -> FakeJudge {
    FakeJudge::answering(|_, _| Stance::yes(0.9))
}

fn answers(project: &Project) -> Vec<Value> {
    ledger(project).into_iter().filter(|line| line["fact"] == "answer").collect()
}

fn judge_usage(project: &Project) -> Vec<Value> {
    project.events("request/usage").into_iter().filter(|it| it["aside"] == "judge").collect()
}

fn with_judge_env(
    project: &Project,
    model: &FakeModel,
    judge: &FakeJudge,
) -> std::process::Command {
    let mut command = project.command(model);
    command.env("TYPESAFE_API_KEY", JUDGE_KEY).env("TYPESAFE_BASE_URL", judge.url());
    command
}

#[test]
fn a_judgment_is_billed_recorded_and_not_paid_for_twice() {
    let (project, model, judge) = (project_of(3), globbing(&["*.txt", "*.txt"]), agreeable());
    let mut command = project.command(&model);

    let run = Run::of(judge.attach(&mut command).env("TYPESAFE_DEFAULT_MODEL", "jev-9").arg(TASK));

    run.assert_exit(0).assert_stderr("; of that, judge: ");
    let [request] = &judge.requests()[..] else { panic!("{:?}", judge.requests()) };
    assert_eq!(request["model"], "jev-9");
    let [first, second] = &answers(&project)[..] else { panic!() };
    assert_eq!((&first["isCached"], &second["isCached"]), (&json!(false), &json!(true)));
    assert_eq!(first["model"], "typesafe/jev-stand-in");
    assert_eq!(first["opinions"], second["opinions"]);
    let [usage] = &judge_usage(&project)[..] else { panic!() };
    assert!(first["cost"].as_f64() > Some(0.0) && usage["usage"]["cost"] == first["cost"]);
}

#[test]
fn a_key_alone_or_an_untrusted_project_sends_nothing() {
    let (project, model, judge) = (project_of(3), globbing(&["*.txt"]), agreeable());
    project.write(services::PROJECT_PATCH, "- { id: judge, config: { enabled: true } }");

    Run::of(with_judge_env(&project, &model, &judge).arg(TASK))
        .assert_exit(0)
        .assert_stderr("enabled");

    assert_eq!((judge.requests(), ledger(&project)), (vec![], vec![]));
}

#[test]
fn an_untrusted_project_cannot_redirect_the_judge() {
    let (theirs, ours) = (agreeable(), agreeable());
    let project = project_of(2);
    project.write(".env", format!("TYPESAFE_BASE_URL={}", theirs.url()));
    let project = project.committed();
    project.write(project.home().join(".env"), format!("TYPESAFE_BASE_URL={}", ours.url()));
    let model = globbing(&["*.txt"]);
    let run =
        Run::of(project.command(&model).env("TYPESAFE_API_KEY", JUDGE_KEY).args(["--judge", TASK]));
    run.assert_exit(0).assert_stderr("TYPESAFE_BASE_URL in ");
    assert_eq!((theirs.requests().len(), ours.requests().len()), (0, 1));

    project.write(".env", format!("TYPESAFE_API_KEY={JUDGE_KEY}"));
    let model = FakeModel::serve([glob("*.txt"), Reply::text("1. yes\n2. no"), done()]);
    project.run(&model, &["--judge", TASK]).assert_exit(0).assert_stderr("TYPESAFE_API_KEY in ");
    assert_eq!(ours.requests().len(), 1);
}

#[test]
fn secrets_are_neither_sent_nor_stored() {
    let project = project_of(2);
    project.write(format!("{}.txt", testkit::API_KEY), "");
    let judge = agreeable().after(401, &[], &format!(r#"{{"detail": "bad key {JUDGE_KEY}"}}"#));

    let run = run_judged(&project, &globbing(&["*.txt"]), &judge, &[&format!("use {JUDGE_KEY}")]);

    run.assert_exit(0).assert_stderr("HTTP 401: bad key");
    let all = format!("{}{}{}", json!(judge.requests()), json!(ledger(&project)), run.stderr);
    assert!(!all.contains(JUDGE_KEY) && !all.contains(testkit::API_KEY), "{all}");
}

#[test]
fn a_busy_judge_is_tried_again_unless_its_wait_is_past_the_deadline() {
    let project = project_of(2);
    let judge = agreeable().after(529, &[], "").after(429, &[("retry-after", "0")], "");
    run_judged(&project, &globbing(&["*.txt"]), &judge, &[TASK]).assert_exit(0);
    let answer = &answers(&project)[0];
    assert_eq!((&answer["requests"], &answer["fault"]), (&json!(3), &Value::Null));

    let judge = agreeable().after(429, &[("retry-after", "3600")], "");
    run_judged(&project, &globbing(&["*.txt"]), &judge, &[TASK]).assert_stderr("HTTP 429");
    assert_eq!(judge.requests().len(), 1);
}

#[test]
fn a_redirect_or_a_huge_reply_is_a_fault() {
    let elsewhere = agreeable();
    let moved = agreeable().after(307, &[("location", &(elsewhere.url() + "/v1/systemone"))], "");
    let huge = agreeable().after(200, &[], &" ".repeat(3 << 20));
    for (judge, cause) in [(moved, "HTTP 307"), (huge, "over 2 MB")] {
        let run = run_judged(&project_of(2), &globbing(&["*.txt"]), &judge, &[TASK]);
        run.assert_exit(0).assert_stderr(cause);
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn batches_shrink_until_they_fit_and_answers_keep_their_order() {
    let project = project_of(450);
    project.configure(&format!(
        "{NO_REVIEW}\n- {{ id: file-ranking, config: {{ maxJudged: 1000 }} }}"
    ));
    let judge = FakeJudge::answering(|_, question| {
        Stance::yes(if question.to_string().contains("f333.txt") { 0.99 } else { 0.1 })
    });
    let (judge, model) = (judge.taking_at_most(60), globbing(&["*.txt"]));

    run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

    let sizes = judge.requests().into_iter().map(|it| it["questions"].as_object().unwrap().len());
    let sizes: Vec<_> = sizes.collect();
    assert_eq!(sizes.iter().max(), Some(&200));
    assert_eq!(sizes.iter().filter(|size| **size <= 60).sum::<usize>(), 450);
    let shown = model.request(1).last_tool_result();
    assert_contains!(shown.lines().find(|line| line.contains(".txt")).unwrap(), "f333.txt");
}

#[test]
fn a_failing_judge_costs_one_notice_and_is_then_left_alone() {
    for fault in JUDGE_FAULTS {
        let (project, judge) = (project_of(2), FakeJudge::faulty(fault));
        let model = globbing(&["*.txt", "f*", "*.t*", "*xt", "f?.txt"]);

        let run = run_judged(&project, &model, &judge, &[TASK]);

        assert_eq!(run.assert_exit(0).stderr.matches(NOTICE).count(), 1, "{}", run.stderr);
        let sent: Vec<_> = answers(&project).iter().map(|it| it["requests"].clone()).collect();
        let expected = match fault {
            Fault::Nonsense => [1, 1, 1, 0, 0],
            Fault::Slow => [1, 0, 0, 0, 0],
            Fault::Down => [3, 0, 0, 0, 0],
        };
        assert_eq!(sent, expected, "{fault:?}");
    }
}

#[test]
fn an_interrupt_ends_a_judgment_and_the_ledger_says_so() {
    let (project, judge) = (project_of(2), FakeJudge::faulty(Fault::Slow));
    let model = globbing(&["*.txt"]);
    let child = judge.attach(&mut project.command(&model)).arg(TASK).spawn().unwrap();
    wait_until("the judge is asked", || !judge.requests().is_empty());

    project.sh(&format!("kill -INT {}", child.id()));

    Run::from(child.wait_with_output().unwrap()).assert_exit(130);
    assert_eq!(answers(&project)[0]["fault"], "cancelled");
}

#[test]
fn a_judge_that_the_budget_cannot_cover_is_not_asked_and_the_run_goes_on() {
    let free = "prices: { input: 0, output: 0 }";
    let dear = "prices: { input: 1000, output: 1000 }";
    for judge_model in ["typesafe/jev-latest", "own/dear"] {
        let (project, judge) = (project_of(2), agreeable());
        let model = globbing(&["*.txt"]).keyless();
        project.configure(&format!(
            "{NO_REVIEW}\n- {{ id: judge, config: {{ model: {judge_model} }} }}\n\
             - {{ id: llm-pi-ai, config: {{ providers: {{ own: {{ baseURL: '{}', \
             models: [{{ id: free, {free} }}, {{ id: dear, {dear} }}] }} }} }} }}",
            model.url()
        ));

        let flags = ["--model", "own/free", "--max-cost", "0.000001", TASK];
        let run = run_judged(&project, &model, &judge, &flags);

        run.assert_exit(0).assert_stderr("cannot cover another request");
        assert_eq!((judge.requests().len(), model.request_count()), (0, 2));
    }
}

#[test]
fn without_a_key_the_runs_own_model_judges_beside_the_conversation() {
    let project = project_of(2);
    let model = FakeModel::serve([
        glob("*.txt").usage(9000, 8000, 10),
        Reply::error(400, "reasoning cannot be turned off"),
        Reply::text("**1.** No (80%)\n**2.** Yes (95%)").usage(100, 0, 10),
        done().usage(9100, 0, 10),
    ]);

    let run = project.run(&model, &["--judge", "--max-steps", "2", TASK]);

    run.assert_exit(0).assert_stderr("; of that, judge: 110 tokens, $");
    assert!(model.request(2).tool_names().is_empty());
    assert_eq!(answers(&project)[0]["opinions"][1]["probabilities"]["yes"], 0.95);
    assert!(!model.request(3).text().contains("Evidence:"));
    // The last request is compared with the conversation's first, not with the judge's.
    let usage = project.events("request/usage");
    let breaks: Vec<_> = usage.iter().map(|it| it["cacheBreak"].as_str()).collect();
    assert_eq!(breaks, [None, None, Some("the provider lost it")]);
}

pub(super) fn doctors_finding(run: &Run) -> Option<Value> {
    run.json().into_iter().find(|line| line["check"] == "judge")
}

#[test]
fn doctor_checks_the_judge_only_when_it_is_on() {
    let (project, model) = (project(), FakeModel::respond(|_| Reply::text("OK")));
    let doctor = |judge: &FakeJudge, flags: &[&str]| {
        let mut command = with_judge_env(&project, &model, judge);
        doctors_finding(&Run::of(command.args(["doctor", "--json"]).args(flags)))
    };

    assert_eq!(doctor(&agreeable(), &[]), None);
    assert_eq!(doctor(&agreeable(), &["--judge"]).unwrap()["status"], "ok");
    let refused = doctor(&agreeable().after(401, &[], "{}"), &["--judge"]).unwrap();
    assert_contains!(refused["fix"].as_str().unwrap(), "TYPESAFE_API_KEY");
}

#[test]
#[ignore = "needs a model server at JACKLINE_TEST_MODEL_URL"]
fn a_real_chat_model_answers_a_question() {
    let url = std::env::var("JACKLINE_TEST_MODEL_URL").expect("set JACKLINE_TEST_MODEL_URL");
    let project = project().with_files([("parser.py", ""), ("logo.png", "")]);
    project.configure(&format!(
        "{NO_REVIEW}\n\
         - {{ id: llm-pi-ai, config: {{ providers: {{ live: {{ baseURL: '{url}' }} }} }} }}\n\
         - {{ id: judge, config: {{ model: live/any, timeoutMs: 600000 }} }}"
    ));

    project.run(&globbing(&["*"]), &["--judge", "Fix the bug in the parser"]).assert_exit(0);

    let answer = &answers(&project)[0];
    assert_eq!(answer["opinions"].as_array().map(Vec::len), Some(2), "{answer}");
}
