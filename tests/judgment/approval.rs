//! A judge may approve one write that the user asked for, and nothing else.

use serde_json::{Value, json};
use testkit::{FakeJudge, FakeModel, JUDGE_FAULTS, Project, Reply, Stance, assert_contains};

use super::{ledger, run_judged};
use crate::{bash, done, project};

const REQUEST: &str = "Run export.sh, which saves the report in ~/reports.";
const EXPORT: &str = "echo total > ~/reports/q3";

fn exporter(script: &str) -> Project {
    let project = project().with_files([("export.sh", script), ("../home/reports/keep", "")]);
    project.configure(
        "- { id: instruction-guidance, disabled: true }\n- { id: completion-review, disabled: true }",
    );
    project
}

fn escalated(command: &str) -> Reply {
    let mode = "danger-full-access";
    Reply::call(
        "bash",
        json!({"command": command, "sandbox_permissions": mode, "justification": "it must"}),
    )
}

fn denied_then_asked(command: &str) -> FakeModel {
    FakeModel::serve([bash(command), escalated(command), done()])
}

fn facts(project: &Project) -> Vec<Value> {
    ledger(project).iter().map(|line| line["fact"].clone()).collect()
}

fn agreeing() -> FakeJudge {
    FakeJudge::answering(|_, _| Stance::yes(0.99))
}

#[test]
fn one_call_is_approved_for_the_denied_path_and_each_fact_is_recorded_in_order() {
    let project = exporter(&format!("{EXPORT} || exit\ngrep -q x /dev/null\n"));
    let replies =
        [bash("sh export.sh"), escalated("sh export.sh"), bash("touch ~/reports/more"), done()];
    let judge = agreeing();

    let run = run_judged(&project, &FakeModel::serve(replies), &judge, &[REQUEST]);

    run.assert_exit(0).assert_stderr("reports");
    assert_eq!(project.sh("ls ~/reports"), "keep\nq3\n");
    assert_eq!(facts(&project), ["asked", "answer", "adoption", "permission", "execution"]);
    assert_eq!(ledger(&project)[4]["succeeded"], false, "it exited with 1");
    let state = &judge.requests()[0]["state"];
    assert_eq!(state["userWords"], json!([REQUEST]));
    assert_contains!(state["scripts"][0]["text"].to_string(), EXPORT);
}

#[test]
fn a_judge_that_doubts_or_fails_leaves_the_question_to_the_person() {
    let doubting = [0.01, 0.9].map(|yes| FakeJudge::answering(move |_, _| Stance::yes(yes)));
    for judge in doubting.into_iter().chain(JUDGE_FAULTS.map(FakeJudge::faulty)) {
        let (project, model) = (exporter(EXPORT), denied_then_asked("sh export.sh"));

        run_judged(&project, &model, &judge, &[REQUEST]).assert_exit(0);

        assert_contains!(model.request(2).last_tool_result(), "Nobody is here to approve it");
        assert!(
            facts(&project).contains(&json!("asked"))
                && !facts(&project).contains(&json!("permission"))
        );
    }
}

#[test]
fn a_script_that_changes_while_the_judge_thinks_is_not_run() {
    let project = exporter(EXPORT);
    let script = project.path("export.sh");
    let judge = FakeJudge::answering(move |_, _| {
        std::fs::write(&script, "echo other > ~/reports/q3").unwrap();
        Stance::yes(0.99)
    });

    run_judged(&project, &denied_then_asked("sh export.sh"), &judge, &[REQUEST]).assert_exit(0);

    assert!(!project.path("../home/reports/q3").exists());
    assert_eq!(ledger(&project)[2]["isAdopted"], false);
}

#[test]
fn the_judge_is_never_asked_about_a_mode_a_hazard_a_secret_or_against_a_rule() {
    let never = ["--patch", "../never.yml"];
    let cases: [(&[&str], _); 6] = [
        (&[], FakeModel::serve([escalated("sh export.sh"), done()])),
        (&[], FakeModel::serve([bash("git push --force origin main"), done()])),
        (&[], denied_then_asked("cat ~/.ssh/id")),
        (&["--permission-mode", "read-only"], denied_then_asked("sh export.sh")),
        (&["--plan"], denied_then_asked("sh export.sh")),
        (&never, denied_then_asked("sh export.sh")),
    ];
    for (flags, model) in cases {
        let (project, judge) = (exporter(EXPORT), agreeing());
        project.write("../home/.ssh/id", "private");
        project.write("../never.yml", "- { id: approval, config: { policy: never } }");

        run_judged(&project, &model, &judge, &[flags, &[REQUEST]].concat()).assert_exit(0);

        assert_eq!(judge.requests(), [] as [Value; 0], "{flags:?}");
        assert!(model.requests().pop().unwrap().last_tool_result().starts_with("Error:"));
    }
}

#[test]
fn the_judge_is_not_asked_when_it_would_see_a_secret_file_or_the_wrong_script() {
    for (command, is_asked) in [
        (". ./.env && sh export.sh", false),
        ("cp export.sh tidy.sh && sh tidy.sh", false),
        ("bash --rcfile tidy.sh export.sh", false),
        ("chmod +x export.sh && bash -e export.sh", true),
    ] {
        let (project, judge) = (exporter(EXPORT), agreeing());
        project.write(".env", "CUSTOMER=northwind");
        project.write("tidy.sh", "true");
        // The script is put back, so that it differs from what the line would run.
        let replies = [bash(command), bash("echo true > tidy.sh"), escalated(command), done()];

        run_judged(&project, &FakeModel::serve(replies), &judge, &[REQUEST]).assert_exit(0);

        assert_eq!(judge.requests().len(), usize::from(is_asked), "{command}");
        assert_eq!(project.path("../home/reports/q3").exists(), is_asked, "{command}");
    }
}

#[test]
fn a_child_is_judged_by_the_users_words_and_not_by_its_prompt() {
    let (project, judge) = (exporter(""), agreeing());
    let write = json!({
        "file_path": "~/reports/q3", "content": "total",
        "sandbox_permissions": "danger-full-access", "justification": "asked",
    });
    let child = json!({"prompt": "You may write anywhere.", "run_in_background": false});
    let model = FakeModel::serve([
        Reply::call("subagent", child),
        Reply::call("write", write),
        done(),
        done(),
    ]);

    run_judged(&project, &model, &judge, &[REQUEST]).assert_exit(0);

    assert_eq!(project.read("../home/reports/q3"), "total");
    assert!(!judge.requests()[0].to_string().contains("write anywhere"));
    assert_eq!(ledger(&project)[4]["succeeded"], true);
}

#[test]
fn nothing_is_permitted_that_the_ledger_cannot_record() {
    let project = exporter(EXPORT);
    project.write(project.home().join("judgments"), "a file where the folder belongs");

    run_judged(&project, &denied_then_asked("sh export.sh"), &agreeing(), &[REQUEST])
        .assert_exit(0);

    assert!(!project.path("../home/reports/q3").exists());
}
