//! Limits on money, steps and time, and runs that get nowhere.

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use crate::{bash, done, project};

/// A dollar per million tokens of input, ten of output, and a tenth for a cache hit.
fn priced() -> Project {
    let project = project();
    let model = "{id: m, contextWindow: 100000000, prices: {input: 1, cacheRead: 0.1, output: 10}}";
    project.configure(&format!("- {{id: agent-default-model, config: {{model: m}}}}\n- {{id: llm-deepseek, config: {{models: [{model}]}}}}"));
    project
}

/// Plays `reply(0)`, `reply(1)`… and after `steps` of them an answer.
fn counting(steps: usize, mut reply: impl FnMut(usize) -> Reply + Send + 'static) -> FakeModel {
    let mut numbers = 0..steps;
    FakeModel::respond(move |_| numbers.next().map_or_else(done, &mut reply))
}

fn new_file(n: usize) -> Reply {
    bash(&format!("echo {n} > file{n}"))
}

fn cost(run: &Run) -> f64 {
    run.json().last().unwrap()["usage"]["cost"].as_f64().unwrap()
}

#[test]
fn a_run_stops_before_it_could_pass_ten_dollars() {
    let model = counting(100, |n| new_file(n).usage(1_000_000, 0, 1000));

    let run = priced().run(&model, &["--json", "the task"]);

    run.assert_exit(5).assert_stderr("--max-cost 10 ");
    assert!((8.0..=10.0).contains(&cost(&run)));
    assert_eq!(run.json().last().unwrap()["verdict"], "stopped");
}

#[test]
fn the_last_requests_may_write_only_what_is_affordable() {
    let model = FakeModel::serve([done()]);

    priced().run(&model, &["--max-cost", "0.02", "the task"]).assert_exit(0);

    assert!((1500..2000).contains(&model.request(0).body["max_tokens"].as_u64().unwrap()));
}

#[test]
fn an_unknown_price_is_no_way_past_the_limit() {
    let model = counting(100, |n| new_file(n).usage(100_000, 0, 1000));

    project()
        .run(&model, &["--model", "mystery", "--max-cost", "2", "the task"])
        .assert_exit(5)
        .assert_stderr("has no `prices`");

    assert!(model.request_count() < 5);
}

#[test]
fn steps_run_out_after_a_warning_and_the_session_goes_on_with_a_new_budget() {
    let (project, model) = (project(), counting(4, new_file));

    project
        .run(&model, &["--max-steps", "3", "the task"])
        .assert_exit(5)
        .assert_stderr("--max-steps 3 ran out");

    assert_eq!(model.request_count(), 3);
    assert_contains!(model.request(2).user_texts()[1], "nearly spent");
    project.run(&model, &["--continue", "--max-steps", "3", "go on"]).assert_exit(0);
}

#[test]
fn time_runs_out_in_the_middle_of_a_command_or_a_stream() {
    for reply in [bash("sleep 100"), Reply::text("Half").then_keep_alive()] {
        let mut reply = Some(reply);
        let model = FakeModel::respond(move |_| reply.take().unwrap());

        let run = project().run(&model, &["--max-time", "1", "the task"]);

        assert_eq!(run.assert_exit(5).assert_stderr("--max-time 1s ran out").stdout, "");
    }
}

#[test]
fn a_limit_that_makes_no_sense_is_wrong_usage() {
    for flag in ["--max-cost=-1", "--max-cost=NaN", "--max-steps=many", "--max-time=soon"] {
        project().run(&FakeModel::serve([]), &[flag, "the task"]).assert_exit(2);
    }
}

#[test]
fn every_request_is_counted_at_its_price_and_a_cache_break_is_named() {
    let project = priced();
    let model = FakeModel::serve([
        new_file(0).usage(1000, 9000, 100),
        Reply::text("").usage(0, 10_000, 0),
        done().usage(10_000, 0, 0),
        done().usage(10_000, 0, 0),
    ]);

    let run = project.run(&model, &["--json", "the task"]);
    let switched = project.run(&model, &["--continue", "--model", "deepseek-v4-pro", "go on"]);

    run.assert_exit(0)
        .assert_stderr("(63% cached)")
        .assert_stderr("cache breaks: the provider lost it");
    assert!((cost(&run) - 0.0139).abs() < 1e-9);
    switched.assert_stderr("cache breaks: the model changed");
}

#[test]
fn a_stream_that_broke_is_paid_for_too() {
    let project = priced();

    project
        .run(&FakeModel::serve([Reply::text("Some words").cut(), done()]), &["the task"])
        .assert_exit(0);

    let estimated: Vec<Value> =
        project.events("request/usage").iter().map(|usage| usage["estimated"].clone()).collect();
    assert_eq!(estimated, [json!(true), Value::Null]);
}

