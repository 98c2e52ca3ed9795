//! The command line as a person or a script meets it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use testkit::{FakeModel, Reply, Run, assert_contains, wait_until};

use crate::{bash, done, project};

#[test]
fn a_failing_test_is_fixed_and_only_the_answer_goes_to_stdout() {
    let project =
        project().with_files([("greet.txt", "helo\n"), ("test.sh", "grep -x hello greet.txt")]);
    let model = FakeModel::serve([
        bash("sh test.sh"),
        Reply::call("read", json!({"file_path": "greet.txt"})),
        Reply::call(
            "edit",
            json!({"file_path": "greet.txt", "old_string": "helo", "new_string": "hello"}),
        ),
        bash("sh test.sh"),
        Reply::text("Fixed the typo."),
    ]);

    let run = project.run(&model, &["--profile", "headless", "fix the", "failing test"]);

    run.assert_exit(0).assert_stderr("session: session-");
    assert_eq!(run.stdout, "Fixed the typo.\n");
    assert_eq!(model.request(0).user_texts(), ["fix the failing test"]);
    assert_eq!(model.request(1).last_tool_result(), "(no output)\n[exit code: 1]");
    assert_eq!(model.request(4).last_tool_result(), "hello\n");
}

#[test]
fn the_profile_may_be_the_first_word_and_minimal_has_bash_alone() {
    let (project, model) = (project(), FakeModel::serve([done(), done()]));

    project.run(&model, &["headless", "say", "hi"]).assert_exit(0);
    project.run(&model, &["--profile", "minimal", "say hi"]).assert_exit(0);

    assert_eq!(model.request(0).user_texts(), ["say hi"]);
    assert_eq!(model.request(1).tool_names(), ["bash"]);
}

#[test]
fn wrong_usage_exits_2_and_costs_nothing() {
    let (project, model) = (project(), FakeModel::serve([]));

    for args in [&[][..], &["  "], &["-"], &["headless"]] {
        project.run(&model, args).assert_exit(2).assert_stderr("the task is blank");
    }
    project.run(&model, &["dmeo"]).assert_exit(2).assert_stderr("Did you mean `jackline demo`?");
    project.run(&model, &["--model", "openai/", "the task"]).assert_exit(2);
    project.run(&model, &["--no-such-flag", "task"]).assert_exit(2);
    assert_eq!(project.logs().len(), 0);
}

#[test]
fn json_lines_tell_the_whole_run() {
    let model = FakeModel::serve([
        bash("seq 4000").thinking("Count.").ids(["c1"]).usage(10, 30, 2),
        done(),
    ]);

    let lines = project().run(&model, &["--json", "count"]).assert_exit(0).json();

    let kinds: Vec<_> = lines
        .iter()
        .map(|line| line.get("phase").unwrap_or(&line["type"]).as_str().unwrap())
        .collect();
    assert_eq!(
        kinds.join(" "),
        "session turn_start step_start thinking tool_call tool_result step_end step_start text step_end turn_end receipt final"
    );
    assert_eq!(
        lines[4],
        json!({"type": "tool_call", "callId": "c1", "tool": "bash", "input": {"command": "seq 4000"}})
    );
    assert_eq!(
        (lines[5]["result"].as_str().unwrap().len(), &lines[5]["truncated"]),
        (8192, &json!(true))
    );
    assert_eq!(lines[6]["usage"]["totalTokens"], 42);
    assert_eq!(lines[10]["reason"], json!({"kind": "completed"}));
    assert_eq!((&lines[12]["text"], &lines[12]["exitCode"]), (&json!("Done."), &json!(0)));
    assert!(lines[12]["verdict"].is_string());
}

#[test]
fn a_failure_to_start_is_one_json_line() {
    let run = project().run(&FakeModel::serve([]), &["--json", "--session-id", "nope", "the task"]);

    let lines = run.assert_exit(1).json();
    assert_eq!((lines.len(), &lines[0]["type"]), (1, &json!("error")));
}

