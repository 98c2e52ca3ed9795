//! Loading a log: from its last checkpoint, and as far as it is sound.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use kernel::event::{UserSaid, now};
use kernel::message::UserMessage;
use kernel::store::Log;
use kernel::{Event, Record, Result};
use memchr::memmem;

use crate::folder::set_aside_path;
use crate::lines::{Lines, unreadable};
use crate::writer::{Writer, unwritable};

/// Quotes inside JSON strings are escaped, so no text that was logged can contain this.
const CHECKPOINT_MARK: &[u8] = br#","type":"session/checkpoint","data":"#;

/// The most that `{"seq":…,"time":…` and the newline before it can take.
const MAX_LINE_PREFIX: usize = 64;

const CHUNK_BYTES: usize = 256 * 1024;

const STEPS_LOST: &str = "The session's log was damaged, so later steps are missing from this \
    conversation. They may have had their effects. Check before you repeat anything.";

/// What reading on from some line found.
struct Tail {
    /// Where the sound part ends.
    end: u64,
    next_seq: u64,
    /// Whether more than a torn last line follows. Nothing was done on the strength of such a line.
    lost_records: bool,
}

/// Returns the file that took the unsound end of the log, if it had one.
pub(crate) fn load(
    log: &mut Writer,
    body: u64,
    replay: &mut dyn FnMut(Record),
) -> Result<Option<PathBuf>> {
    let tail = replay_tail(log, body, replay).map_err(|error| unreadable(&log.path, error))?;
    let aside = set_aside(log, tail.end).map_err(|error| unwritable(&log.path, &error))?;
    log.end_line()?;
    if tail.lost_records {
        // As a message it also closes the open calls as unknown: they may well have started.
        let said = UserSaid { message: UserMessage::news("sessions", STEPS_LOST), queued: None };
        let record = Record { seq: tail.next_seq, time: now(), event: Event::User(said) };
        log.append(&record)?;
        replay(record);
    }
    Ok(aside)
}

fn replay_tail(log: &Writer, body: u64, replay: &mut dyn FnMut(Record)) -> io::Result<Tail> {
    let mut before = log.len();
    while let Some(start) = last_checkpoint(&log.file, before)? {
        let mut lines = Lines::from(log.file.try_clone()?, start)?;
        let first = lines.next()?.and_then(|line| line.record());
        if let Some(checkpoint @ Record { seq, event: Event::Checkpoint(_), .. }) = first {
            replay(checkpoint);
            return replay_rest(lines, seq + 1, replay);
        }
        before = start;
    }
    replay_rest(Lines::from(log.file.try_clone()?, body)?, 0, replay)
}

/// Stops at a record that is torn, unreadable or out of sequence.
fn replay_rest(
    mut lines: Lines,
    mut next_seq: u64,
    replay: &mut dyn FnMut(Record),
) -> io::Result<Tail> {
    loop {
        let end = lines.end();
        let Some(line) = lines.next()? else {
            return Ok(Tail { end: lines.end(), next_seq, lost_records: false });
        };
        let Some(record) = line.record().filter(|record| record.seq == next_seq) else {
            // Zeros stand where a disk lost what was written, lines and all.
            let lost_records = line.is_whole() || line.0.contains(&0);
            return Ok(Tail { end, next_seq, lost_records });
        };
        replay(record);
        next_seq += 1;
    }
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
    let path = set_aside_path(&log.path);
    let mut aside = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
    log.file.seek(SeekFrom::Start(sound))?;
    let copied = io::copy(&mut log.file, &mut aside).and_then(|_| aside.sync_all());
    copied.inspect_err(|_| _ = fs::remove_file(&path))?;
    log.truncate(sound)?;
    Ok(Some(path))
}
