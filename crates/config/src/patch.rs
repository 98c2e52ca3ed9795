//! The patch format: a list of changes to rows, and of rows to insert.

use kernel::{Fault, Result, closest};
use serde_json::Value;

use crate::node::{Node, Origin, Shape};

/// `inject` and `group` are dsh's. Plugins here name what they need themselves.
const ROW_KEYS: [&str; 7] = ["id", "name", "config", "disabled", "insert", "inject", "group"];

pub struct Change {
    pub origin: Origin,
    pub inserts: bool,
    pub id: String,
    pub name: Option<String>,
    pub config: Option<Node>,
    /// A boolean, null or an expression.
    pub disabled: Option<Node>,
}

pub fn changes(patch: Node) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    add_rows(patch, false, &mut changes)?;
    Ok(changes)
}

fn add_rows(list: Node, inserts: bool, changes: &mut Vec<Change>) -> Result<()> {
    match list.shape {
        Shape::Scalar(Value::Null) => Ok(()),
        Shape::List(rows) => rows.into_iter().try_for_each(|row| add_row(row, inserts, changes)),
        _ => Err(not_a_row(&list.origin, "expected a list of rows")),
    }
}

fn add_row(row: Node, inserts: bool, changes: &mut Vec<Change>) -> Result<()> {
    let Node { origin, shape } = row;
    let Shape::Map(fields) = shape else {
        return Err(not_a_row(&origin, "expected a row"));
    };
    let (mut id, mut name, mut config, mut disabled, mut inserted) = (None, None, None, None, None);
    for (key, value) in fields {
        match key.as_str() {
            "id" => id = Some(text(&key, value)?),
            "name" => name = Some(text(&key, value)?),
            "config" => config = Some(value).filter(|config| !config.is_null()),
            "disabled" => disabled = Some(switch(value)?),
            "insert" => inserted = Some(value),
            known if ROW_KEYS.contains(&known) => {}
            _ => return Err(unknown_key(&key, &value.origin)),
        }
    }
    match (inserted, id) {
        // An `id` beside `insert` names one of dsh's groups. Rows here are one flat list.
        (Some(rows), _) if config.is_none() && disabled.is_none() => add_rows(rows, true, changes),
        (Some(_), _) => Err(origin
            .fault("`config` and `disabled` cannot stand beside `insert`")
            .hint("Indent them under the inserted row that they belong to.")),
        (None, Some(id)) => {
            changes.push(Change { origin, inserts, id, name, config, disabled });
            Ok(())
        }
        (None, None) => Err(not_a_row(&origin, "this row has no `id`")),
    }
}

fn text(key: &str, node: Node) -> Result<String> {
    match node.shape {
        Shape::Scalar(Value::String(text)) if !text.is_empty() => Ok(text),
        _ => Err(node.origin.fault(format_args!("`{key}` must be a name"))),
    }
}

/// As JavaScript sees it, so that `disabled: !!js process.env.OFF` works.
pub fn is_truthy(node: &Node) -> bool {
    ![Value::Null, false.into(), 0.into(), "".into()].contains(&node.to_json())
}

fn switch(node: Node) -> Result<Node> {
    match node.shape {
        Shape::Scalar(Value::Bool(_) | Value::Null) | Shape::Expression(_) => Ok(node),
        _ => Err(node.origin.fault("`disabled` must be `true` or `false`")),
    }
}

fn not_a_row(origin: &Origin, problem: &str) -> Fault {
    origin.fault(problem).hint("A row looks like `- {id: tool-fs, config: {readLimit: 500}}`.")
}

fn unknown_key(key: &str, origin: &Origin) -> Fault {
    origin.fault(format_args!("unknown key `{key}`")).hint(match closest(key, ROW_KEYS) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => {
            "A row has `id`, `name`, `config` and `disabled`. Settings go under `config`.".into()
        }
    })
}
