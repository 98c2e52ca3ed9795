//! Prints the config as a patch, with each value's origin in a comment.

use kernel::{Catalog, Fault, LoadError, Result};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Config;
use crate::layers::Layered;
use crate::node::Node;

const HIDDEN: &str = "(hidden)";
/// A shorter text is hidden in a message only where it is quoted, or it would be found in any word.
const MIN_BARE_SECRET: usize = 4;

/// A row without its settings.
#[derive(Serialize)]
pub struct Listed {
    pub id: String,
    pub name: String,
    pub enabled: bool,
    /// Where it was disabled, or else inserted.
    pub origin: String,
}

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

    pub fn listing(&self) -> Vec<Listed> {
        let listed = |row: &Layered| Listed {
            id: row.id.clone(),
            name: row.name.clone(),
            enabled: row.disabled_by.is_none(),
            origin: row.disabled_by.as_ref().unwrap_or(&row.inserted_by).to_string(),
        };
        self.rows.iter().map(listed).collect()
    }

    /// Hides the texts that `!!js` values made from the environment.
    pub(crate) fn without_env(&self, mut fault: Fault) -> Fault {
        let mut secrets: Vec<_> = self.rows.iter().flat_map(|row| row.config.env_texts()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in secrets {
            let bare = (secret.len() >= MIN_BARE_SECRET).then(|| secret.to_owned());
            for form in [format!("{secret:?}"), format!("`{secret}`")].into_iter().chain(bare) {
                for text in [&mut fault.message].into_iter().chain(&mut fault.hint) {
                    *text = text.replace(&form, HIDDEN);
                }
            }
        }
        fault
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
                    let is_private = private || names_secret(key);
                    let set = set.and_then(|set| set.field(key));
                    !value.is_object() && (holds_secret(value, is_private) || is_from_env(set))
                });
                self.line(depth, &format!("{label}:{}", if all_hidden { " {}" } else { "" }), None);
                for (key, value) in fields {
                    self.field(depth + 1, key, value, set.and_then(|set| set.field(key)), private);
                }
            }
            _ if holds_secret(value, private) || is_from_env(set) => {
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

fn is_from_env(set: Option<&Node>) -> bool {
    set.is_some_and(|node| !node.env_texts().is_empty())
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
pub(crate) fn quoted(text: &str) -> String {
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
