//! `jackline doctor`.

use std::process::Command;

use serde_json::Value;
use testkit::{API_KEY, FakeModel, Protocol, Reply, Run, assert_contains};

use crate::project;

struct Findings(Vec<Value>);

impl Findings {
    fn of(command: &mut Command, exit: i32) -> Self {
        let run = Run::of(command.args(["doctor", "--json"]));
        assert!(!(run.stdout.clone() + &run.stderr).contains(API_KEY));
        let findings = run.assert_exit(exit).json();
        assert_eq!(findings.len(), 7);
        Self(findings)
    }

    fn with(&self, status: &str) -> Vec<&str> {
        let found = self.0.iter().filter(|finding| finding["status"] == status);
        found.map(|finding| finding["check"].as_str().unwrap()).collect()
    }

    fn text(&self, check: &str, key: &str) -> &str {
        self.0.iter().find(|finding| finding["check"] == check).unwrap()[key].as_str().unwrap()
    }
}

#[test]
fn a_sound_setup_passes_with_one_small_request_and_no_session() {
    for protocol in Protocol::ALL {
        let (project, model) = (project(), FakeModel::serve([Reply::text("OK")]));
        project.configure(&format!("- id: llm-deepseek\n  config: {{api: {}}}\n", protocol.api()));

        let findings = Findings::of(&mut project.command(&model), 0);

        let all = ["home", "config", "key", "endpoint", "sandbox", "bash", "git"];
        assert_eq!(findings.with("ok"), all);
        assert_eq!(findings.text("key", "detail"), "DEEPSEEK_API_KEY, from the environment");
        assert_contains!(findings.text("endpoint", "detail"), model.url());
        assert_contains!(findings.text("sandbox", "detail"), "ran under workspace-write");
        assert!(model.request(0).text().len() < 500, "{}", model.request(0).text());
        assert_eq!(project.logs().len(), 0);
    }
}

#[test]
fn it_takes_the_settings_flags_and_names_the_file_that_a_key_came_from() {
    let (project, model) = (project(), FakeModel::serve([Reply::text("OK")]));
    project.write(project.home().join(".env"), format!("DEEPSEEK_API_KEY={API_KEY}"));
    let flags = ["doctor", "--model", "deepseek-v4-pro", "--permission-mode", "danger-full-access"];

    let run = Run::of(project.command(&model).env_remove("DEEPSEEK_API_KEY").args(flags));

    let origin = project.home().join(".env");
    let key = format!("ok       key       DEEPSEEK_API_KEY, from {}\n", origin.display());
    assert_contains!(run.assert_exit(0).stdout, key);
    assert_contains!(run.stdout, "Nothing confines its files");
    assert_eq!(model.request(0).body["model"], "deepseek-v4-pro");
    assert_eq!(project.sh("ls -A ~/.jackline"), ".env\n");
}

#[test]
fn a_missing_key_and_missing_programs_each_get_their_fix() {
    let (project, model) = (project(), FakeModel::serve([]));
    let mut command = project.command(&model);
    command.env_remove("DEEPSEEK_API_KEY").env("PATH", project.workspace());

    let findings = Findings::of(&mut command, 1);

    assert_eq!(findings.with("failed"), ["key", "bash", "git"]);
    assert_eq!(findings.with("skipped"), ["endpoint"]);
    assert_contains!(findings.text("key", "fix"), "Set DEEPSEEK_API_KEY");
    assert_contains!(findings.text("git", "fix"), "Install git");
}

#[test]
fn a_refusal_is_laid_to_the_key_or_the_endpoint_and_is_not_retried() {
    for (status, check, fix) in [(401, "key", "the environment"), (503, "endpoint", "base URL")] {
        let model = FakeModel::serve([Reply::error(status, &format!("no luck with {API_KEY}"))]);

        let findings = Findings::of(&mut project().command(&model), 1);

        assert_eq!(findings.with("failed"), [check]);
        assert_contains!(findings.text(check, "fix"), fix);
    }
}

#[test]
fn with_a_broken_config_or_home_nothing_is_sent_and_the_rest_is_still_checked() {
    let (project, model) = (project(), FakeModel::serve([]));
    project.configure("- id: llm-deepseek\n  config: {baseURl: x}\n");
    project.write("file", "");

    let config = Findings::of(&mut project.command(&model), 1);
    let home = Findings::of(project.command(&model).env("JACKLINE_HOME", project.path("file")), 1);

    assert_eq!((config.with("failed"), config.with("ok").len()), (vec!["config"], 3));
    assert_contains!(config.text("config", "fix"), "baseURL");
    assert_eq!((home.with("failed"), home.with("ok")), (vec!["home"], vec!["bash", "git"]));
    assert_contains!(home.text("home", "fix"), "JACKLINE_HOME");
}
