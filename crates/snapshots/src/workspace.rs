//! A workspace and its store: recording calls, whichever process makes them.
//!
//! It needs no agent, and no process has to outlive its own calls.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use kernel::world::Watch;

use crate::coverage::Limits;
use crate::git::{Directories, Places};
use crate::journal::{Author, Call, Journal, Record, milliseconds_now};
use crate::log::{Id, Kind};
use crate::presence::{self, Presence};
use crate::revert::repository::matters;
use crate::store::{LOG, Store};
use crate::tracker::Tracker;
use crate::tree::{Difference, as_bytes, as_path};

/// A new format gets a new folder, so no version ever reads another's store.
const STORES: &str = "snapshots/v1";
pub(crate) const LOCK: &str = "lock";

/// More than this is synced, which bounds what the next process has to check.
const MAX_UNSYNCED_BYTES: u64 = 4 << 20;

/// How long after its run's last sign of life a command may still have been writing.
const AFTERLIFE: Duration = Duration::from_secs(10);

pub struct Options {
    /// Jackline's home.
    pub home: PathBuf,
    /// Absolute, with links resolved.
    pub workspace: PathBuf,
    /// The top of the checkout that holds the workspace, or else the workspace itself.
    pub top: PathBuf,
    /// What is never captured, beside the home.
    pub hidden: Vec<PathBuf>,
    pub limits: Limits,
    /// Without one, every snapshot looks at every file.
    pub watch: Option<Box<dyn Watch>>,
}

pub struct Workspace {
    pub(crate) store: Store,
    pub(crate) places: Places,
    pub(crate) limits: Limits,
    pub(crate) journal: Journal,
    pub(crate) tracker: Tracker,
    pub(crate) presence: Arc<Presence>,
    /// Trees that were named to a caller, and so must outlast a compaction.
    pub(crate) lent: Vec<Id>,
    lock: File,
    /// Calls that are over, but whose end could not be recorded.
    unrecorded: Vec<u64>,
    notices: Vec<String>,
    has_told_of_gaps: bool,
}

/// A call that has begun.
#[derive(Debug, Clone)]
pub struct Running {
    id: u64,
    written: Option<PathBuf>,
    pub(crate) before: Id,
}

impl Workspace {
    pub(crate) fn store_folder(home: &Path, workspace: &Path) -> PathBuf {
        home.join(STORES).join(&blake3::hash(as_bytes(workspace)).to_hex()[..24])
    }

    /// Whether anything was ever recorded there.
    pub fn exists(home: &Path, workspace: &Path) -> bool {
        Self::store_folder(home, workspace).join(LOG).exists()
    }

    pub fn open(
        Options { home, workspace, top, mut hidden, limits, watch }: Options,
    ) -> io::Result<Self> {
        let folder = Self::store_folder(&home, &workspace);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        crate::expiry::sweep(&home.join(STORES), &folder, limits.max_age());
        let lock = File::create(folder.join(LOCK))?;
        lock.lock()?;
        let (presence, store) =
            (Arc::new(Presence::announce(&folder)?), Store::open(&folder, LOG)?);
        let mut journal = Journal::default();
        store.log().catch_up()?.iter().try_for_each(|record| journal.load(record))?;
        lock.unlock()?;

        hidden.push(home);
        hidden.retain(|path| !workspace.starts_with(path));
        let directories = Directories::of(&top);
        // One that was covered stays so: the file that pointed to it may be what was damaged.
        let known = journal.head.and_then(|head| store.names(head).ok()).unwrap_or_default();
        let known = known.keys().map(|name| as_path(name).to_path_buf());
        let mut outside: Vec<_> =
            known.chain(directories.iter().map(|git| git.common.clone())).collect();
        outside.retain(|place| {
            !place.starts_with(&workspace) && !hidden.iter().any(|path| place.starts_with(path))
        });
        outside.sort();
        outside.dedup_by(|inner, outer| inner.starts_with(outer));
        hidden
            .retain(|path| outside.iter().chain([&workspace]).any(|place| path.starts_with(place)));

        let places = Places { workspace, outside, own: directories.map(|git| git.own) };
        let tracker = Tracker::new(top, hidden, watch, journal.head);
        let (lent, unrecorded, notices, has_told_of_gaps) = Default::default();
        Ok(Self {
            store,
            places,
            limits,
            journal,
            tracker,
            presence,
            lent,
            lock,
            unrecorded,
            notices,
            has_told_of_gaps,
        })
    }

    /// Takes a snapshot and records that a call begins. `written` is a file that it is going to
    /// change, which is then covered wherever in the workspace it is.
    pub fn begin(&mut self, author: Option<Author>, written: Option<&Path>) -> io::Result<Running> {
        self.locked(|this| {
            this.compact_if_due();
            let written = written.map(resolved);
            let (before, has_new_content) = this.snapshot(written.as_deref())?;
            let call = Call {
                id: fastrand::u64(..),
                run: this.presence.run,
                time: milliseconds_now(),
                author,
            };
            let running = Running { id: call.id, written, before };
            this.presence.beat();
            this.record(Record::Began { call, tree: before })?;
            // This may be the only copy of what the user wrote, and the call may destroy the original.
            if has_new_content {
                this.store.log().sync().inspect_err(|_| this.unrecorded.push(running.id))?;
            }
            Ok(running)
        })
    }

    /// Takes a snapshot and records that the call is over.
    pub fn end(&mut self, call: &Running) -> io::Result<()> {
        self.unrecorded.push(call.id);
        self.locked(|this| this.snapshot(call.written.as_deref()).map(drop))
    }

