//! Shows where a failed edit was probably aimed. It only ever advises: no loose match is applied.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::encoding::clip;

const MAX_SHOWN_LINES: usize = 12;
const MAX_LINE_CHARS: usize = 200;
/// Comparing by similarity is slow, so it looks no further.
const MAX_COMPARED_LINES: usize = 20_000;
const MIN_SIMILARITY: f64 = 0.5;

/// Numbered lines of `text`, from just before the first that differs from `wanted`.
pub fn nearest_lines(text: &str, wanted: &str) -> Option<String> {
    let wanted: Vec<&str> = wanted.lines().collect();
    let start = by_shared_lines(text, &wanted).or_else(|| by_similar_line(text, &wanted))?;
    let region = || text.lines().enumerate().skip(start).take(wanted.len());
    // The first line of an edit often begins in mid-line.
    let differs = |((_, line), wanted): ((usize, &str), &&str)| !line.ends_with(wanted);
    let skipped = region().zip(&wanted).position(differs).unwrap_or(0).saturating_sub(2);
    let shown = region().skip(skipped).take(MAX_SHOWN_LINES).map(|(index, line)| {
        let visible = clip(line, MAX_LINE_CHARS).replace('\t', "→").replace(' ', "·");
        format!("{}: {}", index + 1, visible.replace('\r', "␍").replace('\u{A0}', "⍽"))
    });
    Some(shown.collect::<Vec<_>>().join("\n"))
}

/// The start that lines up the most text, indentation aside.
fn by_shared_lines(text: &str, wanted: &[&str]) -> Option<usize> {
    let places: HashMap<&str, usize> = wanted.iter().map(|line| line.trim()).zip(0..).collect();
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if let Some(place) = places.get(line).filter(|_| line.contains(char::is_alphanumeric)) {
            *votes.entry(index.saturating_sub(*place)).or_default() += line.len();
        }
    }
    votes.into_iter().max_by_key(|(start, votes)| (*votes, Reverse(*start))).map(|(start, _)| start)
}

fn by_similar_line(text: &str, wanted: &[&str]) -> Option<usize> {
    let (place, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest = clip(longest, MAX_LINE_CHARS);
    let similarity = |line| strsim::sorensen_dice(clip(line, MAX_LINE_CHARS), longest);
    let scores = text.lines().take(MAX_COMPARED_LINES).map(similarity).enumerate();
    let (index, best) = scores.max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    (best >= MIN_SIMILARITY).then(|| index.saturating_sub(place))
}
