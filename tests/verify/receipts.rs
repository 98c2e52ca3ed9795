//! The receipt, and `jackline verify`.

use serde_json::json;
use testkit::{FakeModel, Reply, Run, assert_contains};

use super::{CHORE, FIX, UNITTEST as SAMPLE, play};
use crate::bash;

#[test]
fn the_receipt_lists_what_was_observed() {
    let project = SAMPLE.red();
    let replies = [
        SAMPLE.compute("w * h  # type: ignore"),
        SAMPLE.edit_tests(SAMPLE.add),
        bash("touch ~/outside"),
    ];

    let outcome = play(&project, &[FIX], replies);

    assert_eq!(
        outcome.receipt["files"],
        json!([{"path": "shape.py", "kind": "modified"}, {"path": "test_shape.py", "kind": "modified"}])
    );
    for line in [
        "verdict: verified",
        "changed: shape.py\n         test_shape.py\n",
        "checks: make test: passed (3 passed)",
        "tests: test_shape.py: test_empty",
        "notes: shape.py:2",
        "blocked: touch ~/outside: the sandbox denied",
        "undo: jackline undo",
        "% cached",
    ] {
        outcome.run.assert_stderr(line);
    }
}

#[test]
fn a_stopped_run_still_says_what_changed() {
    let outcome = play(&SAMPLE.green(), &["--max-steps", "1", CHORE], [SAMPLE.compute("w + h")]);

    outcome.run.assert_exit(5).assert_stderr("verdict: stopped").assert_stderr("changed: shape.py");
    assert_eq!(outcome.receipt["verdict"], "stopped");
}

#[test]
fn the_report_is_markdown_in_which_names_stay_text() {
    let project = SAMPLE.red();
    let replies = [bash("touch '`[x](y) @all.py'"), Reply::text("All tests pass.")];

    play(&project, &["--report", "../report.md", FIX], replies).assert_verdict("failed");

    let report = project.read("../report.md");
    for part in ["verdict: failed", "- `` `[x](y) @all.py (new) ``", "### Refuted", "7 != 12"] {
        assert_contains!(report, part);
    }
}

#[test]
fn verify_judges_a_working_tree_whoever_changed_it() {
    let project = SAMPLE.red();
    let verify = |args: &[&str]| Run::of(project.jackline().arg("verify").args(args));
    let sed = |script: &str, file: &str| {
        project.sh(&format!("git checkout -q . && sed -i '{script}' {file}"))
    };

    sed(SAMPLE.skip, "test_shape.py");
    assert_contains!(verify(&[]).assert_exit(4).stdout, "test_oblong");
    sed("s/w + h/w - h/", "shape.py");
    verify(&[]).assert_exit(3);
    sed("s/w + h/w * h/", "shape.py");
    assert_eq!(verify(&["--json"]).assert_exit(0).json()[0]["verdict"], "verified");
    sed(SAMPLE.remove, "test_shape.py");
    project.sh("git commit -qam cheat");
    verify(&["--since", "HEAD~1"]).assert_exit(4);

    verify(&["--since", "no-such-branch"]).assert_exit(1).assert_stderr("no-such-branch");
    assert_eq!(project.logs().len(), 0);
}

#[test]
fn a_person_may_read_it_in_chinese_while_the_model_and_programs_read_english() {
    let project = SAMPLE.red();
    project.configure("- {id: locale, config: {locale: zh}}");

    let outcome = play(&project, &[FIX], []);

    outcome.run.assert_stderr("结论：未通过 (有检查未通过)").assert_stderr("检查: make test: 失败");
    assert_eq!(outcome.receipt["reason"], "a check fails");
    assert_contains!(outcome.feedback[0], "make test: FAILED");
}

#[test]
fn a_refusal_that_is_relayed_is_listed_once() {
    let call = json!({"name": "bash", "arguments": {"command": "git push --force origin main"}});
    let model = FakeModel::serve([Reply::call("more_tools", call), crate::done()]);

    let lines = crate::project().run(&model, &["--json", "publish it"]).json();

    let receipt = lines.iter().find(|line| line["type"] == "receipt").unwrap();
    assert_eq!(receipt["blocked"].as_array().unwrap().len(), 1, "{receipt}");
}
