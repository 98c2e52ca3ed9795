//! Vitest.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{banner, counts_in, without_note};

enum Line<'a> {
    Failed(&'a str),
    Unloadable(&'a str),
    Unhandled,
    Rule,
    Summary(Counts),
    NoTests,
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Failed(_) | Line::Unloadable(_) | Line::Unhandled => Some(Gist::Failure),
        Line::Summary(_) | Line::NoTests => Some(Gist::Summary),
        Line::Rule => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    if let Some(name) = line.strip_prefix(" FAIL  ") {
        let file = name
            .split_once(" [ ")
            .filter(|_| name.ends_with(" ]"))
            .map(|(file, _)| Line::Unloadable(file));
        return file.or_else(|| name.contains(" > ").then_some(Line::Failed(name)));
    }
    if line.starts_with('⎯') {
        let is_unhandled = matches!(
            banner(line, '⎯'),
            Some("Unhandled Error" | "Unhandled Rejection" | "Uncaught Exception")
        );
        return Some(if is_unhandled { Line::Unhandled } else { Line::Rule });
    }
    if let Some(list) = line.strip_prefix("      Tests  ") {
        return Some(Line::Summary(counts_in(without_note(list))));
    }
    line.starts_with("No test files found, exiting").then_some(Line::NoTests)
}

pub(super) struct Vitest;

impl Runner for Vitest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Failed(name)) => tally.begin(Some(name), line),
            Some(Line::Unloadable(file)) => {
                tally.build_failed = true;
                tally.begin(Some(file), line);
            }
            Some(Line::Unhandled) => tally.begin(None, line),
            Some(Line::Rule) => {
                share_message(tally);
                tally.close();
            }
            Some(Line::Summary(counts)) => tally.end_run(Some(counts)),
            Some(Line::NoTests) => tally.refuse_empty(),
            None => return tally.add_thrown(line),
        }
        true
    }
}

/// Tests that fail alike are listed together, above one message.
fn share_message(tally: &mut Tally) {
    let Some(message) = tally
        .current()
        .map(|case| case.lines_of(Role::Message).take(20).collect::<Vec<_>>().join("\n"))
    else {
        return;
    };
    let others = tally.cases.iter_mut().rev().skip(1).take_while(|case| !case.has_message());
    others.for_each(|case| case.lines.push((Role::Message, message.clone())));
}
