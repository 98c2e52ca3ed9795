//! Mocha's `spec` and `dot` reporters.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{counted, counts_of, is_frame, is_number};

enum Line<'a> {
    /// The summary's first line.
    Passing(Counts),
    Total(Counts),
    Failure(&'a str),
    NoTests,
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Failure(_) => Some(Gist::Failure),
        Line::Passing(_) | Line::Total(_) | Line::NoTests => Some(Gist::Summary),
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    let Some(text) =
        line.strip_prefix("  ").filter(|text| text.starts_with(|c: char| c.is_ascii_digit()))
    else {
        return line.starts_with("Error: No test files found").then_some(Line::NoTests);
    };
    match counted(text) {
        Some((number, outcome)) if outcome.starts_with("passing (") => {
            Some(Line::Passing(counts_of(number, outcome)))
        }
        Some((number, outcome @ ("pending" | "failing"))) => {
            Some(Line::Total(counts_of(number, outcome)))
        }
        _ => text
            .split_once(") ")
            .filter(|(number, _)| is_number(number))
            .map(|(_, title)| Line::Failure(title)),
    }
}

#[derive(Default)]
pub(super) struct Mocha {
    /// How many failures have yet to be described.
    awaited: u64,
    is_in_title: bool,
    is_in_stack: bool,
}

impl Runner for Mocha {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Passing(counts)) => tally.end_run(Some(counts)),
            Some(Line::Total(counts)) => {
                let Some(summary) = tally.summaries.last_mut() else { return false };
                (*summary, self.awaited) = (summary.plus(counts), counts.failed);
            }
            Some(Line::Failure(title)) if self.awaited > 0 => {
                *self = Self {
                    awaited: self.awaited - 1,
                    is_in_title: !title.ends_with(':'),
                    is_in_stack: false,
                };
                tally.begin(Some(title.trim_end_matches(':')), line);
            }
            Some(Line::NoTests) => tally.refuse_empty(),
            _ if !tally.is_open() => return false,
            _ if self.is_in_title => {
                self.is_in_title = !line.is_empty() && !line.ends_with(':');
                if let Some(name) =
                    tally.current().and_then(|case| case.name.as_mut()).filter(|_| !line.is_empty())
                {
                    name.extend([" > ", line.trim_start().trim_end_matches(':')]);
                }
                tally.add(Role::Heading, line);
            }
            _ if (self.is_in_stack && !line.starts_with(' '))
                || crate::leftovers::is_wrapper(line) =>
            {
                tally.close();
                return false;
            }
            _ => {
                self.is_in_stack |= is_frame(line);
                tally.add_thrown(line);
            }
        }
        true
    }
}
