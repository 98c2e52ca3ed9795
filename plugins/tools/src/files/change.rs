//! The steps that `write` and `edit` share: get approval, read, check, rewrite, save.

use std::path::{Path, PathBuf};

use kernel::world::{Access, Content, WorldError};
use kernel::{Agent, Fault, Result, ToolContext};
use serde::{Serialize, Serializer};
use services::{Escalation, Masks};
use tokio::sync::Mutex;

use super::access::{Files, MAX_CHANGE_BYTES, cannot};
use super::encoding::Stored;

/// Has the last word on changing a file that exists. It sees the very bytes that are about to be
/// replaced, after any wait for approval.
pub trait BeforeChange: Send + Sync {
    fn check(&self, agent: &Agent, current: &Content, extent: Extent) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Part,
    Whole,
}

#[derive(Serialize)]
pub struct Changed {
    pub path: PathBuf,
    pub operation: Operation,
    #[serde(serialize_with = "as_optional_text")]
    before: Option<Vec<u8>>,
    #[serde(serialize_with = "as_text")]
    pub after: Vec<u8>,
    #[serde(skip)]
    pub resolved: PathBuf,
    #[serde(skip)]
    pub extent: Extent,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Create,
    Update,
}

pub struct Changer {
    files: Files,
    /// Agents that share a workspace must not read the same bytes and then both write.
    turn: Mutex<()>,
}

impl Changer {
    pub fn new(files: Files) -> Self {
        Self { files, turn: Mutex::default() }
    }

    /// `rewrite` is given the file, if it exists, and returns its new bytes.
    pub async fn change(
        &self,
        cx: &ToolContext,
        path: &Path,
        escalation: &Escalation,
        extent: Extent,
        rewrite: impl FnOnce(Option<&Stored<'_>>) -> Result<Vec<u8>>,
    ) -> Result<Changed> {
        let Files { world, sandbox } = &self.files;
        let fault = |error| self.files.fault(cx, Access::Write, path, error);
        let policy = sandbox.policy_for(cx, escalation).await?;
        let _turn = self.turn.lock().await;
        let current = match world.read(&policy, path, 0, MAX_CHANGE_BYTES).await {
            Err(WorldError::NotFound) => None,
            found => Some(found.map_err(fault)?),
        };
        let stored =
            current.as_ref().map(|current| admit(cx, path, current, extent)).transpose()?;
        let after = rewrite(stored.as_ref())?;
        let resolved = world.write(&policy, path, after.clone()).await.map_err(fault)?;
        let operation = if current.is_some() { Operation::Update } else { Operation::Create };
        let before = current.map(|current| current.bytes);
        Ok(Changed { path: path.to_owned(), operation, before, after, resolved, extent })
    }
}

fn admit<'a>(
    cx: &ToolContext,
    path: &Path,
    current: &'a Content,
    extent: Extent,
) -> Result<Stored<'a>> {
    if !current.at_end {
        let why = format_args!("it is over {} MiB", MAX_CHANGE_BYTES >> 20);
        return Err(
            cannot("FS_TOO_LARGE", "modify", path, why).hint("Use a stream editor in bash.")
        );
    }
    let stored = Stored::open(&current.bytes)
        .ok_or_else(|| cannot("FS_NOT_TEXT", "modify", path, "binary file, or damaged UTF-16"))?;
    for guard in cx.agent.kernel().all::<dyn BeforeChange>().iter() {
        guard.check(&cx.agent, current, extent)?;
    }
    Ok(stored)
}

/// The model's text for a file, with that file's own secrets in place of their masks.
pub fn unmask(
    cx: &ToolContext,
    text: String,
    path: &Path,
    file: Option<&Stored<'_>>,
) -> Result<String> {
    match cx.agent.kernel().service::<dyn Masks>() {
        Ok(masks) => masks.restore(text, path, file.map_or(&[], |file| &file.body)),
        Err(_) => Ok(text),
    }
}

/// The refusal of a change that could damage a file whose encoding is unknown.
pub fn unknown_encoding(path: &Path, why: &str) -> Fault {
    cannot("FS_ENCODING", "modify", path, format_args!("it is not UTF-8, and {why}"))
        .hint("Change only ASCII text with edit, or use a script that names the file's encoding.")
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&encoding_rs::UTF_8.decode(bytes).0)
}

fn as_optional_text<S: Serializer>(
    bytes: &Option<Vec<u8>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match bytes {
        Some(bytes) => as_text(bytes, serializer),
        None => serializer.serialize_none(),
    }
}
