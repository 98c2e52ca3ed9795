//! Telling a log from content that a command was run to show.

use super::Line;
use super::kind::{self, Kind};
use crate::text::{is_number, starts_with_any};

const WORK: &str = "Adding Building Checking Cloning Collecting Compiling Configuring Copying \
    Creating Documenting Downloading Extracting Fetching Generating Installing Linking Loading \
    Preparing Processing Pulling Receiving Removing Resolving Running Selecting Setting Testing \
    Uninstalling Unpacking Updating Using Writing";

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
    let is_indented_code = || {
        share(|text| text.starts_with([' ', '\t'])) >= 50
            && share(|text| starts_with_any(text.trim_start(), &["def ", "async def "])) >= 2
            && !texts().any(|text| text.starts_with("Traceback"))
    };
    is_json
        || is_markup
        || is_diff()
        || (share(is_hit) >= 95 && is_calm())
        || ((share(|text| text.ends_with(['{', '}', ';'])) >= 50 || is_indented_code())
            && !has_ending())
}

/// `path:12:text`, with no column.
fn is_hit(text: &str) -> bool {
    let mut parts = text.splitn(4, ':').skip(1);
    parts.next().is_some_and(is_number) && parts.next().is_some_and(|next| !is_number(next))
}

/// In a log any word in -ing tells of progress, but "Marketing" does not make a table a log.
fn may_begin_with_noun(text: &str) -> bool {
    let word = kind::without_tags(text.trim_start()).split([' ', ':']).next().unwrap_or_default();
    word.ends_with("ing") && !WORK.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

pub(super) fn is_routine(lines: &[Line]) -> bool {
    let count = |fits: fn(&Line) -> bool| lines.iter().filter(|line| fits(line)).count();
    let routine = count(|line| match line.kind {
        Kind::Progress => !may_begin_with_noun(&line.text),
        kind => matches!(kind, Kind::Pass | Kind::Warning),
    });
    4 * routine >= count(|line| line.kind != Kind::Blank)
        || lines.iter().rev().take(12).any(|line| line.kind == Kind::Summary)
}
