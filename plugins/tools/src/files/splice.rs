//! Finds text whatever a file's line endings are, and replaces it in the original bytes.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

/// A file's bytes, and a view of them in which every line ends in LF.
pub struct Lines<'a> {
    original: &'a [u8],
    text: Cow<'a, [u8]>,
    /// The offsets in `text` of the line feeds that lost a CR.
    crlf: Vec<usize>,
}

/// The part of a match that really changes. Context that the model repeated is left alone.
pub struct Replacement<'a> {
    /// Counted from the start of the match.
    pub removed: Range<usize>,
    pub inserted: &'a [u8],
}

impl<'a> Replacement<'a> {
    pub fn new(old: &[u8], new: &'a [u8]) -> Self {
        let same = |(old, new): &(&u8, &u8)| old == new;
        let head = old.iter().zip(new).take_while(same).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(same).count();
        Self { removed: head..old.len() - tail, inserted: &new[head..new.len() - tail] }
    }
}

impl<'a> Lines<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let crlf: Vec<usize> =
            original.find_iter("\r\n").enumerate().map(|(lost, at)| at - lost).collect();
        let text =
            if crlf.is_empty() { original.into() } else { original.replace("\r\n", "\n").into() };
        Self { original, text, crlf }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// `matches` are offsets in [`Lines::text`], in order and not overlapping.
    pub fn splice(&self, matches: &[usize], replacement: &Replacement<'_>) -> Vec<u8> {
        let Replacement { removed, inserted } = replacement;
        let line_feeds: Vec<usize> =
            if self.crlf.is_empty() { Vec::new() } else { self.text.find_iter("\n").collect() };
        let mut spliced = Vec::with_capacity(self.original.len() + inserted.len());
        let mut copied = 0;
        for at in matches {
            let (start, end) = (at + removed.start, at + removed.end);
            spliced.extend_from_slice(&self.original[copied..self.original_offset(start)]);
            copied = self.original_offset(end);

            // Each new line ends as the one that it replaces, and any more as the last of those.
            let [first, last] =
                [start, end].map(|offset| line_feeds.partition_point(|at| *at < offset));
            for (index, line) in inserted.lines_with_terminator().enumerate() {
                let replaced = line_feeds.get((first + index).min(last)).or(line_feeds.last());
                match line.strip_suffix(b"\n") {
                    Some(line)
                        if replaced.is_some_and(|at| self.crlf.binary_search(at).is_ok()) =>
                    {
                        spliced.extend(line.iter().chain(b"\r\n"));
                    }
                    _ => spliced.extend_from_slice(line),
                }
            }
        }
        spliced.extend_from_slice(&self.original[copied..]);
        spliced
    }

    fn original_offset(&self, offset: usize) -> usize {
        offset + self.crlf.partition_point(|at| *at < offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(file: &str, old: &str, new: &str) -> String {
        let lines = Lines::new(file.as_bytes());
        let matches: Vec<usize> = lines.text().find_iter(old).collect();
        let replacement = Replacement::new(old.as_bytes(), new.as_bytes());
        String::from_utf8(lines.splice(&matches, &replacement)).unwrap()
    }

    #[test]
    fn new_lines_take_the_local_ending() {
        for (file, old, new, wanted) in [
            ("a\r\nb\nc\r\n", "a\nb\nc", "x\ny\nz", "x\r\ny\nz\r\n"),
            ("a\nb\r\nc\n", "b", "b\nnew", "a\nb\r\nnew\r\nc\n"),
            ("a\r\nb\nc\r\n", "a\nb\nc", "a\nc", "a\r\nc\r\n"),
            ("a\r\nb", "b", "b\nc\n", "a\r\nb\r\nc\r\n"),
            ("a\r\nb\r\n", "\nb", "", "a\r\n"),
            ("a\na\r\n", "a", "1\n2", "1\n2\n1\r\n2\r\n"),
            ("a\rb\r\r\n", "b", "é", "a\ré\r\r\n"),
        ] {
            assert_eq!(replace(file, old, new), wanted, "{file:?}: {old:?} to {new:?}");
        }
    }

    #[test]
    fn a_crlf_file_changes_as_its_lf_twin_does() {
        let mut words = vec![String::new()];
        for index in 0..40 {
            words.extend(["é", "è", "\n"].map(|letter| words[index].clone() + letter));
        }
        let crlf = |text: &str| text.replace('\n', "\r\n");
        for file in words.iter().filter(|file| file.contains('\n')) {
            for (old, new) in
                words[1..13].iter().flat_map(|old| words[..13].iter().map(move |new| (old, new)))
            {
                assert_eq!(replace(&crlf(file), old, new), crlf(&file.replace(old, new)));
            }
        }
    }
}
