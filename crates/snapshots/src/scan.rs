//! Brings a tree up to date with the disk, looking only where it is told to.
//!
//! It follows no link and changes nothing in the workspace. An error from here is the store's:
//! what cannot be read in the workspace becomes a gap in the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use kernel::world::Watch;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Stat, readlinkat, statat};
use rustix::io::Errno;

use crate::coverage::{self, Limits};
use crate::disk::{self, mode_of};
use crate::git::checkout::{Checkout, Checkouts};
use crate::git::pack::Pack;
use crate::git::{self, DOT_GIT, Places};
use crate::log::Id;
use crate::restore::TEMPORARY;
use crate::store::Store;
use crate::tree::{Body, Entry, Gap, Listing, PackKeys, Stamp, as_bytes, as_path};

const MAX_DEPTH: usize = 100;
const DEADLINE: Duration = Duration::from_secs(15);
const MAX_THREADS: usize = 8;

/// So many files are read in less time than it takes to consult git's index and packs.
const READ_BEFORE_BORROWING: u64 = 200;

/// Files up to this size, which most sources are, have a share of the room to themselves.
const SMALL_FILE: u64 = 128 << 10;

/// Where to look, by the names on the way there.
#[derive(Default)]
pub(crate) struct Leads {
    /// Look at this, and at all in it.
    is_suspect: bool,
    /// Read it whatever its stamp says: a write through a memory map may leave that the same.
    was_reported: bool,
    /// Cover it, whichever folder it is in.
    is_pinned: bool,
    below: BTreeMap<Vec<u8>, Leads>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lead {
    Suspect,
    Reported,
    Pinned,
}

impl Leads {
    pub(crate) fn add(&mut self, places: &Places, path: &Path, lead: Lead) {
        let Some((place, rest)) =
            places.all().filter_map(|place| Some((place, path.strip_prefix(place).ok()?))).last()
        else {
            return;
        };
        let mut leads = self;
        for name in [place.as_os_str()].into_iter().chain(rest) {
            leads = leads.below.entry(name.as_bytes().into()).or_default();
            leads.is_pinned |= lead == Lead::Pinned;
        }
        leads.is_suspect = true;
        leads.was_reported |= lead == Lead::Reported;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.below.is_empty()
    }
}

pub(crate) struct Scan<'a> {
    pub(crate) store: &'a Store,
    pub(crate) places: &'a Places,
    pub(crate) hidden: &'a [PathBuf],
    pub(crate) limits: &'a Limits,
    pub(crate) watch: Option<&'a dyn Watch>,
    pub(crate) checkouts: Checkouts,
    /// Whether to try again what an earlier scan left out.
    pub(crate) retries: bool,
    pub(crate) tally: Tally,
}

/// What a scan has met so far.
pub(crate) struct Tally {
    started: Instant,
    now: SystemTime,
    store_size: u64,
    room: OnceLock<u64>,
    names: AtomicU64,
    reads: AtomicU64,
    bytes: AtomicU64,
    lender: OnceLock<Lender>,
    pub(crate) has_new_content: AtomicBool,
    /// Some folder could not be watched.
    pub(crate) is_blind: AtomicBool,
    /// Something was left out for lack of room or time.
    pub(crate) ran_out: AtomicBool,
    /// Files with several names, by inode. A write is reported for one name only.
    pub(crate) linked: Mutex<BTreeSet<(u64, PathBuf)>>,
}

impl Tally {
    pub(crate) fn new(store: &Store) -> Self {
        let (room, names, reads, bytes, lender, has_new_content, is_blind, ran_out, linked) =
            Default::default();
        let (started, now, store_size) = (Instant::now(), SystemTime::now(), store.size());
        Self {
            started,
            now,
            store_size,
            room,
            names,
            reads,
            bytes,
            lender,
            has_new_content,
            is_blind,
            ran_out,
            linked,
        }
    }
}

/// The packs from which unchanged files' content can be had.
struct Lender {
    checkout: Arc<Checkout>,
    packs: Vec<(PackKeys, Arc<Pack>)>,
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    parent: BorrowedFd<'a>,
    name: &'a [u8],
    path: &'a Path,
    old: Option<&'a Entry>,
    leads: Option<&'a Leads>,
    /// Everything here is looked at, not only the leads.
    is_deep: bool,
    is_in_git: bool,
    /// That of a folder above.
    gap: Option<Gap>,
    depth: usize,
}

