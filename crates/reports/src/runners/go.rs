//! `go test`, which lists and so counts passing tests only with `-v`.

use std::collections::HashSet;

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{contains_any, counts_of, starts_with_any, without_note};

enum Line<'a> {
    OutputOf(&'a str),
    Result(Counts, &'a str),
    /// The last line of a test binary.
    End,
    Package {
        name: &'a str,
        failed: bool,
        is_empty: bool,
    },
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Result(counts, _) => Some(Gist::of_test(counts)),
        Line::Package { failed: true, .. } => Some(Gist::Failure),
        Line::OutputOf(_) | Line::Package { .. } => Some(Gist::Pass),
        _ => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    if let Some(rest) = line.strip_prefix("=== ") {
        return starts_with_any(rest, &["RUN ", "CONT ", "NAME ", "PAUSE "])
            .then(|| Line::OutputOf(rest.rsplit(' ').next().unwrap_or(rest)));
    }
    if let Some(rest) = line.trim_ascii_start().strip_prefix("--- ") {
        let (outcome, name) = rest
            .split_once(": ")
            .filter(|(outcome, _)| matches!(*outcome, "PASS" | "FAIL" | "SKIP"))?;
        return line
            .ends_with("s)")
            .then(|| Line::Result(counts_of(1, &outcome.to_lowercase()), without_note(name)));
    }
    if line == "PASS" || line == "FAIL" {
        return Some(Line::End);
    }
    let rest = ["ok  \t", "FAIL\t", "?   \t"].iter().find_map(|start| line.strip_prefix(start))?;
    let name = rest.split([' ', '\t']).next()?;
    Some(Line::Package {
        name,
        failed: line.starts_with('F'),
        is_empty: contains_any(rest, &["[no test files]", "[no tests to run]"]),
    })
}

/// One package's run.
#[derive(Default)]
pub(super) struct Go {
    first_case: usize,
    counts: Counts,
    is_verbose: bool,
    is_running: bool,
    is_panicking: bool,
}

impl Runner for Go {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::OutputOf(name)) => {
                (self.is_verbose, self.is_running) = (true, true);
                tally.turn_to(name);
            }
            Some(Line::Result(counts, name)) => {
                (self.counts, self.is_running) = (self.counts.plus(counts), true);
                tally.turn_to(name);
                if counts.failed > 0 { tally.fail(line) } else { tally.close() }
            }
            Some(Line::End) if self.is_running => {
                self.is_running = false;
                tally.close();
            }
            Some(Line::Package { name, failed, is_empty }) => {
                self.end_package(name, failed, is_empty, tally);
                let has_built = !contains_any(line, &["[build failed]", "[setup failed]"]);
                tally.build_failed |= !has_built;
            }
            _ if !tally.is_open() => return false,
            _ if starts_with_any(line, &["panic: ", "fatal error: "]) => {
                self.is_panicking = true;
                tally.fail("");
                tally.add(Role::Message, line);
            }
            _ if self.is_panicking
                && (!line.starts_with('\t')
                    || contains_any(line, &["/src/runtime/", "/src/testing/"])) => {}
            _ if self.is_panicking => return tally.add(Role::Place, line),
            _ => {
                return tally.add(
                    if line.starts_with("    ") { Role::Message } else { Role::Context },
                    line,
                );
            }
        }
        true
    }

    fn has_floor(&self, _: &Tally) -> bool {
        self.is_running
    }
}

impl Go {
    fn end_package(&mut self, package: &str, failed: bool, is_empty: bool, tally: &mut Tally) {
        tally.end_run((self.is_verbose || is_empty).then_some(self.counts));
        tally.passed_uncounted |= !(failed || self.is_verbose || is_empty);
        let mut cases = tally.cases.split_off(self.first_case);
        cases.retain(|case| case.failed && failed);
        tally.broke_off |= failed && cases.is_empty();
        let parents: HashSet<String> = cases
            .iter()
            .filter_map(|case| Some(case.name.as_ref()?.rsplit_once('/')?.0.into()))
            .collect();
        cases.retain(|case| {
            case.has_message() || !case.name.as_ref().is_some_and(|name| parents.contains(name))
        });
        for name in cases.iter_mut().filter_map(|case| case.name.as_mut()) {
            *name = format!("{package}.{name}");
        }
        tally.cases.append(&mut cases);
        *self = Self { first_case: tally.cases.len(), ..Self::default() };
    }
}
