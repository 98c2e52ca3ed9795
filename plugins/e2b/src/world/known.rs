//! What is at the paths that the harness watches, remembered while nothing can change them.
//!
//! Guards look at a few paths around every call. Only we and our commands write in a sandbox, so
//! while no command lives, those looks need no round trip.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Kind, Stat};

use super::script::{FILES, fields, to_path, to_time};
use crate::Sandbox;
use crate::sandbox::text;

const MAX_WATCHED: usize = 256;

/// Within the limit on the length of a command line.
const PATHS_PER_TRIP: usize = 2000;

/// File systems tell the time in ticks.
const TICK_NANOSECONDS: i128 = 20_000_000;

type Stats = BTreeMap<PathBuf, Option<Stat>>;

#[derive(Default)]
pub struct Known {
    watched: BTreeSet<String>,
    stats: Stats,
    /// Counts the starts and ends of changes.
    revision: u64,
    /// Writes and commands that are under way.
    changing: usize,
    /// Whether a command may have left a process behind.
    may_have_strays: bool,
}

impl Known {
    pub fn revision(&self) -> Option<u64> {
        (self.changing == 0 && !self.may_have_strays).then_some(self.revision)
    }

    pub fn forget(&mut self) {
        self.revision += 1;
        self.stats.clear();
    }

    fn begin_change(&mut self) {
        self.changing += 1;
        self.forget();
    }

    fn end_change(&mut self) {
        self.changing -= 1;
        self.forget();
    }
}

/// Nothing is remembered while it lives.
pub struct Change(Arc<Sandbox>);

impl Change {
    pub fn by_command(sandbox: &Arc<Sandbox>) -> Self {
        let mut known = sandbox.known.lock();
        known.may_have_strays = true;
        known.begin_change();
        Self(sandbox.clone())
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        self.0.known.lock().end_change();
    }
}

pub async fn stat(sandbox: &Sandbox, paths: &[PathBuf]) -> Vec<Option<Stat>> {
    let remembered: Option<_> = {
        let known = sandbox.known.lock();
        paths.iter().map(|path| known.stats.get(path).cloned()).collect()
    };
    if let Some(remembered) = remembered {
        return remembered;
    }
    let mut stats = Vec::new();
    for paths in paths.chunks(PATHS_PER_TRIP) {
        let survey = Survey::of(sandbox, paths);
        let args = [vec!["--", "survey"], survey.arguments()].concat();
        let report = sandbox.insist(FILES, &args).await;
        let found = report.map(|report| survey.learn(&report)).unwrap_or_default();
        stats.extend(paths.iter().map(|path| found.get(path).cloned().flatten()));
    }
    stats
}

/// One look at all the watched paths.
pub struct Survey<'a> {
    sandbox: &'a Sandbox,
    paths: BTreeSet<String>,
    revision: u64,
    is_changing: bool,
}

impl<'a> Survey<'a> {
    fn of(sandbox: &'a Sandbox, wanted: &[PathBuf]) -> Self {
        // `find` would take a relative path for an option.
        let wanted = wanted.iter().filter(|path| path.is_absolute());
        let mut paths: BTreeSet<String> = wanted.flat_map(|it| text(it)).map(Into::into).collect();
        let mut known = sandbox.known.lock();
        if known.watched.len() + paths.len() > MAX_WATCHED {
            known.watched.clear();
        }
        if paths.len() <= MAX_WATCHED {
            known.watched.append(&mut paths);
            paths = known.watched.clone();
        }
        Self { sandbox, paths, revision: known.revision, is_changing: false }
    }

    /// Counts as a change for as long as it lives.
    pub fn after_change(sandbox: &'a Sandbox) -> Self {
        sandbox.known.lock().begin_change();
        let mut survey = Self::of(sandbox, &[]);
        survey.is_changing = true;
        survey
    }

    pub fn arguments(&self) -> Vec<&str> {
        [&self.sandbox.mark].into_iter().chain(&self.paths).map(String::as_str).collect()
    }

    pub fn learn(mut self, report: &[u8]) -> Stats {
        let mut fields = fields(report);
        let has_strays = fields.next() != Some(b"");
        let now = fields.next().and_then(to_time).unwrap_or_default();
        let mut stats: Stats = self.paths.iter().map(|path| (path.into(), None)).collect();
        let fields: Vec<_> = fields.collect();
        for group in fields.as_chunks().0.chunk_by(|_, next: &Entry<'_>| next[0] != b"0") {
            stats.insert(to_path(group[0][1]), describe(group[0], &group[1..], now));
        }

        let mut known = self.sandbox.known.lock();
        let was_alone = known.revision == self.revision;
        if std::mem::take(&mut self.is_changing) {
            known.end_change();
        }
        if was_alone && known.changing == 0 && !has_strays {
            known.may_have_strays = false;
            known.stats = stats.clone();
            known.stats.retain(|_, stat| stat.as_ref().is_none_or(|stat| stat.is_settled));
        }
        stats
    }
}

impl Drop for Survey<'_> {
    fn drop(&mut self) {
        if self.is_changing {
            self.sandbox.known.lock().end_change();
        }
    }
}

/// Depth, path, type, mode, inode and size, time of change, and a link's target.
type Entry<'a> = [&'a [u8]; 7];

fn describe(entry: Entry<'_>, inside: &[Entry<'_>], now: i128) -> Option<Stat> {
    let [_, _, kind, mode, identity, changed, target] = entry;
    let mut version = DefaultHasher::new();
    let kind = match kind {
        b"f" => {
            Kind::File { mode: u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()? & 0o777 }
        }
        b"l" => Kind::Link(to_path(target)),
        b"d" => {
            // By its names and not its time, so that saving a file in it is no change.
            let names = inside.iter().map(|entry| (to_path(entry[1]), entry[2]));
            let names: BTreeSet<_> = names.collect();
            let names = names.iter().map(|(path, kind)| (Path::file_name(path), kind));
            (mode, names.collect::<Vec<_>>()).hash(&mut version);
            return Some(Stat { kind: Kind::Folder, version: version.finish(), is_settled: true });
        }
        _ => Kind::Other,
    };
    (identity, changed).hash(&mut version);
    let is_settled = (now - to_time(changed)?).abs() > TICK_NANOSECONDS;
    Some(Stat { kind, version: version.finish(), is_settled })
}
