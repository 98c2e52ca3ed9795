//! The host's private copy of a sandbox's workspace. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel::world::Node;

use super::inbound::Seen;
use super::outbound::Stamps;
use super::rules::Rules;
use super::{Config, folder};

const ABANDONED_AFTER: Duration = Duration::from_hours(24);

pub(super) struct Mirror {
    pub(super) workspace: PathBuf,
    /// What stands for the workspace.
    pub(super) root: PathBuf,
    pub(super) config: Config,
    pub(super) rules: Rules,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) has_repository: bool,
    /// Every file here, with its stamp in the sandbox if that is known.
    pub(super) files: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// What was at each path before the sandbox changed it.
    pub(super) base: BTreeMap<PathBuf, Option<Node>>,
    /// The host's files when they were last copied.
    pub(super) on_host: Stamps,
    /// Paths to take from the host again, whatever their stamps.
    pub(super) stale: BTreeSet<PathBuf>,
    pub(super) seen: Seen,
    slot: PathBuf,
    _lock: File,
}

impl Mirror {
    /// An empty one. A workspace gets the same folder in each run, so its snapshots carry on.
    pub(super) fn open(
        shelf: &Path,
        workspace: &Path,
        hidden: Vec<PathBuf>,
        config: Config,
    ) -> io::Result<Self> {
        sweep(shelf);
        let (slot, _lock) = claim(shelf, workspace)?;
        let (top, project) = (slot.join("files"), services::project_root(workspace));
        let inside = workspace.strip_prefix(project).map_err(io::Error::other)?;
        let root: PathBuf = top.join(inside).components().collect();
        let _ = fs::remove_dir_all(&top);
        fs::create_dir_all(&root)?;
        let repository = repository_of(project).filter(|_| config.sync);
        // Snapshots then know what is tracked and committed. They only read it.
        if let Some(repository) = &repository {
            fs::write(
                top.join(".git"),
                [b"gitdir: ", repository.as_os_str().as_bytes(), b"\n"].concat(),
            )?;
        }
        let rules = Rules::new(workspace, &config.leave_out, repository.as_deref())?;
        let (files, base, on_host, stale, seen) = Default::default();
        let (workspace, has_repository) = (workspace.into(), repository.is_some());
        Ok(Self {
            workspace,
            root,
            config,
            rules,
            hidden,
            has_repository,
            files,
            base,
            on_host,
            stale,
            seen,
            slot,
            _lock,
        })
    }

    pub(super) fn get(&self, path: &Path) -> io::Result<Option<Node>> {
        folder::get(&self.root, path)
    }

    pub(super) fn put(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        folder::put(&self.root, path, node)?;
        match node {
            Some(_) => self.files.insert(path.into(), None),
            None => self.files.remove(path),
        };
        Ok(())
    }

    /// Takes a change that was made in the sandbox.
    pub(super) fn accept(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let old = self.get(path)?;
        if old.as_ref() != node {
            self.put(path, node)?;
            self.base.entry(path.into()).or_insert(old);
        }
        Ok(())
    }

    /// Takes what a file tool wrote.
    pub(super) fn accept_write(&mut self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        let mode = match self.get(path)? {
            Some(Node::File { mode, .. }) => mode,
            _ => 0o644,
        };
        self.accept(path, Some(&Node::File { bytes, mode }))
    }

    pub(super) fn has_files_in(&self, folder: &Path) -> bool {
        let next = self.files.range(folder.to_owned()..).next();
        next.is_some_and(|(path, _)| path != folder && path.starts_with(folder))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(self.slot.join("files"))
    }
}

fn claim(shelf: &Path, workspace: &Path) -> io::Result<(PathBuf, File)> {
    let name = blake3::hash(workspace.as_os_str().as_bytes()).to_hex();
    let mut number = 0;
    loop {
        let slot = shelf.join(format!("{}-{number}", &name[..24]));
        DirBuilder::new().recursive(true).mode(0o700).create(&slot)?;
        let lock = File::open(&slot)?;
        match lock.try_lock() {
            Ok(()) => return Ok((slot, lock)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Removes what earlier runs left behind.
fn sweep(shelf: &Path) {
    for slot in fs::read_dir(shelf).into_iter().flatten().flatten() {
        let touched = slot.metadata().and_then(|it| it.modified());
        if touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
            && let Ok(lock) = File::open(slot.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(slot.path());
        }
    }
}

fn repository_of(project: &Path) -> Option<PathBuf> {
    let dot_git = project.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    let pointer = fs::read_to_string(dot_git).ok()?;
    project.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()
}
