//! The `spec` reporter of `node --test`.

use super::{Gist, Runner, tap};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::without_note;

enum Line<'a> {
    Total(Counts),
    /// The list of failures, after the summary.
    List,
    FileOfNext(&'a str),
    Failed(&'a str),
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Total(_) => Some(Gist::Summary),
        Line::List | Line::FileOfNext(_) | Line::Failed(_) => Some(Gist::Failure),
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    match line.strip_prefix("✖ ") {
        Some("failing tests:") => Some(Line::List),
        Some(name) => Some(Line::Failed(without_note(name))),
        None => line
            .strip_prefix("test at ")
            .map(Line::FileOfNext)
            .or_else(|| tap::total(line.strip_prefix("ℹ ")?).map(Line::Total)),
    }
}

#[derive(Default)]
pub(super) struct Spec {
    totals: Counts,
    is_listing: bool,
    place: String,
}

impl Runner for Spec {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Total(_)) if line.contains("duration_ms") => {
                tally.end_run(Some(std::mem::take(&mut self.totals)))
            }
            Some(Line::Total(counts)) => self.totals = self.totals.plus(counts),
            Some(Line::List) => self.is_listing = true,
            Some(Line::FileOfNext(place)) if self.is_listing => self.place = place.into(),
            Some(Line::Failed(name)) if self.is_listing => {
                let place = std::mem::take(&mut self.place);
                let file = place
                    .rsplitn(3, ':')
                    .last()
                    .filter(|file| !file.is_empty() && !name.ends_with(file));
                tally.begin(
                    Some(&file.map_or(name.into(), |file| format!("{file} > {name}"))),
                    line,
                );
            }
            _ if !self.is_listing => return false,
            // The cause is in what the file printed.
            _ if line == "  'test failed'" => return tally.add(Role::Context, line),
            _ if line.is_empty() || line.starts_with(' ') => return tally.add_thrown(line),
            _ => {
                self.is_listing = false;
                tally.close();
                return false;
            }
        }
        true
    }
}
