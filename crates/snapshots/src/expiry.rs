//! Keeps stores bounded in size and age.
//!
//! A store is compacted by copying what is still needed into a new log, which then takes the old
//! one's place in one rename. That happens only while no other process has it open.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::journal::{Journal, Record, Step, seconds_now};
use crate::log::{Id, Kind};
use crate::presence;
use crate::store::{KEPT, LOG, Store, own_size};
use crate::tree::Body;
use crate::undo::CONFLICTS;
use crate::workspace::{LOCK, Workspace};

const NEXT_LOG: &str = "log.next";
const SWEPT: &str = "swept";
/// So many of the trees that were lent last keep their contents, however full the store is.
const ALWAYS_READABLE: usize = 2;
const DAY: Duration = Duration::from_hours(24);

impl Workspace {
    pub(crate) fn is_compaction_due(&self) -> bool {
        let ((size, time), most) = (self.journal.compacted, self.limits.max_store_bytes);
        let has_expired = self
            .journal
            .steps
            .first()
            .is_some_and(|step| step.began().as_secs() < self.oldest_time());
        // One that did not help is not tried again at every step.
        self.store.size() > most.max(size + most / 8)
            || (has_expired && time + DAY.as_secs() < seconds_now())
    }

    fn oldest_time(&self) -> u64 {
        seconds_now().saturating_sub(self.limits.max_age().as_secs())
    }

    /// The store must be locked. A failure leaves it as it was.
    pub(crate) fn compact_if_due(&mut self) {
        let folder = self.store.folder.clone();
        let is_other = |run: &u64| *run != self.presence.run && presence::is_alive(&folder, *run);
        let is_busy = self.journal.is_restoring || !self.journal.running.is_empty();
        if !self.is_compaction_due() || is_busy || presence::runs(&folder).iter().any(is_other) {
            return;
        }
        if let Err(error) = self.compact() {
            let _ = fs::remove_file(folder.join(NEXT_LOG));
            self.journal.compacted = (self.store.size(), seconds_now());
            self.tell(format!(
                "Old snapshots could not be removed from {}: {error}.",
                folder.display()
            ));
        }
    }

    /// How many steps go. Whole turns stay, from the newest back, while they fit in half the store.
    fn outdated(&self, journal: &Journal) -> io::Result<usize> {
        let (mut needed, mut outdated) = (Copy::new(&self.store, None), journal.steps.len());
        for turn in
            journal.steps.chunk_by(|one, other| one.author.turn() == other.author.turn()).rev()
        {
            turn.iter()
                .flat_map(|step| [step.before, step.after])
                .try_for_each(|tree| needed.folder(tree))?;
            let is_too_much =
                outdated < journal.steps.len() && needed.size > self.limits.max_store_bytes / 2;
            if is_too_much || turn.iter().all(|step| step.began().as_secs() < self.oldest_time()) {
                break;
            }
            outdated -= turn.len();
        }
        Ok(outdated)
    }

    fn compact(&mut self) -> io::Result<()> {
        let folder = self.store.folder.clone();
        File::create(folder.join(NEXT_LOG))?;
        let next = Store::open(&folder, NEXT_LOG)?;
        let mut journal = self.journal.clone();
        if self.store.size() > self.limits.max_store_bytes {
            join_steps(&mut journal);
        }
        journal.steps.drain(..self.outdated(&journal)?);
        let first = journal.steps.first().map_or(u64::MAX, |step| step.number);
        journal.restores.retain(|restore| restore.steps.last().is_some_and(|last| *last >= first));

        let mut copy = Copy::new(&self.store, Some(&next));
        let steps = journal.steps.iter().flat_map(|step| [step.before, step.after]);
        let restores = journal.restores.iter().flat_map(|restore| [restore.from, restore.to]);
        let mut trees =
            journal.head.into_iter().chain(self.tracker.tree).chain(steps).chain(restores);
        trees.try_for_each(|tree| copy.folder(tree))?;
        // What was lent can still be compared, but read only as far as there is room.
        for (age, tree) in self.lent.iter().rev().enumerate() {
            copy.takes_contents =
                age < ALWAYS_READABLE || copy.size < self.limits.max_store_bytes / 2;
            copy.folder(*tree)?;
        }
        let kept_bytes = copy
            .kept
            .iter()
            .filter_map(|key| next.kept(*key).metadata().ok())
            .map(|file| own_size(&file));
        journal.compacted = (kept_bytes.sum::<u64>() + next.log().size(), seconds_now());

        let summary = borsh::to_vec(&Record::Summary(journal.clone()))?;
        next.log().put(Kind::Record, Kind::Record.id(&summary), &summary)?;
        next.log().sync()?;
        let needed: HashSet<_> = copy.kept.into_iter().map(|key| next.kept(key)).collect();
        fs::rename(folder.join(NEXT_LOG), folder.join(LOG))?;
        (self.store, self.journal) = (next, journal);
        File::open(&folder)?.sync_all()?;
        for file in
            fs::read_dir(folder.join(KEPT))?.flatten().filter(|file| !needed.contains(&file.path()))
        {
            fs::remove_file(file.path())?;
        }
        for copies in fs::read_dir(folder.join(CONFLICTS)).into_iter().flatten().flatten() {
            if is_older(&copies.path(), self.limits.max_age()) {
                let _ = fs::remove_dir_all(copies.path());
            }
        }
        presence::runs(&folder)
            .into_iter()
            .filter(|run| *run != self.presence.run)
            .for_each(|run| presence::forget(&folder, run));
        self.store.recount()
    }
}

