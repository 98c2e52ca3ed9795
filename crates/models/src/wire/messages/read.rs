//! Replies in the Messages protocol.

use kernel::message::{Block, ToolCall};
use kernel::model::{Delta, Finish, ModelError, Reply, Sink, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure;
use crate::wire::reading::{Reader, Seen, Text, finish_of, parse, text_of};

#[derive(Default)]
pub struct Stream {
    drafts: Vec<Draft>,
    /// The place of the draft that grew last.
    growing: usize,
    finish: Finish,
    usage: Option<Usage>,
    has_stopped: bool,
}

struct Draft {
    index: Option<u64>,
    /// The block as it was announced.
    start: Value,
    /// Its text, thinking or arguments.
    streamed: String,
    signature: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Text<'a>,
    index: Option<u64>,
    delta: Option<Change<'a>>,
    content_block: Option<Box<Value>>,
    message: Option<Box<Value>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
    partial_json: Text<'a>,
    signature: Text<'a>,
    stop_reason: Text<'a>,
}

impl Reader for Stream {
    fn event<'a>(&mut self, data: &'a str, sink: Sink<'_>) -> Result<Seen<'a>, ModelError> {
        // Gateways that translate from chat completions may pass its last line on.
        if data == "[DONE]" {
            return Ok(Seen::End);
        }
        let event: Event = parse(data)?;
        if event.error.is_some() || &*event.kind == "error" {
            return Err(failure::in_stream(&parse(data)?));
        }
        match (&*event.kind, &event.delta) {
            ("content_block_delta", Some(change)) => {
                return Ok(self.extend(event.index, change, sink));
            }
            ("content_block_start", _) => {
                self.open(event.index, *event.content_block.unwrap_or_default());
            }
            ("message_start", _) => self.count(&event.message.unwrap_or_default()["usage"]),
            ("message_delta", change) => {
                if let Some(change) = change.as_ref().filter(|it| !it.stop_reason.is_empty()) {
                    self.finish = finish_of(&change.stop_reason)?;
                }
                self.count(&event.usage.unwrap_or_default());
            }
            ("message_stop", _) => self.has_stopped = true,
            _ => {}
        }
        Ok(if self.has_stopped { Seen::End } else { Seen::Other })
    }

    fn again(
        &mut self,
        (Delta::Text(text) | Delta::Reasoning(text) | Delta::Arguments(text)): Delta<'_>,
    ) {
        self.drafts[self.growing].streamed.push_str(text);
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let Self { drafts, finish, usage, has_stopped, .. } = *self;
        let blocks = drafts.into_iter().filter_map(|draft| draft.into_block(finish)).collect();
        has_stopped.then_some(Reply { blocks, finish, usage })
    }
}

impl Stream {
    fn open(&mut self, index: Option<u64>, start: Value) {
        let streamed = text_of(&start["text"]) + &text_of(&start["thinking"]);
        let signature = text_of(&start["signature"]);
        self.drafts.push(Draft { index, start, streamed, signature });
    }

    fn extend<'a>(&mut self, index: Option<u64>, change: &Change<'a>, sink: Sink<'_>) -> Seen<'a> {
        self.growing = match self.drafts.iter().rposition(|it| index.is_none() || it.index == index)
        {
            Some(place) => place,
            None if change.text.is_empty() => return Seen::Other,
            // Prose is kept even if its block was never announced.
            None => {
                self.open(index, json!({"type": "text"}));
                self.drafts.len() - 1
            }
        };
        let (delta, seen) = match change {
            Change { text, .. } if !text.is_empty() => (Delta::Text(text), text.only(Delta::Text)),
            Change { thinking: text, .. } if !text.is_empty() => {
                (Delta::Reasoning(text), text.only(Delta::Reasoning))
            }
            Change { partial_json: text, .. } if !text.is_empty() => {
                (Delta::Arguments(text), text.only(Delta::Arguments))
            }
            Change { signature, .. } => {
                self.drafts[self.growing].signature.push_str(signature);
                return Seen::Other;
            }
        };
        self.again(delta);
        sink(delta);
        seen
    }

    /// Each count that is given replaces the one before.
    fn count(&mut self, counts: &Value) {
        if !counts.is_object() {
            return;
        }
        let usage = self.usage.get_or_insert_default();
        usage.counts_cache |= counts["cache_read_input_tokens"].is_u64();
        for (key, tokens) in [
            ("input_tokens", &mut usage.input_tokens),
            ("output_tokens", &mut usage.output_tokens),
            ("cache_read_input_tokens", &mut usage.cache_read_tokens),
            ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
        ] {
            *tokens = counts[key].as_u64().unwrap_or(*tokens);
        }
    }
}

impl Draft {
    fn into_block(self, finish: Finish) -> Option<Block> {
        let Self { start, streamed: text, signature, .. } = self;
        Some(match start["type"].as_str()? {
            "text" if !text.is_empty() => Block::text(text),
            "thinking" => {
                let opaque =
                    (!signature.is_empty()).then(|| json!({"signature": signature}).into());
                Block::Reasoning { text, opaque }
            }
            "redacted_thinking" => {
                Block::Reasoning { text, opaque: Some(json!({"redacted": start["data"]}).into()) }
            }
            "tool_use" => {
                // The announced input is the real one only if the call was not cut off.
                let is_announced = text.is_empty() && finish == Finish::Stop;
                Block::Call(ToolCall {
                    id: text_of(&start["id"]),
                    name: text_of(&start["name"]),
                    arguments: if is_announced { text_of(&start["input"]) } else { text },
                    opaque: None,
                })
            }
            _ => return None,
        })
    }
}
