//! The results that Maven's Surefire prints at the end of each module.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::starts_with_any;

enum Line<'a> {
    List,
    Entry(&'a str),
    Summary(Counts),
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Summary(_) => Some(Gist::Summary),
        _ => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    let text =
        ["[INFO] ", "[WARNING] ", "[ERROR] "].iter().find_map(|level| line.strip_prefix(level))?;
    match text {
        "Failures:" | "Errors:" => Some(Line::List),
        "No tests to run." | "Tests are skipped." => Some(Line::Summary(Counts::default())),
        _ if text.starts_with("Tests run: ") && !text.contains("Time elapsed") => {
            let mut numbers =
                text.split(", ").map(|item| item.rsplit(' ').next()?.parse::<u64>().ok());
            let (ran, failures, errors, skipped) =
                (numbers.next()??, numbers.next()??, numbers.next()??, numbers.next()??);
            let failed = failures.saturating_add(errors);
            Some(Line::Summary(Counts {
                passed: ran.saturating_sub(failed).saturating_sub(skipped),
                failed,
                skipped,
            }))
        }
        _ => text.strip_prefix("  ").map(Line::Entry),
    }
}

#[derive(Default)]
pub(super) struct Surefire {
    is_listing: bool,
}

impl Runner for Surefire {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::List) => self.is_listing = true,
            Some(Line::Summary(counts)) => {
                self.is_listing = false;
                tally.end_run(Some(counts));
            }
            // `ShapeTest.oblong:12->helper:30 expected: <12> but was: <7>`
            Some(Line::Entry(entry)) if self.is_listing => {
                let (place, message) = entry.split_once(' ').unwrap_or((entry, ""));
                tally.begin(place.split(':').next(), place);
                tally.add(Role::Message, message);
            }
            _ if starts_with_any(line, &["[INFO]", "[WARNING]"]) => {
                tally.close();
                return false;
            }
            _ => return tally.add_thrown(line),
        }
        true
    }
}
