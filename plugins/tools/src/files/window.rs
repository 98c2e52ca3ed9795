//! Picks a range of lines out of text that arrives in pieces, holding only what it will show.

use serde::Serialize;

use super::Limits;
use super::encoding::clip;

/// What a line's number and ending add to it, at most in all but huge files.
const LINE_OVERHEAD: usize = 8;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    pub number: u64,
    pub text: String,
    #[serde(skip)]
    pub is_cut: bool,
}

pub struct Window {
    first: u64,
    limits: Limits,
    lines: Vec<Line>,
    shown_bytes: usize,
    is_full: bool,
    ended_lines: u64,
    /// The start of the line that has not ended yet, if it is in the window.
    partial: String,
    in_line: bool,
}

impl Window {
    pub fn new(first: u64, limits: Limits) -> Self {
        Self {
            first,
            limits,
            lines: Vec::new(),
            shown_bytes: 0,
            is_full: false,
            ended_lines: 0,
            partial: String::new(),
            in_line: false,
        }
    }

    /// Whether further text would only be counted.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn push(&mut self, text: &str) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            if self.is_open() {
                self.extend(&text[start..end]);
                self.show();
            }
            self.ended_lines += 1;
            start = end + 1;
        }
        if self.is_open() {
            self.extend(&text[start..]);
        }
        if !text.is_empty() {
            self.in_line = start < text.len();
        }
    }

    /// The lines to show, and the number of lines in all.
    pub fn finish(mut self) -> (Vec<Line>, u64) {
        if self.in_line {
            self.push("\n");
        }
        (self.lines, self.ended_lines)
    }

    fn is_open(&self) -> bool {
        !self.is_full && self.ended_lines + 1 >= self.first
    }

    fn extend(&mut self, text: &str) {
        // One more for a CR, and another to tell that the line is too long.
        let kept = self.limits.read_max_line_length.get().saturating_add(2);
        self.partial.push_str(clip(text, kept));
        self.partial.truncate(clip(&self.partial, kept).len());
    }

    fn show(&mut self) {
        let whole = self.partial.strip_suffix('\r').unwrap_or(&self.partial);
        let text = clip(whole, self.limits.read_max_line_length.get());
        self.shown_bytes += text.len() + LINE_OVERHEAD;
        // The first line is always shown, or paging could never get past it.
        let fits = self.lines.is_empty() || self.shown_bytes <= self.limits.read_max_bytes.get();
        if fits {
            let (number, is_cut) = (self.ended_lines + 1, text.len() < whole.len());
            self.lines.push(Line { number, text: text.to_owned(), is_cut });
        }
        self.is_full = !fits || self.lines.len() == self.limits.read_limit.get();
        self.partial.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_do_not_depend_on_where_the_text_is_split() {
        let text = "skipped\nабв\r\nабвг\r\n\nab\rcd\nlast";
        let limits = Limits { read_max_line_length: 3.try_into().unwrap(), ..Limits::default() };
        let wanted = [("абв", false), ("абв", true), ("", false), ("ab\r", true), ("las", true)];
        for (split, _) in text.char_indices() {
            let mut window = Window::new(2, limits);
            [&text[..split], &text[split..], ""].into_iter().for_each(|piece| window.push(piece));
            let (lines, total) = window.finish();
            let lines: Vec<_> = lines.iter().map(|line| (&*line.text, line.is_cut)).collect();
            assert_eq!((&lines[..], total), (&wanted[..], 6), "split at {split}");
        }
    }
}
