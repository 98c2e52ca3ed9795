//! Plan mode.

use std::net::TcpListener;

use serde_json::json;
use testkit::{FakeModel, Reply, assert_contains};

use crate::{bash, done, project, results_with};

const PLAN: &str = "# Plan\n1. Rename the module";

fn propose() -> Reply {
    Reply::call("exit_plan_mode", json!({"plan": PLAN}))
}

#[test]
fn nothing_changes_whatever_has_been_granted_and_reading_still_works() {
    for mode in ["workspace-write", "danger-full-access"] {
        let project = project().with_files([("a.txt", "old\n"), ("../extra/keep", "")]).committed();
        let project = crate::unguarded(project);
        let escalated = json!({"command": "touch up", "sandbox_permissions": "danger-full-access", "justification": "x"});
        let write = json!({"file_path": "new", "content": "x"});
        let steps = [
            bash("git log --format=%s && cat a.txt"),
            bash("echo new > a.txt; rm ../extra/keep; git commit --allow-empty -m more"),
            Reply::call("bash", escalated),
            Reply::call("write", write.clone()),
            Reply::call("more_tools", json!({"name": "write", "arguments": write})),
        ];
        let flags = ["--plan", "--permission-mode", mode, "--add-dir", "../extra", "--allow", "*"];

        let results = results_with(&project, &flags, steps);

        assert_eq!(results[0], "start\nold\n");
        for result in &results[1..] {
            assert_contains!(result, "nothing can be changed in plan mode");
        }
        assert_eq!(project.sh("git status --porcelain; git log --format=%s"), "start\n");
        assert!(project.path("../extra/keep").exists());
    }
}

#[test]
fn commands_have_no_network_unless_the_config_allows_it() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = || [bash(&format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo reached"))];
    let project = project();

    let closed = results_with(&project, &["--plan"], connect());
    project.configure("- {id: plan-mode, config: {network: true}}");
    let open = results_with(&project, &["--plan"], connect());

    assert_contains!(closed[0], "[exit code: 1]");
    assert_eq!(open[0], "reached\n");
}

#[test]
fn unattended_the_plan_is_the_answer_and_no_grant_approves_it() {
    for policy in ["ask", "never"] {
        let project = project();
        project.configure(&format!("- {{id: approval, config: {{policy: {policy}}}}}"));
        let model = FakeModel::serve([propose().saying("Now let me present the plan:")]);

        let run = project.run(&model, &["--plan", "--allow", "*", "rename it"]);

        assert_eq!(run.assert_exit(0).assert_stderr("--no-plan").stdout, format!("{PLAN}\n"));
        assert!(model.request(0).tool_names().contains(&"exit_plan_mode".into()));
    }
}

#[test]
fn a_session_stays_in_plan_mode_until_it_is_told_otherwise() {
    let project = project();
    let planning = FakeModel::serve([propose(), bash("touch early"), propose()]);
    let doing = FakeModel::serve([bash("touch late"), done()]);

    project.run(&planning, &["--plan", "rename it"]).assert_exit(0);
    project.run(&planning, &["-c", "and the tests"]).assert_stderr("still in plan mode");
    project.run(&doing, &["-c", "--no-plan", "go ahead"]).assert_exit(0);

    assert!(!project.path("early").exists() && project.path("late").exists());
    assert!(doing.request(0).text().contains("Plan mode is off"));
    assert_eq!(doing.request(0).body["system"], planning.request(0).body["system"]);
    assert_eq!(doing.request(0).body["tools"], planning.request(0).body["tools"]);
}

#[test]
fn outside_plan_mode_nothing_is_said_of_it() {
    let model = FakeModel::serve([done()]);

    project().run(&model, &["go on"]).assert_exit(0);

    assert!(!model.request(0).text().contains("plan_mode"));
}