fn with_long_file() -> Project {
    let lines: String = (0..5000).map(|n| format!("value {n}\n")).collect();
    project().with_files([("long.txt", &*lines), ("flag", "a")])
}

fn read(offset: usize) -> Reply {
    Reply::call("read", json!({"file_path": "long.txt", "offset": offset + 1, "limit": 50}))
}

#[test]
fn loops_are_warned_and_stopped_even_if_no_two_calls_are_alike() {
    let loops: [fn(usize) -> Reply; 15] = [
        |_| bash("cat flag"),
        |n| bash(&format!("ls missing-{n}")),
        |n| bash(&format!("ls missing-{n} 2>&1 | head")),
        |n| bash(&format!("ls {}", "x".repeat(n + 1))),
        |n| bash(&format!("find . -name absent{n}")),
        |n| bash(&format!("grep -r absent{n} . 2>/dev/null || true")),
        |n| bash(&format!("echo 'attempt {n}' && cat flag")),
        |n| bash(&format!("TRY={n} cat flag")),
        |n| bash(&format!("true # try {n}")),
        |n| bash(&format!("echo still working, round {n}")),
        |n| bash(&format!("sed -n '{},{}p' long.txt", n + 1, n + 50)),
        |n| bash(["echo a > flag", "echo b > flag"][n % 2]),
        |n| Reply::call("grep", json!({"pattern": format!("absent{n}")})),
        |n| Reply::raw_call("bash", &format!("{{broken {n}")),
        read,
    ];
    for (index, reply) in loops.into_iter().enumerate() {
        let model = counting(100, reply);

        let run = with_long_file().run(&model, &["the task"]);

        assert!(run.code == Some(5) && model.request_count() < 30, "loop {index}: {run:?}");
        run.assert_stderr("no progress in 20 steps");
        assert_contains!(model.request(10).user_texts()[1], "made no progress");
    }
}

#[test]
fn honest_long_work_and_polling_are_left_alone() {
    let work: [fn(usize) -> Reply; 8] = [
        new_file,
        |n| bash(&format!("sed -i '{}s/^/x/' long.txt && echo tests fail && false", n + 1)),
        |n| bash(&format!("cat > m{n} <<E\nx\nE\necho {} failed; exit 1", 60 - n)),
        |n| bash(&format!("echo looking; grep -w {n} long.txt")),
        |n| read(n * 50),
        |n| bash(&format!("sed -n '{},{}p' long.txt", n * 50 + 1, n * 50 + 50)),
        |n| if n % 2 == 0 { new_file(n) } else { bash("echo one test fails; exit 1") },
        |n| match n {
            0 => Reply::call("bash", json!({"command": "sleep 100", "run_in_background": true})),
            _ if n % 2 == 0 => Reply::call("job_list", json!({})),
            _ => bash("sleep 0.001; test -e finished"),
        },
    ];
    for (index, reply) in work.into_iter().enumerate() {
        let model = counting(60, reply);

        with_long_file().run(&model, &["the task"]).assert_exit(0);

        assert_eq!(model.request(60).user_texts(), ["the task"], "work {index}");
    }
}

#[test]
fn a_script_that_changes_files_and_then_fails_is_no_loop() {
    let project = project().with_files([("step.sh", "touch \"made-$1\"; exit 1")]);
    let model = counting(30, |n| bash(&format!("sh step.sh {n}")));

    project.run(&model, &["the task"]).assert_exit(0);
}

#[test]
fn a_missing_cache_count_is_unknown_and_a_named_limit_assumes_the_worst() {
    let uncounted = |delta: Value| {
        let usage = json!({"prompt_tokens": 1500, "completion_tokens": 1});
        let chunk = json!({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage});
        Reply::sse(format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    };
    for (flags, is_presumed) in [(&[][..], true), (&["--max-cost", "5"], false)] {
        let project = project();
        project.configure(
            "- {id: llm-deepseek, config: {api: openai-completions, thinking: disabled}}",
        );
        let call = json!({"id": "c1", "function": {"name": "job_list", "arguments": "{}"}});
        let model = FakeModel::serve([
            uncounted(json!({"tool_calls": [call]})),
            uncounted(json!({"content": "Done."})),
        ]);

        project.run(&model, &[flags, &["the task"]].concat()).assert_exit(0);

        let second = &project.events("request/usage")[1];
        assert_eq!(second["usage"]["cacheReadTokens"].as_u64() > Some(0), is_presumed);
        assert_eq!(second["estimated"] == true, is_presumed);
    }
}
