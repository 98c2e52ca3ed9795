//! Shortening a long log to what explains its outcome.
//!
//! The [`Sieve`] sees the whole stream once and holds a bounded part of it. `kind` says what each
//! held line is, `rank` how much it matters, and an [`Excerpt`] is the best lines that fit, in their
//! order, with each gap marked. Lines are shown as a terminal would leave them, never reworded.

mod excerpt;
mod kind;
mod rank;
mod shape;
mod sieve;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use self::excerpt::{Doubt, Excerpt};
use self::kind::Kind;
pub use self::sieve::Sieve;

/// What a sieve holds of a stream.
pub struct Log<'a> {
    lines: Vec<Line<'a>>,
    total_lines: u64,
}

struct Line<'a> {
    /// From 1, counting line feeds alone.
    number: u64,
    text: Cow<'a, str>,
    kind: Kind,
}

impl Log<'_> {
    /// Whether it is JSON, a diff, search hits or source code, whatever printed it.
    pub fn is_content(&self) -> bool {
        shape::is_content(&self.lines)
    }

    /// Whether it reads as the log of a build or a test run, rather than as a program's answer.
    pub fn is_routine(&self) -> bool {
        shape::is_routine(&self.lines)
    }

    pub fn reports_failure(&self) -> bool {
        self.lines.iter().any(|line| line.kind.is_failure())
    }

    /// The lines that matter most, in `budget` bytes. Reports of failures may take half as much again.
    pub fn excerpt(&self, budget: usize, has_failed: bool) -> Excerpt {
        Excerpt::choose(self, &rank::scores(&self.lines, has_failed), budget)
    }
}
