//! The place where effects happen: files, search and processes.
//!
//! Every operation takes the [`Policy`] that confines it, so one implementation enforces the
//! sandbox for the model, its children, scripts and checks alike. Paths are absolute.

use std::fmt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CancellationToken, Fault, Service};

#[async_trait]
pub trait World: Send + Sync {
    /// Reads at most `limit` bytes of a regular file, from `offset`.
    async fn read(&self, policy: &Policy, path: &Path, offset: u64, limit: u64)
    -> Outcome<Content>;

    /// Creates or replaces a file, and any missing folders above it. It is all or nothing, and
    /// keeps links, mode, owner and extended attributes. Returns the path with links resolved.
    async fn write(&self, policy: &Policy, path: &Path, bytes: Vec<u8>) -> Outcome<PathBuf>;

    /// What is at each path, without following a final link. It is cheap, opens nothing and so
    /// takes no policy: it is for the harness to notice changes with.
    async fn stat(&self, paths: &[PathBuf]) -> Vec<Option<Stat>>;

    /// The names in a folder, in no order.
    async fn list(&self, policy: &Policy, folder: &Path) -> Outcome<Vec<PathBuf>>;

    /// Makes `path` itself a file, a link or nothing, whatever it is now. A folder that is in the
    /// way is renamed.
    async fn put(&self, policy: &Policy, path: &Path, node: Option<&Node>) -> Outcome<()>;

    /// A new watch, on no folder yet. `None` if this world cannot report changes.
    fn watch(&self) -> Option<Box<dyn Watch>>;

    /// Returns when all that was spawned has ended, detached processes too.
    async fn end_processes(&self);

    /// Files whose path under the search's root matches a glob, newest first.
    async fn glob(&self, policy: &Policy, search: Search) -> Outcome<Found<PathBuf>>;

    /// Lines that match a regular expression, ordered by path and line.
    async fn grep(&self, policy: &Policy, search: Search) -> Outcome<Found<Match>>;

    /// Starts a program with no controlling terminal and no secrets in its environment.
    async fn spawn(&self, policy: &Policy, program: Program) -> Outcome<Box<dyn Process>>;

    /// Like [`World::spawn`], for a program that is talked to: over pipes, or in a new terminal of
    /// that size, where all its output is `Stdout`. `program.stdin` is not used.
    async fn open(
        &self,
        policy: &Policy,
        program: Program,
        terminal: Option<Size>,
    ) -> Outcome<(Box<dyn Process>, Box<dyn Input>)>;

    /// A folder on this machine that has just been given `workspace`'s files, if those are elsewhere.
    async fn mirror(&self, _workspace: &Path) -> Outcome<Option<PathBuf>> {
        Ok(None)
    }

    /// Whether `policy` lets a command write at `path`.
    async fn may_write(&self, policy: &Policy, path: &Path) -> bool;

    /// Whether `policy` lets a command read at `path`.
    async fn may_read(&self, policy: &Policy, path: &Path) -> bool;
}

impl Service for dyn World {
    const NAME: &str = "world";
}

/// Says where to look for changes, so that finding them costs what changed.
pub trait Watch: Send + Sync {
    /// Watches the entries of one folder, but not theirs. False if its changes could be missed.
    fn add(&self, folder: &Path) -> bool;

    /// Every path that was made, written, moved, removed or given a new mode since the last call,
    /// and perhaps others. It never waits. `None` if some were lost.
    fn changes_since(&self) -> Option<Vec<PathBuf>>;
}

pub type Outcome<T> = Result<T, WorldError>;

/// Ordered from narrowest to widest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What an operation may touch. Its paths have their links resolved.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Policy {
    /// `WorkspaceWrite` also grants what work in `workspace` needs: temporary folders, its git
    /// directories and toolchain caches. `DangerFullAccess` lifts every limit on files.
    pub mode: Mode,
    pub workspace: PathBuf,
    /// Files and folders that may be written in any mode.
    pub writable: Vec<PathBuf>,
    /// Files and folders that may be neither read nor written, even inside a granted folder.
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`, for reading.
    pub readable: Vec<PathBuf>,
    pub network: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// With links resolved, so that two names for one file compare equal.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Whether `bytes` reaches the end of the file.
    pub at_end: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stat {
    pub kind: Kind,
    /// Differs after any change to a file, or to the names in a folder.
    pub version: u64,
    /// False if it changed so lately that another change could leave `version` the same.
    pub is_settled: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    File { mode: u32 },
    Folder,
    Link(PathBuf),
    Other,
}

/// What can be put at a path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Search {
    /// A glob without `/` matches at any depth.
    pub pattern: String,
    /// A folder, or for `grep` a file.
    pub root: PathBuf,
    /// A glob that narrows the files that `grep` opens.
    pub include: Option<String>,
    /// The most items to keep. The rest are only counted.
    pub limit: usize,
    pub cancel: CancellationToken,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found<T> {
    pub items: Vec<T>,
    pub total: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    pub path: PathBuf,
    pub line_number: u64,
    /// Without its line ending, and cut to [`Match::MAX_LINE_BYTES`].
    pub line: String,
}

impl Match {
    pub const MAX_LINE_BYTES: usize = 2000;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// The first item is looked up in `PATH`.
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the world's own environment.
    pub env: Vec<(String, String)>,
    /// All that it can read from stdin. It need not read any.
    pub stdin: Vec<u8>,
}

/// A running program and all that it starts. What is left of them ends when the world does,
/// however the harness exits. Dropping it before [`ProcessEvent::Exited`] kills them at once.
#[async_trait]
pub trait Process: Send {
    /// The next thing that happened. Cancel-safe.
    async fn next(&mut self) -> ProcessEvent<'_>;

    /// Asks the program and its descendants to end, and soon after forces them.
    /// [`Process::next`] goes on to report the exit.
    fn kill(&mut self);
}

/// The way to a program that was opened. It can be used while [`Process::next`] waits.
#[async_trait]
pub trait Input: Send + Sync {
    /// Writes arrive in the order of the calls. It waits while the program does not read.
    async fn write(&self, bytes: &[u8]) -> Outcome<()>;

    /// Ends the input of a pipe, or types Ctrl-D in a terminal.
    async fn close(&self) -> Outcome<()>;

    /// It does nothing to a pipe.
    async fn resize(&self, size: Size) -> Outcome<()>;

    /// Sends a signal, such as `SIGINT`, to the terminal's foreground or else to the program's group.
    async fn signal(&self, name: &str) -> Outcome<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ProcessEvent<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// The program itself ended, and all that it wrote has been delivered. Reported once.
    /// If `output_open`, something that it left running may still write more.
    Exited {
        exit: Exit,
        output_open: bool,
    },
    /// Nothing more can come. Always after `Exited`.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Code(i32),
    /// By name, such as `SIGKILL`.
    Signal(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Debug, thiserror::Error)]
pub enum WorldError {
    #[error("not found")]
    NotFound,
    /// `kind` reads like "a directory" or "a FIFO".
    #[error("it is {kind}, not a regular file")]
    NotAFile { kind: &'static str },
    /// `path` has its links resolved.
    #[error("the sandbox denies access to {}", path.display())]
    Denied { path: PathBuf, access: Access },
    #[error("invalid pattern: {0}")]
    InvalidPattern(String),
    #[error("cancelled")]
    Cancelled,
    /// The world cannot do this at all, as when there is no sandbox backend.
    #[error(transparent)]
    Unavailable(#[from] Fault),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
