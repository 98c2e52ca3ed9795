//! A scripted answer as server-sent events, in each protocol.

use serde_json::{Value, json};

use crate::reply::{Answer, Ending, Tokens};
use crate::{Protocol, signature};

/// The events as far as the answer's ending lets them go.
pub(crate) fn events(protocol: Protocol, answer: &Answer, model: &str, tokens: Tokens) -> String {
    let mut stream = Stream { answer, model, tokens, events: String::new() };
    match protocol {
        Protocol::Messages => stream.messages(),
        Protocol::Chat => stream.chat(),
        Protocol::Responses => stream.responses(),
    }
    stream.events
}

struct Stream<'a> {
    answer: &'a Answer,
    model: &'a str,
    tokens: Tokens,
    events: String,
}

impl Stream<'_> {
    fn messages(&mut self) {
        let (answer, Tokens { input, cached, output }) = (self.answer, self.tokens);
        let usage =
            json!({"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": 1});
        self.event("message_start", json!({"message": {"role": "assistant", "usage": usage}}));
        let deltas = |kind: &str, key: &str, text: &str| -> Vec<Value> {
            words(text).map(|word| json!({"type": kind, key: word})).collect()
        };
        let mut blocks = Vec::new();
        if let Some(text) = &answer.thinking {
            let mut deltas = deltas("thinking_delta", "thinking", text);
            deltas
                .push(json!({"type": "signature_delta", "signature": signature(self.model, text)}));
            blocks.push((json!({"type": "thinking", "thinking": ""}), deltas));
        }
        if !answer.text.is_empty() {
            let deltas = deltas("text_delta", "text", &answer.text);
            blocks.push((json!({"type": "text", "text": ""}), deltas));
        }
        for call in &answer.calls {
            let block = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
            let delta = |half| json!({"type": "input_json_delta", "partial_json": half});
            blocks.push((block, halves(&call.arguments).map(delta).into()));
        }
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            self.event("content_block_start", json!({"index": index, "content_block": block}));
            for delta in deltas {
                self.event("content_block_delta", json!({"index": index, "delta": delta}));
            }
            self.event("content_block_stop", json!({"index": index}));
        }
        match &answer.ending {
            Ending::Proper => {
                let delta =
                    json!({"stop_reason": self.finish("max_tokens", "tool_use", "end_turn")});
                self.event(
                    "message_delta",
                    json!({"delta": delta, "usage": {"output_tokens": output}}),
                );
                self.event("message_stop", json!({}));
            }
            Ending::Error(message) => {
                self.event("error", json!({"error": {"type": "api_error", "message": message}}));
            }
            Ending::Cut | Ending::Stall | Ending::KeepAlive => {}
        }
    }

    fn chat(&mut self) {
        let (answer, Tokens { input, cached, output }) = (self.answer, self.tokens);
        self.chunk(json!({"role": "assistant", "content": null}));
        if let Some(text) = &answer.thinking {
            words(text).for_each(|word| self.chunk(json!({"reasoning_content": word})));
            let detail =
                json!({"type": "reasoning.text", "signature": signature(self.model, text)});
            self.chunk(json!({"reasoning_details": [detail]}));
        }
        words(&answer.text).for_each(|word| self.chunk(json!({"content": word})));
        for (index, call) in answer.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": ""});
            self.chunk(
                json!({"tool_calls": [{"index": index, "id": call.id, "function": function}]}),
            );
            for half in halves(&call.arguments) {
                self.chunk(
                    json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}),
                );
            }
        }
        match &answer.ending {
            Ending::Proper => {
                let finish = self.finish("length", "tool_calls", "stop");
                self.data(json!({"choices": [{"delta": {}, "finish_reason": finish}]}));
                self.data(json!({"choices": [], "usage": {
                    "prompt_tokens": input + cached,
                    "prompt_tokens_details": {"cached_tokens": cached},
                    "completion_tokens": output,
                }}));
                self.data("[DONE]");
            }
            Ending::Error(message) => {
                self.data(json!({"error": {"code": 502, "message": message}}))
            }
            Ending::Cut | Ending::Stall | Ending::KeepAlive => {}
        }
    }

    fn responses(&mut self) {
        let (answer, Tokens { input, cached, output }) = (self.answer, self.tokens);
        self.event("response.created", json!({"response": {"status": "in_progress"}}));
        let mut items: Vec<(_, _, Vec<_>)> = Vec::new();
        if let Some(text) = &answer.thinking {
            let item = json!({
                "type": "reasoning",
                "summary": [{"type": "summary_text", "text": text}],
                "encrypted_content": signature(self.model, text),
            });
            items.push((item, "reasoning_summary_text", words(text).collect()));
        }
        if !answer.text.is_empty() {
            let content = json!([{"type": "output_text", "text": answer.text}]);
            let item = json!({"type": "message", "role": "assistant", "content": content});
            items.push((item, "output_text", words(&answer.text).collect()));
        }
        for call in &answer.calls {
            let item = json!({
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            });
            items.push((item, "function_call_arguments", halves(&call.arguments).into()));
        }
        for (index, (item, kind, deltas)) in items.iter().enumerate() {
            let begun = json!({"output_index": index, "item": {"type": item["type"]}});
            self.event("response.output_item.added", begun);
            let kind = format!("response.{kind}.delta");
            for delta in deltas {
                self.event(&kind, json!({"output_index": index, "delta": delta}));
            }
            self.event("response.output_item.done", json!({"output_index": index, "item": item}));
        }
        match &answer.ending {
            Ending::Proper => {
                let status = self.finish("incomplete", "completed", "completed");
                let response = json!({
                    "status": status,
                    "incomplete_details": answer.hit_max_tokens.then(|| json!({"reason": "max_output_tokens"})),
                    "output": items.iter().map(|(item, ..)| item).collect::<Vec<_>>(),
                    "usage": {
                        "input_tokens": input + cached,
                        "input_tokens_details": {"cached_tokens": cached},
                        "output_tokens": output,
                    },
                });
                self.event(&format!("response.{status}"), json!({"response": response}));
            }
            Ending::Error(message) => {
                let error = json!({"code": "server_error", "message": message});
                self.event("response.failed", json!({"response": {"error": error}}));
            }
            Ending::Cut | Ending::Stall | Ending::KeepAlive => {}
        }
    }

    fn finish(&self, limit: &'static str, calls: &'static str, end: &'static str) -> &'static str {
        match self.answer {
            Answer { hit_max_tokens: true, .. } => limit,
            answer if answer.calls.is_empty() => end,
            _ => calls,
        }
    }

    fn chunk(&mut self, delta: Value) {
        self.data(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    }

    fn event(&mut self, kind: &str, mut fields: Value) {
        fields["type"] = kind.into();
        self.events += &format!("event: {kind}\n");
        self.data(fields);
    }

    fn data(&mut self, data: impl std::fmt::Display) {
        self.events += &format!("data: {data}\n\n");
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
