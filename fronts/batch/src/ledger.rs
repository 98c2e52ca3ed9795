//! How far each task has come: a file for each in the home, replaced all at once.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernel::{OrFault, Result};
use serde::{Deserialize, Serialize};

use crate::line::Line;
use crate::tasks::digest;

const CODE: &str = "BATCH";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Of the line that all this is about.
    pub(crate) fingerprint: String,
    /// The best of the attempts that have ended, with the number and the cost of them all.
    pub(crate) kept: Option<Line>,
    /// The session of an attempt that has not ended.
    pub(crate) session: Option<String>,
    /// That attempt's worktree, or else one that may still have to be removed.
    pub(crate) worktree: Option<PathBuf>,
}

pub(crate) struct Ledger(PathBuf);

impl Ledger {
    pub(crate) fn open(home: &Path, tasks_file: &Path) -> Result<Self> {
        let folder = home.join("batches").join(digest(tasks_file.as_os_str().as_encoded_bytes()));
        fs::create_dir_all(&folder)
            .or_fault(CODE, || format!("cannot make {}", folder.display()))?;
        Ok(Self(folder))
    }

    /// `None` while another run is at this task.
    pub(crate) fn claim(&self, id: &str) -> Result<Option<Claim>> {
        let file = self.0.join(digest(id.as_bytes())).with_extension("json");
        let attempt = || format!("cannot lock {}", file.display());
        let lock = File::create(file.with_extension("lock")).or_fault(CODE, attempt)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.or_fault(CODE, attempt)?,
        }
        let progress = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Progress::default(),
            bytes => bytes
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .or_fault(CODE, || format!("cannot read {}", file.display()))?,
        };
        Ok(Some(Claim { file, progress, _lock: lock }))
    }
}

/// The right to work on a task. It ends with the process, however that ends.
pub(crate) struct Claim {
    file: PathBuf,
    pub(crate) progress: Progress,
    _lock: File,
}

impl Claim {
    pub(crate) fn save(&self) -> Result<()> {
        let write = || -> io::Result<()> {
            let folder = self.file.parent().unwrap_or(&self.file);
            let mut new = tempfile::NamedTempFile::new_in(folder)?;
            new.write_all(&serde_json::to_vec(&self.progress)?)?;
            new.as_file().sync_all()?;
            new.persist(&self.file)?;
            File::open(folder)?.sync_all()
        };
        write().or_fault(CODE, || format!("cannot write {}", self.file.display()))
    }
}
