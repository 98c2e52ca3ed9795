//! What an earlier listing read from one folder's logs, so that the next need not open them.
//!
//! It is only a cache. An entry counts while its log keeps its size and time, and a file that is
//! missing, damaged or unwritable costs nothing but speed.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use kernel::store::Header;
use services::SessionSummary;
use tempfile::NamedTempFile;

use crate::folder::id_of;
use crate::stored::updated_at;

const FILE_NAME: &str = "listing-1.cache";

/// Id, time of change, bytes, time of creation, directory, parent and title.
type Row = (String, u64, u64, u64, PathBuf, Option<String>, String);

pub(crate) struct Index(HashMap<String, Row>);

impl Index {
    pub(crate) fn load(folder: &Path) -> Self {
        let text = fs::read_to_string(folder.join(FILE_NAME)).unwrap_or_default();
        let rows: Vec<Row> = serde_json::from_str(&text).unwrap_or_default();
        Self(rows.into_iter().map(|row| (row.0.clone(), row)).collect())
    }

    /// The log's summary, if it has not changed since.
    pub(crate) fn take(&mut self, log: &DirEntry) -> Option<SessionSummary> {
        let row = self.0.remove(&id_of(log.file_name().as_ref()))?;
        let (id, changed, bytes, created_at, cwd, parent_session, title) = row;
        let now = log.metadata().ok()?;
        (now.len() == bytes && updated_at(&now) == changed).then(|| {
            let header = Header { id, created_at, cwd, parent_session };
            SessionSummary { header, title, updated_at: changed, bytes, path: log.path() }
        })
    }

    pub(crate) fn save(folder: &Path, sessions: &[SessionSummary]) -> io::Result<()> {
        // A directory that could not be told from here may be told from elsewhere.
        let sure = sessions.iter().filter(|session| session.header.cwd.is_absolute());
        let rows = sure.map(|SessionSummary { header, title, updated_at, bytes, .. }| {
            let Header { id, created_at, cwd, parent_session } = header;
            (id, updated_at, bytes, created_at, cwd, parent_session, title)
        });
        let draft = NamedTempFile::new_in(folder)?;
        fs::write(&draft, serde_json::to_vec(&rows.collect::<Vec<_>>())?)?;
        draft.persist(folder.join(FILE_NAME))?;
        Ok(())
    }

    /// Removes the cache that may hold this log's title.
    pub(crate) fn forget(log: &Path) -> io::Result<()> {
        match fs::remove_file(log.with_file_name(FILE_NAME)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}
