//! The host's private copy of a sandbox's workspace. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::world::Node;

use super::inbound::Seen;
use super::outbound::Stamps;
use super::rules::Rules;
use super::shelf::Slot;
use super::{Config, folder};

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
    pub(super) slot: Slot,
}

impl Mirror {
    /// An empty one.
    pub(super) fn open(
        home: &Path,
        workspace: &Path,
        hidden: Vec<PathBuf>,
        config: Config,
    ) -> io::Result<Self> {
        let slot = Slot::claim(home, workspace)?;
        let (top, project) = (slot.files(), services::project_root(workspace));
        let inside = workspace.strip_prefix(project).map_err(io::Error::other)?;
        let root: PathBuf = top.join(inside).components().collect();
        slot.empty()?;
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
            let is_first = !self.base.contains_key(path);
            self.base.entry(path.into()).or_insert(old);
            if is_first && self.config.sync {
                self.slot.note_change(&self.workspace, &self.root, path)?;
            }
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
}

fn repository_of(project: &Path) -> Option<PathBuf> {
    let dot_git = project.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    let pointer = fs::read_to_string(dot_git).ok()?;
    project.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()
}
