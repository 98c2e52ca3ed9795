//! What snapshots know about git. Only `revision` runs it.

pub(crate) mod checkout;
pub(crate) mod index;
pub(crate) mod pack;
pub(crate) mod refs;
pub(crate) mod revision;

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::disk;
use crate::tree::{as_bytes, as_path};

pub(crate) const DOT_GIT: &str = ".git";

/// Where a checkout's repository is.
#[derive(Debug, Clone)]
pub(crate) struct Directories {
    /// Has this checkout's `HEAD` and index.
    pub(crate) own: PathBuf,
    /// Has the objects and refs, which linked worktrees share.
    pub(crate) common: PathBuf,
}

impl Directories {
    pub(crate) fn of(top: &Path) -> Option<Self> {
        let dot_git = top.join(DOT_GIT);
        let pointer = disk::settings(&dot_git);
        let own = pointer
            .strip_prefix(b"gitdir: ")
            .map_or(dot_git, |path| top.join(as_path(path.trim_end())));
        let common = own.join(as_path(disk::settings(&own.join("commondir")).trim_end()));
        let (own, common) = (own.canonicalize().ok()?, common.canonicalize().ok()?);
        (own.join("HEAD").is_file() && common.join("objects").is_dir())
            .then_some(Self { own, common })
    }
}

/// The places that a workspace's snapshots cover.
#[derive(Debug, Clone)]
pub(crate) struct Places {
    pub(crate) workspace: PathBuf,
    /// Repositories outside the workspace.
    pub(crate) outside: Vec<PathBuf>,
    /// The git directory of the checkout that the workspace is in.
    pub(crate) own: Option<PathBuf>,
}

impl Places {
    pub(crate) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.outside.iter().chain([&self.workspace])
    }

    /// The outermost repository that `path` is or is in.
    pub(crate) fn repository_of<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        if !path.starts_with(&self.workspace) {
            return self.outside.iter().map(PathBuf::as_path).find(|place| path.starts_with(place));
        }
        path.ancestors()
            .take_while(|above| *above != self.workspace)
            .filter(|above| above.ends_with(DOT_GIT))
            .last()
    }

    pub(crate) fn is_working(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace) && self.repository_of(path).is_none()
    }

    pub(crate) fn shown(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.workspace) {
            Ok(inside) if inside == Path::new("") => ".".into(),
            inside => inside.unwrap_or(path).into(),
        }
    }
}

/// Whether a file in a repository is named after its content, and so never changes.
pub(crate) fn is_object(path: &Path) -> bool {
    let is_hex = |name: &[u8]| name.iter().all(u8::is_ascii_hexdigit);
    let mut names = as_bytes(path).rsplit_str("/");
    let (name, folder) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    let is_loose = name.len() >= 38 && is_hex(name) && folder.len() == 2 && is_hex(folder);
    is_loose || (folder == b"pack" && names.next() == Some(b"objects") && name.contains(&b'.'))
}

/// Whether this is a repository's note of a child's worktree, which no undo may add or remove.
pub(crate) fn is_own_worktree(path: &Path) -> bool {
    let mut names = as_bytes(path).rsplit_str("/");
    names.next().is_some_and(|name| name.starts_with(services::WORKTREE_PREFIX.as_bytes()))
        && names.next() == Some(b"worktrees")
}

pub(crate) fn is_pack(path: &Path) -> bool {
    is_object(path) && path.extension().is_some_and(|ending| ending == "pack" || ending == "idx")
}

/// Whether a file in a repository is one that git writes in passing, and nobody would miss.
pub(crate) fn is_by_product(repository: &Path, path: &Path) -> bool {
    const FILES: [&str; 8] = [
        "AUTO_MERGE",
        "COMMIT_EDITMSG",
        "FETCH_HEAD",
        "ORIG_HEAD",
        "gc.log",
        "gc.pid",
        "multi-pack-index",
        "info/refs",
    ];
    let inside = path.strip_prefix(repository).unwrap_or(path);
    let is_in = |folder: &str| inside.ancestors().any(|above| above.ends_with(folder));
    FILES.iter().any(|file| inside.ends_with(file))
        || is_in("objects/info")
        || is_in("logs/HEAD")
        || (is_in("logs/refs") && !inside.ends_with("refs/stash"))
}

/// Of a repository outside the workspace, only these folders are covered: a bare one may have
/// whole checkouts inside it.
pub(crate) const OWN_FOLDERS: [&str; 13] = [
    "branches",
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "sequencer",
    "worktrees",
];
