//! The ledger on disk: two files of lines, shared by all processes under a lock on their folder.
//!
//! Lines are only ever appended. When the newer file is full, it replaces the older one.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use services::Launch;

const NEWER: &str = "ledger.jsonl";
const OLDER: &str = "ledger.old.jsonl";
const FILE_BYTES: u64 = 32 << 20;

pub(super) struct Folder {
    path: PathBuf,
    file_bytes: u64,
}

impl Folder {
    pub(super) fn of(launch: &Launch) -> Self {
        Self { path: launch.home.join("judgments"), file_bytes: FILE_BYTES }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// With `must_last`, the line and all before it survive a power cut.
    pub(super) fn append(&self, mut line: Vec<u8>, must_last: bool) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let folder = File::open(&self.path)?;
        folder.lock()?;
        let newer = self.path.join(NEWER);
        let open =
            || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&newer);
        let mut file = open()?;
        let length = file.metadata()?.len();
        if length > 0 && length + line.len() as u64 >= self.file_bytes {
            file.sync_data()?;
            fs::rename(&newer, self.path.join(OLDER))?;
            file = open()?;
        } else if is_torn(&file, length)? {
            line.insert(0, b'\n');
        }
        line.push(b'\n');
        file.write_all(&line)?;
        // Other processes need not wait for the disk.
        folder.unlock()?;
        if must_last {
            file.sync_data()?;
            folder.sync_all()?;
        }
        Ok(())
    }

    /// Visits each line, oldest first. Any of them may be torn.
    pub(super) fn read(&self, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        let Some(folder) = open_if_there(&self.path)? else { return Ok(()) };
        folder.lock_shared()?;
        let files =
            [open_if_there(&self.path.join(OLDER))?, open_if_there(&self.path.join(NEWER))?];
        drop(folder);
        let mut line = Vec::new();
        for file in files.into_iter().flatten() {
            let mut reader = BufReader::with_capacity(1 << 16, file);
            while reader.read_until(b'\n', &mut line)? > 0 {
                visit(&line);
                line.clear();
            }
        }
        Ok(())
    }
}

fn is_torn(file: &File, length: u64) -> io::Result<bool> {
    let mut last = [b'\n'];
    if let Some(offset) = length.checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    Ok(last != [b'\n'])
}

fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_side_by_side_keep_the_newest_lines_whole_in_order_and_within_the_bound() {
        let home = tempfile::tempdir().unwrap();
        let folder = &Folder { path: home.path().join("judgments"), file_bytes: 1000 };

        std::thread::scope(|scope| {
            for writer in 0..4 {
                scope.spawn(move || {
                    for n in 0..200 {
                        folder.append(format!("{writer} {n:03}").into(), false).unwrap();
                    }
                });
            }
        });

        let (mut bytes, mut last) = (0, [None; 4]);
        let read = folder.read(|line| {
            bytes += line.len();
            let (writer, n) = str::from_utf8(line).unwrap().trim().split_once(' ').unwrap();
            let n: u32 = n.parse().unwrap();
            let before = last[writer.parse::<usize>().unwrap()].replace(n);
            assert!(before.is_none_or(|before| before + 1 == n), "{before:?} then {n}");
        });
        read.unwrap();
        assert!((1000..=2000).contains(&bytes), "{bytes}");
        assert!(last.iter().flatten().all(|n| *n == 199), "{last:?}");
    }
}
