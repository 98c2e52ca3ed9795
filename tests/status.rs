//! `jackline status`, and the counts that it keeps.

use std::fs;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, assert_contains};

use crate::tasks::{calculator, task, user, write};
use crate::{bash, done, results_of};

fn status(project: &Project) -> Value {
    user(project, &["status", "--json"]).assert_exit(0).json().remove(0)
}

fn level(status: &Value, gate: &str) -> Option<Value> {
    let gates = status["gates"].as_array().unwrap();
    gates.iter().find(|it| it["name"] == gate).map(|it| it["level"].clone())
}

#[test]
fn it_lists_the_gates_that_are_on_with_their_levels() {
    let project = calculator();
    project.configure("- id: task-drift\n  config: {level: 'off'}\n");

    let status = status(&project);

    let levels = ["freeze-guard", "task-guard", "task-drift", "file-sentinel"];
    assert_eq!(
        json!(levels.map(|gate| level(&status, gate))),
        json!(["block", "advise", null, null])
    );
}

#[test]
fn it_shows_the_last_runs_verdict_findings_counts_and_time_per_point() {
    let project = calculator();
    user(&project, &["freeze", "calc.py"]).assert_exit(0);
    results_of(&project, [write("other.py"), bash("false"), bash("echo '# sums' >> calc.py")]);

    let status = status(&project);

    assert_eq!(status["verdicts"][0]["verdict"], "verified");
    assert_eq!(status["findings"][0]["gate"], "freeze-guard");
    let counts = json!({
        "calls": {"bash": 2, "write": 1}, "failures": {"bash": 1}, "advised": 0, "blocked": 1, "refuted": 0,
    });
    assert_eq!(status["lastRun"]["counts"], counts);
    let text = user(&project, &["status"]).stdout;
    assert_contains!(text, "verified (the checks pass");
    assert_contains!(text, "tools/pre-execute");
}

#[test]
fn a_run_with_no_tool_call_writes_nothing() {
    let project = calculator();

    results_of(&project, []);

    assert!(!project.home().join("storages/status").exists());
}

#[test]
fn a_note_that_was_damaged_is_started_afresh() {
    let project = calculator();
    results_of(&project, [bash("true")]);
    let note = fs::read_dir(project.home().join("storages/status")).unwrap().next().unwrap();
    fs::write(note.unwrap().path(), "").unwrap();

    assert_eq!(status(&project)["lastRun"], Value::Null);
    results_of(&project, [bash("true")]);
    assert_eq!(status(&project)["lastRun"]["counts"]["calls"], json!({"bash": 1}));
}

#[test]
fn a_tasks_counts_add_up_over_sessions_and_its_score_joins_the_trend() {
    let project = calculator();
    results_of(&project, [bash("true")]);
    task(&project, &["start", "comment"]);
    results_of(&project, [bash("false")]);
    let verify = Reply::call("task", json!({"action": "verify"}));
    results_of(&project, [bash("echo '# sums' >> calc.py"), verify]);

    let completed = task(&project, &["complete"]);

    assert_eq!(completed["counts"]["calls"], json!({"bash": 2, "task": 1}));
    assert_eq!(completed["counts"]["failures"], json!({"bash": 1}));
    let trend = json!([{"task": 1, "state": "complete", "points": 92, "known": 100}]);
    assert_eq!(status(&project)["trend"], trend);
}

const CHINESE: &str = "- {id: locale, config: {locale: zh}}\n";

#[test]
fn findings_and_verdicts_are_shown_in_the_language_of_whoever_asks() {
    let project = calculator();
    let edits = "echo '# sums' >> calc.py; echo '{]' > a.json; echo '[x](gone.md)' > a.md";
    results_of(&project, [bash(edits)]);
    let english = user(&project, &["status"]).stdout;

    project.configure(CHINESE);

    assert_contains!(english, "a.md:1: broken-link: there is no `gone.md`");
    let slash = project.run(&FakeModel::serve([]), &["/status"]).stdout;
    for text in [user(&project, &["status"]).stdout, slash] {
        assert_contains!(text, "已验证 (最终文件通过了检查)");
        assert_contains!(text, "doc-lint (提醒): a.md:1：broken-link：`gone.md` 不存在");
        assert_contains!(text, "a.json:1：无法解析：key must be a string");
    }
    assert!(status(&project).to_string().is_ascii());
}

#[test]
fn a_run_in_chinese_labels_its_lines_in_chinese_and_tells_the_model_in_english() {
    let project = calculator();
    project.configure(CHINESE);
    user(&project, &["freeze", "calc.py", "a.json"]).assert_exit(0);
    let edits = bash("echo '# sums' >> calc.py; echo '{]' > a.json");
    let model = FakeModel::serve([write("other.py"), edits, done()]);

    let run = project.run(&model, &["do the chores"]);

    run.assert_stderr("结论：已验证")
        .assert_stderr("a.json (新增)")
        .assert_stderr("会话：session-");
    let told = model.request(2);
    assert_contains!(told.tool_results()[0], "Error: the user has frozen other.py");
    assert_contains!(told.user_texts().concat(), "a.json:1: does not parse: key must be a string");
    assert_contains!(user(&project, &["status"]).stdout, "用户已冻结 other.py");
}

#[test]
fn an_error_and_its_hint_are_labelled_in_the_persons_language() {
    let project = calculator();
    project.configure(CHINESE);

    user(&project, &["task", "complete"]).assert_stderr("错误：没有进行中的任务\n建议：用 `start`");
}

#[test]
fn the_calls_of_a_script_are_counted() {
    let project = calculator();
    project.configure("- { id: tools, config: { mode: both } }");
    let code = json!({"code": "await tools.bash({ command: 'false' })"});
    results_of(&project, [Reply::call("run_code", code)]);

    let counts = &status(&project)["lastRun"]["counts"];

    assert_eq!(counts["calls"], json!({"bash": 1, "run_code": 1}));
    assert_eq!(counts["failures"], json!({"bash": 1}));
}
