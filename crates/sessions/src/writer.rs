//! The writing end of a log. Its lock dies with its process, so there is never a stale one.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel::store::{Header, Log};
use kernel::{Fault, Record, Result};
use serde::Serialize;

use crate::create_private_folder;
use crate::folder::id_of;
use crate::format::{MAX_LINE_BYTES, header_line};

/// A run that was killed while it started a process leaves the lock to that process for a moment.
const LOCK_TRIES: usize = 50;
const BETWEEN_LOCK_TRIES: Duration = Duration::from_millis(5);

pub(crate) struct Writer {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    /// Where the last whole line ends.
    length: u64,
    /// Whether half a line may follow it, which would cut off all that came after.
    is_torn: bool,
    /// Whether the file's name has yet to reach the disk.
    is_new: bool,
}

impl Writer {
    pub(crate) fn create(path: PathBuf, header: &Header) -> Result<Self> {
        path.parent()
            .map_or(Ok(()), create_private_folder)
            .map_err(|error| unwritable(&path, &error))?;
        let mut writer = Self::lock(path, OpenOptions::new().create_new(true).mode(0o600))?;
        writer.is_new = true;
        let written = writer.write_line(&header_line(header));
        written.inspect_err(|_| _ = fs::remove_file(&writer.path))?;
        Ok(writer)
    }

    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        Self::lock(path, &mut OpenOptions::new())
    }

    fn lock(path: PathBuf, options: &mut OpenOptions) -> Result<Self> {
        let failed = |error| unwritable(&path, &error);
        let file = options.read(true).append(true).open(&path).map_err(failed)?;
        if !lock_soon(&file).map_err(failed)? {
            let message = format!("{} is in use by another run", id_of(&path));
            return Err(Fault::new("SESSION_BUSY", message).hint(
                "Wait for that run to end, or go on with a copy: `jackline sessions fork`.",
            ));
        }
        let metadata = file.metadata().map_err(failed)?;
        if metadata.nlink() == 0 {
            return Err(Fault::new("NO_SESSION", format!("{} was just removed", id_of(&path))));
        }
        Ok(Self { path, file, length: metadata.len(), is_torn: false, is_new: false })
    }

    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    pub(crate) fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        (self.length, self.is_torn) = (length, false);
        Ok(())
    }

    /// Gives a sound last line the newline that a crash or an editor took from it.
    pub(crate) fn end_line(&mut self) -> Result<()> {
        let mut last = [0];
        let read = self.file.read_exact_at(&mut last, self.length.saturating_sub(1));
        let ended = read.and_then(|()| if last == *b"\n" { Ok(()) } else { self.write(b"\n") });
        ended.map_err(|error| unwritable(&self.path, &error))
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = Vec::with_capacity(512);
        let encoded = serde_json::to_writer(&mut line, value).map_err(io::Error::from);
        line.push(b'\n');
        encoded.and_then(|()| self.write(&line)).map_err(|error| unwritable(&self.path, &error))
    }

    /// All of `bytes` or none.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > MAX_LINE_BYTES {
            return Err(io::Error::other("one event is longer than 256 MiB"));
        }
        if self.is_torn {
            self.truncate(self.length)?;
        }
        self.file.write_all(bytes).inspect_err(|_| {
            self.is_torn = self.truncate(self.length).is_err();
        })?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

impl Log for Writer {
    fn append(&mut self, record: &Record) -> Result<()> {
        self.write_line(record)
    }

    fn sync(&mut self) -> Result<()> {
        let folder = self.path.parent().filter(|_| self.is_new);
        let synced = self
            .file
            .sync_data()
            .and_then(|()| folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all()));
        self.is_new &= synced.is_err();
        synced.map_err(|error| unwritable(&self.path, &error))
    }
}

fn lock_soon(file: &File) -> io::Result<bool> {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => std::thread::sleep(BETWEEN_LOCK_TRIES),
        }
    }
    Ok(false)
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Fault {
    Fault::new("LOG_WRITE", format!("cannot write the session log {}: {error}", path.display()))
        .hint(
            "Nothing runs that cannot be logged. Free some space or fix the folder's permissions, \
             then go on with --continue.",
        )
}
