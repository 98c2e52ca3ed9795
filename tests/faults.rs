//! A provider that fails and a model that babbles.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, assert_contains};

use crate::{bash, done, project, results_of};

fn impatient(more: &str) -> Project {
    let project = project();
    project.configure(&format!(
        "- id: llm-retry\n  config: {{initialDelayMs: 1, maxDelayMs: 4}}\n{more}"
    ));
    project
}

fn retries(project: &Project) -> Vec<String> {
    project
        .events("llm/retry")
        .iter()
        .map(|retry| retry["failure"]["code"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_long_outage_is_outlasted_with_a_growing_and_visible_wait() {
    let project = impatient("");
    let outage =
        (0..30).map(|n| Reply::error([429, 500, 503, 529, 409, 425, 499][n % 7], "overloaded"));
    let model = FakeModel::serve(outage.chain([done()]));

    project.run(&model, &["the task"]).assert_exit(0).assert_stderr("overloaded. Retry 30 in");

    let delays: Vec<_> = project
        .events("llm/retry")
        .iter()
        .map(|retry| retry["delayMs"].as_u64().unwrap())
        .collect();
    assert!(
        delays[0] <= 1 && delays[2..].iter().all(|delay| (3..=4).contains(delay)),
        "{delays:?}"
    );
    assert_eq!(model.request(30).text(), model.request(0).text());
}

#[test]
fn retry_after_is_the_wait_however_long() {
    let project = impatient("");
    let wait = |seconds| Reply::error(429, "slow down").header("retry-after", seconds);
    let model = FakeModel::serve([wait("0.05"), wait("1800")]);

    project
        .run(&model, &["--max-time", "2s", "the task"])
        .assert_exit(5)
        .assert_stderr("Retry 2 in 30 min");

    assert_eq!(project.events("llm/retry")[0]["delayMs"], 50);
}

#[test]
fn patience_ends_with_the_way_to_go_on_and_final_errors_are_not_retried() {
    let project = project();
    let model = FakeModel::serve([
        Reply::error(503, "down").header("retry-after", "86400"),
        Reply::error(401, "bad key"),
        Reply::error(402, "no credit"),
    ]);

    for advice in ["--continue", "Check the key", "Add credit"] {
        project.run(&model, &["the task"]).assert_exit(1).assert_stderr(advice);
    }
}

#[test]
fn an_endpoint_that_never_answered_is_soon_given_up() {
    let project = impatient("");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();

    project.run(&format!("http://{closed}"), &["the task"]).assert_exit(1);

    assert_eq!(retries(&project), ["TRANSPORT"; 4]);
}

#[test]
fn nothing_from_a_broken_stream_is_run_and_keep_alives_do_not_hold_it_open() {
    let project = impatient("- id: stream-watch\n  config: {progressTimeoutMs: 1000}\n");
    let half = || bash("echo half >> trace");

    results_of(
        &project,
        [
            half().cut(),
            half().then_error("overloaded"),
            half().then_keep_alive(),
            bash("echo once >> trace"),
        ],
    );

    assert_eq!(project.read("trace"), "once\n");
    assert_eq!(retries(&project), ["STREAM_CLOSED", "SERVER", "TIMEOUT"]);
}

#[test]
fn silence_has_a_deadline_of_its_own() {
    let project = impatient("- id: llm-deepseek\n  config: {streamIdleTimeoutMs: 1000}\n");

    results_of(&project, [Reply::silence()]);

    assert_eq!(retries(&project), ["TIMEOUT"]);
}

#[test]
fn a_reply_that_is_no_answer_is_discarded_and_the_model_is_told_why() {
    let circles = "Wait, I should reconsider whether the index is off by one. ".repeat(400);
    for (reply, correction) in [
        (Reply::text(""), "was empty"),
        (Reply::text("").thinking("So much to weigh.").max_tokens(), "output limit on reasoning"),
        (
            Reply::text("<｜DSML｜invoke name=\"bash\">touch ran</｜DSML｜invoke>"),
            "tool call as text",
        ),
        (Reply::text("Done.").thinking(circles).then_keep_alive(), "in circles"),
    ] {
        let (project, model) = (project(), FakeModel::serve([reply, Reply::text("Really done.")]));

        assert_eq!(project.run(&model, &["the task"]).assert_exit(0).stdout, "Really done.\n");

        assert_contains!(model.request(1).user_texts()[1], correction);
        assert_eq!(project.events("assistant/message").len(), 1);
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn a_model_that_never_answers_fails_after_a_few_tries() {
    for (text, requests) in [
        ("", 4),
        ("<think>Hm.</think>", 4),
        (r#"{"name": "bash", "arguments": {}}"#, 4),
        ("<tool_call>{}</tool_call>", 4),
        ("Now I'll run the tests:", 3),
    ] {
        let model = FakeModel::respond(move |_| Reply::text(text));

        project().run(&model, &["the task"]).assert_exit(1).assert_stderr("--continue");

        assert_eq!(model.request_count(), requests);
    }
}

#[test]
fn an_announced_step_and_a_cut_answer_are_sent_back() {
    let model = FakeModel::serve([
        Reply::text("Let me check the tests."),
        bash("true"),
        Reply::text("They pa").max_tokens(),
        Reply::text("The parser skips `<tool_call>` now."),
    ]);

    project().run(&model, &["the task"]).assert_exit(0);

    let texts = model.request(3).user_texts();
    assert_contains!(texts[1], "announced a step");
    assert_contains!(texts[2], "cut off");
}

#[test]
fn long_reasoning_that_moves_on_is_no_loop() {
    let reasoning: String = (0..3000)
        .map(|n| format!("Case {n} holds, by the same argument as the case before it did. "))
        .collect();
    let model = FakeModel::serve([done().thinking(reasoning)]);

    assert_eq!(project().run(&model, &["the task"]).assert_exit(0).stdout, "Done.\n");
}

/// Refuses any request that holds `poison`, and otherwise plays `replies`.
fn moderated(poison: &'static str, replies: impl IntoIterator<Item = Reply>) -> FakeModel {
    let mut replies: Vec<_> = replies.into_iter().collect();
    FakeModel::respond(move |request| match request.text().contains(poison) {
        true => Reply::error(400, "Content Exists Risk"),
        false => replies.remove(0),
    })
}

#[test]
fn a_result_that_poisons_every_request_is_set_aside() {
    let project = project().with_files([("page.txt", "taboo"), ("fine.txt", "harmless")]);
    let model = moderated("taboo", [bash("cat fine.txt"), bash("cat page.txt"), done()]);

    project.run(&model, &["the task"]).assert_exit(0).assert_stderr("set aside");

    let results = model.request(3).tool_results();
    assert_eq!(results[0], "harmless");
    assert_contains!(results[1], "Set aside");
    assert_eq!(project.events("tool/result")[1]["content"], json!([{"text": "taboo"}]));
}

#[test]
fn the_models_own_words_and_an_earlier_task_can_be_set_aside_too() {
    let project = project();
    let model = moderated("taboo", [bash("true taboo"), done()]);

    project.run(&model, &["say taboo"]).assert_exit(1).assert_stderr("Content Exists Risk");
    project.run(&model, &["--continue", "something else"]).assert_exit(0);

    assert_eq!(model.requests().last().unwrap().user_texts().last().unwrap(), "something else");
}

#[test]
fn if_setting_aside_does_not_help_nothing_is_lost() {
    let project = project();
    let refusal = || Reply::error(400, "unknown parameter");
    let model = FakeModel::serve([bash("echo precious"), refusal(), refusal(), done()]);

    project.run(&model, &["the task"]).assert_exit(1).assert_stderr("unknown parameter");
    project.run(&model, &["--continue", "go on"]).assert_exit(0);

    assert_eq!(model.request(3).tool_results(), ["precious\n"]);
}
