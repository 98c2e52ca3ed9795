//! Spill files on this machine. They are capped one by one and together, and they expire.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use kernel::{Context, OrFault, Plugin, Result, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Launch, Spill, SpillFile};

const MIB: u64 = 1024 * 1024;

pub(crate) struct SpillPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    max_file_bytes: u64,
    /// Past this, the oldest files are deleted.
    max_total_bytes: u64,
    keep_days: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_file_bytes: 32 * MIB, max_total_bytes: 1024 * MIB, keep_days: 7 }
    }
}

impl Plugin for SpillPlugin {
    const NAME: &str = "spill-local";
    const NEEDS: &[&str] = &[need::<Launch>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let folder = ctx.service::<Launch>()?.spill();
        // Counted as overdue, so that the first file of a run brings a sweep.
        let unswept = Arc::new(AtomicU64::new(config.max_total_bytes));
        ctx.provide::<dyn Spill>(Arc::new(Folder { folder, config, unswept }))
    }
}

struct Folder {
    folder: PathBuf,
    config: Config,
    /// Bytes written since the last sweep.
    unswept: Arc<AtomicU64>,
}

impl Folder {
    fn new_file(&self) -> io::Result<(File, PathBuf)> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        if self.unswept.load(Ordering::Relaxed) >= self.config.max_total_bytes / 8 {
            self.unswept.store(0, Ordering::Relaxed);
            self.sweep()?;
        }
        Ok(tempfile::Builder::new()
            .prefix("")
            .suffix(".txt")
            .rand_bytes(10)
            .tempfile_in(&self.folder)?
            .keep()?)
    }

    fn sweep(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.flatten();
        let mut files: Vec<_> =
            entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let life = Duration::from_hours(24) * self.config.keep_days;
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > self.config.max_total_bytes
                || metadata.modified()?.elapsed().is_ok_and(|age| age > life)
            {
                // Another run may be sweeping too.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

impl Spill for Folder {
    fn create(&self) -> Result<Box<dyn SpillFile>> {
        let (file, path) = self
            .new_file()
            .or_fault("SPILL", || format!("cannot write in {}", self.folder.display()))?;
        let (cap, unswept) = (self.config.max_file_bytes, self.unswept.clone());
        Ok(Box::new(CappedFile { file, path, cap, unswept, written: 0, is_cut: false }))
    }
}

struct CappedFile {
    file: File,
    path: PathBuf,
    cap: u64,
    unswept: Arc<AtomicU64>,
    written: u64,
    is_cut: bool,
}

impl SpillFile for CappedFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.is_cut {
            return;
        }
        let fitting = &bytes[..(bytes.len() as u64).min(self.cap - self.written) as usize];
        let kept = self.file.write_all(fitting).map_or(0, |()| fitting.len());
        self.is_cut = kept < bytes.len();
        self.written += kept as u64;
        self.unswept.fetch_add(kept as u64, Ordering::Relaxed);
    }

    fn cut_at(&self) -> Option<u64> {
        self.is_cut.then_some(self.written)
    }
}
