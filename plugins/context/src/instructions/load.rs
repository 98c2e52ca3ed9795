//! Which instruction files there are, and what they hold.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kernel::Agent;
use kernel::world::{Kind, Stat, WorldError};

use super::imports;
use crate::documents::{Document, Documents, decode};

pub(super) const NAMES: [&str; 4] =
    ["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];

const MAX_FILE_BYTES: u64 = 1 << 20;
const TOO_LARGE: &str = "it is over the limit of 1 MiB";
const MAX_IMPORT_DEPTH: usize = 5;
/// Counted over all files, whether or not the paths exist.
const MAX_IMPORTS: usize = 100;

pub(super) struct Rules {
    /// As the model is told it.
    pub(super) name: String,
    pub(super) text: String,
    /// The index of the folder that it came in with. The home's has none.
    pub(super) folder: Option<usize>,
}

/// The rules, broadest first, and what would show a change to them.
#[derive(Default)]
pub(super) struct Loaded {
    pub(super) rules: Vec<Rules>,
    watched: Vec<PathBuf>,
    stats: Vec<Option<Stat>>,
    home_modified: Option<SystemTime>,
}

impl Loaded {
    pub(super) async fn from(
        documents: &Documents,
        agent: &Agent,
        root: &Path,
        folders: &[PathBuf],
    ) -> Self {
        let (loaded, read) = Default::default();
        let mut loader = Loader { documents, agent, root, loaded, read, imports: 0 };
        loader.add_home();
        for (index, folder) in folders.iter().enumerate() {
            loader.add_folder(index, folder).await;
        }
        loader.loaded
    }

    pub(super) async fn is_current(&self, documents: &Documents) -> bool {
        self.stats.iter().flatten().all(|stat| stat.is_settled)
            && documents.world.stat(&self.watched).await == self.stats
            && home_modified(documents) == self.home_modified
    }
}

fn home_file(documents: &Documents) -> PathBuf {
    documents.launch.home.join(NAMES[0])
}

fn home_modified(documents: &Documents) -> Option<SystemTime> {
    fs::metadata(home_file(documents)).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

struct Loader<'a> {
    documents: &'a Documents,
    agent: &'a Agent,
    root: &'a Path,
    loaded: Loaded,
    /// With links resolved.
    read: HashSet<PathBuf>,
    imports: usize,
}

impl Loader<'_> {
    /// The home is on this machine, wherever the project is.
    fn add_home(&mut self) {
        self.loaded.home_modified = home_modified(self.documents);
        if self.loaded.home_modified.is_none() {
            return;
        }
        let (path, mut bytes) = (home_file(self.documents), Vec::new());
        match File::open(&path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 > MAX_FILE_BYTES => self.skip(&path, TOO_LARGE),
            Ok(_) => self.add("the user, for all projects".into(), &decode(&bytes), None),
            Err(error) => self.skip(&path, error),
        }
    }

    async fn add_folder(&mut self, index: usize, folder: &Path) {
        let mut pending: Vec<_> = NAMES.iter().rev().map(|name| (folder.join(name), 0)).collect();
        while let Some((path, depth)) = pending.pop() {
            let Some(Document { path: real, text, .. }) = self.read(&path).await else { continue };
            let shown = if depth == 0 { &path } else { &real };
            let name = shown.strip_prefix(self.agent.cwd()).unwrap_or(shown);
            self.add(name.to_string_lossy().into(), &text, Some(index));
            let room = if depth < MAX_IMPORT_DEPTH { MAX_IMPORTS - self.imports } else { 0 };
            let imports: Vec<_> = imports::mentioned(&text).take(room).collect();
            self.imports += imports.len();
            let beside = real.parent().unwrap_or(folder);
            pending.extend(imports.iter().rev().map(|import| (beside.join(import), depth + 1)));
        }
    }

    fn add(&mut self, name: String, text: &str, folder: Option<usize>) {
        let redacted = self.agent.kernel().redact(text);
        let text = redacted.as_deref().unwrap_or(text).trim();
        let is_twin = |other: &Rules| other.folder == folder && other.text == text;
        if !text.is_empty() && !self.loaded.rules.iter().any(is_twin) {
            self.loaded.rules.push(Rules { name, text: text.into(), folder });
        }
    }

    /// A file that may be sent, and has not been read yet.
    async fn read(&mut self, path: &Path) -> Option<Document> {
        let kind = self.watch(path).await?;
        let policy = self.documents.policy(self.agent);
        let document = match self.documents.read(&policy, path, MAX_FILE_BYTES).await {
            Ok(document) => document,
            Err(WorldError::NotFound | WorldError::NotAFile { .. }) => return None,
            Err(error) => {
                self.skip(path, error);
                return None;
            }
        };
        if matches!(kind, Kind::Link(_)) {
            self.watch(&document.path).await;
        }
        let problem = match document.path.strip_prefix(self.root) {
            Err(_) => "it leads out of the project",
            Ok(inside) if inside.iter().any(|name| is_private(&name.to_string_lossy())) => {
                "it may hold secrets"
            }
            Ok(_) if !document.is_whole => TOO_LARGE,
            Ok(_) if document.text.contains('\0') => "it is not text",
            Ok(_) => return self.read.insert(document.path.clone()).then_some(document),
        };
        self.skip(path, problem);
        None
    }

    async fn watch(&mut self, path: &Path) -> Option<Kind> {
        let stat = self.documents.world.stat(&[path.into()]).await.pop().flatten();
        self.loaded.watched.push(path.into());
        self.loaded.stats.push(stat.clone());
        stat.map(|stat| stat.kind)
    }

    fn skip(&self, path: &Path, why: impl std::fmt::Display) {
        self.documents.complain(self.agent, format!("{} is not loaded: {why}.", path.display()));
    }
}

fn is_private(name: &str) -> bool {
    name == ".git" || name.starts_with(".env")
}
