//! What one server knows of the files, and what it finds wrong with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use services::{ChangeKind, Snapshot};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::client::{Client, Heard, Published};
use crate::protocol::{Diagnostic, about, uri_of};
use crate::source::Source;

pub(crate) const MAX_OPEN: usize = 24;
/// A server may publish in several parts, such as syntax and then types.
const QUIET: Duration = Duration::from_millis(250);

pub(crate) struct Session {
    pub client: Arc<Client>,
    /// The files as they were when the server was last told of changes.
    pub seen: Option<Snapshot>,
    /// The most recently used is last.
    documents: Vec<Document>,
    /// Counts changes to any file, and so serves as every document's version.
    clock: u64,
    /// When a file last changed. Any other's diagnostics may depend on it.
    changed_at: u64,
    /// Calls in a row that it left unanswered.
    pub silences: u32,
}

struct Document {
    source: Source,
    version: u64,
    /// With the time at which they held.
    diagnostics: Option<(u64, Vec<Diagnostic>)>,
}

impl Session {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, seen: None, documents: Vec::new(), clock: 0, changed_at: 0, silences: 0 }
    }

    /// The most recently used first.
    pub fn open_files(&self) -> impl Iterator<Item = &Source> {
        self.documents.iter().rev().map(|document| &document.source)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.index_of(path).is_some()
    }

    fn index_of(&self, path: &Path) -> Option<usize> {
        self.documents.iter().position(|document| document.source.path == path)
    }

    /// Has the server take this for the file's text, whatever is on disk.
    pub fn show(&mut self, source: &Source) {
        let known = self.index_of(&source.path).map(|index| self.documents.remove(index));
        let was_open = known.is_some();
        if let Some(same) = known.filter(|known| known.source.text == source.text) {
            return self.documents.push(same);
        }
        self.clock += 1;
        let (uri, version, text) = (uri_of(&source.path), self.clock, &*source.text);
        let unheard = Published { version, diagnostics: None };
        self.client.update(|heard| heard.published.insert(source.path.clone(), unheard));
        if was_open {
            self.changed_at = version;
            let document = json!({"uri": uri, "version": version});
            let change = json!({"textDocument": document, "contentChanges": [{"text": text}]});
            self.client.notify("textDocument/didChange", change);
        } else {
            let language = self.client.spec.language(&source.path);
            let document =
                json!({"uri": uri, "languageId": language, "version": version, "text": text});
            self.client.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        self.documents.push(Document { source: source.clone(), version, diagnostics: None });
        if self.documents.len() > MAX_OPEN {
            self.close(&self.documents[0].source.path.clone());
        }
    }

    pub fn close(&mut self, path: &Path) {
        let Some(index) = self.index_of(path) else { return };
        self.documents.remove(index);
        self.client.update(|heard| heard.published.remove(path));
        self.client.notify("textDocument/didClose", about(path));
    }

    /// Says what happened on disk. The server ignores that for files that are open.
    pub fn announce(&mut self, changes: &[(PathBuf, ChangeKind)]) {
        if changes.is_empty() {
            return;
        }
        self.clock += 1;
        self.changed_at = self.clock;
        let events = changes.iter().map(|(path, kind)| {
            let kind = match kind {
                ChangeKind::Added => 1,
                ChangeKind::Modified => 2,
                ChangeKind::Deleted => 3,
            };
            json!({"uri": uri_of(path), "type": kind})
        });
        let changes: Value = events.collect();
        self.client.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
    }

    /// Whether the server finished loading and indexing by `deadline`.
    pub async fn settle(&self, deadline: Instant) -> Result<bool> {
        let idle = async {
            // So that we have heard of the work that our last messages set off.
            self.client.barrier().await;
            self.client.until(Heard::is_idle).await
        };
        let idle = timeout_at(deadline, idle).await;
        idle.map_or(Ok(false), |outcome| outcome.map(|()| true))
    }

    /// What is wrong with a file, as all files now are. Nothing stale is ever returned.
    pub async fn diagnose(&mut self, source: &Source) -> Result<Vec<Diagnostic>> {
        self.show(source);
        let Some(document) = self.documents.last() else { return Ok(Vec::new()) };
        if let Some((at, diagnostics)) = &document.diagnostics
            && *at >= self.changed_at
        {
            return Ok(diagnostics.clone());
        }
        let (client, path) = (self.client.clone(), &*source.path);
        let must_reopen = {
            // Some keep quiet if nothing is new, and without versions old news looks like new.
            let heard = client.heard.borrow();
            let was_changed = document.version == self.changed_at;
            !heard.is_pulled
                && (document.version < self.changed_at || was_changed && !heard.names_versions)
        };
        if must_reopen {
            self.close(path);
            // Closing a file brings an empty report, which must not be taken for the next.
            client.barrier().await;
            self.show(source);
        }
        let published = |heard: &Heard| heard.published.get(path)?.diagnostics.clone();
        client.until(|heard| heard.is_pulled || published(heard).is_some()).await?;
        if !client.heard.borrow().is_pulled {
            self.await_quiet().await;
            let diagnostics = published(&client.heard.borrow());
            // Not kept, since more may yet be published.
            return Ok(diagnostics.unwrap_or_default());
        }
        let report = client.request("textDocument/diagnostic", about(path)).await?;
        let diagnostics: Vec<Diagnostic> = self.parse(&report["items"])?;
        if let Some(document) = self.documents.last_mut()
            && client.heard.borrow().is_idle()
        {
            document.diagnostics = Some((self.clock, diagnostics.clone()));
        }
        Ok(diagnostics)
    }

    async fn await_quiet(&self) {
        let quiet_at = || Some(self.client.heard.borrow().published_at? + QUIET);
        while let Some(time) = quiet_at().filter(|time| *time > Instant::now()) {
            sleep_until(time).await;
        }
    }

    /// A reply that is a list, one item or nothing.
    pub fn parse<'a, T: Deserialize<'a>>(&self, reply: &'a Value) -> Result<Vec<T>> {
        match reply {
            Value::Null => Ok(Vec::new()),
            Value::Array(_) => Vec::deserialize(reply),
            _ => T::deserialize(reply).map(|only| vec![only]),
        }
        .map_err(|error| self.client.fault("LSP_FAILED", format!("sent a bad reply: {error}")))
    }
}
