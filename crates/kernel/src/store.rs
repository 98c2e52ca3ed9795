//! Where sessions and plugins' data are kept.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Record, Result, Service};

pub trait Store: Send + Sync {
    fn create(&self, header: &Header) -> Result<Box<dyn Log>>;

    /// Opens a session for writing, and feeds `replay` its records from the last checkpoint on.
    /// Fails if another writer has it.
    fn resume(&self, id: &str, replay: &mut dyn FnMut(Record)) -> Result<(Header, Box<dyn Log>)>;

    /// The root session of `cwd` that was written to last.
    fn newest(&self, cwd: &Path) -> Result<Option<String>>;

    /// A value that a plugin keeps across sessions.
    fn get(&self, plugin: &str, key: &str) -> Result<Option<Value>>;

    /// Sets or removes such a value, durably and all at once.
    fn put(&self, plugin: &str, key: &str, value: Option<&Value>) -> Result<()>;

    /// Sets such a value all at once, but waits for no disk: a power cut may lose or damage it.
    fn jot(&self, plugin: &str, key: &str, value: &Value) -> Result<()>;

    fn keys(&self, plugin: &str) -> Result<Vec<String>>;

    /// Waits until no other process holds this plugin's lock, and holds it until it is dropped.
    fn lock(&self, plugin: &str) -> Result<Box<dyn Send>>;
}

impl Service for dyn Store {
    const NAME: &str = "store";
}

/// The writing end of one session.
pub trait Log: Send {
    /// Once this returns, the record survives the death of the process.
    fn append(&mut self, record: &Record) -> Result<()>;

    /// Once this returns, every record so far survives the death of the machine.
    fn sync(&mut self) -> Result<()>;

    fn is_kept(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub id: String,
    /// Milliseconds since the Unix epoch.
    pub created_at: u64,
    pub cwd: PathBuf,
    /// The session of the agent that started this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
}

impl Header {
    pub fn new(cwd: PathBuf, parent_session: Option<String>) -> Self {
        let id = format!("session-{:016x}", fastrand::u64(..));
        Self { id, created_at: crate::event::now(), cwd, parent_session }
    }
}
