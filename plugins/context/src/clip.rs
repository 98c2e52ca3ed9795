//! Shortening text, with or without a copy of the whole.

use std::sync::Arc;

use services::{Capture, Spill};

/// What the lines about the cut take, with a path in them.
const MARKER_BYTES: usize = 200;

/// The start and end of `text` in about `bytes`, and the file that has all of it.
pub(crate) fn spilled(spill: &Arc<dyn Spill>, text: &str, bytes: usize) -> String {
    let mut capture = Capture::new(spill.clone(), bytes.saturating_sub(MARKER_BYTES));
    capture.write(text.as_bytes());
    let stream = capture.stream();
    match stream.marker() {
        Some(marker) => format!("{}\n{marker}", stream.text.trim_end()),
        None => stream.text,
    }
}

/// The start and end of `text` in about `bytes`.
pub(crate) fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - bytes / 2);
    format!("{} … {}", &text[..head], &text[tail..])
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
