//! What an untrusted project may set. Each setting says so itself, in its JSON Schema:
//!
//! | `x-project` | The project may |
//! |---|---|
//! | `"lower"` | give a smaller number, or an earlier choice of an enum. Null is no limit |
//! | `{"only": VALUE}` | give that value |
//! | `"append"` | add to the list |
//! | `"any"` | give any value |

use serde_json::Value;

use crate::node::{Node, Shape};

/// Splits a project's settings by what may be done with them.
#[derive(Default)]
pub struct Sorted {
    pub replacing: Vec<(String, Node)>,
    pub appending: Vec<(String, Node)>,
    /// The keys that lead to each, joined by dots.
    pub refused: Vec<String>,
}

/// `current` is the row's config beneath the project's layer, with its defaults.
pub fn sort(fields: Vec<(String, Node)>, schema: &Value, current: &Value) -> Sorted {
    let mut sorted = Sorted::default();
    for (key, node) in fields {
        let (schema, current, wanted) =
            (&schema["properties"][&key], &current[&key], node.to_json());
        let rule = &schema["x-project"];
        let tightens = match rule.as_str() {
            Some("any") => true,
            Some("lower") => is_no_higher(&wanted, current, schema),
            _ => rule.get("only") == Some(&wanted),
        };
        // An untrusted project's JavaScript never runs.
        let is_plain = !node.has_expression();
        if tightens && is_plain {
            sorted.replacing.push((key, node));
        } else if rule == "append" && wanted.is_array() && is_plain {
            sorted.appending.push((key, node));
        } else if let (Shape::Map(fields), true) = (node.shape, schema["properties"].is_object()) {
            let inner = sort(fields, schema, current);
            let nested = |fields| {
                (key.clone(), Node { origin: node.origin.clone(), shape: Shape::Map(fields) })
            };
            let some = |fields: Vec<_>| (!fields.is_empty()).then(|| nested(fields));
            sorted.replacing.extend(some(inner.replacing));
            sorted.appending.extend(some(inner.appending));
            sorted.refused.extend(inner.refused.iter().map(|inner| format!("{key}.{inner}")));
        } else if wanted != *current || schema.is_null() {
            sorted.refused.push(key);
        }
    }
    sorted
}

fn is_no_higher(wanted: &Value, current: &Value, schema: &Value) -> bool {
    let rank = |value: &Value| {
        let choices = schema["enum"].as_array().or(schema["oneOf"].as_array());
        let is_it = |choice: &Value| choice.get("const").unwrap_or(choice) == value;
        value.as_f64().or_else(|| Some(choices?.iter().position(is_it)? as f64))
    };
    let ceiling = if current.is_null() { Some(f64::INFINITY) } else { rank(current) };
    !wanted.is_null() && rank(wanted).zip(ceiling).is_some_and(|(wanted, most)| wanted <= most)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::node::Origin;

    #[test]
    fn a_setting_opts_in_through_its_schema_at_any_depth() {
        let inner = json!({"properties": {"rounds": {"x-project": "lower"}, "shell": {}}});
        let schema = json!({"properties": {"checks": {"x-project": "any"}, "limits": inner}});
        let wanted = json!({"checks": ["make"], "limits": {"rounds": 2, "shell": "zsh"}});
        let Shape::Map(fields) = Node::from_json(&wanted, &Origin::named("test")).shape else {
            unreachable!()
        };

        let sorted = sort(fields, &schema, &json!({"limits": {"rounds": 3, "shell": "bash"}}));

        let used: Value = sorted.replacing.iter().map(|(key, it)| (key, it.to_json())).collect();
        assert_eq!(used, json!({"checks": ["make"], "limits": {"rounds": 2}}));
        assert_eq!(sorted.refused, ["limits.shell"]);
    }
}
