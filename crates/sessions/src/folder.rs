//! Where a session's log lives, and finding it again.

use std::fs::{self, DirEntry, File};
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::store::Header;
use kernel::{Fault, Result};

use crate::format::read_header;

const EXTENSION: &str = "jsonl";

pub(crate) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(crate) fn path_for(&self, header: &Header) -> PathBuf {
        self.workspace(&header.cwd).join(&header.id).with_added_extension(EXTENSION)
    }

    pub(crate) fn find(&self, id: &str) -> Result<PathBuf> {
        let name = format!("{id}.{EXTENSION}");
        let mut candidates = entries(&self.root).map(|workspace| workspace.path().join(&name));
        candidates.find(|path| !id.contains('/') && path.is_file()).ok_or_else(|| {
            Fault::new("NO_SESSION", format!("there is no session {id:?}"))
                .hint("--continue takes this directory's newest session.")
        })
    }

    pub(crate) fn newest(&self, cwd: &Path) -> Option<String> {
        let mut logs: Vec<_> = entries(&self.workspace(cwd))
            .filter(|entry| entry.path().extension() == Some(EXTENSION.as_ref()))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        logs.sort_unstable();
        logs.iter().rev().find_map(|(_, path)| {
            let (header, _) =
                read_header(&mut BufReader::new(File::open(path).ok()?), path).ok()?;
            header.parent_session.is_none().then_some(header.id)
        })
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

/// A folder that is missing or unreadable has none.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
