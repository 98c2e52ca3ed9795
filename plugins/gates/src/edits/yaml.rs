//! YAML as a tree that knows its lines. Aliases are not expanded and tags are not resolved.

use std::collections::HashSet;

use serde_saphyr::granit_parser::{Event, Parser};

use super::problem::Problem;
use crate::phrase::phrase;

pub(super) struct Node {
    pub(super) line: usize,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Text(String),
    List(Vec<Node>),
    /// Keys and values by turns.
    Map(Vec<Node>),
    Alias,
}

impl Node {
    pub(super) fn text(&self) -> Option<&str> {
        if let Shape::Text(text) = &self.shape { Some(text) } else { None }
    }

    /// Those of a map whose keys are text: the key, its line and its value.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, usize, &Self)> {
        let nodes = if let Shape::Map(nodes) = &self.shape { &nodes[..] } else { &[] };
        let pairs = nodes.as_chunks().0.iter();
        pairs.filter_map(|[key, value]| Some((key.text()?, key.line, value)))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(name, ..)| *name == key).map(|(.., value)| value)
    }

    /// Those of a list, or else itself.
    pub(super) fn items(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { std::slice::from_ref(self) }
    }

    /// Whether part of it is written elsewhere.
    pub(super) fn is_borrowed(&self) -> bool {
        matches!(self.shape, Shape::Alias) || self.get("<<").is_some()
    }
}

/// Its documents. The parser limits their depth.
pub(super) fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Node>::new());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|it| Problem::new(it.marker().line(), it.info()))?;
        let node = |shape| Node { line: span.start.line(), shape };
        let finished = match event {
            Event::Scalar { value, .. } => Some(node(Shape::Text(value.into()))),
            Event::Alias { .. } => Some(node(Shape::Alias)),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => open.pop(),
            Event::SequenceStart { .. } => {
                open.push(node(Shape::List(Vec::new())));
                None
            }
            Event::MappingStart { .. } => {
                open.push(node(Shape::Map(Vec::new())));
                None
            }
            _ => None,
        };
        let Some(node) = finished else { continue };
        refuse_repeated_keys(&node)?;
        match open.last_mut().map(|parent| &mut parent.shape) {
            Some(Shape::List(nodes) | Shape::Map(nodes)) => nodes.push(node),
            _ => documents.push(node),
        }
    }
    Ok(documents)
}

fn refuse_repeated_keys(map: &Node) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    match map.entries().find(|(key, ..)| *key != "<<" && !seen.insert(*key)) {
        Some((key, line, _)) => Err(Problem::new(line, phrase!("syntax.repeated_key", name = key))),
        None => Ok(()),
    }
}
