//! The body of a private key, line by line.
//!
//! Lines are masked one by one, so their numbers, indents and escapes stay as they are. Either
//! of the armour lines is enough, because output may begin or end in the middle of a key.

use std::ops::Range;

use super::words::{has, looks_random};

const ARMOUR: &str = "PRIVATE KEY";
const MIN_LINE_BYTES: usize = 16;

/// Among lines this short, code that mentions the armour would be mistaken for a key.
const MIN_FULL_LINE_BYTES: usize = 40;

/// Room between two lines for a file's name and a line number, or for a key's headers.
const MAX_GAP_BYTES: usize = 256;

pub(super) fn key_lines(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut lines) = (text.as_bytes(), Vec::new());
    for at in memchr::memmem::find_iter(bytes, ARMOUR) {
        let before = &text[text.floor_char_boundary(at.saturating_sub(32))..at];
        let Some((_, heading)) = before.rsplit_once("-----") else { continue };
        let opening = at - heading.len() - "-----".len();
        if heading.starts_with("BEGIN") {
            let closing = text[at..].bytes().take(32).position(|byte| byte == b'-');
            let Some(closing) = closing else { continue };
            lines.extend(body(text, at + closing + 1..text.len()));
        } else if heading.starts_with("END") {
            lines.extend(body(text, (0..opening).rev()));
        }
    }
    lines
}

/// The lines of base64 that are met along `positions`, up to the next armour.
fn body(text: &str, positions: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_base64 = |at: usize| {
        let is_escaped = at > 0 && bytes[at - 1] == b'\\' && bytes[at] != b'/';
        (bytes[at].is_ascii_alphanumeric() || b"+/=".contains(&bytes[at])) && !is_escaped
    };
    let mut positions = positions.skip_while(|at| bytes.get(*at) == Some(&b'-'));
    let (mut lines, mut gap) = (Vec::new(), 0);
    let mut word: Option<Range<usize>> = None;
    loop {
        let next = positions.next();
        if let Some(at) = next.filter(|at| is_base64(*at)) {
            word = Some(word.map_or(at..at + 1, |it| it.start.min(at)..it.end.max(at + 1)));
            continue;
        }
        match word.take() {
            Some(line) if is_line(&text[line.clone()]) => {
                lines.push(line);
                gap = 0;
            }
            other => gap += 1 + other.map_or(0, |word| word.len()),
        }
        if gap > MAX_GAP_BYTES || next.is_none_or(|at| bytes[at..].starts_with(b"-----")) {
            break;
        }
    }
    let is_full = |line: &Range<usize>| {
        line.len() >= MIN_FULL_LINE_BYTES && looks_random(&text[line.clone()])
    };
    if lines.iter().any(is_full) { lines } else { Vec::new() }
}

fn is_line(word: &str) -> bool {
    word.len() >= MIN_LINE_BYTES
        && has(word, u8::is_ascii_uppercase)
        && (word.len() >= MIN_FULL_LINE_BYTES || word.ends_with('=') || looks_random(word))
}
