//! Requests for chat completions.

use kernel::Prompt;
use serde_json::{Value, json};

use crate::settings::Dialect;
use crate::wire::Shape;
use crate::wire::writing::{
    Content, Piece, Turn, data_url, results_then_images, set_if_any, string_or_parts,
};

pub fn head(shape: &Shape, prompt: &Prompt) -> Value {
    let mut head =
        json!({"model": shape.model, "stream": true, "stream_options": {"include_usage": true}});
    let effort = shape.effort_name();
    match shape.dialect {
        Dialect::DeepSeek => {
            head["thinking"] = shape.thinking_switch();
            set_if_any(&mut head, "reasoning_effort", effort.filter(|_| shape.may_think()));
        }
        Dialect::OpenRouter => {
            set_if_any(&mut head, "reasoning", effort.map(|effort| json!({"effort": effort})));
            if shape.model.starts_with("anthropic/") {
                head["cache_control"] = json!({"type": "ephemeral"});
            }
        }
        Dialect::OpenAi | Dialect::Anthropic | Dialect::Plain => {
            set_if_any(&mut head, "reasoning_effort", effort);
        }
    }
    let tools = prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
    set_if_any(&mut head, "tools", Value::from_iter(tools));
    let system = Some(&prompt.system).filter(|system| !system.is_empty());
    head["messages"] =
        system.iter().map(|text| json!({"role": "system", "content": text})).collect();
    head
}

pub fn messages(turn: Turn) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![user(&content)],
        Turn::Assistant(pieces) => vec![assistant(pieces)],
        Turn::Results(results) => {
            let result =
                |id: &str, text| json!({"role": "tool", "tool_call_id": id, "content": text});
            let (mut messages, images) = results_then_images(results, result);
            messages.extend((!images.is_empty()).then(|| user(&images)));
            messages
        }
    }
}

fn user(content: &[Content]) -> Value {
    let content = string_or_parts(content, |part| match part {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image(image) => {
            json!({"type": "image_url", "image_url": {"url": data_url(image)}})
        }
    });
    json!({"role": "user", "content": content})
}

fn assistant(pieces: Vec<Piece>) -> Value {
    let mut message = json!({"role": "assistant"});
    let (mut content, mut calls) = (String::new(), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Text { text, .. } => content.push_str(text),
            Piece::Reasoning { text, opaque } => {
                let field = &mut message[opaque["field"].as_str().unwrap_or("reasoning_content")];
                *field = [field.as_str().unwrap_or_default(), text].concat().into();
                set_if_any(&mut message, "reasoning_details", opaque["details"].clone());
            }
            Piece::Call { call, opaque } => {
                let function = json!({"name": call.name, "arguments": call.arguments});
                let mut call = json!({"id": call.id, "type": "function", "function": function});
                set_if_any(&mut call, "extra_content", opaque["extraContent"].clone());
                calls.push(call);
            }
        }
    }
    // Even when empty: DeepSeek refuses null.
    message["content"] = content.into();
    set_if_any(&mut message, "tool_calls", calls);
    message
}
