//! A log that is open for reading, and what its first lines say about it.

use std::fs::{File, Metadata};
use std::path::Path;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use kernel::store::Header;
use kernel::{Event, Record, Result};
use memchr::memmem::Finder;
use services::SessionSummary;

use crate::folder::{Folder, id_of};
use crate::format::parse_header;
use crate::lines::{Line, Lines, unreadable};

/// Room for the longest task, behind what was piped in with it.
const MAX_HEAD_BYTES: u64 = 4 << 20;

/// The task is among the first records, if the session has one.
const MAX_HEAD_RECORDS: usize = 32;

const MAX_TITLE_CHARS: usize = 80;

/// Spares parsing what others said first.
static FROM_USER: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""source":"user""#));

pub(crate) struct Stored {
    pub(crate) summary: SessionSummary,
    /// Where the records start.
    pub(crate) body: u64,
    file: File,
}

impl Stored {
    /// `None` if the run that created the log died before it had written the header.
    pub(crate) fn open(folder: &Folder, path: &Path) -> Result<Option<Self>> {
        let failed = |error| unreadable(path, error);
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let updated_at = updated_at(&metadata);

        let mut lines = Lines::glance(file, MAX_HEAD_BYTES);
        let Some(first) = lines.next().map_err(failed)? else { return Ok(None) };
        let (mut header, body) = match parse_header(first.0, path)? {
            Some(header) => (header, lines.end()),
            None if !first.is_whole() && first.0.len() as u64 == metadata.len() => return Ok(None),
            None => {
                let (record, body) = match first.record() {
                    Some(record) => (Some(record), 0),
                    None => {
                        let body = lines.end();
                        (lines.next().map_err(failed)?.and_then(Line::record), body)
                    }
                };
                let header = stand_in(folder, path, record)?;
                lines = Lines::from(lines.into_file(), body).map_err(failed)?;
                (header, body)
            }
        };
        // A copy of a log is a session of its own.
        header.id = id_of(path);
        let title = title(&mut lines).map_err(failed)?;
        let summary =
            SessionSummary { header, title, updated_at, bytes: metadata.len(), path: path.into() };
        Ok(Some(Self { summary, body, file: lines.into_file() }))
    }

    pub(crate) fn named(folder: &Folder, id: &str) -> Result<Self> {
        let path = folder.locate(id)?;
        Self::open(folder, &path)?.ok_or_else(|| {
            unreadable(&path, "it is empty").hint("Its run did nothing. Start a new session.")
        })
    }

    /// Feeds `each` the lines after the header, for as long as it wants more.
    pub(crate) fn for_each_line(&self, mut each: impl FnMut(Line) -> Result<bool>) -> Result<()> {
        let failed = |error| unreadable(&self.summary.path, error);
        let lines = self.file.try_clone().and_then(|file| Lines::from(file, self.body));
        let mut lines = lines.map_err(failed)?;
        while let Some(line) = lines.next().map_err(failed)?
            && each(line)?
        {}
        Ok(())
    }

    /// Feeds `each` the sound records and their text, for as long as it wants more.
    /// Returns how many damaged lines it passed over.
    pub(crate) fn for_each_record(
        &self,
        mut each: impl FnMut(Record, &str) -> Result<bool>,
    ) -> Result<u64> {
        let mut damaged = 0;
        self.for_each_line(|line| match line.record().zip(line.text()) {
            Some((record, text)) => each(record, text),
            None => {
                // A run may be writing the last line right now.
                damaged += u64::from(line.is_whole());
                Ok(true)
            }
        })?;
        Ok(damaged)
    }
}

pub(crate) fn updated_at(log: &Metadata) -> u64 {
    let age = log.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    age.unwrap_or_default().as_millis() as u64
}

/// A header for a log that has lost its own, but not its records.
fn stand_in(folder: &Folder, path: &Path, first: Option<Record>) -> Result<Header> {
    let first = first.ok_or_else(|| {
        unreadable(path, "its start is damaged")
            .hint(format!("Mend it, or remove it with `jackline sessions rm {}`.", id_of(path)))
    })?;
    let cwd = folder.owner_of(path).map(Path::to_owned).unwrap_or_default();
    Ok(Header { created_at: first.time, ..Header::new(cwd, None) })
}

fn title(lines: &mut Lines) -> std::io::Result<String> {
    for _ in 0..MAX_HEAD_RECORDS {
        let Some(line) = lines.next()? else { break };
        let message = match FROM_USER.find(line.0).and_then(|_| line.record()).map(|it| it.event) {
            Some(Event::Queued(queued)) => queued.message,
            Some(Event::User(said)) => said.message,
            _ => continue,
        };
        return Ok(first_words(&message.text(), MAX_TITLE_CHARS));
    }
    Ok(String::new())
}

/// The start of `text` on one line, with an ellipsis if there is more.
pub(crate) fn first_words(text: &str, max_chars: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut chars = spaced.flat_map(str::chars);
    let mut line = String::with_capacity(text.len().min(max_chars));
    line.extend(chars.by_ref().take(max_chars));
    line.extend(chars.next().map(|_| '…'));
    line
}
