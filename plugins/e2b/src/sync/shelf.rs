//! The folders in Jackline's home that hold mirrors, and what a killed run leaves in one.
//!
//! A slot is locked while its run lives. It lists the paths whose changes have not come back, so
//! that a later run can save them. All of this blocks.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::folder;
use super::kept::Kept;

const SHELF: &str = "mirrors";
const FILES: &str = "files";

/// The workspace, its place under [`FILES`] and then each changed path, all ended by a zero.
const UNRETURNED: &str = "unreturned";

const ABANDONED_AFTER: Duration = Duration::from_hours(24);

pub(super) struct Slot {
    path: PathBuf,
    _lock: File,
}

/// The open turn of a run that was killed.
pub(super) struct Rescued {
    pub(super) workspace: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) written: Vec<PathBuf>,
    pub(super) removed: Vec<PathBuf>,
}

impl Slot {
    /// A workspace gets the same one in each run if it can, so that its snapshots carry on.
    pub(super) fn claim(home: &Path, workspace: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = home.join(SHELF).join(format!("{}-{number}", name_of(workspace)));
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            match Self::lock(path)? {
                Some(slot) if !slot.path.join(UNRETURNED).exists() => return Ok(slot),
                _ => number += 1,
            }
        }
    }

    fn lock(path: PathBuf) -> io::Result<Option<Self>> {
        let lock = File::open(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path, _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    pub(super) fn files(&self) -> PathBuf {
        self.path.join(FILES)
    }

    /// `root` is what stands for `workspace` here.
    pub(super) fn note_change(&self, workspace: &Path, root: &Path, path: &Path) -> io::Result<()> {
        let mut list =
            File::options().create(true).append(true).open(self.path.join(UNRETURNED))?;
        let inside = root.strip_prefix(self.files()).map_err(io::Error::other)?;
        let fields = [workspace, inside, path];
        let fields = if list.metadata()?.len() == 0 { &fields[..] } else { &fields[2..] };
        let fields: Vec<_> =
            fields.iter().flat_map(|it| [it.as_os_str().as_bytes(), b"\0"]).collect();
        list.write_all(&fields.concat())
    }

    /// Every change has come back, or has been kept aside.
    pub(super) fn settle(&self) -> io::Result<()> {
        match fs::remove_file(self.path.join(UNRETURNED)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// First the list, or its files would look removed.
    pub(super) fn empty(&self) -> io::Result<()> {
        self.settle()?;
        let _ = fs::remove_dir_all(self.files());
        Ok(())
    }

    fn rescue(&self, home: &Path) -> io::Result<Option<Rescued>> {
        let list = match fs::read(self.path.join(UNRETURNED)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            list => list?,
        };
        let fields = list.split_inclusive(|it| *it == 0).filter_map(|it| it.strip_suffix(b"\0"));
        let mut fields = fields.map(|it| Path::new(OsStr::from_bytes(it)));
        let Some((workspace, inside)) = fields.next().zip(fields.next()) else { return Ok(None) };
        let (root, kept) = (self.files().join(inside), Kept::new(home));
        let (mut written, mut removed) = (Vec::new(), Vec::new());
        for path in fields.collect::<BTreeSet<_>>() {
            match folder::get(&root, path)? {
                now if folder::get(workspace, path).is_ok_and(|on_host| on_host == now) => {}
                Some(node) => {
                    kept.save(path, node)?;
                    written.push(path.into());
                }
                None => removed.push(path.into()),
            }
        }
        let has_any = !written.is_empty() || !removed.is_empty();
        let (workspace, folder) = (workspace.into(), kept.folder);
        Ok(has_any.then_some(Rescued { workspace, folder, written, removed }))
    }
}

/// Clears what ended runs left for `workspace`, or long ago for any. A slot that fails stays as it is.
pub(super) fn sweep(home: &Path, workspace: &Path) -> Vec<Rescued> {
    let name = name_of(workspace);
    let clear = |entry: fs::DirEntry| {
        let touched = entry.metadata().and_then(|it| it.modified()).ok()?;
        let is_old = touched.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
        if !is_old && !entry.file_name().as_bytes().starts_with(name.as_bytes()) {
            return None;
        }
        let slot = Slot::lock(entry.path()).ok()??;
        let rescued = slot.rescue(home).ok()?;
        let _ = slot.empty();
        if is_old {
            let _ = fs::remove_dir_all(&slot.path);
        }
        rescued
    };
    fs::read_dir(home.join(SHELF)).into_iter().flatten().flatten().filter_map(clear).collect()
}

fn name_of(workspace: &Path) -> String {
    blake3::hash(workspace.as_os_str().as_bytes()).to_hex()[..24].into()
}
