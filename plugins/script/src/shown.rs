//! What JavaScript is shown of a tool's result. It sees no more than the model would, or it could
//! pass a secret on in another shape.

use kernel::message::text_of;
use kernel::{Kernel, Output};
use serde_json::Value;

pub(crate) fn text(kernel: &Kernel, output: &Output) -> String {
    let text = text_of(&output.content);
    kernel.redact(&text).unwrap_or(text)
}

pub(crate) fn value(kernel: &Kernel, output: &Output) -> Value {
    let mut value = output.rewritten.clone().unwrap_or_else(|| output.to_json());
    mask(kernel, &mut value);
    value
}

fn mask(kernel: &Kernel, value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(masked) = kernel.redact(text) {
                *text = masked;
            }
        }
        Value::Array(items) => {
            mask_lines(kernel, items);
            items.iter_mut().for_each(|item| mask(kernel, item));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(kernel, field)),
        _ => {}
    }
}

/// A private key is known for one only while its lines are together.
fn mask_lines(kernel: &Kernel, items: &mut [Value]) {
    for field in ["text", "line"] {
        let lines: Option<Vec<_>> = items.iter().map(|item| item[field].as_str()).collect();
        let Some(masked) = lines.and_then(|lines| kernel.redact(&lines.join("\n"))) else {
            continue;
        };
        let mut lines = masked.split('\n');
        for item in &mut *items {
            item[field] = lines.next().unwrap_or_default().into();
        }
    }
}
