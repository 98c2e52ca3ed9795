//! Handing lines to the runners. Where a workspace runner interleaves its packages' output behind
//! prefixes, each prefix is a stream of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::runners::{self, Runner};
use crate::tally::Tally;
use crate::text::{self, is_number};

const MAX_STREAMS: usize = 1000;

/// What the runners made of an output.
#[derive(Default)]
pub(crate) struct Heard<'a> {
    pub(crate) tallies: Vec<Tally>,
    /// The lines that were no runner's.
    pub(crate) leftovers: Vec<Cow<'a, str>>,
}

pub(crate) fn read(output: &str) -> Heard<'_> {
    let (mut main, mut prefixed) = (Stream::new(), BTreeMap::<String, Stream>::new());
    let mut leftovers = Vec::new();
    for line in output.lines().map(text::visible) {
        let is_taken = match split_prefix(&line)
            .filter(|_| main.floor.is_none() && prefixed.len() < MAX_STREAMS)
        {
            Some((prefix, rest)) => match prefixed.get_mut(prefix) {
                Some(stream) => stream.hear(rest),
                None => prefixed.entry(prefix.into()).or_insert_with(Stream::new).hear(rest),
            },
            None => main.hear(&line),
        };
        if !is_taken && !line.is_empty() {
            leftovers.push(line);
        }
    }
    Heard {
        tallies: std::iter::once(main)
            .chain(prefixed.into_values())
            .flat_map(Stream::finish)
            .collect(),
        leftovers,
    }
}

/// Knows `packages/ui test: ` (pnpm, Bun), `ui:test: ` (Turborepo), `@scope/ui: ` (Lerna),
/// `[ui]: ` (Yarn) and `[0] ` (concurrently).
pub(crate) fn split_prefix(line: &str) -> Option<(&str, &str)> {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_script =
        |name: &str| name == "test:" || (name.starts_with("test:") && name.ends_with(':'));
    let is_prefix = match *first.as_bytes().first()? {
        b'[' => first.ends_with("]:") || first[1..].strip_suffix(']').is_some_and(is_number),
        b'@' if first.ends_with(':') => true,
        b'#' | b'>' => return None,
        _ => {
            first.ends_with(':')
                && first.split_once(':').is_some_and(|(_, script)| is_script(script))
        }
    };
    if is_prefix {
        return Some((first, rest));
    }
    let (second, rest) =
        rest.starts_with("test:").then(|| rest.split_once(' ').unwrap_or((rest, "")))?;
    is_script(second).then_some((first, rest))
}

struct Stream {
    runners: Vec<(Box<dyn Runner>, Tally)>,
    floor: Option<usize>,
}

impl Stream {
    fn new() -> Self {
        Self {
            runners: runners::all().into_iter().map(|runner| (runner, Tally::default())).collect(),
            floor: None,
        }
    }

    fn hear(&mut self, line: &str) -> bool {
        let holder = self.floor.take();
        let others = (0..self.runners.len()).filter(|index| Some(*index) != holder);
        for index in holder.into_iter().chain(others) {
            let (runner, tally) = &mut self.runners[index];
            let is_taken = runner.hear(line, tally);
            if runner.has_floor(tally) {
                self.floor = Some(index);
            }
            if is_taken || self.floor.is_some() {
                return is_taken;
            }
        }
        false
    }

    fn finish(self) -> impl Iterator<Item = Tally> {
        self.runners.into_iter().map(|(mut runner, mut tally)| {
            runner.finish(&mut tally);
            tally.cases.retain(|case| case.failed);
            tally
        })
    }
}
