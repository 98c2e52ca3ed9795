use serde_json::{Value, json};
use testkit::{FakeModel, Protocol, Reply, Run, assert_contains, signature};

use super::{bash, project_with, speaking, with_vendors};

#[test]
fn reasoning_and_parallel_calls_survive_a_stream_split_at_every_byte() {
    for protocol in Protocol::ALL {
        let project = speaking(protocol);
        let calls = ["echo привет", "echo 世界"].map(|it| ("bash", json!({"command": it})));
        let model = FakeModel::serve([
            Reply::calls(calls).thinking("Two \"quick\" looks.\n🙂").saying("Looking."),
            bash("true"),
            Reply::text("Всё в порядке.").thinking("Enough."),
        ])
        .only(protocol)
        .byte_by_byte();

        let run = project.run(&model, &["look round"]);

        assert_eq!(run.assert_exit(0).stdout, "Всё в порядке.\n");
        let results = model.request(2).tool_results();
        assert_contains!(results[0], "привет");
        assert_contains!(results[1], "世界");
    }
}

#[test]
fn each_request_extends_the_one_before_byte_for_byte_across_a_resume() {
    for protocol in Protocol::ALL {
        let project = speaking(protocol);
        let steps = (0..5).map(|n| bash(&format!("seq {n} 4000")).thinking("More."));
        let ends = [Reply::text("Counted.").thinking("All there."), Reply::text("Yes.")];
        let model = FakeModel::serve(steps.chain(ends));

        project.run(&model, &["count"]).assert_exit(0);
        project.run(&model, &["--continue", "sure?"]).assert_exit(0);

        let requests = model.requests();
        for pair in requests.windows(2) {
            let (conversation, _limit) = pair[0].text().rsplit_once("],").unwrap();
            assert!(pair[1].text().starts_with(conversation), "{protocol:?}");
        }
        assert_contains!(requests[6].text(), signature("deepseek-flash", "All there."));
    }
}

