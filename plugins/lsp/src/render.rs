//! A server's answers as the model reads them: short, bounded, and counted from 1.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use kernel::World;
use kernel::world::Policy;
use serde_json::Value;

use crate::protocol::{Diagnostic, Location, Position, Symbol, path_of};
use crate::source::Source;

pub(crate) const MAX_ITEMS: usize = 100;
const MAX_OUTLINE_ITEMS: usize = 300;
const MAX_BYTES: usize = 16_000;
const MAX_LINE_CHARS: usize = 160;
const MAX_MESSAGE_CHARS: usize = 400;
const MAX_HOVER_CHARS: usize = 4000;

/// As many of `total` items as fit, and a count of the rest.
pub(crate) fn list(items: impl Iterator<Item = String>, total: usize) -> String {
    let mut bytes = 0;
    let fits = |item: &String| {
        bytes += item.len() + 1;
        bytes <= MAX_BYTES
    };
    let mut lines: Vec<_> = items.take_while(fits).collect();
    if lines.len() < total {
        lines.push(format!("({} more not shown)", total - lines.len()));
    }
    lines.join("\n")
}

fn clip(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

fn place(cwd: &Path, path: &Path, at: Position) -> String {
    let path = path.strip_prefix(cwd).unwrap_or(path).display();
    format!("{path}:{}:{}", at.line.saturating_add(1), at.character.saturating_add(1))
}

/// A URI that names no file is shown as it is.
fn file_of(location: &Location) -> PathBuf {
    path_of(&location.uri).unwrap_or_else(|| location.uri.clone().into())
}

/// Those in the workspace come first.
pub(crate) async fn locations(
    world: &dyn World,
    policy: &Policy,
    cwd: &Path,
    locations: &[Location],
) -> String {
    let mut places: Vec<_> = locations.iter().map(|it| (file_of(it), it.range.start)).collect();
    places.sort_by_cached_key(|(path, at)| (!path.starts_with(cwd), path.clone(), *at));
    places.dedup();
    let total = places.len();
    places.truncate(MAX_ITEMS);
    let files = places.chunk_by(|a, b| a.0 == b.0).map(|places| async move {
        let path = &places[0].0;
        let source = match path.is_absolute() {
            true => Source::read(world, policy, path).await.ok(),
            false => None,
        };
        let quoted = places.iter().map(|(_, at)| match &source {
            Some(source) => format!("{}: {}", place(cwd, path, *at), quote(source, *at)),
            None => place(cwd, path, *at),
        });
        quoted.collect::<Vec<_>>()
    });
    let files: Vec<_> = files.collect();
    list(join_all(files).await.into_iter().flatten(), total)
}

fn quote(source: &Source, at: Position) -> String {
    clip(source.line(at.line).trim(), MAX_LINE_CHARS)
}

pub(crate) fn diagnostic(cwd: &Path, source: &Source, diagnostic: &Diagnostic) -> String {
    let (at, kind) =
        (diagnostic.range.start, if diagnostic.is_error() { "error" } else { "warning" });
    let message = diagnostic.message.lines().map(str::trim).collect::<Vec<_>>().join("; ");
    let (place, message) = (place(cwd, &source.path, at), clip(&message, MAX_MESSAGE_CHARS));
    format!("{place}: {kind}: {message}\n    {}", quote(source, at))
}

pub(crate) fn hover(contents: &Value) -> String {
    let parts = contents.as_array().map_or(std::slice::from_ref(contents), Vec::as_slice);
    let texts = parts.iter().filter_map(|part| part.as_str().or(part["value"].as_str()));
    clip(texts.collect::<Vec<_>>().join("\n\n").trim(), MAX_HOVER_CHARS)
}

/// Without what is local to a function.
pub(crate) fn outline(source: &Source, symbols: Vec<Symbol>) -> String {
    fn flatten(mut symbols: Vec<Symbol>, depth: usize, rows: &mut Vec<(usize, Symbol)>) {
        symbols.sort_by_key(Symbol::start);
        for mut symbol in symbols {
            let members = symbol.children.take().filter(|_| !symbol.is_callable());
            rows.push((depth, symbol));
            flatten(members.unwrap_or_default(), depth + 1, rows);
        }
    }
    let mut rows = Vec::new();
    flatten(symbols, 0, &mut rows);
    let lines = rows.iter().take(MAX_OUTLINE_ITEMS).map(|(depth, symbol)| {
        let (indent, at) = ("  ".repeat(*depth), symbol.start());
        format!("{indent}{}: {}: {}", at.line.saturating_add(1), named(symbol), quote(source, at))
    });
    list(lines, rows.len())
}

fn named(symbol: &Symbol) -> String {
    let name = match symbol.container_name.as_deref().filter(|name| !name.is_empty()) {
        Some(container) => format!("{} in {container}", symbol.name),
        None => symbol.name.clone(),
    };
    format!("{} {}", symbol.kind(), clip(&name, MAX_LINE_CHARS))
}

/// Servers match loosely, so the very name comes first.
pub(crate) fn matches(cwd: &Path, query: &str, mut symbols: Vec<Symbol>) -> String {
    symbols.sort_by_key(|symbol| (symbol.name != query, !symbol.name.contains(query)));
    let mut seen = HashSet::new();
    let lines = symbols.iter().filter_map(|symbol| {
        let place = place(cwd, &file_of(symbol.location.as_ref()?), symbol.start());
        Some(format!("{place}: {}", named(symbol)))
    });
    let lines: Vec<_> = lines.filter(|line| seen.insert(line.clone())).collect();
    let total = lines.len();
    list(lines.into_iter().take(MAX_ITEMS), total)
}
