//! The best lines that fit a budget, and the gaps between them.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use super::Log;
use super::kind::Kind;
use super::rank::{NEVER, VITAL};

const MAX_LINE_BYTES: usize = 2000;
/// About what the mark of a gap takes.
const GAP_BYTES: usize = 30;
const HOLE_BYTES: usize = 400;
/// A shorter block is not worth a question.
const MIN_DOUBT_BYTES: usize = 200;

/// Displays as the kept lines, with `[… lines 4-90 omitted …]` for each gap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    lines: Vec<Kept>,
    total_lines: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Kept {
    number: u64,
    text: String,
    is_vital: bool,
}

/// A block that was kept only because there was room.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Doubt {
    pub lines: RangeInclusive<u64>,
    pub text: String,
}

impl Excerpt {
    pub(super) fn choose(log: &Log, scores: &[f32], budget: usize) -> Self {
        let lines = &log.lines;
        let is_wanted = |at: &usize| scores[*at] > 0.0 && lines[*at].kind != Kind::Blank;
        let mut best: Vec<usize> = (0..lines.len()).rev().filter(is_wanted).collect();
        best.sort_by(|one, other| scores[*other].total_cmp(&scores[*one]));

        let (mut is_kept, mut spent) = (vec![false; lines.len()], GAP_BYTES);
        let limit = budget + budget / 2;
        for at in best {
            // Blank lines between two kept ones are kept too, being cheaper than a gap.
            let joins = |side: &mut dyn Iterator<Item = usize>| {
                let next = side.take(4).find(|it| lines[*it].kind != Kind::Blank)?;
                let distance = lines[next].number.abs_diff(lines[at].number);
                (is_kept[next] && distance == next.abs_diff(at) as u64).then_some(next)
            };
            let (above, below) = (joins(&mut (0..at).rev()), joins(&mut (at + 1..lines.len())));
            let span = above.map_or(at, |it| it + 1)..below.unwrap_or(at + 1);
            let closed = GAP_BYTES * above.iter().chain(&below).count();
            let total = spent + clipped(&lines[at].text).len() + span.len() + GAP_BYTES - closed;
            if total <= if scores[at] > VITAL { limit } else { budget } {
                is_kept[span].fill(true);
                spent = total;
            }
        }
        let mut start = 0;
        for run in is_kept.chunk_by_mut(|one, next| one == next) {
            let gap = start..start + run.len();
            start = gap.end;
            let bytes: usize = lines[gap.clone()].iter().map(|it| it.text.len() + 1).sum();
            // A small hole in a report costs a `read`, and saves little more than its mark takes.
            let is_hole = bytes < HOLE_BYTES
                && spent + bytes <= limit
                && scores[gap.clone()].iter().all(|score| *score > 0.0);
            if !run[0] && (bytes < GAP_BYTES || is_hole) && !scores[gap].contains(&NEVER) {
                run.fill(true);
                spent += bytes.saturating_sub(GAP_BYTES);
            }
        }
        let kept = (0..lines.len()).filter(|at| is_kept[*at]).map(|at| Kept {
            number: lines[at].number,
            text: clipped(&lines[at].text).into_owned(),
            is_vital: lines[at].kind >= Kind::Place
                || (lines[at].kind != Kind::Blank && scores[at] > VITAL),
        });
        Self { lines: kept.collect(), total_lines: log.total_lines }
    }

    pub fn doubts(&self) -> Vec<Doubt> {
        let together = |one: &Kept, next: &Kept| {
            one.number + 1 == next.number && one.is_vital == next.is_vital
        };
        let blocks = self.lines.chunk_by(together).filter(|block| !block[0].is_vital);
        let doubts = blocks.map(|block| Doubt {
            lines: block[0].number..=block[block.len() - 1].number,
            text: block.iter().flat_map(|line| [&line.text, "\n"]).collect(),
        });
        doubts.filter(|doubt| doubt.text.len() >= MIN_DOUBT_BYTES).collect()
    }

    pub fn omit(&mut self, doubt: &Doubt) {
        self.lines.retain(|line| line.is_vital || !doubt.lines.contains(&line.number));
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |f: &mut fmt::Formatter<'_>, first: u64, last: u64| {
            if first > last {
                Ok(())
            } else {
                writeln!(f, "[… lines {first}-{last} omitted …]")
            }
        };
        let mut next = 1;
        for line in &self.lines {
            gap(f, next, line.number - 1)?;
            writeln!(f, "{}", line.text)?;
            next = line.number + 1;
        }
        gap(f, next, self.total_lines)
    }
}

/// Cuts between words, since half a secret would not be known for one.
fn clipped(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_LINE_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
    let end = start.rfind(|c: char| matches!(c, ' ' | '\t' | ',') || !c.is_ascii()).unwrap_or(0);
    format!("{} [… rest of line omitted …]", &text[..end]).into()
}
