//! Python's `unittest`, and Django's runner on top of it.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{counted, starts_with_any};

enum Line<'a> {
    Rule,
    Failure(&'a str),
    Ran(u64),
    /// With what is in its brackets.
    Verdict(&'a str),
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Failure(_) => Some(Gist::Failure),
        Line::Ran(_) | Line::Verdict(_) => Some(Gist::Summary),
        Line::Rule => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    match *line.as_bytes().first()? {
        rule @ (b'=' | b'-') => {
            (line.len() == 70 && line.bytes().all(|byte| byte == rule)).then_some(Line::Rule)
        }
        b'R' => counted(line.strip_prefix("Ran ")?)
            .filter(|(_, rest)| starts_with_any(rest, &["test in ", "tests in "]))
            .map(|(ran, _)| Line::Ran(ran)),
        _ => {
            let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
            let verdict = || {
                after(&["OK", "FAILED", "NO TESTS RAN"])
                    .filter(|rest| rest.is_empty() || rest.starts_with(" ("))
            };
            after(&["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "])
                .map(Line::Failure)
                .or_else(|| verdict().map(Line::Verdict))
        }
    }
}

#[derive(Default)]
pub(super) struct Unittest {
    follows_rule: bool,
    ran: Option<u64>,
    /// The role of the lines at the margin.
    role: Option<Role>,
    is_in_traceback: bool,
}

impl Runner for Unittest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        let follows_rule = std::mem::take(&mut self.follows_rule);
        match (recognize(line), self.ran) {
            (Some(Line::Rule), _) => self.follows_rule = true,
            (Some(Line::Failure(title)), _) if follows_rule => {
                tally.build_failed |= title.contains("loader._FailedTest");
                tally.begin(Some(&test_name(title)), line);
                *self = Self::default();
            }
            (Some(Line::Ran(ran)), _) if follows_rule || !tally.is_open() => {
                self.ran = Some(ran);
                tally.close();
            }
            (Some(Line::Verdict(details)), Some(ran)) => {
                tally.refused_empty |= line.starts_with("NO TESTS RAN");
                tally.end_run(Some(counts(ran, details)));
                self.ran = None;
            }
            _ if !tally.is_open() => return false,
            _ => self.add(line, tally),
        }
        true
    }
}

impl Unittest {
    fn add(&mut self, line: &str, tally: &mut Tally) {
        match line {
            "Traceback (most recent call last):" => {
                (self.is_in_traceback, self.role) = (true, Some(Role::Place))
            }
            "Stdout:" | "Stderr:" => self.role = Some(Role::Context),
            _ if self.is_in_traceback && line.starts_with(' ') => {
                if line.starts_with("  File ") {
                    self.role = (!crate::text::is_foreign(line)).then_some(Role::Place);
                }
                if let Some(role) =
                    self.role.filter(|_| !line.trim_matches([' ', '^', '~']).is_empty())
                {
                    tally.add(role, line);
                }
            }
            _ => {
                if std::mem::take(&mut self.is_in_traceback) {
                    self.role = Some(Role::Message);
                }
                tally.add(self.role.unwrap_or(Role::Message), line);
            }
        }
    }
}

/// Python 3.11 and later repeat the method in the brackets of `method (module.Class) (subtest)`.
fn test_name(title: &str) -> String {
    let parts =
        title.split_once(" (").and_then(|(method, rest)| Some((method, rest.split_once(')')?)));
    match parts {
        Some((method, (path, subtest))) if path.ends_with(&format!(".{method}")) => {
            format!("{path}{subtest}")
        }
        Some((method, (path, subtest))) => format!("{path}.{method}{subtest}"),
        None => title.into(),
    }
}

fn counts(ran: u64, details: &str) -> Counts {
    let sum = |keys: &[&str]| {
        let items = details
            .trim_matches([' ', '(', ')'])
            .split(", ")
            .filter_map(|item| item.split_once('='));
        items
            .filter(|(key, _)| keys.contains(key))
            .filter_map(|(_, number)| number.parse().ok())
            .fold(0, u64::saturating_add)
    };
    let (failed, skipped) = (
        sum(&["failures", "errors", "unexpected successes"]),
        sum(&["skipped", "expected failures"]),
    );
    Counts { passed: ran.saturating_sub(failed).saturating_sub(skipped), failed, skipped }
}
