//! A JSON tree in which every value knows who set it.

use std::fmt;
use std::sync::Arc;

use kernel::Fault;
use serde_json::Value;

use crate::CODE;

#[derive(Debug, Clone)]
pub struct Origin {
    /// A file's path, `profile NAME`, or a flag.
    pub source: Arc<str>,
    pub line: Option<u64>,
    /// The value comes from an expression that read the environment, so it may be secret.
    pub reads_env: bool,
}

impl Origin {
    pub fn named(source: impl Into<Arc<str>>) -> Self {
        Self { source: source.into(), line: None, reads_env: false }
    }

    pub fn fault(&self, problem: impl fmt::Display) -> Fault {
        Fault::new(CODE, format!("{self}: {problem}"))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub origin: Origin,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub enum Shape {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    /// The source of a `!!js` value. None is left in a row's config.
    Expression(String),
}

/// What a layer's list does to the one beneath it.
#[derive(Clone, Copy)]
pub enum Lists<'a> {
    Replace,
    /// Where no layer has set one, the list beneath is the one in these defaults.
    Append(&'a Value),
}

impl Node {
    pub fn empty(origin: Origin) -> Self {
        Self { origin, shape: Shape::Map(Vec::new()) }
    }

    pub fn from_json(value: &Value, origin: &Origin) -> Self {
        let node = |value| Self::from_json(value, origin);
        let shape = match value {
            Value::Array(items) => Shape::List(items.iter().map(node).collect()),
            Value::Object(fields) => {
                Shape::Map(fields.iter().map(|(key, value)| (key.clone(), node(value))).collect())
            }
            scalar => Shape::Scalar(scalar.clone()),
        };
        Self { origin: origin.clone(), shape }
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::Expression(source) => format!("!!js {source}").into(),
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(fields) => {
                fields.iter().map(|(key, node)| (key.clone(), node.to_json())).collect()
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Value::Null))
    }

    pub fn has_expression(&self) -> bool {
        self.leaves().iter().any(|leaf| matches!(leaf.shape, Shape::Expression(_)))
    }

    /// The texts in it that were made from the environment.
    pub fn env_texts(&self) -> Vec<&str> {
        let leaves = self.leaves().into_iter().filter(|leaf| leaf.origin.reads_env);
        let texts = leaves.filter_map(|leaf| match &leaf.shape {
            Shape::Scalar(value) => value.as_str(),
            _ => None,
        });
        texts.collect()
    }

    fn leaves(&self) -> Vec<&Self> {
        match &self.shape {
            Shape::Scalar(_) | Shape::Expression(_) => vec![self],
            Shape::List(items) => items.iter().flat_map(Self::leaves).collect(),
            Shape::Map(fields) => fields.iter().flat_map(|(_, node)| node.leaves()).collect(),
        }
    }

    pub fn field(&self, key: &str) -> Option<&Self> {
        let Shape::Map(fields) = &self.shape else { return None };
        fields.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn item(&self, index: usize) -> Option<&Self> {
        let Shape::List(items) = &self.shape else { return None };
        items.get(index)
    }

    /// The deepest node on a path such as `models[0].id`. Keys may hold dots themselves.
    pub fn nearest(&self, path: &str) -> &Self {
        let path = path.trim_start_matches(['.', '[', ']']);
        let rest_after = |step: &str| {
            path.strip_prefix(step)
                .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[', ']']))
        };
        let steps: Vec<(&str, &Self)> = match &self.shape {
            Shape::Scalar(_) | Shape::Expression(_) => Vec::new(),
            Shape::List(items) => (items.iter().enumerate())
                .filter_map(|(index, node)| Some((rest_after(&index.to_string())?, node)))
                .collect(),
            Shape::Map(fields) => {
                fields.iter().filter_map(|(key, node)| Some((rest_after(key)?, node))).collect()
            }
        };
        let longest = steps.into_iter().min_by_key(|(rest, _)| rest.len());
        longest.map_or(self, |(rest, node)| node.nearest(rest))
    }

    /// Lays `layer` over this node. Maps merge by key, and a null removes its key.
    pub fn merge(&mut self, layer: Self, lists: Lists<'_>) {
        self.origin = layer.origin;
        let beneath = std::mem::replace(&mut self.shape, Shape::Scalar(Value::Null));
        self.shape = match (beneath, layer.shape, lists) {
            (Shape::Map(fields), Shape::Map(changes), _) => merge_fields(fields, changes, lists),
            (_, Shape::Map(changes), _) => merge_fields(Vec::new(), changes, lists),
            (Shape::List(items), Shape::List(more), Lists::Append(_)) => {
                Shape::List(items.into_iter().chain(more).collect())
            }
            (_, Shape::List(more), Lists::Append(Value::Array(defaults))) => {
                let origin = Origin::named("default");
                let defaults = defaults.iter().map(|item| Self::from_json(item, &origin));
                Shape::List(defaults.chain(more).collect())
            }
            (_, shape, _) => shape,
        };
    }
}

fn merge_fields(
    mut fields: Vec<(String, Node)>,
    changes: Vec<(String, Node)>,
    lists: Lists<'_>,
) -> Shape {
    for (key, change) in changes {
        if change.is_null() {
            fields.retain(|(name, _)| *name != key);
            continue;
        }
        let lists = match lists {
            Lists::Replace => Lists::Replace,
            Lists::Append(defaults) => Lists::Append(&defaults[&key]),
        };
        let index = fields.iter().position(|(name, _)| *name == key).unwrap_or_else(|| {
            fields.push((key, Node::empty(change.origin.clone())));
            fields.len() - 1
        });
        fields[index].1.merge(change, lists);
    }
    Shape::Map(fields)
}
