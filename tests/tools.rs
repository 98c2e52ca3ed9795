//! The shell, jobs, the todo list, and calls that go wrong.

use serde_json::json;
use testkit::{FakeModel, Reply, Request, assert_contains};

use crate::{bash, done, project, results_of};

fn job_id(request: &Request) -> String {
    let results = request.tool_results().concat();
    results[results.find("bash-").unwrap()..][..21].to_owned()
}

fn on_job(tool: &'static str, mut arguments: serde_json::Value) -> Reply {
    Reply::with(move |request| {
        arguments["job_id"] = job_id(request).into();
        Reply::call(tool, arguments)
    })
}

#[test]
fn bash_reports_streams_exit_codes_and_signals() {
    let project = project().with_files([("sub/inner.txt", "")]);

    let results = results_of(
        &project,
        [
            bash("printf out; echo err >&2; exit 3"),
            bash("kill -KILL $$"),
            Reply::call(
                "bash",
                json!({"command": "ls", "workdir": "sub", "description": "List", "extra": 1}),
            ),
            Reply::call("bash", json!({"command": "ls", "workdir": "missing"})),
            bash(r"printf 'caf\xe9'"),
        ],
    );

    assert_eq!(
        results[..3],
        [
            "out\n[stderr]\nerr\n[exit code: 3]",
            "(no output)\n[killed by signal: SIGKILL]",
            "inner.txt\n"
        ]
    );
    assert_contains!(results[3], "missing");
    assert_eq!(results[4], "caf\u{FFFD}");
}

#[test]
fn long_output_keeps_its_head_and_tail_and_the_rest_is_one_read_away() {
    let read_spill = Reply::with(|request| {
        let result = request.last_tool_result();
        let path = result.rsplit("full output: ").next().unwrap().trim_end_matches(']');
        Reply::call("read", json!({"file_path": path, "offset": 50_000, "limit": 1}))
    });

    let results = results_of(&project(), [bash("seq 100000"), read_spill]);

    assert!(results[0].starts_with("1\n2\n") && results[0].len() < 25_000);
    assert_contains!(results[0], "\n100000\n[output truncated; full output: ");
    assert_contains!(results[1], "50000: 50000");
}

#[test]
fn a_spill_file_is_capped_and_a_cut_splits_no_character() {
    let project = project();
    project.configure("- id: spill-local\n  config: {maxFileBytes: 30000}");

    let results =
        results_of(&project, [bash("printf x; yes 語 | head -100000 | tr -d '\\n'; printf y")]);

    assert_contains!(results[0], "[output truncated; first 30000 bytes: ");
    assert!(!results[0].contains('\u{FFFD}'));
    assert_eq!(project.sh("cat ~/.cache/jackline/spill/* | wc -c").trim(), "30000");
}

#[test]
fn a_slow_command_becomes_a_job_and_loses_no_output() {
    let slow = "until [ -e go ]; do sleep 0.01; done; echo late; exit 4";

    let results = results_of(
        &project(),
        [
            Reply::call("bash", json!({"command": slow, "timeoutMs": 20})),
            on_job("job_output", json!({})),
            bash("touch go"),
            on_job("job_output", json!({"wait": true})),
            on_job("job_kill", json!({})),
        ],
    );

    assert_contains!(results[0], "[still running after 20ms; moved to background job bash-");
    assert_eq!(results[1], "(no new output)\n[status: running]");
    assert_eq!(results[3], "late\n[status: completed, exit code: 4]");
    assert_contains!(results[4], "already finished");
}