impl Scan<'_> {
    pub(crate) fn run(&self, old: Option<Id>, leads: &Leads, is_deep: bool) -> io::Result<Id> {
        let mut top = old.and_then(|tree| self.store.top(tree).ok()).unwrap_or_default();
        top.names.retain(|name, _| self.places.all().any(|place| as_bytes(place) == name));
        for path in self.places.all() {
            let name = as_bytes(path);
            let (old, leads, is_in_git) =
                (top.get(name), leads.below.get(name), *path != self.places.workspace);
            if is_deep || leads.is_some() {
                let visit = Visit {
                    parent: CWD,
                    name,
                    path,
                    old,
                    leads,
                    is_deep,
                    is_in_git,
                    gap: None,
                    depth: 0,
                };
                let entry = self.visit(visit)?;
                // Nothing would report its coming back.
                self.tally.is_blind.fetch_or(entry.is_none() && !is_in_git, Relaxed);
                top.names.insert(name.into(), entry.unwrap_or(Entry::new(0, Body::Absent)));
            }
        }
        self.store.put_names(&top.names)
    }

    fn visit(&self, at: Visit) -> io::Result<Option<Entry>> {
        if at.name == TEMPORARY.as_bytes() || (at.is_in_git && at.name.ends_with(b".lock")) {
            return Ok(None);
        }
        let stat = match statat(at.parent, at.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            Err(_) => {
                return Ok(Some(
                    at.old.cloned().unwrap_or(Entry::new(0, Body::Unkept(Gap::Unreadable))),
                ));
            }
        };
        let is_hidden = self.hidden.iter().any(|hidden| as_bytes(hidden) == as_bytes(at.path));
        let unkept = |gap| Ok(Some(Entry::new(0, Body::Unkept(gap))));
        match FileType::from_raw_mode(stat.st_mode) {
            _ if is_hidden
                || (at.depth > 0 && at.is_in_git && at.path == self.places.workspace) =>
            {
                unkept(Gap::Hidden)
            }
            FileType::Directory if at.is_in_git && git::is_own_worktree(at.path) => Ok(None),
            FileType::Directory => self.folder(at, mode_of(&stat)).map(Some),
            FileType::RegularFile => self.file(at, &stat).map(Some),
            FileType::Symlink => {
                Ok(readlinkat(at.parent, at.name, Vec::new()).ok().map(|target| Entry {
                    mode: 0,
                    stamp: Stamp::of(&stat, self.tally.now),
                    body: Body::Link(target.into_bytes()),
                }))
            }
            _ => unkept(Gap::Special),
        }
    }

    fn folder(&self, mut at: Visit, mode: u16) -> io::Result<Entry> {
        let (old, mut listing) = match self.store.listing(at.old) {
            Ok(listing) => (at.old.filter(|old| old.is_folder()), listing),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => (None, Listing::default()),
            Err(error) => return Err(error),
        };
        let old_gap = old.and_then(Entry::gap);
        at.is_deep |= old.is_none() || at.leads.is_some_and(|leads| leads.is_suspect);
        at.is_in_git |= at.name == DOT_GIT.as_bytes();
        let Ok(folder) = disk::open_folder(at.parent, at.name) else {
            // What it held is taken to be there still, so that its mode can be put back.
            return self.store.folder(mode, old_gap.or(Some(Gap::Unreadable)), &listing.names);
        };

        let leads = at.leads.into_iter().flat_map(|leads| &leads.below);
        let mut names = Vec::new();
        let gap = if at.is_deep {
            let was_whole = old.is_some() && old_gap.is_none();
            at.gap.or_else(|| {
                self.list(&at, folder.as_fd(), was_whole).map(|found| names = found).err()
            })
        } else {
            old_gap
        };
        match (gap, at.is_deep) {
            (None, true) => listing
                .names
                .retain(|name, _| names.binary_search_by(|(known, _)| known.cmp(name)).is_ok()),
            (None, false) => names.extend(leads.map(|(name, _)| (name.clone(), false))),
            (Some(_), is_deep) => {
                if old_gap != gap {
                    listing.names.clear();
                }
                let pinned = leads.filter(|(_, lead)| lead.is_pinned).map(|(name, _)| name);
                let known: BTreeSet<_> =
                    pinned.chain(listing.names.keys().filter(|_| is_deep)).collect();
                names.extend(known.into_iter().map(|name| (name.clone(), false)));
            }
        }
        listing.is_partial = gap.is_some();

        let visit = |(name, _): &(Vec<u8>, bool)| {
            let (old, leads) =
                (listing.get(name), at.leads.and_then(|leads| leads.below.get(name)));
            let path = &at.path.join(as_path(name));
            self.visit(Visit {
                parent: folder.as_fd(),
                name,
                path,
                old,
                leads,
                gap,
                depth: at.depth + 1,
                ..at
            })
        };
        let is_much =
            names.len() > 500 || names.iter().filter(|(_, is_folder)| *is_folder).count() > 1;
        // A small workspace is done before threads would have started.
        let entries: io::Result<Vec<_>> =
            match (is_much && self.is_large(&at, names.len())).then(|| POOL.as_ref()).flatten() {
                Some(pool) => pool.install(|| names.par_iter().map(visit).collect()),
                None => names.iter().map(visit).collect(),
            };
        names.iter().zip(entries?).for_each(|((name, _), entry)| listing.set(name, entry));
        self.store.folder(mode, gap, &listing.names)
    }

    fn is_large(&self, at: &Visit, names: usize) -> bool {
        at.is_deep && (names > 16 || self.tally.names.load(Relaxed) > 500)
    }

    /// A folder's names in order, each with whether it is a folder; or why it is not covered.
    fn list(
        &self,
        at: &Visit,
        folder: BorrowedFd,
        was_whole: bool,
    ) -> Result<Vec<(Vec<u8>, bool)>, Gap> {
        let is_outside = at.depth == 1 && !at.path.starts_with(&self.places.workspace);
        if is_outside && !git::OWN_FOLDERS.iter().any(|own| own.as_bytes() == at.name) {
            return Err(Gap::Build);
        }
        // Once covered it stays so, or ignoring a folder would be a way to lose it.
        if at.depth > 0 && !at.is_in_git && !was_whole {
            let holds = |name: &str| statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok();
            coverage::generated(at.path, &self.checkouts, holds).map_or(Ok(()), Err)?;
        }
        let too_many = || {
            self.tally.ran_out.store(true, Relaxed);
            Err(Gap::TooMany)
        };
        let seen = self.tally.names.load(Relaxed);
        let mut allowed = self.limits.max_files;
        // Ignored folders must leave room for the sources.
        if seen > allowed / 2
            && !at.is_in_git
            && self.checkouts.around(at.path).ignores(at.path, true)
        {
            allowed = 0;
        }
        if at.depth > MAX_DEPTH || seen >= allowed || self.tally.started.elapsed() > DEADLINE {
            return too_many();
        }
        if !self.watch.is_some_and(|watch| watch.add(at.path)) {
            self.tally.is_blind.store(true, Relaxed);
        }
        let mut names = Vec::new();
        for entry in Dir::read_from(folder).map_err(|_| Gap::Unreadable)? {
            let entry = entry.map_err(|_| Gap::Unreadable)?;
            let name = entry.file_name().to_bytes();
            if name != b"." && name != b".." {
                names.push((name.to_vec(), entry.file_type() == FileType::Directory));
            }
            if seen + names.len() as u64 > allowed {
                return too_many();
            }
        }
        self.tally.names.fetch_add(names.len() as u64, Relaxed);
        names.sort_unstable();
        Ok(names)
    }

    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn file(&self, at: Visit, stat: &Stat) -> io::Result<Entry> {
        let (mode, stamp) = (mode_of(stat), Stamp::of(stat, self.tally.now));
        let is_object = at.is_in_git && git::is_object(at.path);
        if stat.st_nlink > 1 && !is_object {
            self.tally.linked.lock().insert((stat.st_ino as u64, at.path.into()));
        }
        let (was_reported, is_pinned) =
            at.leads.map_or((false, false), |leads| (leads.was_reported, leads.is_pinned));
        let old = at.old.filter(|old| old.stamp.identity == stamp.identity);
        if let Some(old) = old {
            let is_untouched =
                old.stamp.changed == stamp.changed && old.stamp.is_settled && !was_reported;
            match old.body {
                // Linking to it changes its ctime.
                Body::Kept { .. } => return Ok(Entry { mode, ..old.clone() }),
                Body::File { .. } if is_untouched => return Ok(old.clone()),
                Body::Unkept(_) if is_untouched && !self.retries && !is_pinned => {
                    return Ok(old.clone());
                }
                _ => {}
            }
        }
        let body = match (self.save(&at, stat, stamp, is_object, is_pinned)?, old) {
            // Only its mode has changed, as far as can be told.
            (Body::Unkept(Gap::Unreadable), Some(old @ Entry { body: Body::File { .. }, .. })) => {
                return Ok(Entry {
                    mode,
                    stamp: Stamp { is_settled: false, ..stamp },
                    body: old.body.clone(),
                });
            }
            (body, _) => body,
        };
        Ok(Entry { mode, stamp, body })
    }

    fn save(
        &self,
        at: &Visit,
        stat: &Stat,
        stamp: Stamp,
        is_object: bool,
        is_pinned: bool,
    ) -> io::Result<Body> {
        let (size, limit) = (stat.st_size as u64, u64::from(self.limits.max_file_bytes));
        if is_object && (size > SMALL_FILE || git::is_pack(at.path)) {
            let is_kept =
                self.store.keep(at.path, stamp.identity, size, || self.take_room(size))?;
            return Ok(if is_kept { Body::Kept { size } } else { Body::Unkept(Gap::NoRoom) });
        }
        if !at.is_in_git
            && !is_pinned
            && self.tally.reads.fetch_add(1, Relaxed) >= READ_BEFORE_BORROWING
            && at.leads.is_none()
            && let Some(body) = self.borrow(at.path, stat)
        {
            return Ok(body);
        }
        // The index of a large repository is large.
        let limit = if at.is_in_git { limit.max(128 << 20) } else { limit };
        let is_large_and_ignored = || {
            size > self.limits.max_ignored_file_bytes.into()
                && self.checkouts.around(at.path).ignores(at.path, false)
        };
        if size > limit || (!at.is_in_git && !is_pinned && is_large_and_ignored()) {
            return Ok(Body::Unkept(Gap::TooLarge));
        }
        if !is_pinned && !self.take_room(size) {
            return Ok(Body::Unkept(Gap::NoRoom));
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        match disk::open_file(at.parent, at.name)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        {
            Ok(read) if read as u64 > limit => return Ok(Body::Unkept(Gap::TooLarge)),
            Ok(_) => {}
            Err(_) => return Ok(Body::Unkept(Gap::Unreadable)),
        }
        let (body, is_new) = self.store.put_content(&bytes)?;
        if is_new {
            self.tally.has_new_content.store(true, Relaxed);
        }
        Ok(body)
    }

    fn take_room(&self, size: u64) -> bool {
        let room = *self.tally.room.get_or_init(|| {
            let free = rustix::fs::statvfs(&self.store.folder)
                .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
            // Old turns go once the store is full. Until then, this is the margin that a step needs.
            let most = self.limits.max_store_bytes.saturating_add(self.limits.max_store_bytes / 4);
            most.saturating_sub(self.tally.store_size)
                .min(self.limits.max_snapshot_bytes)
                .min(free / 2)
        });
        let room = if size > SMALL_FILE { room / 4 * 3 } else { room };
        let take = |taken: u64| Some(taken + size).filter(|total| *total <= room);
        let is_taken = self.tally.started.elapsed() < DEADLINE
            && self.tally.bytes.fetch_update(Relaxed, Relaxed, take).is_ok();
        self.tally.ran_out.fetch_or(!is_taken, Relaxed);
        is_taken
    }

    /// The file's content in a pack, if that is certain to be it. Converted line endings, like
    /// nearly every filter, make the sizes differ.
    fn borrow(&self, path: &Path, stat: &Stat) -> Option<Body> {
        let Lender { checkout, packs } = self.tally.lender.get_or_init(|| self.lender());
        let (blob, size) =
            (packs.first().and_then(|_| checkout.blob_of(path, stat))?, stat.st_size as u64);
        let id = Id(blob.as_bytes().try_into().ok()?);
        let (keys, _) = packs.iter().find(|(_, pack)| pack.size_of(blob) == Some(size))?;
        (!checkout.may_convert(path)).then_some(Body::File { id, size, pack: Some(*keys) })
    }

    fn lender(&self) -> Lender {
        let checkout = self.checkouts.outermost();
        let keep = |path: &Path| {
            let stat = rustix::fs::lstat(path)
                .ok()
                .filter(|stat| FileType::from_raw_mode(stat.st_mode).is_file())?;
            let (key, size) = (Stamp::of(&stat, self.tally.now).identity, stat.st_size as u64);
            self.store.keep(path, key, size, || self.take_room(size)).ok()?.then_some(key)
        };
        let open = |index: PathBuf| {
            let keys =
                PackKeys { index: keep(&index)?, data: keep(&index.with_extension("pack"))? };
            Some((keys, self.store.pack(keys)?))
        };
        let covered = checkout
            .directories
            .iter()
            .filter(|git| self.places.repository_of(&git.common).is_some());
        let files = covered
            .flat_map(|git| std::fs::read_dir(git.common.join("objects/pack")))
            .flatten()
            .flatten();
        let indexes = files
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "idx"));
        let packs = indexes.filter_map(open).collect();
        Lender { checkout, packs }
    }
}

static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build().ok()
});
