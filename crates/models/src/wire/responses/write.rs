//! Requests in the Responses protocol. Items go back without their ids, which would refer to
//! state on the server.

use kernel::Prompt;
use serde_json::{Value, json};

use crate::settings::Dialect;
use crate::wire::Shape;
use crate::wire::writing::{Content, Piece, Turn, data_url, results_then_images, set_if_any};

pub fn head(shape: &Shape, prompt: &Prompt) -> Value {
    let mut head = json!({"model": shape.model, "stream": true, "store": false});
    set_if_any(&mut head, "reasoning", shape.effort_name().map(|effort| json!({"effort": effort})));
    if shape.dialect == Dialect::OpenAi {
        head["include"] = json!(["reasoning.encrypted_content"]);
        head["prompt_cache_key"] = json!(shape.cache_key);
    }
    let tools = prompt.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    });
    set_if_any(&mut head, "tools", Value::from_iter(tools));
    set_if_any(&mut head, "instructions", prompt.system.as_str());
    head["input"] = json!([]);
    head
}

pub fn items(shape: &Shape, turn: Turn) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![user(content)],
        Turn::Assistant(pieces) => pieces.into_iter().filter_map(|it| item(shape, it)).collect(),
        Turn::Results(results) => {
            let result = |id: &str, text| json!({"type": "function_call_output", "call_id": id, "output": text});
            let (mut items, images) = results_then_images(results, result);
            items.extend((!images.is_empty()).then(|| user(images)));
            items
        }
    }
}

fn user(content: Vec<Content>) -> Value {
    let parts = content.into_iter().map(|part| match part {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Image(image) => json!({"type": "input_image", "image_url": data_url(image)}),
    });
    json!({"type": "message", "role": "user", "content": Value::from_iter(parts)})
}

fn item(shape: &Shape, piece: Piece) -> Option<Value> {
    Some(match piece {
        Piece::Text { text, opaque } => {
            let content = json!([{"type": "output_text", "text": text}]);
            let mut item = json!({"type": "message", "role": "assistant", "content": content});
            set_if_any(&mut item, "phase", opaque["phase"].clone());
            item
        }
        Piece::Reasoning { text, opaque } => {
            let encrypted = opaque["encrypted"].as_str();
            if encrypted.is_none() && shape.dialect == Dialect::OpenAi {
                return None;
            }
            let mut item = json!({"type": "reasoning", "summary": []});
            match opaque.get("summary") {
                Some(summary) => item["summary"] = summary.clone(),
                None => item["content"] = json!([{"type": "reasoning_text", "text": text}]),
            }
            set_if_any(&mut item, "encrypted_content", encrypted);
            item
        }
        Piece::Call { call, .. } => json!({
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }),
    })
}
