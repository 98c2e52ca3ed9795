//! Both ends of the wire against the official Python SDK, which is installed on first use.

use std::process::Command;

use serde_json::json;
use testkit::{FakeJudge, FakeModel, JUDGE_KEY, Reply, Run, Stance, assert_contains};

use super::run_judged;
use crate::{done, project};

/// Its request schema is a private module, so the version is exact.
const SDK: &str = "typesafe-sdk==0.7.6";

#[test]
fn our_requests_fit_the_sdks_schema_and_the_sdk_accepts_the_stand_ins_replies() {
    let project = project().with_files([("a.txt", ""), ("b.txt", "")]);
    let judge = FakeJudge::answering(|_, question| match question["criteria"].as_object() {
        Some(options) => Stance::choice(options.keys().next().unwrap(), 0.6),
        None => Stance::yes(0.9),
    });
    let mut work = [
        Reply::call("glob", json!({"pattern": "*.txt"})),
        Reply::call("write", json!({"file_path": "greeting.md", "content": "Hello.\n"})),
    ]
    .into_iter();
    let model = FakeModel::respond(move |_| work.next().unwrap_or_else(done));
    run_judged(&project, &model, &judge, &["Add a greeting in greeting.md."]);
    project.write("requests.json", json!(judge.requests()).to_string());

    let mut python = Command::new("python3");
    let sdk = testkit::python_package(env!("CARGO_TARGET_TMPDIR"), SDK);
    python.env("PYTHONPATH", sdk).env("no_proxy", "127.0.0.1");
    python.args(["-c", include_str!("sdk.py")]).arg(project.path("requests.json"));
    let run = Run::of(python.args([&judge.url(), JUDGE_KEY]));

    assert_contains!(run.assert_exit(0).stdout, "noul");
    assert_contains!(run.stdout, "choice");
}
