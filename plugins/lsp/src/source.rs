//! A file's text as a server gets it, and places in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::tool::invalid_arguments;
use kernel::world::{Policy, WorldError};
use kernel::{Fault, Result, World};

use crate::protocol::Position;

const MAX_BYTES: usize = 4 << 20;
const MAX_LINES_OFFERED: usize = 10;

#[derive(Clone)]
pub(crate) struct Source {
    pub path: PathBuf,
    /// Without a byte-order mark.
    pub text: Arc<str>,
}

impl Source {
    /// `None` if it is too large.
    pub fn new(path: PathBuf, bytes: &[u8]) -> Option<Self> {
        (bytes.len() <= MAX_BYTES)
            .then(|| Self { path, text: encoding_rs::UTF_8.decode(bytes).0.into() })
    }

    /// Its path has links resolved, so that a server never meets one file under two names.
    pub async fn read(world: &dyn World, policy: &Policy, path: &Path) -> Result<Self> {
        let cannot = |code, why: &dyn std::fmt::Display| {
            Fault::new(code, format!("cannot read \"{}\": {why}", path.display()))
        };
        let content = world.read(policy, path, 0, MAX_BYTES as u64 + 1).await;
        let content = content.map_err(|error| match error {
            WorldError::NotFound => cannot("FS_NOT_FOUND", &error),
            WorldError::Denied { .. } => cannot("FS_SANDBOX_DENIED", &error),
            WorldError::Unavailable(fault) => fault,
            _ => cannot("FS_IO_ERROR", &error),
        })?;
        Self::new(content.path, &content.bytes).ok_or_else(|| {
            cannot("LSP_TOO_LARGE", &format_args!("it is over {} MB", MAX_BYTES >> 20))
                .hint("Use grep.")
        })
    }

    pub fn line(&self, index: usize) -> &str {
        self.text.lines().nth(index).unwrap_or_default()
    }

    /// `line` and `character` count from 1. With a symbol, `character` only chooses among its uses.
    pub fn place(
        &self,
        line: Option<usize>,
        character: Option<usize>,
        symbol: Option<&str>,
    ) -> Result<Position> {
        let (line, character) = (line.and_then(from_one), character.and_then(from_one));
        let Some(symbol) = symbol else {
            let (line, character) = line.zip(character).ok_or_else(|| {
                invalid_arguments("give `line`, and `symbol` or `character`; numbers count from 1")
            })?;
            let text = self.text.lines().nth(line).ok_or_else(|| {
                invalid_arguments(format_args!("the file has {} lines", self.text.lines().count()))
            })?;
            return Ok(Position { line, character: character.min(width(text)) });
        };
        let lines = self.text.lines().enumerate();
        let uses = lines.flat_map(|(line, text)| {
            columns(text, symbol).map(move |character| Position { line, character })
        });
        let uses: Vec<_> = uses.collect();
        let on_line = uses.iter().filter(|at| Some(at.line) == line);
        match (on_line.min_by_key(|at| at.character.abs_diff(character.unwrap_or(0))), &uses[..]) {
            (Some(at), _) | (None, [at]) => Ok(*at),
            (None, []) => Err(invalid_arguments(format_args!("`{symbol}` is not in that file"))),
            (None, _) => {
                let mut lines: Vec<_> = uses.iter().map(|at| at.line + 1).collect();
                lines.dedup();
                lines.sort_by_key(|other| other.abs_diff(line.unwrap_or(0)));
                lines.truncate(MAX_LINES_OFFERED);
                lines.sort_unstable();
                Err(invalid_arguments(format_args!("`line` must be one that has `{symbol}`"))
                    .hint(format!("The nearest are {lines:?}.")))
            }
        }
    }
}

fn from_one(number: usize) -> Option<usize> {
    number.checked_sub(1)
}

fn width(text: &str) -> usize {
    text.encode_utf16().count()
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// Where `symbol` stands as a whole word. Of `shop.total`, that is where `total` starts.
fn columns(line: &str, symbol: &str) -> impl Iterator<Item = usize> {
    let qualifier = symbol.trim_end_matches(|it| !is_in_word(it)).trim_end_matches(is_in_word);
    let (mut counted, mut column) = (0, 0);
    let is_whole = move |&(start, _): &(usize, &str)| {
        !line[..start].ends_with(is_in_word)
            && !line[start + symbol.len()..].starts_with(is_in_word)
    };
    line.match_indices(symbol).filter(is_whole).map(move |(start, _)| {
        column += width(&line[counted..start]);
        counted = start;
        column + width(qualifier)
    })
}
