//! The Test Anything Protocol, as `node --test`, tape and bats write it.

use super::{Gist, Runner};
use crate::Counts;
use crate::tally::{Role, Tally};
use crate::text::{counts_of, indent, is_number, starts_with_any};

enum Line<'a> {
    Version,
    Plan,
    Subtest(&'a str),
    Point(Counts, &'a str),
    /// One line of a summary.
    Total(Counts),
    BailOut,
}

pub(super) fn gist(line: &str) -> Option<Gist> {
    match recognize(line)? {
        Line::Subtest(_) => Some(Gist::Pass),
        Line::Point(counts, _) => Some(Gist::of_test(counts)),
        Line::Total(_) => Some(Gist::Summary),
        Line::BailOut => Some(Gist::Failure),
        Line::Version | Line::Plan => None,
    }
}

fn recognize(line: &str) -> Option<Line<'_>> {
    let line = line.trim_ascii_start();
    match *line.as_bytes().first()? {
        b'T' => line.starts_with("TAP version ").then_some(Line::Version),
        b'B' => line.starts_with("Bail out!").then_some(Line::BailOut),
        b'1' => is_number(line.strip_prefix("1..")?.split(' ').next()?).then_some(Line::Plan),
        b'#' => line
            .strip_prefix("# Subtest: ")
            .map(Line::Subtest)
            .or_else(|| total(line.strip_prefix("# ")?).map(Line::Total)),
        _ => {
            let rest = line.strip_prefix("not ").unwrap_or(line).strip_prefix("ok ")?;
            let (number, title) = rest.split_once(' ').unwrap_or((rest, ""));
            let (name, directive) = title
                .split_once("# ")
                .filter(|(name, _)| !name.ends_with('\\'))
                .unwrap_or((title, ""));
            let is_skipped = starts_with_any(&directive.to_ascii_lowercase(), &["skip", "todo"]);
            let outcome = match line.starts_with("ok") {
                _ if is_skipped => "skip",
                true => "pass",
                false => "fail",
            };
            let name =
                if name.is_empty() { number } else { name.trim_start_matches("- ").trim_end() };
            is_number(number).then(|| Line::Point(counts_of(1, outcome), name))
        }
    }
}

/// Reads `pass 3`, a line of the summary that `node --test` ends with in any format.
pub(super) fn total(text: &str) -> Option<Counts> {
    let (key, value) = text.split_once(' ')?;
    let keys =
        ["tests", "suites", "pass", "fail", "cancelled", "skip", "skipped", "todo", "duration_ms"];
    let number =
        keys.contains(&key).then(|| value.trim_start().split('.').next()?.parse().ok())??;
    Some(counts_of(number, key))
}

#[derive(Default)]
pub(super) struct Tap {
    /// A version or a plan was seen, so the points are no chance resemblance.
    is_declared: bool,
    has_plan: bool,
    points: Counts,
    totals: Option<Counts>,
    /// The enclosing subtests, with their indents.
    suites: Vec<(usize, String)>,
    /// The indent of the YAML block that is open.
    yaml: Option<usize>,
    follows_point: bool,
    key: String,
    key_indent: Option<usize>,
}

impl Runner for Tap {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        if self.hear_yaml(line, tally) {
            return true;
        }
        let depth = indent(line);
        match recognize(line) {
            Some(Line::Version) if depth == 0 => {
                self.finish(tally);
                self.is_declared = true;
            }
            Some(Line::Plan) if depth == 0 => {
                if self.has_plan {
                    self.finish(tally);
                }
                (self.is_declared, self.has_plan) = (true, true);
                tally.close();
            }
            Some(Line::Subtest(name)) => {
                self.leave(depth);
                self.suites.push((depth, name.into()));
                tally.close();
            }
            Some(Line::Point(counts, name)) if self.is_declared || depth == 0 => {
                self.leave(depth);
                (self.points, self.follows_point) = (self.points.plus(counts), true);
                tally.close();
                if counts.failed > 0 {
                    let path: Vec<_> =
                        self.suites.iter().map(|(_, suite)| suite.as_str()).chain([name]).collect();
                    tally.begin(Some(&path.join(" > ")), line);
                }
            }
            Some(Line::Total(counts)) if self.has_plan => {
                self.totals = Some(self.totals.unwrap_or_default().plus(counts))
            }
            Some(Line::BailOut) => {
                tally.broke_off = true;
                return false;
            }
            _ if tally.is_open() && line.trim_start().starts_with('#') => {
                return tally.add(Role::Message, line);
            }
            _ => {
                tally.close();
                return false;
            }
        }
        true
    }

    fn has_floor(&self, tally: &Tally) -> bool {
        self.yaml.is_some() || tally.is_open()
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.broke_off |= self.is_declared && !self.has_plan;
        tally.end_run(self.is_declared.then(|| self.totals.unwrap_or(self.points)));
        *self = Self::default();
    }
}

impl Tap {
    fn leave(&mut self, depth: usize) {
        self.suites.truncate(self.suites.partition_point(|(outer, _)| *outer < depth));
    }

    fn hear_yaml(&mut self, line: &str, tally: &mut Tally) -> bool {
        let follows_point = std::mem::take(&mut self.follows_point);
        let Some(margin) = self.yaml else {
            self.yaml = (follows_point && line.trim_start() == "---").then(|| indent(line));
            return self.yaml.is_some();
        };
        let (text, depth) = (line.trim_start(), indent(line));
        if !text.is_empty() && (depth < margin || (depth == margin && text == "...")) {
            (self.yaml, self.key_indent) = (None, None);
            tally.close();
            return depth == margin;
        }
        let is_key = !text.is_empty() && depth <= *self.key_indent.get_or_insert(depth);
        if is_key {
            text.split(':').next().unwrap_or_default().clone_into(&mut self.key);
        }
        match self.key.as_str() {
            "failureType" if text.contains("subtestsFailed") => {
                tally.current().into_iter().for_each(|suite| suite.failed = false);
            }
            "duration_ms" | "type" | "failureType" | "code" | "name" | "operator" | "exitCode"
            | "signal" => {}
            // The cause is in what the file printed.
            "error" if text == "error: 'test failed'" => {}
            "stack" if is_key => {}
            "stack" | "at" | "location" => _ = tally.add_frame(line),
            "source" => _ = tally.add(Role::Context, line),
            _ => _ = tally.add(Role::Message, line),
        }
        true
    }
}
