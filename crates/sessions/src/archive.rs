//! The [`Archive`] over a folder of logs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, iter, thread};

use kernel::{OrFault, Record, Result};
use services::{Archive, ForkPoint, Listing, SessionSummary, Sighting};

use crate::folder::{Folder, id_of, logs_in, set_aside_files};
use crate::fork::fork;
use crate::format::header_line;
use crate::index::Index;
use crate::search::Query;
use crate::stored::Stored;
use crate::writer::Writer;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(8));

/// Fewer logs than this are as quickly read again.
const MIN_READS_TO_SAVE: usize = 32;

impl Archive for Folder {
    fn list(&self, cwd: Option<&Path>) -> Listing<SessionSummary> {
        let mut listing = Listing { items: Vec::new(), unreadable: Vec::new() };
        for folder in self.workspaces(cwd) {
            let (first, mut index, mut changed) =
                (listing.items.len(), Index::load(&folder), vec![]);
            for log in logs_in(&folder) {
                match index.take(&log) {
                    Some(session) => listing.items.push(session),
                    None => changed.push(log.path()),
                }
            }
            let read = self.survey(&changed, |log| Ok(Some(log.summary)));
            let is_worth_saving = read.items.len() >= MIN_READS_TO_SAVE;
            listing.items.extend(read.items);
            listing.unreadable.extend(read.unreadable);
            if is_worth_saving {
                let _ = Index::save(&folder, &listing.items[first..]);
            }
        }
        listing.items.sort_by_cached_key(newest_first);
        listing
    }

    fn find(&self, id: &str) -> Result<SessionSummary> {
        Ok(Stored::named(self, id)?.summary)
    }

    fn search(&self, cwd: Option<&Path>, phrase: &str) -> Result<Listing<Sighting>> {
        let query = Query::new(phrase)?;
        let mut listing = self.survey(&self.logs(cwd), |log| query.look_in(log));
        listing.items.sort_unstable_by_key(|sighting| newest_first(&sighting.session));
        Ok(listing)
    }

    fn read(&self, id: &str, each: &mut dyn FnMut(Record) -> Result<()>) -> Result<u64> {
        Stored::named(self, id)?.for_each_record(|record, _| each(record).map(|()| true))
    }

    fn export(&self, id: &str, each: &mut dyn FnMut(&str) -> Result<()>) -> Result<u64> {
        let log = Stored::named(self, id)?;
        let header = serde_json::to_string(&header_line(&log.summary.header));
        each(&header.or_fault("SESSION", || format!("cannot export {id}"))?)?;
        log.for_each_record(|_, text| each(text).map(|()| true))
    }

    fn fork(&self, id: &str, at: Option<ForkPoint>) -> Result<SessionSummary> {
        self.find(&fork(&Stored::named(self, id)?, at)?)
    }

    fn remove(&self, id: &str) -> Result<Vec<String>> {
        // Each is locked before its children are looked for, so that it can start no more.
        let mut family = vec![Writer::open(self.locate(id)?)?];
        let mut others = self.list(None).items;
        others.retain(|other| other.path != family[0].path);
        let mut next = 0;
        while let Some(parent) = family.get(next).map(|log| id_of(&log.path)) {
            let is_child =
                |other: &mut SessionSummary| other.header.parent_session.as_ref() == Some(&parent);
            for child in others.extract_if(.., is_child) {
                family.push(Writer::open(child.path)?);
            }
            next += 1;
        }
        // Children first, so that a failure leaves no orphan.
        for log in family.iter().rev() {
            let mut files = set_aside_files(&log.path).chain([log.path.clone()]);
            let removed =
                Index::forget(&log.path).and_then(|()| files.try_for_each(fs::remove_file));
            removed.or_fault("SESSION", || format!("cannot remove {}", log.path.display()))?;
        }
        Ok(family.iter().map(|log| id_of(&log.path)).collect())
    }
}

impl Folder {
    /// Opens each log for `look`, on every core. A thread that meets a huge log holds up no other.
    fn survey<T: Send>(
        &self,
        logs: &[PathBuf],
        look: impl Fn(Stored) -> Result<Option<T>> + Sync,
    ) -> Listing<T> {
        let next = AtomicUsize::new(0);
        let look_at = |path: &PathBuf| Stored::open(self, path)?.map_or(Ok(None), &look);
        let work = || {
            let claimed = iter::from_fn(|| logs.get(next.fetch_add(1, Ordering::Relaxed)));
            claimed.filter_map(|path| look_at(path).transpose()).collect::<Vec<_>>()
        };
        let outcomes = thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..logs.len().min(*THREADS)).filter_map(start).collect();
            let mut outcomes = work();
            for other in others {
                outcomes.extend(other.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
            }
            outcomes
        });
        let mut listing = Listing { items: Vec::new(), unreadable: Vec::new() };
        for outcome in outcomes {
            match outcome {
                Ok(item) => listing.items.push(item),
                Err(fault) => listing.unreadable.push(fault),
            }
        }
        listing
    }

    /// The root session of `cwd` that was written to last. An unreadable one is an error: to pass
    /// over it would go on with the wrong conversation.
    pub(crate) fn newest(&self, cwd: &Path) -> Result<Option<String>> {
        let dated = |path: PathBuf| Some((path.metadata().ok()?.modified().ok()?, path));
        let mut logs: Vec<_> = self.logs(Some(cwd)).into_iter().filter_map(dated).collect();
        logs.sort_unstable();
        for (_, path) in logs.iter().rev() {
            let header = Stored::open(self, path)?.map(|log| log.summary.header);
            if let Some(root) = header.filter(|header| header.parent_session.is_none()) {
                return Ok(Some(root.id));
            }
        }
        Ok(None)
    }
}

fn newest_first(session: &SessionSummary) -> Reverse<(u64, u64)> {
    Reverse((session.updated_at, session.header.created_at))
}
