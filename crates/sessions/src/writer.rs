//! The writing end of a log. Its lock dies with its process, so there is never a stale one.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use kernel::store::{Header, Log};
use kernel::{Fault, Record, Result};
use serde::Serialize;

use crate::create_private_folder;
use crate::format::header_line;

pub(crate) struct Writer {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    /// Where the last whole line ends.
    length: u64,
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
        writer.write_line(&header_line(header))?;
        Ok(writer)
    }

    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        Self::lock(path, &mut OpenOptions::new())
    }

    fn lock(path: PathBuf, options: &mut OpenOptions) -> Result<Self> {
        let file = options
            .read(true)
            .append(true)
            .open(&path)
            .map_err(|error| unwritable(&path, &error))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(unwritable(&path, &error)),
            Err(TryLockError::WouldBlock) => {
                let id = path.file_stem().unwrap_or_default().display();
                return Err(Fault::new("SESSION_BUSY", format!("{id} is in use by another run"))
                    .hint("Wait for that run to end, or start a new session."));
            }
        }
        let length = file.metadata().map_err(|error| unwritable(&path, &error))?.len();
        Ok(Self { path, file, length, is_new: false })
    }

    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    pub(crate) fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        self.length = length;
        Ok(())
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = Vec::with_capacity(512);
        let written =
            serde_json::to_writer(&mut line, value).map_err(io::Error::from).and_then(|()| {
                line.push(b'\n');
                self.file.write_all(&line)
            });
        if let Err(error) = written {
            // Half a line would cut off all that follows it. If this fails too, loading mends it.
            let _ = self.truncate(self.length);
            return Err(unwritable(&self.path, &error));
        }
        self.length += line.len() as u64;
        Ok(())
    }
}

impl Log for Writer {
    fn append(&mut self, record: &Record) -> Result<()> {
        self.write_line(record)
    }

    fn sync(&mut self) -> Result<()> {
        let folder = self.path.parent().filter(|_| std::mem::take(&mut self.is_new));
        let synced = self
            .file
            .sync_data()
            .and_then(|()| folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all()));
        synced.map_err(|error| unwritable(&self.path, &error))
    }
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Fault {
    Fault::new("LOG_WRITE", format!("cannot write the session log {}: {error}", path.display()))
        .hint(
            "Nothing runs that cannot be logged. Free some space or fix the folder's permissions, \
         then go on with --continue.",
        )
}
