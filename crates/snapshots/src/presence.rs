//! Which processes have a store open. Each holds a lock on a file of its own, which the system
//! frees however the process ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const RUNS: &str = "runs";

pub(crate) struct Presence {
    pub(crate) run: u64,
    file: File,
    store: PathBuf,
}

impl Presence {
    /// The store must be locked.
    pub(crate) fn announce(store: &Path) -> io::Result<Self> {
        let run = fastrand::u64(..);
        fs::create_dir_all(store.join(RUNS))?;
        let file = File::create(path(store, run))?;
        file.lock().map(|()| Self { run, file, store: store.into() })
    }

    /// Notes that this run was still alive now.
    pub(crate) fn beat(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    pub(crate) fn withdraw(&self) {
        forget(&self.store, self.run);
    }
}

pub(crate) fn is_alive(store: &Path, run: u64) -> bool {
    File::open(path(store, run)).is_ok_and(|file| file.try_lock_shared().is_err())
}

pub(crate) fn last_beat(store: &Path, run: u64) -> Option<SystemTime> {
    path(store, run).metadata().and_then(|file| file.modified()).ok()
}

pub(crate) fn forget(store: &Path, run: u64) {
    let _ = fs::remove_file(path(store, run));
}

/// Those that are alive, and those that were killed.
pub(crate) fn runs(store: &Path) -> Vec<u64> {
    let files = fs::read_dir(store.join(RUNS)).into_iter().flatten().flatten();
    files.filter_map(|file| u64::from_str_radix(file.file_name().to_str()?, 16).ok()).collect()
}

fn path(store: &Path, run: u64) -> PathBuf {
    store.join(RUNS).join(format!("{run:016x}"))
}
