//! Replies in the Responses protocol. Deltas are only shown: each item is sent again whole.

use kernel::message::{Block, ToolCall};
use kernel::model::{Delta, Finish, ModelError, Reply, Sink};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure;
use crate::wire::reading::{Reader, Seen, Text, finish_of, inclusive_usage, parse, text_of};
use crate::wire::writing::set_if_any;

pub struct Stream {
    max_tokens: u64,
    items: Vec<Value>,
    reply: Option<Reply>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Text<'a>,
    delta: Text<'a>,
    item: Option<Box<Value>>,
    response: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

impl Reader for Stream {
    fn event<'a>(&mut self, data: &'a str, sink: Sink<'_>) -> Result<Seen<'a>, ModelError> {
        if data == "[DONE]" {
            return Ok(Seen::End);
        }
        let Event { kind, delta, item, response, error } = parse(data)?;
        let (shown, seen) = match &*kind {
            kind if kind == "error" || error.is_some() => {
                return Err(failure::in_stream(&parse(data)?));
            }
            "response.output_item.done" => {
                self.items.extend(item.map(|item| *item));
                return Ok(Seen::Other);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.reply = Some(self.conclude(&kind, &response.unwrap_or_default())?);
                return Ok(Seen::End);
            }
            _ if delta.is_empty() => return Ok(Seen::Other),
            "response.output_text.delta" | "response.refusal.delta" => {
                (Delta::Text(&delta), delta.only(Delta::Text))
            }
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                (Delta::Reasoning(&delta), delta.only(Delta::Reasoning))
            }
            "response.function_call_arguments.delta" => {
                (Delta::Arguments(&delta), delta.only(Delta::Arguments))
            }
            _ => return Ok(Seen::Other),
        };
        sink(shown);
        Ok(seen)
    }

    fn again(&mut self, _: Delta<'_>) {}

    fn finish(self: Box<Self>) -> Option<Reply> {
        self.reply
    }
}

impl Stream {
    pub fn new(max_tokens: u64) -> Self {
        Self { max_tokens, items: Vec::new(), reply: None }
    }

    fn conclude(&self, kind: &str, response: &Value) -> Result<Reply, ModelError> {
        if kind == "response.failed" || !response["error"].is_null() {
            return Err(failure::in_stream(response));
        }
        let usage = inclusive_usage(&response["usage"], "input_tokens", "output_tokens");
        // llama.cpp calls a reply complete even when the limit ended it.
        let is_cut = kind == "response.incomplete"
            || usage.is_some_and(|usage| usage.output_tokens >= self.max_tokens);
        let stated = finish_of(&text_of(&response["incomplete_details"]["reason"]))?;
        // An item that was cut off may appear only here.
        let output = response["output"].as_array().filter(|all| all.len() > self.items.len());
        let blocks = output.unwrap_or(&self.items).iter().filter_map(block).collect();
        Ok(Reply { blocks, finish: if is_cut { Finish::MaxTokens } else { stated }, usage })
    }
}

fn block(item: &Value) -> Option<Block> {
    let mut text = text_of(&item["content"]);
    Some(match item["type"].as_str()? {
        "message" if !text.is_empty() => {
            let opaque = item["phase"].as_str().map(|phase| json!({"phase": phase}).into());
            Block::Text { text, opaque }
        }
        "reasoning" => {
            let mut opaque = Value::Null;
            set_if_any(&mut opaque, "encrypted", item["encrypted_content"].clone());
            if text.is_empty() {
                text = text_of(&item["summary"]);
                opaque["summary"] = item["summary"].as_array().cloned().unwrap_or_default().into();
            }
            Block::Reasoning { text, opaque: opaque.is_object().then(|| opaque.into()) }
        }
        "function_call" => Block::Call(ToolCall {
            id: text_of(&item["call_id"]),
            name: text_of(&item["name"]),
            arguments: text_of(&item["arguments"]),
            opaque: None,
        }),
        _ => return None,
    })
}
