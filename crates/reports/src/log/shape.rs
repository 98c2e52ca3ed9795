//! Telling a log from content that a command was run to show.

use super::Line;
use super::kind::Kind;
use crate::text::{is_number, starts_with_any};

pub(super) fn is_content(lines: &[Line]) -> bool {
    let texts = || lines.iter().map(|line| &*line.text).filter(|text| !text.is_empty());
    let count = texts().count();
    let share = |fits: fn(&str) -> bool| 100 * texts().filter(|it| fits(it)).count() / count.max(1);
    let (first, last) =
        (texts().next().unwrap_or_default(), texts().next_back().unwrap_or_default());
    let is_json = (matches!(first, "{" | "[")
        || starts_with_any(first, &["{\"", "[{", "[\"", "[["]))
        && last.ends_with(['}', ']']);
    let is_markup = starts_with_any(first, &["<?xml", "<!DOCTYPE", "<!doctype", "<html"]);
    let is_diff = || {
        texts().take(40).any(|text| text.starts_with("@@ -"))
            && share(|text| starts_with_any(text, &["+", "-", " ", "@@", "diff ", "index "])) >= 90
    };
    // Compilers and linters write such lines too.
    let is_calm = || !lines.iter().any(|line| line.kind >= Kind::Summary);
    let has_ending = || lines.iter().any(|line| matches!(line.kind, Kind::Summary | Kind::Exit));
    is_json
        || is_markup
        || is_diff()
        || (share(is_hit) >= 95 && is_calm())
        || (share(|text| text.ends_with(['{', '}', ';'])) >= 50 && !has_ending())
}

/// `path:12:text`, with no column.
fn is_hit(text: &str) -> bool {
    let mut parts = text.splitn(4, ':').skip(1);
    parts.next().is_some_and(is_number) && parts.next().is_some_and(|next| !is_number(next))
}

pub(super) fn is_routine(lines: &[Line]) -> bool {
    let count = |fits: fn(Kind) -> bool| lines.iter().filter(|line| fits(line.kind)).count();
    let routine = count(|kind| matches!(kind, Kind::Pass | Kind::Progress | Kind::Warning));
    4 * routine >= count(|kind| kind != Kind::Blank)
        || lines.iter().rev().take(12).any(|line| line.kind == Kind::Summary)
}