/// Makes one step of those in a turn between which nothing else happened. What the turn started
/// from matters more than what it passed through.
fn join_steps(journal: &mut Journal) {
    let mut steps = std::mem::take(&mut journal.steps);
    let undos = |step: &Step| {
        journal
            .restores
            .iter()
            .map(|it| it.steps.binary_search(&step.number).is_ok())
            .collect::<Vec<_>>()
    };
    steps.dedup_by(|next, last| {
        let joins = last.after == next.before
            && last.author.turn() == next.author.turn()
            && undos(last) == undos(next);
        if joins {
            last.after = next.after;
            last.author.is_check &= next.author.is_check;
        }
        joins
    });
    journal.steps = steps;
}

/// Copies trees, or with nowhere to copy to only measures them.
struct Copy<'a> {
    from: &'a Store,
    to: Option<&'a Store>,
    takes_contents: bool,
    seen: HashSet<Id>,
    /// The files in `kept/` that are needed.
    kept: HashSet<u64>,
    size: u64,
}

impl<'a> Copy<'a> {
    fn new(from: &'a Store, to: Option<&'a Store>) -> Self {
        Self { from, to, takes_contents: true, seen: HashSet::new(), kept: HashSet::new(), size: 0 }
    }

    fn folder(&mut self, id: Id) -> io::Result<()> {
        if !self.seen.insert(id) {
            return Ok(());
        }
        let Some(names) = unless_damaged(self.from.names(id))? else { return Ok(()) };
        for entry in names.values() {
            match entry.body {
                Body::Folder { id, .. } => self.folder(id)?,
                _ if !self.takes_contents => {}
                Body::File { pack: Some(keys), .. } => {
                    [keys.index, keys.data].into_iter().for_each(|key| self.keep(key))
                }
                Body::File { id, size, .. } if self.seen.insert(id) => {
                    self.size += size;
                    if let Some(to) = self.to
                        && let Some(bytes) = unless_damaged(self.from.content(entry))?
                    {
                        to.log().put(Kind::Content, id, &bytes)?;
                    }
                }
                Body::Kept { .. } => self.keep(entry.stamp.identity),
                _ => {}
            }
        }
        self.size += borsh::object_length(&names)? as u64;
        self.to.map_or(Ok(()), |to| to.put_names(&names).map(drop))
    }

    fn keep(&mut self, key: u64) {
        if self.kept.insert(key) {
            self.size += self.from.kept(key).metadata().map_or(0, |file| own_size(&file));
        }
    }
}

fn unless_damaged<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Once a day, empties the other stores that have not been written to for `max_age`.
pub(crate) fn sweep(stores: &Path, own: &Path, max_age: Duration) {
    let marker = stores.join(SWEPT);
    if (marker.exists() && !is_older(&marker, DAY)) || fs::write(&marker, "\n").is_err() {
        return;
    }
    for store in fs::read_dir(stores).into_iter().flatten().flatten().map(|entry| entry.path()) {
        // The lock file stays, since a process may be about to wait on it.
        let Ok(lock) = File::open(store.join(LOCK)) else { continue };
        let is_unused =
            || presence::runs(&store).iter().all(|run| !presence::is_alive(&store, *run));
        if store != own
            && lock.try_lock().is_ok()
            && is_older(&store.join(LOG), max_age)
            && is_unused()
        {
            let _ = fs::remove_file(store.join(LOG));
            fs::read_dir(&store)
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|entry| drop(fs::remove_dir_all(entry.path())));
        }
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    path.metadata()
        .and_then(|file| file.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > age))
}