    /// Records that the call never ran after all, so what changed meanwhile is not its doing.
    pub fn disown(&mut self, call: &Running) -> io::Result<()> {
        self.locked(|this| {
            let tree = this.journal.head.unwrap_or(call.before);
            this.record(Record::Ended { call: call.id, tree })
        })
    }

    /// What the person should know, once.
    pub fn notices(&mut self) -> Vec<String> {
        if self.tracker.ran_out && !std::mem::replace(&mut self.has_told_of_gaps, true) {
            let gaps =
                self.tracker.tree.and_then(|tree| self.not_covered(tree).ok()).unwrap_or_default();
            self.tell(format!(
                "Snapshots have reached a limit. Undo will not cover: {}.",
                gaps.join("; ")
            ));
        }
        std::mem::take(&mut self.notices)
    }

    pub(crate) fn tell(&mut self, notice: String) {
        self.notices.push(notice);
    }

    /// Whether the next `begin` or `end` will take next to no time. If so, the store is now locked.
    pub(crate) fn is_quick(&mut self) -> bool {
        self.tracker.is_quick() && !self.is_compaction_due() && self.lock.try_lock().is_ok()
    }

    /// Runs `work` alone among all processes, and knowing all that they have recorded.
    pub(crate) fn locked<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        self.lock.lock()?;
        let records = self.store.log().catch_up();
        let loaded = records
            .and_then(|records| records.iter().try_for_each(|record| self.journal.load(record)));
        let outcome = loaded.and_then(|()| work(self));
        let flushed = self.store.log().flush();
        self.lock.unlock().and(flushed).and(outcome)
    }

    pub(crate) fn record(&mut self, record: Record) -> io::Result<()> {
        let (bytes, mut log) = (borsh::to_vec(&record)?, self.store.log());
        log.put(Kind::Record, Kind::Record.id(&bytes), &bytes)?;
        log.flush()?;
        self.journal.apply(record);
        if log.unsynced() > MAX_UNSYNCED_BYTES { log.sync() } else { Ok(()) }
    }

    /// The files now, and whether the store had to take new content. It first settles whatever
    /// was cut off: a restore, or the calls of a run that is gone.
    pub(crate) fn snapshot(&mut self, pinned: Option<&Path>) -> io::Result<(Id, bool)> {
        if self.journal.is_restoring {
            self.finish_restore()?;
        }
        let (tree, has_new_content) = self.scan(pinned)?;
        let is_dead = |call: &&Call| {
            call.run != self.presence.run && !presence::is_alive(&self.store.folder, call.run)
        };
        let dead: Vec<_> =
            self.journal.running.iter().filter(is_dead).map(|call| (call.id, call.run)).collect();
        for &(call, run) in dead.iter().rev() {
            self.record(Record::Ended { call, tree: self.left_by(run, tree)? })?;
        }
        dead.into_iter().for_each(|(_, run)| presence::forget(&self.store.folder, run));
        while let Some(&call) = self.unrecorded.last() {
            self.record(Record::Ended { call, tree })?;
            self.unrecorded.pop();
        }
        Ok((tree, has_new_content))
    }

    pub(crate) fn scan(&mut self, pinned: Option<&Path>) -> io::Result<(Id, bool)> {
        self.tracker.snapshot(&self.store, &self.places, &self.limits, pinned)
    }

    /// A snapshot that is taken outside any call.
    pub(crate) fn now(&mut self) -> io::Result<Id> {
        let (tree, _) = self.snapshot(None)?;
        if self.journal.head != Some(tree) {
            self.record(Record::Seen { tree })?;
        }
        Ok(tree)
    }

    /// The files as a killed run left them, as well as can be told: what was written well after
    /// its last sign of life is not its doing. A removal has no time, and counts as the run's.
    fn left_by(&self, run: u64, now: Id) -> io::Result<Id> {
        let beat = presence::last_beat(&self.store.folder, run)
            .and_then(|time| (time + AFTERLIFE).duration_since(UNIX_EPOCH).ok());
        let Some((head, end)) = self.journal.head.zip(beat) else { return Ok(now) };
        let is_later = |it: &Difference| {
            it.new.as_ref().is_some_and(|new| u128::from(new.stamp.changed) > end.as_nanos())
        };
        let mut tree = now;
        let differences = self.store.differences(head, now)?;
        for place in self.places.all() {
            let mut grafts = Vec::new();
            for difference in
                differences.iter().filter(|it| is_later(it) && it.path.starts_with(place))
            {
                // A repository that was worked in since is the user's as a whole.
                let path = match self.places.repository_of(&difference.path) {
                    Some(repository) if !matters(&self.store, repository, difference) => continue,
                    repository => repository.unwrap_or(&difference.path),
                };
                grafts.extend(
                    path.strip_prefix(place)
                        .ok()
                        .map(Path::to_path_buf)
                        .zip(Some(self.store.find(head, path)?)),
                );
            }
            tree = self.store.graft(tree, place, grafts)?;
        }
        Ok(tree)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // The time of its last beat is still needed for a call that is left open.
        if self.journal.running.iter().all(|call| call.run != self.presence.run) {
            self.presence.withdraw();
        }
    }
}

/// With links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { break };
        path = path.with_file_name("").join(target);
    }
    let existing = path
        .ancestors()
        .skip(1)
        .find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    existing.filter(|path| !path.iter().any(|name| name == "..")).unwrap_or_default()
}
