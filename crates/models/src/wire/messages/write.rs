//! Requests in the Messages protocol.

use kernel::Prompt;
use serde_json::{Value, json};

use crate::settings::Dialect;
use crate::wire::Shape;
use crate::wire::writing::{Content, Piece, Turn, set_if_any, string_or_parts};

pub fn headers(shape: &Shape) -> Vec<(&'static str, &'static str)> {
    let mut headers = vec![("anthropic-version", "2023-06-01")];
    if unbinds_thinking(shape) {
        headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01"));
    }
    headers
}

pub fn head(shape: &Shape, prompt: &Prompt) -> Value {
    let mut head = json!({"model": shape.model, "stream": true});
    let effort = shape.effort_name().filter(|_| shape.may_think());
    let thinking = match (shape.dialect, effort, shape.thinking_budget) {
        (Dialect::DeepSeek, ..) => shape.thinking_switch(),
        (_, None, _) => Value::Null,
        (_, Some(_), Some(budget)) => json!({"type": "enabled", "budget_tokens": budget}),
        (_, Some(_), None) => json!({"type": "adaptive"}),
    };
    set_if_any(&mut head, "thinking", thinking);
    if unbinds_thinking(shape) {
        head["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
    if effort.is_some() && shape.thinking_budget.is_none() {
        head["output_config"] = json!({"effort": effort});
    }
    let tools = prompt.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
    });
    set_if_any(&mut head, "tools", Value::from_iter(tools));
    set_if_any(&mut head, "system", prompt.system.as_str());
    if shape.dialect == Dialect::Anthropic {
        // The top-level mark follows the conversation's end by itself, so no message is rewritten.
        // The one on the system prompt outlives a compaction.
        let mark = json!({"type": "ephemeral"});
        if !prompt.system.is_empty() {
            head["system"] =
                json!([{"type": "text", "text": prompt.system, "cache_control": mark}]);
        }
        head["cache_control"] = mark;
    }
    head["messages"] = json!([]);
    head
}

/// Anthropic binds thinking to all that came before it, and unless asked to drop such blocks would
/// refuse a compacted history.
fn unbinds_thinking(shape: &Shape) -> bool {
    let is_adaptive =
        shape.effort.is_some() && shape.may_think() && shape.thinking_budget.is_none();
    shape.dialect == Dialect::Anthropic && is_adaptive
}

pub fn message(shape: &Shape, turn: Turn) -> Value {
    let (role, content): (_, Value) = match turn {
        Turn::User(content) => ("user", content.into_iter().map(part).collect()),
        Turn::Assistant(pieces) => {
            ("assistant", pieces.into_iter().filter_map(|piece| block(shape, piece)).collect())
        }
        Turn::Results(results) => {
            let blocks = results.iter().map(|(result, content)| {
                let mut block = json!({"type": "tool_result", "tool_use_id": result.call_id});
                block["content"] = string_or_parts(content, part);
                set_if_any(&mut block, "is_error", result.error.as_ref().map(|_| true));
                block
            });
            ("user", blocks.collect())
        }
    };
    Value::from_iter([("role", role.into()), ("content", content)])
}

fn part(content: Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image(image) => json!({
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64},
        }),
    }
}

fn block(shape: &Shape, piece: Piece) -> Option<Value> {
    Some(match piece {
        Piece::Text { text, .. } => part(Content::Text(text)),
        Piece::Reasoning { opaque, .. } if opaque["redacted"].is_string() => {
            json!({"type": "redacted_thinking", "data": opaque["redacted"]})
        }
        Piece::Reasoning { text, opaque } => {
            let signature = opaque["signature"].as_str();
            if signature.is_none() && shape.dialect == Dialect::Anthropic {
                return None;
            }
            let mut block = json!({"type": "thinking", "thinking": text});
            set_if_any(&mut block, "signature", signature);
            block
        }
        Piece::Call { call, .. } => {
            let mut block = json!({"type": "tool_use", "id": call.id, "name": call.name});
            block["input"] = call.input.into();
            block
        }
    })
}
