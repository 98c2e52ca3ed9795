//! The pieces of line matching that runners share.

use std::borrow::Cow;

use crate::Counts;

/// A line as a terminal would leave it: no escape sequences, and only the last of its redrawings.
pub(crate) fn visible(line: &str) -> Cow<'_, str> {
    let line = line.trim_end();
    if memchr::memchr2(0x1b, b'\r', line.as_bytes()).is_none() {
        return line.into();
    }
    let mut pieces = line.split('\x1b');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = match piece.as_bytes().first() {
            Some(b'[') => piece[1..].split_once(|c| matches!(c, '@'..='~')).map(|(_, rest)| rest),
            Some(b']') => piece.split_once('\x07').map(|(_, rest)| rest),
            Some(b'(') => piece.get(2..),
            _ => piece.get(1..),
        };
        text.push_str(rest.unwrap_or_default());
    }
    text.trim_end().rsplit('\r').next().unwrap_or_default().to_owned().into()
}

pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

pub(crate) fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Splits `12 passed` into its number and the rest.
pub(crate) fn counted(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((number.parse().ok()?, rest.strip_prefix(' ')?))
}

/// Reads a list such as `1 failed, 2 passed`. Outcomes that it does not know count as nothing.
pub(crate) fn counts_in(list: &str) -> Counts {
    let items = list.split([',', ';', '|']).filter_map(|item| counted(item.trim()));
    items.map(|(number, outcome)| counts_of(number, outcome)).fold(Counts::default(), Counts::plus)
}

pub(crate) fn counts_of(number: u64, outcome: &str) -> Counts {
    let none = Counts::default();
    match outcome.split(' ').next().unwrap_or_default() {
        "pass" | "passed" | "passing" | "xpassed" => Counts { passed: number, ..none },
        "fail" | "failed" | "failing" | "error" | "errors" | "cancelled" | "timed" | "exec" => {
            Counts { failed: number, ..none }
        }
        "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" => {
            Counts { skipped: number, ..none }
        }
        _ => none,
    }
}

/// The title in `==== title ====`.
pub(crate) fn banner(line: &str, rule: char) -> Option<&str> {
    let inner = line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule);
    inner.strip_prefix(' ')?.strip_suffix(' ')
}

/// Drops the ` (12ms)` after a test's name.
pub(crate) fn without_note(name: &str) -> &str {
    name.rsplit_once(" (").filter(|_| name.ends_with(')')).map_or(name, |(name, _)| name)
}

pub(crate) fn indent(line: &str) -> usize {
    line.bytes().take_while(|byte| *byte == b' ').count()
}

/// A line of a JavaScript or Java stack trace.
pub(crate) fn is_frame(line: &str) -> bool {
    line.starts_with([' ', '\t']) && starts_with_any(line.trim_start(), &["at ", "❯ "])
}

/// Whether a frame is in a runtime or a dependency, where the fix will not be.
pub(crate) fn is_foreign(frame: &str) -> bool {
    let code = [
        "node:",
        "node_modules/",
        "(<anonymous>)",
        "(index ",
        "/lib/python",
        "site-packages/",
        "<frozen ",
        "/rustc/",
        "/.cargo/",
    ];
    contains_any(frame, &code)
        || contains_any(
            frame,
            &["at java.", "at jdk.", "at org.junit.", "at org.apache.maven.", "at org.gradle."],
        )
}

/// A numbered line of source code, or the line that points into one.
pub(crate) fn is_excerpt(line: &str) -> bool {
    line.trim_start_matches(|c: char| c == ' ' || c == '>' || c.is_ascii_digit()).starts_with('|')
}

/// Whether a line says that Python or JavaScript code could not be loaded.
pub(crate) fn is_load_error(line: &str) -> bool {
    let errors =
        ["ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError", "TabError"];
    starts_with_any(line.trim_start_matches(['#', 'E', ' ']), &errors)
        || contains_any(line, &["Cannot find module '", "ERR_MODULE_NOT_FOUND"])
}
