//! One workspace's saved contents and folders.
//!
//! Nearly all is in the [`Log`]. Git's packs, and its objects that are too large for the log, are
//! files of their own in `kept/`. Nothing here decides what is saved, or for how long.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::{Mutex, MutexGuard};

use crate::git::pack::Pack;
use crate::log::{Id, Kind, Log, damaged};
use crate::tree::{Body, Entry, Names, PackKeys};

pub(crate) const LOG: &str = "log";
pub(crate) const KEPT: &str = "kept";

/// Up to this size a pack is copied. A hard link would share its fate if it were overwritten.
const COPIED_BYTES: u64 = 8 << 20;

/// A wide folder is cut into pages of about this many names, so a change stores one page.
const PAGE: usize = 64;

const MAX_VISITED_NAMES: usize = 4096;

#[derive(BorshSerialize, BorshDeserialize)]
enum Page<E> {
    Entries(Vec<E>),
    Pages(Vec<Id>),
}

pub(crate) struct Store {
    pub(crate) folder: PathBuf,
    log: Mutex<Log>,
    packs: Mutex<HashMap<PackKeys, Arc<Pack>>>,
    /// Folders that paths were looked up in, and how many names they have in all.
    visited: Mutex<(HashMap<Id, Arc<Names>>, usize)>,
    /// The bytes in `kept/` that take space of their own.
    kept_bytes: Mutex<u64>,
}

impl Store {
    pub(crate) fn open(folder: &Path, log: &str) -> io::Result<Self> {
        fs::create_dir_all(folder.join(KEPT))?;
        let log = Mutex::new(Log::open(&folder.join(log))?);
        let store = Self {
            folder: folder.into(),
            log,
            packs: Mutex::default(),
            visited: Mutex::default(),
            kept_bytes: Mutex::default(),
        };
        store.recount().map(|()| store)
    }

    pub(crate) fn recount(&self) -> io::Result<()> {
        let kept =
            fs::read_dir(self.folder.join(KEPT))?.filter_map(|entry| entry.ok()?.metadata().ok());
        *self.kept_bytes.lock() = kept.map(|file| own_size(&file)).sum();
        Ok(())
    }

    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock()
    }

    pub(crate) fn size(&self) -> u64 {
        let logged = self.log().size();
        logged + *self.kept_bytes.lock()
    }

    /// Returns the content's body, and whether it was new.
    pub(crate) fn put_content(&self, bytes: &[u8]) -> io::Result<(Body, bool)> {
        let id = Kind::Content.id(bytes);
        let is_new = self.log().put(Kind::Content, id, bytes)?;
        Ok((Body::File { id, size: bytes.len() as u64, pack: None }, is_new))
    }

    /// The bytes of a [`Body::File`], checked against its id.
    pub(crate) fn content(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        match entry.body {
            Body::File { id, pack: None, .. } => self.log().get(id),
            Body::File { id, pack: Some(keys), .. } => {
                let bytes = self.pack(keys).and_then(|pack| pack.blob(id));
                bytes.filter(|bytes| Kind::Content.id(bytes) == id).ok_or_else(damaged)
            }
            _ => Err(damaged()),
        }
    }

    pub(crate) fn pack(&self, keys: PackKeys) -> Option<Arc<Pack>> {
        let mut packs = self.packs.lock();
        if let std::collections::hash_map::Entry::Vacant(place) = packs.entry(keys) {
            place.insert(Arc::new(Pack::open(&self.kept(keys.index), &self.kept(keys.data))?));
        }
        packs.get(&keys).cloned()
    }

    pub(crate) fn put_names(&self, names: &Names) -> io::Result<Id> {
        let entries: Vec<_> = names.iter().collect();
        if entries.len() <= 2 * PAGE {
            return self.put_page(&Page::Entries(entries));
        }
        let ends_page =
            |(name, _): &(&Vec<u8>, _)| usize::from(blake3::hash(name).as_bytes()[0]) % PAGE == 0;
        let pages = entries
            .split_inclusive(ends_page)
            .map(|page| self.put_page(&Page::Entries(page.to_vec())));
        self.put_page::<()>(&Page::Pages(pages.collect::<io::Result<_>>()?))
    }

    fn put_page<E: BorshSerialize>(&self, page: &Page<E>) -> io::Result<Id> {
        let bytes = borsh::to_vec(page)?;
        let id = Kind::Folder.id(&bytes);
        self.log().put(Kind::Folder, id, &bytes).map(|_| id)
    }

    pub(crate) fn names(&self, folder: Id) -> io::Result<Names> {
        Ok(self.entries(folder)?.into_iter().collect())
    }

    /// As [`Self::names`], for looking up paths, which pass the same few folders again and again.
    pub(crate) fn visit(&self, folder: Id) -> io::Result<Arc<Names>> {
        let (folders, count) = &mut *self.visited.lock();
        if let Some(names) = folders.get(&folder) {
            return Ok(names.clone());
        }
        if *count > MAX_VISITED_NAMES {
            (*folders, *count) = Default::default();
        }
        let names = Arc::new(self.names(folder)?);
        *count += names.len() + 1;
        folders.insert(folder, names.clone());
        Ok(names)
    }

    fn entries(&self, page: Id) -> io::Result<Vec<(Vec<u8>, Entry)>> {
        let bytes = self.log().get(page)?;
        match borsh::from_slice(&bytes)? {
            Page::Entries(entries) => Ok(entries),
            Page::Pages(pages) => {
                let pages = pages.into_iter().map(|page| self.entries(page));
                Ok(pages.collect::<io::Result<Vec<_>>>()?.into_iter().flatten().collect())
            }
        }
    }

    pub(crate) fn kept(&self, key: u64) -> PathBuf {
        self.folder.join(KEPT).join(format!("{key:016x}"))
    }

    /// Keeps a file that git never changes, and returns whether it could. `may_copy` is asked
    /// before space is taken.
    pub(crate) fn keep(
        &self,
        path: &Path,
        key: u64,
        size: u64,
        may_copy: impl Fn() -> bool,
    ) -> io::Result<bool> {
        let (mut kept_bytes, target) = (self.kept_bytes.lock(), self.kept(key));
        let link = || fs::hard_link(path, &target).is_ok();
        if target.exists() || (size > COPIED_BYTES && link()) {
            return Ok(true);
        }
        if !may_copy() {
            return Ok(link());
        }
        let Ok(mut source) = crate::disk::open_file(rustix::fs::CWD, path) else {
            return Ok(false);
        };
        let unfinished = target.with_extension("part");
        let mut copy = File::create(&unfinished)?;
        io::copy(&mut source, &mut copy)
            .and_then(|_| copy.sync_data())
            .inspect_err(|_| drop(fs::remove_file(&unfinished)))?;
        *kept_bytes += size;
        fs::rename(&unfinished, &target).map(|()| true)
    }

    pub(crate) fn open_kept(&self, key: u64, size: u64) -> io::Result<File> {
        match File::open(self.kept(key)) {
            Ok(file) if file.metadata()?.len() == size => Ok(file),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Err(damaged()),
        }
    }
}

/// A file that the repository still has too costs nothing.
pub(crate) fn own_size(file: &fs::Metadata) -> u64 {
    if file.nlink() == 1 { file.len() } else { 0 }
}
