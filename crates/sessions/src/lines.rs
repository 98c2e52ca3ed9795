//! Reading a log a line at a time. It takes no lock, so the log may be growing meanwhile.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use kernel::{Fault, Record};

use crate::format::MAX_LINE_BYTES;

/// Holds the header and the task of most logs. Reading on gets a larger buffer.
const GLANCE_BYTES: usize = 4 * 1024;
const BUFFER_BYTES: usize = 64 * 1024;

pub(crate) struct Lines {
    reader: BufReader<File>,
    line: Vec<u8>,
    end: u64,
    limit: u64,
}

/// With its line ending, if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a>(pub(crate) &'a [u8]);

impl Lines {
    /// Sees no more than the first `limit` bytes of a file that was just opened.
    pub(crate) fn glance(file: File, limit: u64) -> Self {
        let reader = BufReader::with_capacity(GLANCE_BYTES, file);
        Self { reader, line: Vec::new(), end: 0, limit }
    }

    pub(crate) fn from(mut file: File, start: u64) -> io::Result<Self> {
        file.seek(SeekFrom::Start(start))?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Self { reader, line: Vec::new(), end: start, limit: u64::MAX })
    }

    pub(crate) fn into_file(self) -> File {
        self.reader.into_inner()
    }

    /// Where the last line that was read ends.
    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    /// The next line that is not blank. One that is too long comes in pieces.
    pub(crate) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            self.line.clear();
            let room = MAX_LINE_BYTES.min(self.limit - self.end);
            let length = (&mut self.reader).take(room).read_until(b'\n', &mut self.line)?;
            self.end += length as u64;
            if length == 0 {
                return Ok(None);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(Line(&self.line)));
            }
        }
    }
}

impl<'a> Line<'a> {
    /// Whether the write that made it ran to its end.
    pub(crate) fn is_whole(self) -> bool {
        self.0.ends_with(b"\n")
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        str::from_utf8(self.0.trim_ascii()).ok()
    }

    pub(crate) fn record(self) -> Option<Record> {
        serde_json::from_str(self.text()?).ok()
    }
}

pub(crate) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Fault {
    Fault::new("SESSION", format!("cannot read the session log {}: {cause}", path.display()))
}
