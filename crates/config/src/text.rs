//! Reads a small text file as an editor saved it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const MAX_MIB: u64 = 1;

/// UTF-8, or UTF-16 with a byte-order mark. Other bytes become U+FFFD.
pub fn read(path: &Path) -> io::Result<String> {
    // Opening a FIFO would wait for a writer.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder, not a file"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let limit = MAX_MIB << 20;
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is over the limit of {MAX_MIB} MiB")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
