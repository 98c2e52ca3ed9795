//! Replies to chat completions.

use std::fmt;

use kernel::message::{Block, ToolCall};
use kernel::model::{Delta, Finish, ModelError, Reply, Sink, Usage};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::failure;
use crate::wire::reading::{Reader, Seen, Text, finish_of, inclusive_usage, parse};
use crate::wire::writing::set_if_any;

#[derive(Default)]
pub struct Stream {
    text: String,
    reasoning: String,
    /// Whether reasoning came as `reasoning`, not `reasoning_content`. It goes back as it came.
    uses_short_field: bool,
    details: Vec<Value>,
    calls: Vec<(Option<u64>, ToolCall)>,
    finish: Option<Finish>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow, deserialize_with = "first_choice")]
    choices: Choice<'a>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Change<'a>>,
    finish_reason: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(borrow)]
    content: Text<'a>,
    refusal: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fragment<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Text<'a>,
    function: Option<Function<'a>>,
    extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    arguments: Text<'a>,
}

impl Reader for Stream {
    fn event<'a>(&mut self, data: &'a str, sink: Sink<'_>) -> Result<Seen<'a>, ModelError> {
        if data == "[DONE]" {
            return Ok(Seen::End);
        }
        let Chunk { choices: choice, usage, error } = parse(data)?;
        if error.is_some() {
            return Err(failure::in_stream(&parse(data)?));
        }
        let seen = choice.delta.as_ref().map_or(Seen::Other, Change::seen);
        if let Some(change) = choice.delta {
            self.extend(change, sink);
        }
        if !choice.finish_reason.is_empty() {
            self.finish = Some(finish_of(&choice.finish_reason)?);
        }
        if let Some(usage) = usage {
            self.usage =
                inclusive_usage(&usage, "prompt_tokens", "completion_tokens").or(self.usage);
        }
        Ok(seen)
    }

    fn again(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Text(text) => self.text.push_str(text),
            Delta::Reasoning(text) => self.reasoning.push_str(text),
            // A call's fragment is never `Seen::Only`: it might begin another call.
            Delta::Arguments(_) => {}
        }
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let mut blocks = Vec::new();
        if !self.reasoning.is_empty() || !self.details.is_empty() {
            let mut opaque = Value::Null;
            set_if_any(&mut opaque, "field", self.uses_short_field.then_some("reasoning"));
            set_if_any(&mut opaque, "details", self.details);
            let opaque = opaque.is_object().then(|| opaque.into());
            blocks.push(Block::Reasoning { text: self.reasoning, opaque });
        }
        if !self.text.is_empty() {
            blocks.push(Block::text(self.text));
        }
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::Call(call)));
        Some(Reply { blocks, finish: self.finish?, usage: self.usage })
    }
}

impl<'a> Change<'a> {
    fn seen(&self) -> Seen<'a> {
        if self.tool_calls.is_some() || self.reasoning_details.is_some() {
            return Seen::Other;
        }
        let Self { content, reasoning_content, reasoning, refusal, .. } = self;
        match [content, reasoning_content, reasoning, refusal].map(|text| !text.is_empty()) {
            [true, false, false, false] => content.only(Delta::Text),
            [false, true, false, false] => reasoning_content.only(Delta::Reasoning),
            [false, false, true, false] => reasoning.only(Delta::Reasoning),
            _ => Seen::Other,
        }
    }
}

impl Stream {
    fn extend(&mut self, change: Change, sink: Sink<'_>) {
        // Some servers fill both fields with the same words.
        let is_short = change.reasoning_content.is_empty();
        let thought = if is_short { &change.reasoning } else { &change.reasoning_content };
        if !thought.is_empty() {
            self.uses_short_field = is_short;
            self.reasoning.push_str(thought);
            sink(Delta::Reasoning(thought));
        }
        for text in [&change.content, &change.refusal].into_iter().filter(|text| !text.is_empty()) {
            self.text.push_str(text);
            sink(Delta::Text(text));
        }
        change.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        change.tool_calls.into_iter().flatten().for_each(|fragment| self.add_call(fragment, sink));
    }

    /// OpenRouter streams a detail's text in fragments, and its signature last.
    fn add_detail(&mut self, detail: Value) {
        let continues = |last: &&mut Value| {
            ["type", "index"].iter().all(|key| last[key] == detail[key]) && last["data"].is_null()
        };
        match (self.details.last_mut().filter(continues), detail) {
            (Some(last @ Value::Object(_)), Value::Object(fields)) => {
                for (key, value) in fields {
                    match (key.as_str(), last.get_mut(&key), &value) {
                        ("text" | "summary", Some(Value::String(text)), Value::String(more)) => {
                            text.push_str(more);
                        }
                        _ => set_if_any(last, &key, value),
                    }
                }
            }
            (_, detail) => self.details.push(detail),
        }
    }

    fn add_call(&mut self, fragment: Fragment, sink: Sink<'_>) {
        let Fragment { index, id, function, extra_content } = fragment;
        let Function { name, arguments } = function.unwrap_or_default();
        let begins_another = |call: &ToolCall| {
            let has_new_id = !id.is_empty() && !call.id.is_empty() && *id != call.id;
            // Servers that send calls whole may give them all one index and one id, or none.
            let is_whole = || serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            let is_named_again = !name.is_empty() && !call.name.is_empty();
            has_new_id || (is_named_again && !arguments.is_empty() && is_whole())
        };
        let open = self.calls.iter().rposition(|(at, _)| index.is_none() || *at == index);
        let place =
            open.filter(|&place| !begins_another(&self.calls[place].1)).unwrap_or_else(|| {
                let [id, name, arguments] = Default::default();
                self.calls.push((index, ToolCall { id, name, arguments, opaque: None }));
                self.calls.len() - 1
            });
        let (_, call) = &mut self.calls[place];
        for (kept, given) in [(&mut call.id, &id), (&mut call.name, &name)] {
            if kept.is_empty() {
                kept.push_str(given);
            }
        }
        if let Some(extra) = extra_content {
            call.opaque = Some(json!({"extraContent": extra}).into());
        }
        if !arguments.is_empty() {
            call.arguments.push_str(&arguments);
            sink(Delta::Arguments(&arguments));
        }
    }
}

/// Only one choice is asked for, and a `Vec` of it would be an allocation for every word.
fn first_choice<'de, D: Deserializer<'de>>(choices: D) -> Result<Choice<'de>, D::Error> {
    struct First;

    impl<'de> Visitor<'de> for First {
        type Value = Choice<'de>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of choices")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Choice::default())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut choices: A) -> Result<Self::Value, A::Error> {
            let first = choices.next_element()?;
            while choices.next_element::<IgnoredAny>()?.is_some() {}
            Ok(first.unwrap_or_default())
        }
    }

    choices.deserialize_any(First)
}
