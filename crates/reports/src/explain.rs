//! Choosing the lines that a model needs to fix what failed.

use crate::tally::{Case, Role};

const MAX_BYTES: usize = 3000;
const MAX_LINE_BYTES: usize = 300;
const MAX_CASES: usize = 6;
const MAX_CONTEXT_LINES: usize = 12;

pub(crate) fn failures(cases: &[Case]) -> String {
    let (shown, others) = cases.split_at(cases.len().min(MAX_CASES));
    let mut parts: Vec<_> = shown
        .iter()
        .map(|case| excerpt(case, MAX_BYTES / shown.len()))
        .filter(|part| !part.is_empty())
        .collect();
    if !others.is_empty() {
        parts.push(format!("… and {} more", others.len()));
    }
    parts.join("\n\n")
}

/// The lines that fit, by their role, in their own order.
fn excerpt(case: &Case, mut room: usize) -> String {
    let lines: Vec<_> = case
        .lines
        .iter()
        .map(|(role, line)| (*role, &line[..line.floor_char_boundary(MAX_LINE_BYTES)]))
        .collect();
    let of = |role| (0..lines.len()).filter(|at| lines[*at].0 == role).collect::<Vec<_>>();
    let (mut opening, places, context) = (of(Role::Message), of(Role::Place), of(Role::Context));
    // A long message must leave room for its place. Its end matters as much as its start, and
    // most in output that has no heading.
    let mut rest = opening.split_off(opening.len().min(4));
    let ending =
        rest.split_off(rest.len().saturating_sub(if case.name.is_none() { 12 } else { 2 }));
    let (near, far) = places.split_at(places.len().min(4));
    let last_context = context.iter().rev().take(MAX_CONTEXT_LINES);

    let heading = of(Role::Heading);
    let mut chosen = Vec::new();
    for &at in heading
        .iter()
        .chain(&opening)
        .chain(near)
        .chain(ending.iter().rev())
        .chain(&rest)
        .chain(far.iter().rev())
        .chain(last_context)
    {
        if let Some(left) = room.checked_sub(lines[at].1.len() + 1) {
            room = left;
            chosen.push(at);
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|at| lines[at].1).collect::<Vec<_>>().join("\n")
}
