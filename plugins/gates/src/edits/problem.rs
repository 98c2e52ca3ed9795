//! Problems at a line of a file: telling new ones from old, and wording a few of them.

use std::collections::HashMap;
use std::path::Path;

use super::Finding;
use super::edit::Written;
use crate::gate::Concern;
use crate::phrase::{Phrase, phrase};

const MAX_SHOWN: usize = 3;
const MAX_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Problem {
    pub(super) line: usize,
    /// It names no line, so it stays the same when lines move.
    pub(super) text: Phrase,
}

impl Problem {
    pub(super) fn new(line: usize, text: impl Into<Phrase>) -> Self {
        Self { line, text: text.into() }
    }
}

/// What `lint` finds in the new text and not in the old, which is read only if that could matter.
pub(super) fn introduced(file: Written, lint: impl Fn(&str) -> Vec<Problem>) -> Vec<Problem> {
    let mut problems = lint(file.new);
    if let Some(old) = file.old.filter(|_| !problems.is_empty()) {
        let mut known = HashMap::<_, usize>::new();
        lint(old).into_iter().for_each(|problem| *known.entry(problem.text).or_default() += 1);
        problems.retain(|problem| {
            let left = known.get_mut(&problem.text).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_none()
        });
    }
    problems
}

/// The problems that `find` sees in `files`, as one finding.
pub(super) fn in_files<'a>(
    code: &'static str,
    files: impl Iterator<Item = Written<'a>>,
    find: impl Fn(Written) -> Vec<Problem>,
) -> Option<Finding> {
    let placed = |path: &Path, Problem { line, text }| {
        let topic = format!("{} {text}", path.display());
        (topic, phrase!("edits.at", path = path.display(), line = line, text = text))
    };
    let problems =
        files.flat_map(|file| find(file).into_iter().map(move |it| placed(file.path, it)));
    let (topics, lines): (Vec<_>, Vec<_>) = problems.unzip();
    Some(Finding { topic: topics.concat(), concern: Concern::new(code, summary(&lines)?) })
}

/// The first few, and how many more there are.
pub(super) fn summary<'a, T>(items: &'a [T]) -> Option<Phrase>
where
    &'a T: Into<Phrase>,
{
    let shown = || Phrase::first_of(MAX_SHOWN, items.iter().map(Into::into)).clipped(MAX_CHARS);
    (!items.is_empty()).then(shown)
}

/// Turns offsets into line numbers.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub(super) fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}