#[test]
fn a_background_job_is_listed_and_killed() {
    let results = results_of(
        &project(),
        [
            Reply::call("bash", json!({"command": "sleep 100", "run_in_background": true})),
            Reply::call("job_list", json!({})),
            on_job("job_kill", json!({"reason": "enough"})),
            on_job("job_output", json!({"wait": true})),
            Reply::call("job_output", json!({"job_id": "bash-0"})),
        ],
    );

    let id = results[0].strip_prefix("started background job ").unwrap();
    assert_eq!(results[1], format!("{id} [bash] running — sleep 100"));
    assert_eq!(results[2], format!("requested cancellation of job {id}"));
    assert_contains!(results[3], "[status: killed");
    assert_contains!(results[4], r#"unknown job "bash-0""#);
}

#[test]
fn the_model_is_told_when_a_job_ends() {
    let mut started = false;
    let model = FakeModel::respond(move |request| match std::mem::replace(&mut started, true) {
        false => Reply::call("bash", json!({"command": "exit 7", "run_in_background": true})),
        true if request.user_texts().len() == 1 => Reply::call("job_list", json!({})),
        true => done(),
    });

    project().run(&model, &["start a job"]).assert_exit(0);

    assert_contains!(model.requests().last().unwrap().user_texts()[1], "completed, exit code: 7");
}

#[test]
fn without_job_tools_a_slow_command_is_killed() {
    let model = FakeModel::serve([
        Reply::call("bash", json!({"command": "sleep 100", "timeoutMs": 20})),
        done(),
    ]);

    project().run(&model, &["--profile", "minimal", "wait a while"]).assert_exit(0);

    assert_contains!(model.request(1).last_tool_result(), "[timed out after 20ms]");
}

#[test]
fn the_todo_list_is_counted_and_checked() {
    let write = |todos| Reply::call("todo_write", json!({"todos": todos}));
    let todo = |content, status| json!({"content": content, "status": status});

    let results = results_of(
        &project(),
        [
            write([todo("a", "pending"), todo("b", "in_progress")]),
            write([todo("a", "pending"), todo("a", "completed")]),
        ],
    );

    assert_eq!(results[0], "Updated todo list: 1 pending, 1 in progress, 0 completed.");
    assert_contains!(results[1], "blank or repeated");
}

#[test]
fn bad_calls_go_back_to_the_model_and_run_nothing() {
    let project = project();

    let results = results_of(
        &project,
        [
            Reply::call("Bash", json!({"command": "touch ran"})),
            Reply::call("bash", json!({"cmd": "touch ran"})),
            Reply::raw_call("bash", r#"{"command" "touch ran"}"#),
            bash("touch ran").max_tokens(),
        ],
    );

    assert_eq!(results[0], "Error: unknown tool \"Bash\"\nHint: Did you mean `bash`?");
    assert_eq!(results[1], "Error: invalid arguments: missing field `command`");
    assert_contains!(results[2], "not valid JSON");
    assert_contains!(results[3], "smaller pieces");
    assert!(!project.path("ran").exists());
}

#[test]
fn undeclared_tools_are_listed_described_and_called_and_answer_to_their_own_names() {
    let project = project();
    project.configure("- id: tools\n  config: {declare: [read]}");
    let more = |arguments| Reply::call("more_tools", arguments);
    let model = FakeModel::serve([
        more(json!({})),
        more(json!({"name": "bash"})),
        more(json!({"name": "bash", "arguments": {"command": "echo through"}})),
        bash("echo direct"),
        done(),
    ]);

    project.run(&model, &["look around"]).assert_exit(0);

    let request = model.request(4);
    let results = request.tool_results();
    assert_eq!(request.tool_names(), ["more_tools", "read"]);
    assert_contains!(request.system(), "through more_tools: bash, ");
    assert_contains!(results[0], "bash: Run a command");
    assert_contains!(results[1], r#""required":["command"]"#);
    assert_eq!(results[2..], ["through\n", "direct\n"]);
}

#[test]
fn stopping_over_a_slow_command_brings_one_reminder_and_then_the_job_is_named() {
    let model = FakeModel::serve([
        Reply::call("bash", json!({"command": "sleep 100", "timeoutMs": 20})),
        done(),
        done(),
    ]);

    project().run(&model, &["the task"]).assert_exit(0).assert_stderr("stopped jobs: sleep 100");

    assert_contains!(model.request(2).user_texts()[1], "Still running: bash-");
}
