//! The store's one growing file: contents, folders and the journal's records, in frames.
//!
//! It is only appended to, under the store's lock, so a crash can tear nothing but its end. Frames
//! after the last sync are checked when they are loaded, and all others when they are read.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

/// A kind, the payload's length and its id.
const HEADER: usize = 1 + 4 + 20;
const BUFFER_BYTES: usize = 128 << 10;

/// A content's id is the one that git gives it, so equal files are equal wherever they are kept.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize,
)]
pub(crate) struct Id(pub(crate) [u8; 20]);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Content = 1,
    Folder,
    Record,
    /// All before it has reached the disk.
    Synced,
}

impl Kind {
    pub(crate) fn id(self, payload: &[u8]) -> Id {
        let mut id = [0; 20];
        let as_git =
            || gix_object::compute_hash(gix_hash::Kind::Sha1, gix_object::Kind::Blob, payload).ok();
        // Git's hash refuses content that was made to collide.
        match (self == Self::Content).then(as_git).flatten() {
            Some(hash) => id.copy_from_slice(hash.as_bytes()),
            None => id.copy_from_slice(&blake3::hash(payload).as_bytes()[..20]),
        }
        Id(id)
    }
}

#[derive(Clone, Copy)]
struct Frame {
    kind: Kind,
    length: u32,
    id: Id,
}

impl Frame {
    fn parse(header: &[u8; HEADER]) -> Option<Self> {
        let (kind, length, id): (u8, _, _) = borsh::from_slice(header).ok()?;
        let kinds = [Kind::Content, Kind::Folder, Kind::Record, Kind::Synced];
        Some(Self { kind: kinds.into_iter().find(|known| *known as u8 == kind)?, length, id })
    }

    fn size(self) -> u64 {
        HEADER as u64 + u64::from(self.length)
    }
}

pub(crate) struct Log {
    file: File,
    /// Where each content and folder starts.
    offsets: BTreeMap<Id, u64>,
    written: u64,
    synced: u64,
    buffer: Vec<u8>,
}

impl Log {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)?;
        Ok(Self { file, offsets: BTreeMap::new(), written: 0, synced: 0, buffer: Vec::new() })
    }

    pub(crate) fn size(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub(crate) fn unsynced(&self) -> u64 {
        self.size() - self.synced
    }

    /// Loads what other processes appended and returns its records. A torn end is cut off.
    pub(crate) fn catch_up(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let end = self.file.metadata()?.len();
        if end == self.written {
            return Ok(Vec::new());
        }
        let mut records = Vec::new();
        for (offset, frame) in self.frames_until(end)? {
            let payload = if frame.kind == Kind::Record || offset >= self.synced {
                let Some(payload) = self.payload(offset, frame)? else {
                    if offset >= self.synced {
                        break;
                    }
                    self.written = offset + frame.size();
                    continue;
                };
                payload
            } else {
                Vec::new()
            };
            match frame.kind {
                Kind::Content | Kind::Folder => drop(self.offsets.insert(frame.id, offset)),
                Kind::Record => records.push(payload),
                Kind::Synced => {}
            }
            self.written = offset + frame.size();
        }
        if self.written < end {
            self.file.set_len(self.written)?;
        }
        Ok(records)
    }

    fn frames_until(&mut self, end: u64) -> io::Result<Vec<(u64, Frame)>> {
        let (mut frames, mut offset, mut header) = (Vec::new(), self.written, [0; HEADER]);
        let mut reader = BufReader::new(&self.file);
        reader.seek(SeekFrom::Start(offset))?;
        while offset + HEADER as u64 <= end {
            reader.read_exact(&mut header)?;
            let Some(frame) = Frame::parse(&header).filter(|it| offset + it.size() <= end) else {
                break;
            };
            reader.seek_relative(frame.length.into())?;
            frames.push((offset, frame));
            offset += frame.size();
            if frame.kind == Kind::Synced {
                self.synced = offset;
            }
        }
        Ok(frames)
    }

    fn payload(&self, offset: u64, frame: Frame) -> io::Result<Option<Vec<u8>>> {
        let mut payload = vec![0; frame.length as usize];
        self.file.read_exact_at(&mut payload, offset + HEADER as u64)?;
        Ok((frame.kind.id(&payload) == frame.id).then_some(payload))
    }

    pub(crate) fn has(&self, id: Id) -> bool {
        self.offsets.contains_key(&id)
    }

    pub(crate) fn get(&mut self, id: Id) -> io::Result<Vec<u8>> {
        let offset = *self.offsets.get(&id).ok_or_else(damaged)?;
        if offset >= self.written {
            self.flush()?;
        }
        let mut header = [0; HEADER];
        self.file.read_exact_at(&mut header, offset)?;
        let frame =
            Frame::parse(&header).filter(|it| it.id == id && offset + it.size() <= self.written);
        frame.map(|frame| self.payload(offset, frame)).transpose()?.flatten().ok_or_else(|| {
            // So that it is stored afresh when it is next seen.
            self.offsets.remove(&id);
            damaged()
        })
    }

    /// Whether it was new.
    pub(crate) fn put(&mut self, kind: Kind, id: Id, payload: &[u8]) -> io::Result<bool> {
        if matches!(kind, Kind::Content | Kind::Folder) {
            if self.has(id) {
                return Ok(false);
            }
            self.offsets.insert(id, self.size());
        }
        let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
        (kind as u8, length, id).serialize(&mut self.buffer)?;
        if self.buffer.len() + payload.len() < BUFFER_BYTES {
            self.buffer.extend_from_slice(payload);
        } else {
            self.write(payload)?;
        }
        Ok(true)
    }

    /// Makes all that was put survive the end of this process.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.write(&[])
    }

    /// Makes it survive a power cut.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.sync_data()?;
        self.put(Kind::Synced, Kind::Synced.id(&[]), &[])?;
        self.flush()?;
        self.synced = self.written;
        Ok(())
    }

    /// Writes the buffer and then `more`, or forgets both.
    fn write(&mut self, more: &[u8]) -> io::Result<()> {
        let (start, middle) = (self.written, self.size());
        let outcome = self
            .file
            .write_all_at(&self.buffer, start)
            .and_then(|()| self.file.write_all_at(more, middle));
        self.buffer.clear();
        if outcome.is_ok() {
            self.written = middle + more.len() as u64;
        } else {
            self.offsets.retain(|_, offset| *offset < start);
            self.file.set_len(start)?;
        }
        outcome
    }
}

pub(crate) fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the saved copy is missing or damaged")
}
