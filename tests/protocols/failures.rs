use testkit::{API_KEY, FakeModel, Project, Protocol, Reply, Run};

use super::{bash, project_with, speaking};

/// Runs against one reply, which must end the turn with this code.
#[track_caller]
fn fails_with(code: &str, project: &Project, reply: Reply) -> Run {
    let model = FakeModel::serve([reply]);
    let run = project.run(&model, &["go"]);
    run.assert_exit(1);
    assert_eq!(project.events("turn/end")[0]["reason"]["error"]["code"], code, "{}", run.stderr);
    run
}

#[test]
fn nothing_runs_from_a_stream_that_did_not_end_properly() {
    for protocol in Protocol::ALL {
        let call = || bash("touch ran");
        for (code, reply, words) in [
            ("STREAM_CLOSED", call().cut(), "cut"),
            ("STREAM_CLOSED", Reply::sse("data: [DONE]\n\n"), "ended before"),
            ("STREAM_CLOSED", Reply::sse("data: {\"type\": \"mess"), "ended before"),
            ("SERVER", call().then_error("upstream fell over"), "upstream fell over"),
            ("MALFORMED_RESPONSE", Reply::sse("data: {oops}\n\n"), "cannot be read"),
        ] {
            let project = speaking(protocol);
            fails_with(code, &project, reply).assert_stderr(words);
            assert!(!project.path("ran").exists());
        }
    }
}

#[test]
fn silence_ends_an_attempt_before_or_after_the_headers() {
    for reply in [Reply::silence(), Reply::text("Let me").then_stall()] {
        let project = project_with("streamIdleTimeoutMs: 300");
        fails_with("TIMEOUT", &project, reply).assert_stderr("streamIdleTimeoutMs");
    }
}

#[test]
fn a_refusal_gives_its_cause_and_fix() {
    for (code, reply, words) in [
        ("AUTH", Reply::error(401, "bad key"), "DEEPSEEK_API_KEY, which came from the environment"),
        ("QUOTA", Reply::error(402, "Insufficient Balance"), "Add credit"),
        ("RATE_LIMIT", Reply::error(429, "slow down"), "HTTP 429: slow down"),
        ("CONTENT_FILTERED", Reply::error(400, "Content Exists Risk"), "Content Exists Risk"),
        (
            "SERVER",
            Reply::http(502, "<html>\n  Bad gateway\n</html>"),
            "<html> Bad gateway </html>",
        ),
        ("QUOTA", Reply::http(200, r#"{"error": {"code": 402, "message": "empty"}}"#), "empty"),
        ("MALFORMED_RESPONSE", Reply::http(200, "<html>Sign in</html>"), "not an event stream"),
    ] {
        fails_with(code, &project_with(""), reply).assert_stderr(words);
    }
}

#[test]
fn an_error_never_repeats_the_key_or_what_the_url_hides() {
    let project = project_with("");
    let model = FakeModel::serve([Reply::error(401, &format!("{API_KEY} with t0ken-in-url: no"))]);

    let run = project.run(&format!("{}/?token=t0ken-in-url", model.url()), &["--json", "go"]);

    run.assert_exit(1);
    let everything = [run.stdout, run.stderr, project.read(&project.logs()[0])].concat();
    assert!(everything.contains("[hidden] with [hidden]: no"), "{everything}");
    assert!(!everything.contains(API_KEY) && !everything.contains("t0ken-in-url"), "{everything}");
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = FakeModel::serve([]);
    let moved =
        Reply::http(307, "").header("location", &format!("{}/v1/messages", elsewhere.url()));

    fails_with("INVALID_REQUEST", &project_with(""), moved).assert_stderr("Redirects are not");

    assert_eq!(elsewhere.connection_count(), 0);
}

#[test]
fn a_reply_past_the_size_limit_is_refused() {
    let endless = Reply::text("x".repeat(9 << 20)).then_keep_alive();

    fails_with("MALFORMED_RESPONSE", &project_with(""), endless).assert_stderr("limit of 8 MiB");
}
