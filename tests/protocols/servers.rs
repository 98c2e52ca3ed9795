//! Servers that follow a protocol loosely.

use serde_json::{Value, json};
use testkit::{FakeModel, Protocol, Reply, Request, Run, assert_contains};

use super::speaking;

/// The logged reply that these events make, and the request that follows it.
fn exchange(protocol: Protocol, events: impl IntoIterator<Item = Value>) -> (Value, Request) {
    let stream: String =
        events.into_iter().map(|it| format!(": hi\r\ndata:{it}\r\n\r\n")).collect();
    let model = FakeModel::serve([Reply::sse(stream.trim_end()), Reply::text("Done.")]);
    let project = speaking(protocol);
    Run::of(project.command(&model).arg("go")).assert_exit(0);
    (project.events("assistant/message").remove(0), model.request(1))
}

fn chat(deltas: impl IntoIterator<Item = Value>, last: Value) -> (Value, Request) {
    let chunks =
        deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}], "usage": null}));
    let end = json!({"choices": [{"delta": null, "finish_reason": "eos"}], "error": null});
    exchange(Protocol::Chat, chunks.chain([end, last]))
}

fn whole_call(word: &str) -> Value {
    json!({"name": "bash", "arguments": {"command": format!("echo {word}")}})
}

#[test]
fn whole_calls_are_told_apart_without_an_index_or_an_id() {
    let (reply, next) = chat(
        [
            json!({"tool_calls": [{"id": "a", "function": whole_call("one")}]}),
            json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "s"}}}]}),
            json!({"tool_calls": [{"id": "b", "index": 0, "function": whole_call("two")}]}),
            json!({"tool_calls": [{"index": 0, "function": whole_call("three")}]}),
        ],
        json!({"choices": null}),
    );

    assert_eq!(
        next.tool_results().iter().map(|it| it.trim()).collect::<Vec<_>>(),
        ["one", "two", "three"]
    );
    let calls = &next.messages().iter().find(|it| it["role"] == "assistant").unwrap()["tool_calls"];
    assert_eq!(calls[0]["extra_content"], json!({"google": {"thought_signature": "s"}}));
    assert_eq!(reply["usage"], Value::Null);
}

#[test]
fn interleaved_fragments_keep_their_first_id_and_name() {
    let fragment = |index, id: Value, name: Value, arguments| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    };
    let (reply, next) = chat(
        [
            json!({"reasoning": "Hm.", "content": "", "tool_calls": null}),
            fragment(0, json!("a"), json!("bash"), r#"{"command":"#),
            fragment(1, json!("b"), json!("bash"), r#"{"command":"#),
            fragment(0, json!(""), Value::Null, r#""echo one"}"#),
            fragment(1, Value::Null, json!("bash"), r#""echo two"}"#),
        ],
        json!({"usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4, "cost": 0.25}}),
    );

    assert_contains!(next.text(), r#""tool_call_id":"a","content":"one"#);
    assert_contains!(next.text(), r#""tool_call_id":"b","content":"two"#);
    assert_contains!(next.text(), r#""reasoning":"Hm.""#);
    assert_eq!(
        (&reply["usage"]["inputTokens"], &reply["usage"]["cost"]),
        (&json!(5), &json!(0.25))
    );
}

#[test]
fn unknown_messages_blocks_are_skipped_and_redacted_thinking_goes_back() {
    let start = |block| json!({"type": "content_block_start", "content_block": block});
    let (_, next) = exchange(
        Protocol::Messages,
        [
            json!({"type": "ping"}),
            start(json!({"type": "thinking", "thinking": "Whole."})),
            start(json!({"type": "redacted_thinking", "data": "sealed"})),
            start(json!({"type": "novelty"})),
            json!({"type": "content_block_delta", "delta": {"type": "novelty_delta", "size": 3}}),
            start(
                json!({"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "true"}}),
            ),
            json!({"type": "message_stop"}),
        ],
    );

    let blocks = json!([
        {"type": "thinking", "thinking": "Whole."},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "true"}},
    ]);
    assert_eq!(next.messages()[1]["content"], blocks);
}

#[test]
fn responses_items_may_come_only_at_the_end_and_keep_their_phase() {
    let output = json!([
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Looking."}],
            "phase": "commentary",
        },
        {"type": "function_call", "call_id": "a", "name": "bash", "arguments": r#"{"command":"true"}"#},
    ]);
    let (_, next) = exchange(
        Protocol::Responses,
        [
            json!({"type": "keepalive"}),
            json!({"type": "response.novelty.delta", "delta": {"size": 3}}),
            json!({"type": "response.completed", "response": {"output": output, "error": null}}),
        ],
    );

    assert_eq!(json!(next.messages()[1..4]), output);
}
