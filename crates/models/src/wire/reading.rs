//! What the three readers share. They ignore what they do not know, and take null for absent.
//!
//! A field that comes with every delta is a [`Text`], which borrows; a rare one is a `Value`.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use kernel::model::{Delta, ErrorKind, Finish, ModelError, Reply, Sink, Usage};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub trait Reader: Send {
    /// Takes one event's data.
    fn event<'a>(&mut self, data: &'a str, sink: Sink<'_>) -> Result<Seen<'a>, ModelError>;

    /// Takes an event that is the last [`Seen::Only`] again, with other text.
    fn again(&mut self, delta: Delta<'_>);

    /// The reply, if the server said that it was whole.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

pub enum Seen<'a> {
    /// The event did nothing but add this, which is a slice of its data.
    Only(Delta<'a>),
    Other,
    End,
}

pub fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|error| {
        let message = format!("the stream has an event that cannot be read: {error}");
        ModelError::new(ErrorKind::MalformedResponse, message)
    })
}

/// Any protocol's reason for stopping. One that is unknown is an ordinary stop.
pub fn finish_of(reason: &str) -> Result<Finish, ModelError> {
    let failed = |kind, what| Err(ModelError::new(kind, format!("{what} ({reason})")));
    match reason {
        "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded" => {
            Ok(Finish::MaxTokens)
        }
        "content_filter" | "refusal" => {
            failed(ErrorKind::ContentFiltered, "the provider's moderation stopped the reply")
        }
        "insufficient_system_resource" | "aborted" | "abort" | "error" => {
            failed(ErrorKind::Server, "the server gave up on the reply")
        }
        "MALFORMED_FUNCTION_CALL" => {
            failed(ErrorKind::MalformedResponse, "the server could not read the model's call")
        }
        _ => Ok(Finish::Stop),
    }
}

/// OpenAI's way of counting, in which the prompt's tokens include the cached ones.
pub fn inclusive_usage(usage: &Value, prompt_key: &str, output_key: &str) -> Option<Usage> {
    let details = &usage[format!("{prompt_key}_details")];
    let hits = details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
    let (read, written) = (hits.unwrap_or(0), details["cache_write_tokens"].as_u64().unwrap_or(0));
    Some(Usage {
        input_tokens: usage[prompt_key].as_u64()?.saturating_sub(read).saturating_sub(written),
        output_tokens: usage[output_key].as_u64().unwrap_or(0),
        cache_read_tokens: read,
        cache_write_tokens: written,
        counts_cache: hits.is_some(),
        cost: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
    })
}

/// The text that a value stands for: nothing for null, the joined parts of a list, and the JSON
/// of an object, as when a server sends arguments already parsed.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
            .collect(),
        other => other.to_string(),
    }
}

/// [`text_of`] a field, borrowed from the event wherever it can be.
#[derive(Default)]
pub struct Text<'a>(Cow<'a, str>);

impl<'a> Text<'a> {
    /// For an event that added this text and did nothing else.
    pub fn only(&self, kind: fn(&'a str) -> Delta<'a>) -> Seen<'a> {
        match self.0 {
            Cow::Borrowed(text) => Seen::Only(kind(text)),
            Cow::Owned(_) => Seen::Other,
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor).map(Text)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok("".into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Self::Value, A::Error> {
        Ok(text_of(&Value::deserialize(SeqAccessDeserializer::new(parts))?).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Self::Value, A::Error> {
        Ok(text_of(&Value::deserialize(MapAccessDeserializer::new(object))?).into())
    }
}
