//! Loading a log: from its last checkpoint, and as far as it is sound.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use kernel::store::Header;
use kernel::{Event, Record, Result};
use memchr::memmem;

use crate::format::read_header;
use crate::writer::{Writer, unwritable};

/// Quotes inside JSON strings are escaped, so no text that was logged can contain this.
const CHECKPOINT_MARK: &[u8] = br#","type":"session/checkpoint","data":"#;

/// The most that `{"seq":…,"time":…` and the newline before it can take.
const MAX_LINE_PREFIX: usize = 64;

const CHUNK_BYTES: usize = 256 * 1024;

pub(crate) struct Loaded {
    pub(crate) header: Header,
    /// The file that took the unsound end of the log.
    pub(crate) set_aside: Option<PathBuf>,
}

pub(crate) fn load(log: &mut Writer, replay: &mut dyn FnMut(Record)) -> Result<Loaded> {
    let (header, body) = read_header(&mut BufReader::new(&log.file), &log.path)?;
    let set_aside = replay_tail(log, body, replay).and_then(|sound| set_aside(log, sound));
    Ok(Loaded { header, set_aside: set_aside.map_err(|error| unwritable(&log.path, &error))? })
}

/// Returns where the sound part ends.
fn replay_tail(log: &Writer, body: u64, replay: &mut dyn FnMut(Record)) -> io::Result<u64> {
    let mut before = log.len();
    while let Some(start) = last_checkpoint(&log.file, before)? {
        let mut records = Records::from(&log.file, start)?;
        if let Some(checkpoint @ Record { event: Event::Checkpoint(_), .. }) = records.read()? {
            replay(checkpoint);
            return records.drain(replay);
        }
        before = start;
    }
    Records::from(&log.file, body)?.drain(replay)
}

/// The start of the last line before `end` that looks like a checkpoint.
fn last_checkpoint(file: &File, mut end: u64) -> io::Result<Option<u64>> {
    let finder = memmem::Finder::new(CHECKPOINT_MARK);
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let start = end.saturating_sub(CHUNK_BYTES as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        let line_starts = finder.find_iter(chunk).filter_map(|mark| {
            let prefix = mark.saturating_sub(MAX_LINE_PREFIX);
            Some(prefix + memchr::memrchr(b'\n', &chunk[prefix..mark])? + 1)
        });
        match line_starts.last() {
            Some(line) => return Ok(Some(start + line as u64)),
            None if start == 0 => return Ok(None),
            None => end = start + (MAX_LINE_PREFIX + CHECKPOINT_MARK.len()) as u64,
        }
    }
}

fn set_aside(log: &mut Writer, sound: u64) -> io::Result<Option<PathBuf>> {
    if sound == log.len() {
        return Ok(None);
    }
    let path = log.path.with_extension(format!("damaged-{}", kernel::event::now()));
    let mut aside = File::create_new(&path)?;
    log.file.seek(SeekFrom::Start(sound))?;
    io::copy(&mut log.file, &mut aside)?;
    aside.sync_all()?;
    log.truncate(sound)?;
    Ok(Some(path))
}

/// Reads records until the end, or until one is torn, unreadable or out of sequence.
pub(crate) struct Records<'a> {
    reader: BufReader<&'a File>,
    line: Vec<u8>,
    sound_end: u64,
    next_seq: Option<u64>,
}

impl<'a> Records<'a> {
    pub(crate) fn from(mut file: &'a File, start: u64) -> io::Result<Self> {
        file.seek(SeekFrom::Start(start))?;
        let reader = BufReader::with_capacity(64 * 1024, file);
        Ok(Self { reader, line: Vec::new(), sound_end: start, next_seq: None })
    }

    pub(crate) fn read(&mut self) -> io::Result<Option<Record>> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line)?;
        let text = self.line.strip_suffix(b"\n").and_then(|line| str::from_utf8(line).ok());
        let record = text.and_then(|text| serde_json::from_str::<Record>(text).ok());
        let record = record.filter(|record| self.next_seq.is_none_or(|seq| seq == record.seq));
        if let Some(record) = &record {
            self.sound_end += self.line.len() as u64;
            self.next_seq = Some(record.seq + 1);
        }
        Ok(record)
    }

    /// Returns where the sound part ends.
    pub(crate) fn drain(mut self, each: &mut dyn FnMut(Record)) -> io::Result<u64> {
        while let Some(record) = self.read()? {
            each(record);
        }
        Ok(self.sound_end)
    }
}
