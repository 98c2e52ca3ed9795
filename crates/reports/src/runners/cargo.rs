//! `cargo test` and `cargo nextest`.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{contains_any, counted, counts_in, is_number, starts_with_any};

enum Line<'a> {
    Start,
    Passed,
    Failed(&'a str),
    OutputOf(&'a str),
    List,
    Summary(Counts),
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Passed => Some(Gist::Pass),
        Line::Failed(_) | Line::OutputOf(_) | Line::List => Some(Gist::Failure),
        Line::Summary(_) => Some(Gist::Summary),
        Line::Start => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    if let Some(rest) = line.strip_prefix("test ") {
        return match rest.strip_prefix("result: ") {
            Some(result) => Some(Line::Summary(counts_in(result.split_once(". ")?.1))),
            None if rest.ends_with(" ... ok") || rest.ends_with(" ... ignored") => {
                Some(Line::Passed)
            }
            None => rest.strip_suffix(" ... FAILED").map(Line::Failed),
        };
    }
    if let Some(rest) = line.strip_prefix("running ") {
        return matches!(counted(rest)?.1, "test" | "tests").then_some(Line::Start);
    }
    if line == "failures:" || line == "successes:" {
        return Some(Line::List);
    }
    line.strip_prefix("---- ")?.strip_suffix(" stdout ----").map(Line::OutputOf)
}

/// The name without what only some lines add to it, and without a doctest's line number.
fn test_name(name: &str) -> &str {
    let name = name.strip_suffix(" - should panic").unwrap_or(name);
    name.split_once(" (line ").map_or(name, |(name, _)| name)
}

/// How far a failed test's output has come.
#[derive(Default, Clone, Copy)]
enum Stage {
    #[default]
    Prints,
    Panic,
    Backtrace,
}

impl Stage {
    fn add(&mut self, line: &str, tally: &mut Tally) -> bool {
        let text = line.trim_start();
        if text.starts_with("thread '") && contains_any(text, &[" panicked at ", " overflowed "]) {
            *self = Self::Panic;
            return tally.add(Role::Place, line);
        }
        if starts_with_any(
            text,
            &["stack backtrace:", "Stack backtrace:", "note: run with", "note: Some details"],
        ) {
            *self = Self::Backtrace;
        } else if starts_with_any(text, &["Error: ", "error: ", "error[", "note: "]) {
            *self = Self::Panic;
        }
        match self {
            Self::Prints => tally.add(Role::Context, line),
            Self::Panic if crate::text::is_excerpt(line) => tally.add(Role::Context, line),
            Self::Panic => tally.add(Role::Message, line),
            Self::Backtrace if text.starts_with("at ./") => tally.add(Role::Context, line),
            Self::Backtrace => tally.is_open(),
        }
    }
}

#[derive(Default)]
pub(super) struct Libtest {
    /// Above 1 within a run that a failed test's output quotes.
    depth: usize,
    is_listing: bool,
    stage: Stage,
}

impl Runner for Libtest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Start) if tally.is_open() => self.depth += 1,
            Some(Line::Start) => {
                self.finish(tally);
                *self = Self { depth: 1, ..Self::default() };
            }
            Some(Line::Summary(_)) if self.depth > 1 => self.depth -= 1,
            _ if self.depth > 1 => return tally.add(Role::Context, line),
            Some(Line::Summary(counts)) if !tally.is_open() => {
                self.depth = 0;
                tally.end_run(Some(counts));
            }
            _ if self.depth == 0 => return false,
            Some(Line::Passed) if !tally.is_open() => {}
            Some(Line::Failed(name)) if !tally.is_open() => fail(name, line, tally),
            Some(Line::OutputOf(name)) => {
                (self.stage, self.is_listing) = (Stage::Prints, false);
                tally.turn_to(test_name(name));
            }
            Some(Line::List) => {
                self.is_listing = line == "failures:";
                tally.close();
            }
            None if self.is_listing && line.starts_with("    ") => {
                fail(line.trim_start(), line, tally)
            }
            _ => return self.stage.add(line, tally),
        }
        true
    }

    fn has_floor(&self, _: &Tally) -> bool {
        self.depth > 0
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.broke_off |= self.depth > 0;
        tally.end_run(None);
    }
}

fn fail(name: &str, heading: &str, tally: &mut Tally) {
    tally.turn_to(test_name(name));
    tally.fail(heading);
    tally.close();
}

enum Status<'a> {
    Start,
    Failed(&'a str),
    Other,
    Summary(Counts),
}

fn recognize_status(line: &str) -> Option<Status<'_>> {
    let line = line.strip_prefix(' ')?.trim_start();
    if line.starts_with("Starting ") && line.contains(" across ") {
        return Some(Status::Start);
    }
    let (status, rest) = line.split_at(line.bytes().take(16).position(|byte| byte == b'[')?);
    let rest = rest.split_once("s] ")?.1;
    let progress = rest.strip_prefix('(').and_then(|rest| rest.split_once(") "));
    let name = progress.map_or(rest, |(_, name)| name);
    Some(match status.trim_end() {
        "Summary" => Status::Summary(counts_in(rest.split_once(" run: ")?.1)),
        status
            if status
                .split(' ')
                .any(|word| starts_with_any(word, &["FAIL", "SIG", "ABORT", "TIMEOUT", "TMT"])) =>
        {
            Status::Failed(name)
        }
        status
            if status.split(' ').all(|word| {
                is_number(word) || word.bytes().all(|byte| byte.is_ascii_uppercase())
            }) =>
        {
            Status::Other
        }
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct Nextest {
    is_running: bool,
    stage: Stage,
}

impl Runner for Nextest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize_status(line) {
            Some(Status::Start) => {
                self.is_running = true;
                tally.end_run(None);
            }
            Some(Status::Summary(counts)) => {
                self.is_running = false;
                tally.summaries.push(counts);
                tally.refused_empty |= counts.ran() == 0;
                tally.close();
            }
            // A try that is retried counts only if the list after the summary has it too.
            Some(Status::Failed(name)) => {
                self.stage = Stage::Prints;
                tally.turn_to(name);
                if !self.is_running || !line.contains("TRY ") {
                    tally.fail(line);
                }
            }
            Some(Status::Other) if self.is_running => tally.close(),
            _ if line.starts_with("error: test run failed") || line.starts_with('─') => {
                tally.close()
            }
            _ if self.is_running
                && (recognize(line.trim_start()).is_some() || line.ends_with('─')) =>
            {
                self.stage = Stage::Prints
            }
            _ if line.trim_start().starts_with("Cancelling due to") => {}
            _ => return self.stage.add(line, tally),
        }
        true
    }

    fn has_floor(&self, tally: &Tally) -> bool {
        self.is_running || tally.is_open()
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.broke_off |= self.is_running;
    }
}
