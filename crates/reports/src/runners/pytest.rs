//! pytest, at any verbosity.

use std::collections::HashMap;

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{banner, counted, counts_in, is_number, starts_with_any};

enum Line<'a> {
    Start,
    Section(Section),
    /// The heading of one failure's details.
    Details(&'a str),
    Captured,
    Summary(Counts),
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Section {
    #[default]
    Other,
    Failures,
    List,
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Details(_) => Some(Gist::Failure),
        Line::Summary(_) => Some(Gist::Summary),
        _ => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    match *line.as_bytes().first()? {
        b'=' => Some(match banner(line, '=')? {
            "test session starts" => Line::Start,
            "FAILURES" | "ERRORS" => Line::Section(Section::Failures),
            "short test summary info" => Line::Section(Section::List),
            title => summary(title).unwrap_or(Line::Section(Section::Other)),
        }),
        b'_' => banner(line, '_').filter(|title| !title.starts_with("_ ")).map(Line::Details),
        b'-' => banner(line, '-')?.starts_with("Captured ").then_some(Line::Captured),
        b'0'..=b'9' | b'n' => summary(line),
        _ => None,
    }
}

fn summary(line: &str) -> Option<Line<'_>> {
    let (list, time) = line.rsplit_once(" in ")?;
    time.split(' ').next()?.trim_end_matches('s').parse::<f64>().ok()?;
    let outcomes =
        ["passed", "failed", "error", "skipped", "deselected", "xfailed", "xpassed", "warning"];
    let is_summary = list == "no tests ran" || starts_with_any(counted(list)?.1, &outcomes);
    is_summary.then(|| Line::Summary(counts_in(list)))
}

#[derive(Default)]
pub(super) struct Pytest {
    is_running: bool,
    /// Sessions that a failed test's output quotes.
    quoted: usize,
    section: Section,
    is_captured: bool,
    /// Details that have yet to get their full name from the list, by their short one.
    unnamed: HashMap<String, Vec<usize>>,
}

impl Runner for Pytest {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Start) if tally.is_open() => self.quoted += 1,
            Some(Line::Summary(_)) if self.quoted > 0 => self.quoted -= 1,
            _ if self.quoted > 0 => {}
            Some(Line::Start) => self.is_running = true,
            Some(Line::Summary(counts)) => {
                tally.refused_empty |= counts == Counts::default();
                tally.end_run(Some(counts));
                *self = Self::default();
            }
            Some(Line::Section(section)) if self.is_running || section != Section::Other => {
                (self.is_running, self.section) = (true, section);
                tally.close();
            }
            Some(Line::Details(title)) if self.section == Section::Failures => {
                self.begin(title, line, tally)
            }
            Some(Line::Captured) if tally.is_open() => self.is_captured = true,
            _ if self.section == Section::List => return self.name(line, tally).is_some(),
            _ if !tally.is_open() => return false,
            _ if self.is_captured => return tally.add(Role::Context, line),
            _ if line.starts_with("E ") || line.starts_with("[XPASS") => {
                return tally.add(Role::Message, line);
            }
            _ if line.starts_with('>') || is_place(line) => return tally.add_frame(line),
            _ => return tally.add(Role::Context, line),
        }
        true
    }

    fn has_floor(&self, _: &Tally) -> bool {
        self.is_running
    }

    fn finish(&mut self, tally: &mut Tally) {
        // `-qq` prints no summary after its list.
        tally.broke_off |= self.is_running && self.section != Section::List;
    }
}

impl Pytest {
    fn begin(&mut self, title: &str, line: &str, tally: &mut Tally) {
        tally.build_failed |= title.starts_with("ERROR collecting ");
        let phases = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting "];
        let name = phases.iter().find_map(|phase| title.strip_prefix(phase)).unwrap_or(title);
        self.unnamed.entry(name.into()).or_default().insert(0, tally.cases.len());
        self.is_captured = false;
        tally.begin(Some(name), line);
    }

    /// Reads `FAILED file::Class::test[id] - message`.
    fn name(&mut self, line: &str, tally: &mut Tally) -> Option<()> {
        let entry = line.strip_prefix("FAILED ").or_else(|| line.strip_prefix("ERROR "))?;
        let is_whole = |id: &str| !id.contains('[') || id.ends_with(']');
        let end = entry
            .match_indices(" - ")
            .take(16)
            .map(|(at, _)| at)
            .find(|at| is_whole(&entry[..*at]));
        let (id, message) = entry.split_at(end.unwrap_or(entry.len()));
        let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
        let short =
            path.split_once("::").map_or(path, |(_, test)| test).replace("::", ".") + parameters;
        match self
            .unnamed
            .get_mut(&short)
            .and_then(Vec::pop)
            .and_then(|index| tally.cases.get_mut(index))
        {
            Some(case) => {
                case.name = Some(id.into());
                if !case.has_message() && !message.is_empty() {
                    case.lines.push((Role::Message, line.into()));
                }
            }
            None => {
                tally.begin(Some(id), "");
                tally.add(if message.is_empty() { Role::Heading } else { Role::Message }, line);
                tally.close();
            }
        }
        Some(())
    }
}

/// `shape.py:12: AssertionError`
fn is_place(line: &str) -> bool {
    line.split_once(".py:").is_some_and(|(path, rest)| {
        !path.contains(" = ") && rest.split(':').next().is_some_and(is_number)
    })
}