#[test]
fn a_long_reply_arrives_whole_whether_or_not_its_words_need_escapes() {
    let text = (0..200)
        .map(|n| format!(r#"one two "three" four\ five  six  семь "}} {n} "#))
        .collect::<String>()
        + "end";
    for protocol in Protocol::ALL {
        let project = speaking(protocol);
        let model = FakeModel::serve([Reply::text(&text).thinking(&text)]);

        let run = project.run(&model, &["go"]);

        assert_eq!(run.assert_exit(0).stdout.trim_end(), text);
        let blocks = &project.events("assistant/message")[0]["message"]["blocks"];
        assert_eq!(blocks[0]["reasoning"]["text"], text);
    }
}

#[test]
fn a_run_keeps_its_connection() {
    let model = FakeModel::serve([bash("true"), bash("true"), Reply::text("Done.")]);

    project_with("").run(&model, &["go"]).assert_exit(0);

    assert_eq!(model.connection_count(), 1);
}

#[test]
fn reasoning_goes_back_only_to_the_model_that_wrote_it() {
    let project = project_with("");
    let routes = [
        "anthropic/claude-test",
        "openai/gpt-test",
        "openrouter/vendor/test",
        "deepseek/deepseek-flash",
        "anthropic/claude-test",
    ];
    let turn = |route| [bash("true").thinking(format!("I am {route}.")), Reply::text("Done.")];
    let model = FakeModel::serve(routes.into_iter().flat_map(turn));

    for (index, route) in routes.into_iter().enumerate() {
        let mut command = with_vendors(&project, &model);
        command.args((index > 0).then_some("--continue")).args(["--model", route, "go on"]);
        Run::of(&mut command).assert_exit(0);

        let sent = model.request(2 * index + 1);
        for writer in routes {
            assert_eq!(sent.text().contains(&format!("I am {writer}.")), writer == route);
        }
    }
}

#[test]
fn each_vendor_is_asked_in_its_own_words() {
    let project = crate::project();
    project.configure("- id: agent-default-model\n  config: {reasoningEffort: low}\n");
    let cache = json!({"type": "ephemeral"});
    for (route, wanted) in [
        (
            "deepseek/deepseek-flash",
            json!({"max_tokens": 256_000, "output_config": {"effort": "low"}, "cache_control": null}),
        ),
        (
            "anthropic/claude-test",
            json!({"cache_control": cache, "output_config": {"effort": "low"}}),
        ),
        (
            "anthropic/claude-haiku-4-5",
            json!({"thinking": {"type": "enabled", "budget_tokens": 16000}, "output_config": null}),
        ),
        ("openai/gpt-test", json!({"store": false, "include": ["reasoning.encrypted_content"]})),
        (
            "openrouter/anthropic/test",
            json!({"reasoning": {"effort": "low"}, "cache_control": cache}),
        ),
    ] {
        let model = FakeModel::serve([Reply::text("Hello.")]);

        Run::of(with_vendors(&project, &model).args(["--model", route, "say hello"]))
            .assert_exit(0);

        let body = model.request(0).body;
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(&body[key], value, "{key} for {route}");
        }
    }
}

#[test]
fn a_dsh_row_can_turn_thinking_off() {
    let project = project_with("thinking: disabled, maxTokens: 500, retryPolicy: {maxRetries: 2}");
    let model = FakeModel::serve([bash("true"), Reply::text("Done.")]);

    project.run(&model, &["go"]).assert_exit(0);

    let request = model.request(1);
    assert_eq!(request.body["thinking"], json!({"type": "disabled"}));
    assert_eq!(request.body["max_tokens"], 500);
    assert_eq!(request.messages()[1]["content"][0]["type"], "tool_use");
}

#[test]
fn garbled_calls_and_repeated_ids_do_not_poison_the_history() {
    for protocol in Protocol::ALL {
        let model = FakeModel::serve([
            Reply::raw_call("bash", r#"{"command" "ls"}"#).and_call("no such.tool", "{}"),
            bash("echo one").and_call("bash", r#"{"command": "echo two"}"#).ids(["same", "same"]),
            bash("echo three").ids([""]),
            Reply::text("Done."),
        ]);

        speaking(protocol).run(&model, &["go"]).assert_exit(0);

        let results = model.request(3).tool_results();
        assert_eq!(results.len(), 5);
        for (result, wanted) in results.iter().zip(["Error", "Error", "one", "two", "three"]) {
            assert_contains!(result, wanted);
        }
    }
}

#[test]
fn an_image_reaches_a_model_that_sees_and_is_a_note_to_one_that_does_not() {
    for protocol in Protocol::ALL {
        let project = speaking(protocol);
        project.write(
            "dot.gif",
            b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
        );
        let look = Reply::call("read_image", json!({"file_path": "dot.gif"}));
        let look = look.and_call("bash", r#"{"command": "true"}"#);
        let model = FakeModel::serve([look, Reply::text("A dot."), Reply::text("Yes.")]);

        project.run(&model, &["describe it"]).assert_exit(0);
        let text_only = ["--continue", "--model", "deepseek/deepseek-v4-pro", "sure?"];
        project.run(&model, &text_only).assert_exit(0);

        assert!(model.request(1).images()[0].starts_with("data:image/gif;base64,R0lGODlh"));
        assert_eq!(model.request(2).images(), [""; 0]);
        assert_contains!(model.request(2).tool_results()[0], "this model reads only text");
    }
}

#[test]
fn tokens_are_counted_alike_in_every_protocol_and_priced_by_the_users_figures() {
    for protocol in Protocol::ALL {
        let prices = "{id: deepseek-flash, prices: {input: 2, cacheRead: 1, output: 8}}";
        let project = project_with(&format!("api: {}, models: [{prices}]", protocol.api()));
        let model = FakeModel::serve([Reply::text("Done.").usage(250_000, 500_000, 125_000)]);

        project.run(&model, &["go"]).assert_exit(0);

        let usage = json!({
            "inputTokens": 250_000,
            "outputTokens": 125_000,
            "cacheReadTokens": 500_000,
            "cacheWriteTokens": 0,
            "cost": 2.0,
        });
        assert_eq!(project.events("assistant/message")[0]["usage"], usage);
    }
}

#[test]
fn a_model_with_no_known_price_has_no_cost() {
    let (project, model) = (project_with(""), FakeModel::serve([Reply::text("Done.")]));

    Run::of(with_vendors(&project, &model).args(["--model", "openai/gpt-test", "go"]))
        .assert_exit(0);

    let usage = &project.events("assistant/message")[0]["usage"];
    assert_eq!((&usage["outputTokens"], &usage["cost"]), (&json!(10), &Value::Null));
}

#[test]
fn the_output_limit_is_recognised_in_every_protocol() {
    for protocol in Protocol::ALL {
        let project = speaking(protocol);
        let model = FakeModel::respond(|_| Reply::text("And th").max_tokens());

        project.run(&model, &["go"]);

        assert_eq!(project.events("assistant/message")[0]["finish"], "max-tokens");
    }
}
