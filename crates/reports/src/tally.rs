//! What one runner has said so far: its summaries, and each failure with its lines.

use std::collections::HashMap;

use crate::{Counts, text};

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) summaries: Vec<Counts>,
    pub(crate) cases: Vec<Case>,
    pub(crate) build_failed: bool,
    /// Tests passed, but the runner did not say how many.
    pub(crate) passed_uncounted: bool,
    /// It found no tests, and exits with an error for that.
    pub(crate) refused_empty: bool,
    /// A run broke off, or failed outside any test.
    pub(crate) broke_off: bool,
    by_name: HashMap<String, usize>,
    open: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Case {
    pub(crate) name: Option<String>,
    pub(crate) lines: Vec<(Role, String)>,
    /// Some runners print a test's lines before its result.
    pub(crate) failed: bool,
}

/// In the order in which lines get room in an explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Heading,
    /// What went wrong. Only these lines make the fingerprint.
    Message,
    Place,
    Context,
}

impl Case {
    pub(crate) fn lines_of(&self, wanted: Role) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(move |(role, _)| *role == wanted).map(|(_, line)| line.as_str())
    }

    pub(crate) fn has_message(&self) -> bool {
        self.lines_of(Role::Message).next().is_some()
    }
}

impl Tally {
    /// Begins a failure, which takes the lines that follow.
    pub(crate) fn begin(&mut self, name: Option<&str>, heading: &str) {
        self.open = Some(self.cases.len());
        self.cases.push(Case { name: name.map(Into::into), ..Case::default() });
        self.fail(heading);
    }

    /// Turns to a test whose lines come in several places.
    pub(crate) fn turn_to(&mut self, name: &str) {
        let index = *self.by_name.entry(name.into()).or_insert(self.cases.len());
        if index == self.cases.len() {
            self.cases.push(Case { name: Some(name.into()), ..Case::default() });
        }
        self.open = Some(index);
    }

    pub(crate) fn fail(&mut self, heading: &str) {
        if let Some(case) = self.current().filter(|case| !case.failed) {
            case.failed = true;
            case.lines.splice(..0, (!heading.is_empty()).then(|| (Role::Heading, heading.into())));
        }
    }

    pub(crate) fn current(&mut self) -> Option<&mut Case> {
        self.cases.get_mut(self.open?)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(crate) fn close(&mut self) {
        self.open = None;
    }

    /// From here on a name that was seen before is another test's.
    pub(crate) fn end_run(&mut self, counts: Option<Counts>) {
        self.summaries.extend(counts);
        self.by_name = HashMap::new();
        self.close();
    }

    pub(crate) fn refuse_empty(&mut self) {
        self.refused_empty = true;
        self.end_run(Some(Counts::default()));
    }

    /// Returns whether a case was open to take it.
    pub(crate) fn add(&mut self, role: Role, line: &str) -> bool {
        if let Some(case) = self.current().filter(|_| !line.trim_start().is_empty()) {
            case.lines.push((role, line.into()));
        }
        self.is_open()
    }

    pub(crate) fn add_frame(&mut self, frame: &str) -> bool {
        if text::is_foreign(frame) { self.is_open() } else { self.add(Role::Place, frame) }
    }

    /// Adds a line of a JavaScript or Java error: its message, an excerpt, or its stack.
    pub(crate) fn add_thrown(&mut self, line: &str) -> bool {
        match line {
            _ if !self.is_open() => false,
            _ if text::is_frame(line) => self.add_frame(line),
            _ if text::is_excerpt(line) => self.add(Role::Context, line),
            _ => self.add(Role::Message, line),
        }
    }
}
