//! Makes the disk match a tree.
//!
//! Every folder on the way is opened without following links, and a file is replaced in one
//! rename. Nothing is replaced or removed unless it is saved, and still is what was saved.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, Stat, chmodat, fchmod, mkdirat, openat, renameat, statat,
    symlinkat, unlinkat,
};
use rustix::io::Errno;

use crate::disk::{self, mode_of};
use crate::store::Store;
use crate::tree::{Body, Difference, Entry, Gap, Stamp, is_folder};

/// Always the same name, so that a second attempt clears away what the first left.
pub(crate) const TEMPORARY: &str = ".jackline-restoring";

const OWNER_ALL: u16 = 0o700;

/// Why a path stays as it is.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// What is there was not saved.
    Unsaved(Gap),
    /// What was there was not saved.
    Lost(Gap),
    /// It was moved here from where it cannot be put back, so it may be the only copy.
    MovedIn,
    Failed(io::Error),
}

pub(crate) struct Writer<'a> {
    store: &'a Store,
    /// The folders from which paths are followed.
    roots: Vec<&'a Path>,
    syncs: bool,
    /// The modes that folders get at the end. Until then they are open to their owner.
    modes: BTreeMap<PathBuf, u16>,
    obstacles: BTreeMap<PathBuf, Obstacle>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(store: &'a Store, roots: Vec<&'a Path>, syncs: bool) -> Self {
        Self { store, roots, syncs, modes: BTreeMap::new(), obstacles: BTreeMap::new() }
    }

    pub(crate) fn sparing(mut self, moved_in: Vec<PathBuf>) -> Self {
        self.obstacles.extend(moved_in.into_iter().map(|path| (path, Obstacle::MovedIn)));
        self
    }

    /// Does all that it can, and returns the rest.
    pub(crate) fn write(mut self, differences: &[Difference]) -> BTreeMap<PathBuf, Obstacle> {
        self.obstacles
            .extend(differences.iter().filter_map(|it| Some((it.path.clone(), foresee(it)?))));
        let is_replaced = |it: &&Difference| {
            it.old.is_some()
                && (it.new.is_none() || is_folder(it.old.as_ref()) != is_folder(it.new.as_ref()))
        };
        for difference in differences.iter().rev().filter(is_replaced) {
            self.attempt(&difference.path, |writer| writer.remove(difference));
        }
        for difference in differences {
            if let Some(new) = &difference.new {
                let old = difference.old.as_ref().filter(|_| !is_replaced(&difference));
                self.attempt(&difference.path, |writer| writer.put(&difference.path, old, new));
            }
        }
        while let Some((path, mode)) = self.modes.pop_last() {
            self.attempt(&path, |writer| {
                let (folder, name) = writer.parent_of(&path)?;
                Ok(fchmod(disk::open_folder(folder, name)?, as_mode(mode))?)
            });
        }
        self.obstacles
    }

    fn attempt(&mut self, path: &Path, work: impl FnOnce(&mut Self) -> io::Result<()>) {
        if !path.ancestors().any(|above| self.obstacles.contains_key(above))
            && let Err(error) = work(self)
        {
            self.obstacles.insert(path.into(), Obstacle::Failed(error));
        }
    }

    fn remove(&mut self, Difference { path, old, new }: &Difference) -> io::Result<()> {
        let (folder, name) = self.parent_of(path)?;
        if !is_folder(old.as_ref()) {
            confirm(&folder, name, old.as_ref())?;
            return Ok(unlinkat(&folder, name, AtFlags::empty())?);
        }
        if let Ok(inside) = disk::open_folder(&folder, name) {
            let _ = unlinkat(inside, TEMPORARY, AtFlags::empty());
        }
        match unlinkat(&folder, name, AtFlags::REMOVEDIR) {
            Ok(()) => drop(self.modes.remove(path)),
            // It holds something that is not covered.
            Err(Errno::NOTEMPTY | Errno::EXIST) if new.is_none() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn put(&mut self, path: &Path, old: Option<&Entry>, new: &Entry) -> io::Result<()> {
        let (folder, name) = self.parent_of(path)?;
        if new.is_folder() {
            if old.is_none() {
                mkdirat(&folder, name, as_mode(OWNER_ALL))?;
            }
            self.enter(&folder, name, path)?;
            self.modes.insert(path.into(), new.mode);
            return Ok(());
        }
        let replaced = confirm(&folder, name, old)?;
        if old.is_some_and(|old| old.has_content_of(new)) {
            return Ok(chmodat(&folder, name, as_mode(new.mode), AtFlags::empty())?);
        }
        let _ = unlinkat(&folder, TEMPORARY, AtFlags::empty());
        let outcome = self.prepare(&folder, new, replaced).and_then(|()| {
            confirm(&folder, name, old)?;
            Ok(renameat(&folder, TEMPORARY, &folder, name)?)
        });
        if outcome.is_err() {
            let _ = unlinkat(&folder, TEMPORARY, AtFlags::empty());
        }
        outcome
    }

    fn prepare(&self, folder: &OwnedFd, entry: &Entry, replaced: Option<Stat>) -> io::Result<()> {
        if let Body::Link(target) = &entry.body {
            return Ok(symlinkat(&target[..], folder, TEMPORARY)?);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(folder, TEMPORARY, flags, as_mode(0o600))?);
        match entry.body {
            Body::Kept { size } => {
                io::copy(&mut self.store.open_kept(entry.stamp.identity, size)?, &mut file)?;
            }
            _ => file.write_all(&self.store.content(entry)?)?,
        }
        if let Some(replaced) = replaced {
            let _ = std::os::unix::fs::fchown(&file, Some(replaced.st_uid), Some(replaced.st_gid));
        }
        fchmod(&file, as_mode(entry.mode))?;
        if self.syncs { file.sync_data() } else { Ok(()) }
    }

    fn parent_of<'p>(&mut self, path: &'p Path) -> io::Result<(OwnedFd, &'p OsStr)> {
        let root = self
            .roots
            .iter()
            .copied()
            .filter(|root| path.starts_with(root))
            .max()
            .ok_or(Errno::NOENT)?;
        let (above, name) = root.parent().zip(path.file_name()).unwrap_or((root, OsStr::new(".")));
        if above.canonicalize()? != above {
            return Err(Errno::LOOP.into());
        }
        let (mut folder, mut way) = (disk::open_folder(CWD, above)?, above.to_path_buf());
        for step in
            path.parent().and_then(|parent| parent.strip_prefix(above).ok()).into_iter().flatten()
        {
            way.push(step);
            folder = self.enter(&folder, step, &way)?;
        }
        Ok((folder, name))
    }

    fn enter(&mut self, parent: &OwnedFd, name: &OsStr, path: &Path) -> io::Result<OwnedFd> {
        let stat = statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let mode = mode_of(&stat);
        let is_closed =
            FileType::from_raw_mode(stat.st_mode).is_dir() && mode & OWNER_ALL != OWNER_ALL;
        if is_closed && chmodat(parent, name, as_mode(mode | OWNER_ALL), AtFlags::empty()).is_ok() {
            self.modes.entry(path.into()).or_insert(mode);
        }
        Ok(disk::open_folder(parent, name)?)
    }
}

/// What is in the way, as far as the trees can tell.
pub(crate) fn foresee(Difference { old, new, .. }: &Difference) -> Option<Obstacle> {
    if old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.has_content_of(new)) {
        return None;
    }
    let unkept = |entry: &Option<Entry>| entry.as_ref().filter(|entry| !entry.is_folder())?.gap();
    unkept(new).map(Obstacle::Lost).or_else(|| unkept(old).map(Obstacle::Unsaved))
}

/// Fails unless the disk has what the snapshot saw.
fn confirm(folder: &OwnedFd, name: &OsStr, seen: Option<&Entry>) -> io::Result<Option<Stat>> {
    let found = match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => None,
        found => Some(found?),
    };
    let identity = found.as_ref().map(|stat| Stamp::of(stat, SystemTime::UNIX_EPOCH).identity);
    match identity == seen.map(|entry| entry.stamp.identity) {
        true => Ok(found),
        false => Err(io::Error::other("it changed while the undo ran")),
    }
}

#[allow(clippy::useless_conversion, reason = "the type differs between systems")]
fn as_mode(mode: u16) -> Mode {
    Mode::from_raw_mode(mode.into())
}
