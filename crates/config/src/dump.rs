//! Prints the config as a patch, with each value's origin in a comment.

use kernel::{Catalog, LoadError, Result};
use serde_json::{Map, Value};

use crate::Config;
use crate::layers::Layered;
use crate::node::Node;

const HIDDEN: &str = "(hidden)";

impl Config {
    /// Every row with the values that its plugin would get. Disabled rows are checked too.
    pub fn dump(&self, catalog: &Catalog) -> Result<String> {
        let mut yaml = Yaml::default();
        for row in &self.rows {
            let set = row.config.to_json();
            (catalog.check(&row.name, &set))
                .map_err(|error| self.explain(LoadError::Config { row: row.id.clone(), error }))?;
            yaml.row(row, &catalog.effective(&row.name, &set).unwrap_or(set));
        }
        Ok(yaml.0)
    }
}

#[derive(Default)]
struct Yaml(String);

impl Yaml {
    fn line(&mut self, depth: usize, text: &str, comment: Option<&str>) {
        let line = format!("{}{text}", "  ".repeat(depth));
        self.0 += &match comment {
            Some(comment) => format!("{line:<48}  # {}\n", comment.replace(char::is_control, " ")),
            None => format!("{line}\n"),
        };
    }

    fn row(&mut self, row: &Layered, config: &Value) {
        let depth = if row.is_shipped { 1 } else { 3 };
        if !row.is_shipped {
            self.line(0, "- insert:", None);
        }
        let id = format!("- id: {}", quoted(&row.id));
        self.line(depth - 1, &id, Some(&row.inserted_by.to_string()));
        if row.name != row.id {
            self.line(depth, &format!("name: {}", quoted(&row.name)), None);
        }
        if let Some(origin) = &row.disabled_by {
            self.line(depth, "disabled: true", Some(&origin.to_string()));
        }
        if config.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.field(depth, "config", config, Some(&row.config), false);
        }
    }

    /// `set` is what the layers said here, if anything. A secret is shown only as a comment, so
    /// that loading the dump cannot put a mask in its place.
    fn field(&mut self, depth: usize, key: &str, value: &Value, set: Option<&Node>, private: bool) {
        let (label, private) = (quoted(key), private || names_secret(key));
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                let all_hidden = fields.iter().all(|(key, value)| {
                    !value.is_object() && holds_secret(value, private || names_secret(key))
                });
                self.line(depth, &format!("{label}:{}", if all_hidden { " {}" } else { "" }), None);
                for (key, value) in fields {
                    self.field(depth + 1, key, value, set.and_then(|set| set.field(key)), private);
                }
            }
            _ if holds_secret(value, private) => {
                self.line(depth, &format!("# {label}: {HIDDEN}"), Some(&origin(set)));
            }
            Value::Array(items) if !items.is_empty() => {
                self.line(depth, &format!("{label}:"), None);
                for (index, item) in items.iter().enumerate() {
                    let origin = origin(set.and_then(|set| set.item(index)));
                    self.line(depth + 1, &format!("- {}", inline(item)), Some(&origin));
                }
            }
            _ => self.line(depth, &format!("{label}: {}", inline(value)), Some(&origin(set))),
        }
    }
}

fn origin(set: Option<&Node>) -> String {
    set.map_or_else(|| "default".to_owned(), |node| node.origin.to_string())
}

fn inline(value: &Value) -> String {
    let pairs = |fields: &Map<String, Value>| {
        let pairs = fields.iter().map(|(key, value)| format!("{}: {}", quoted(key), inline(value)));
        pairs.collect::<Vec<_>>().join(", ")
    };
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => format!("{{{}}}", pairs(fields)),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// A plain word stays bare. Anything else becomes a JSON string, which YAML reads alike.
fn quoted(text: &str) -> String {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|char| char.is_ascii_alphanumeric() || "-_./".contains(char))
        && !["true", "false", "null", "on", "off", "yes", "no"]
            .contains(&text.to_lowercase().as_str());
    if is_word { text.to_owned() } else { Value::from(text).to_string() }
}

/// Whether text under this key, at any depth, is likely to be secret.
fn names_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    key == "env"
        || ["headers", "key", "password", "secret", "token"].iter().any(|end| key.ends_with(end))
}

fn holds_secret(value: &Value, private: bool) -> bool {
    match value {
        Value::String(text) => private || is_url_with_credentials(text),
        Value::Array(items) => items.iter().any(|item| holds_secret(item, private)),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| holds_secret(value, private || names_secret(key)))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A user name or a query may carry a token.
fn is_url_with_credentials(text: &str) -> bool {
    !text.contains(char::is_whitespace)
        && text.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']))
}