fn run_with_stdin(model: &FakeModel, args: &[&str], input: &str) -> Run {
    let project = project();
    let mut command = project.command(model);
    let mut child = command.args(args).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_dash_or_no_task_reads_the_task_from_stdin() {
    let model = FakeModel::serve([done(), done()]);

    run_with_stdin(&model, &["-"], "\u{feff}first").assert_exit(0);
    run_with_stdin(&model, &[], "second").assert_exit(0);

    assert_eq!(model.request(0).user_texts(), ["first"]);
    assert_eq!(model.request(1).user_texts(), ["second"]);
}

#[test]
fn a_pipe_beside_the_task_is_material_and_a_long_one_is_cut() {
    let model = FakeModel::serve([done()]);
    let log = format!("first line\n{}last line\n", "noise\n".repeat(100_000));

    run_with_stdin(&model, &["explain this"], &log).assert_exit(0);

    let [piped, task] = &model.request(0).user_texts()[..] else { panic!("expected two texts") };
    assert_eq!(task, "explain this");
    for part in ["first line", "bytes omitted", "last line", "full output: "] {
        assert_contains!(piped, part);
    }
}

#[test]
fn an_idle_inherited_stdin_does_not_hang_the_run() {
    let (project, model) = (project(), FakeModel::serve([done()]));
    let (idle, _held_open) = std::io::pipe().unwrap();

    Run::of(project.command(&model).arg("say hi").stdin(idle))
        .assert_exit(0)
        .assert_stderr("stdin was silent");
}

#[test]
fn a_signal_ends_the_command_and_the_turn_and_is_never_success() {
    for signal in [Signal::INT, Signal::TERM] {
        let (project, model) =
            (project(), FakeModel::serve([bash("touch started; sleep 100"), done()]));
        let child = project.command(&model).args(["--json", "wait a while"]).spawn().unwrap();
        wait_until("the command runs", || project.path("started").exists());

        kill_process(Pid::from_child(&child), signal).unwrap();

        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.assert_exit(130).json().last().unwrap()["type"], "final");
        assert_eq!(project.events("turn/end")[0]["reason"]["kind"], "aborted");
        project.run(&model, &["--continue", "go on"]).assert_exit(0);
        assert_contains!(model.request(1).last_tool_result(), "[killed by signal");
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let project = project();
    let model = FakeModel::respond(|_| bash("until [ -e closed ]; do sleep 0.01; done"));
    let mut command = project.command(&model);
    let mut child = command.args(["--json", "go on"]).spawn().unwrap();

    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    project.write("closed", "");

    assert_eq!(Run::from(child.wait_with_output().unwrap()).assert_exit(130).stderr, "");
}

#[test]
fn a_turn_without_a_whole_answer_is_not_success() {
    let silent = FakeModel::respond(|_| Reply::text(""));
    let cut = FakeModel::respond(|_| Reply::text("The answer is").max_tokens());

    project().run(&silent, &["answer me"]).assert_exit(1);
    project().run(&cut, &["answer me"]).assert_exit(1).assert_stderr("output limit");
}

#[test]
fn the_demo_fixes_its_project_without_a_key() {
    let project = project();

    let run = Run::of(project.jackline().arg("demo"));

    run.assert_exit(0).assert_stderr("This is a replay").assert_stderr("● edit leap.sh");
    run.assert_stderr("All tests pass")
        .assert_stderr("not ok - 2000")
        .assert_stderr("verdict: verified");
    assert_contains!(project.sh("cd $TMPDIR/jackline-demo-*/project && sh test.sh"), "ok - 1900");
}

#[test]
fn a_plugins_command_runs_instead_of_a_turn_and_any_other_slash_is_a_task() {
    let (project, model) = (project(), FakeModel::serve([done()]));
    project.run(&model, &["/etc/hosts looks odd"]).assert_exit(0);

    let status = project.run(&model, &["--continue", "/status"]);
    let verify = project.run(&model, &["--continue", "--check", "true", "/verify"]);

    assert_contains!(status.assert_exit(0).stdout, "hazard-guard");
    assert_contains!(verify.assert_exit(0).stdout, "verified: the checks pass");
    assert_eq!(model.request_count(), 1);
}
