//! The accepted state of a workspace's protected files, kept in the home while tools may change
//! them. One that is there at start belongs to a run that is still going, or that was killed.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use kernel::world::Node;
use tempfile::NamedTempFile;

use super::survey::Files;

const ACCEPTED: &str = "accepted.json";

pub(super) struct Ledger {
    folder: PathBuf,
    /// Every live run holds it shared, so the last one knows that it is the last.
    lock: File,
}

impl Ledger {
    pub fn is_open(home: &Path, workspace: &Path) -> bool {
        folder(home, workspace).join(ACCEPTED).exists()
    }

    pub fn join(home: &Path, workspace: &Path) -> io::Result<Self> {
        let folder = folder(home, workspace);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock_shared()?;
        Ok(Self { folder, lock })
    }

    pub fn load(&self) -> io::Result<Option<Files>> {
        let json = match fs::read(self.folder.join(ACCEPTED)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            json => json?,
        };
        Ok(Some(serde_json::from_slice(&json)?))
    }

    pub fn save(&self, accepted: &Files) -> io::Result<()> {
        let draft = NamedTempFile::new_in(&self.folder)?;
        fs::write(&draft, serde_json::to_vec(accepted)?)?;
        draft.as_file().sync_data()?;
        Ok(draft.persist(self.folder.join(ACCEPTED)).map(drop)?)
    }

    /// Copies files into a new folder, where nothing will run them, and returns it.
    pub fn keep<'a>(
        &self,
        files: impl Iterator<Item = (&'a Path, &'a Node)>,
    ) -> io::Result<Option<PathBuf>> {
        let mut files = files.peekable();
        if files.peek().is_none() {
            return Ok(None);
        }
        let aside = tempfile::Builder::new().prefix("kept-").tempdir_in(&self.folder)?.keep();
        for (name, node) in files {
            let inside = name.components().filter(|part| matches!(part, Component::Normal(_)));
            let path = aside.join(inside.collect::<PathBuf>());
            fs::create_dir_all(path.parent().unwrap_or(&aside))?;
            match node {
                Node::File { bytes, .. } => fs::write(path, bytes)?,
                Node::Link(to) => fs::write(path, format!("a link to {}\n", to.display()))?,
            }
        }
        Ok(Some(aside))
    }

    /// For a workspace that no other run can be about to join. Kept files stay.
    pub fn tidy(home: &Path, workspace: &Path) {
        let _ = fs::remove_dir(folder(home, workspace));
    }

    /// Once the last run has left, whatever changes is the user's.
    pub fn leave(self) -> io::Result<()> {
        self.lock.unlock()?;
        match self.lock.try_lock() {
            Ok(()) => fs::remove_file(self.folder.join(ACCEPTED)),
            Err(_) => Ok(()),
        }
    }
}

fn folder(home: &Path, workspace: &Path) -> PathBuf {
    let hash = blake3::hash(workspace.as_os_str().as_encoded_bytes());
    home.join("protected").join(&hash.to_hex()[..16])
}
