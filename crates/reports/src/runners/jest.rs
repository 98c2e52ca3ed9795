//! Jest.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::Tally;
use crate::text::{counts_in, starts_with_any, without_note};

enum Line<'a> {
    FailedFile(&'a str),
    Heading(&'a str),
    Summary(Counts),
    NoTests,
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::FailedFile(_) | Line::Heading(_) => Some(Gist::Failure),
        Line::Summary(_) | Line::NoTests => Some(Gist::Summary),
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    // With colours the word is padded.
    if let Some(file) = line.strip_prefix("FAIL ").or_else(|| line.strip_prefix(" FAIL  ")) {
        return Some(Line::FailedFile(without_note(file)));
    }
    if let Some(list) = line.strip_prefix("Tests: ") {
        return list.ends_with(" total").then(|| Line::Summary(counts_in(list)));
    }
    line.strip_prefix("  ● ")
        .map(Line::Heading)
        .or_else(|| line.starts_with("No tests found, exiting").then_some(Line::NoTests))
}

#[derive(Default)]
pub(super) struct Jest {
    file: Option<String>,
}

impl Runner for Jest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match (recognize(line), &self.file) {
            // Others print such lines too, so it is only noted.
            (Some(Line::FailedFile(file)), _) => {
                self.file = Some(file.into());
                tally.close();
                return false;
            }
            (Some(Line::Heading("Console")), _) => tally.close(),
            (Some(Line::Heading("Test suite failed to run")), Some(file)) => {
                tally.build_failed = true;
                tally.begin(Some(file), &format!("FAIL {file}\n{line}"));
            }
            (Some(Line::Heading(name)), Some(file)) => {
                tally.begin(Some(&format!("{file} › {name}")), line)
            }
            (Some(Line::Summary(counts)), _) => {
                self.file = None;
                tally.end_run(Some(counts));
            }
            (Some(Line::NoTests), _) => tally.refuse_empty(),
            _ if line.is_empty() || line.starts_with("    ") => return tally.add_thrown(line),
            _ => {
                if starts_with_any(line, &["PASS ", " PASS "]) {
                    self.file = None;
                }
                tally.close();
                return false;
            }
        }
        true
    }
}
