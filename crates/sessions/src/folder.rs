//! Where a session's log lives, and finding it again. The file's name is the session's id.

use std::fs::{self, DirEntry};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::store::Header;
use kernel::{Fault, Result};

pub(crate) const EXTENSION: &str = "jsonl";
const ID_START: &str = "session-";
const SET_ASIDE_START: &str = "damaged-";

pub(crate) struct Folder {
    root: PathBuf,
    /// The directory that the program runs in.
    here: PathBuf,
}

impl Folder {
    pub(crate) fn new(root: PathBuf, here: PathBuf) -> Self {
        Self { root, here }
    }

    pub(crate) fn path_for(&self, header: &Header) -> PathBuf {
        self.workspace(&header.cwd).join(&header.id).with_added_extension(EXTENSION)
    }

    /// The directory that a log belongs to, if its folder alone tells.
    pub(crate) fn owner_of(&self, log: &Path) -> Option<&Path> {
        (log.parent() == Some(&self.workspace(&self.here))).then_some(&self.here)
    }

    /// The folder of one directory, or those of all.
    pub(crate) fn workspaces(&self, cwd: Option<&Path>) -> Vec<PathBuf> {
        match cwd {
            Some(cwd) => vec![self.workspace(cwd)],
            None => entries(&self.root).map(|workspace| workspace.path()).collect(),
        }
    }

    pub(crate) fn logs(&self, cwd: Option<&Path>) -> Vec<PathBuf> {
        self.workspaces(cwd).iter().flat_map(|it| logs_in(it)).map(|log| log.path()).collect()
    }

    /// The log with this id, or the only one whose id starts so.
    pub(crate) fn locate(&self, id: &str) -> Result<PathBuf> {
        let name = format!("{id}.{EXTENSION}");
        let mut exact = entries(&self.root).map(|workspace| workspace.path().join(&name));
        if let Some(path) = exact.find(|path| !id.contains('/') && path.is_file()) {
            return Ok(path);
        }
        let start = id.strip_prefix(ID_START).unwrap_or(id);
        let mut logs = self.logs(None);
        logs.retain(|log| {
            let whole = id_of(log);
            !start.is_empty() && whole.strip_prefix(ID_START).unwrap_or(&whole).starts_with(start)
        });
        let fault = match logs.len() {
            1 => return Ok(logs.remove(0)),
            0 => Fault::new("NO_SESSION", format!("there is no session {id:?}")),
            count => Fault::new("AMBIGUOUS_ID", format!("{count} sessions start with {id:?}")),
        };
        Err(fault.hint("`jackline sessions list --all` shows every id."))
    }

    /// Named for people by its last component, and told apart by a hash of the whole path.
    fn workspace(&self, cwd: &Path) -> PathBuf {
        let name = cwd.file_name().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|c| c.is_alphanumeric() || *c == '-').take(40).collect();
        let hash = blake3::hash(cwd.as_os_str().as_bytes()).to_hex();
        self.root.join(format!("{name}-{}", &hash[..16]))
    }
}

pub(crate) fn logs_in(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let end = format!(".{EXTENSION}");
    entries(folder).filter(move |entry| {
        // Opening a FIFO would never return.
        entry.file_name().as_bytes().ends_with(end.as_bytes())
            && (entry.file_type().is_ok_and(|kind| kind.is_file()) || entry.path().is_file())
    })
}

pub(crate) fn id_of(log: &Path) -> String {
    log.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A fresh name for the unsound end of a log.
pub(crate) fn set_aside_path(log: &Path) -> PathBuf {
    log.with_extension(format!("{SET_ASIDE_START}{}", kernel::event::now()))
}

pub(crate) fn set_aside_files(log: &Path) -> impl Iterator<Item = PathBuf> {
    let start = format!("{}.{SET_ASIDE_START}", id_of(log));
    let neighbours = log.parent().into_iter().flat_map(entries);
    let ours = move |entry: &DirEntry| entry.file_name().as_bytes().starts_with(start.as_bytes());
    neighbours.filter(ours).map(|entry| entry.path())
}

/// A folder that is missing or unreadable has none.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
