//! What a policy comes to: a level for each of some paths. The nearest rule above a path decides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kernel::world::Access;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Hidden,
    Read,
    Write,
}

/// All paths have their links resolved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grants {
    /// Whose they are. It grants nothing.
    pub workspace: PathBuf,
    /// Sorted, so a folder comes before what is in it.
    rules: BTreeMap<PathBuf, Level>,
    pub network: bool,
    /// Whether no file's mode, owner or attributes may change, anywhere.
    pub frozen: bool,
    /// Where the Unix sockets of servers outside the sandbox may be reached.
    pub sockets: Vec<PathBuf>,
    /// A private folder that stands in for `TMPDIR`.
    pub scratch: Option<PathBuf>,
    /// Variables that lead tools to what is granted.
    pub env: Vec<(String, PathBuf)>,
}

impl Grants {
    /// Whether their workspace is gone, so that nothing made for them is worth keeping.
    pub fn is_obsolete(&self) -> bool {
        self.workspace.try_exists().is_ok_and(|exists| !exists)
    }

    pub fn new(network: bool) -> Self {
        Self {
            workspace: PathBuf::new(),
            rules: BTreeMap::new(),
            network,
            frozen: false,
            sockets: Vec::new(),
            scratch: None,
            env: Vec::new(),
        }
    }

    pub fn set(&mut self, path: PathBuf, level: Level) {
        self.rules.insert(path, level);
    }

    /// Grants a path unless it is hidden, and says whether it did.
    pub fn open(&mut self, path: impl Into<PathBuf>, level: Level) -> bool {
        let path = path.into();
        let hidden = self.rule(&path) == Some(Level::Hidden);
        if !hidden {
            self.set(path, level);
        }
        !hidden
    }

    /// Makes an exception for a path that is hidden.
    pub fn reveal(&mut self, path: &Path, level: Level) {
        if self.level(path) == Level::Hidden {
            self.set(path.to_owned(), level);
        }
    }

    pub fn level(&self, path: &Path) -> Level {
        self.rule(path).unwrap_or(Level::Hidden)
    }

    pub fn allow(&self, path: &Path, access: Access) -> bool {
        match access {
            Access::Read => self.level(path) >= Level::Read,
            Access::Write => self.level(path) == Level::Write,
        }
    }

    pub fn wholly_writable(&self, path: &Path) -> bool {
        self.level(path) == Level::Write && self.hidden_in(path).next().is_none()
    }

    pub fn rules(&self) -> impl Iterator<Item = (&PathBuf, Level)> {
        self.rules.iter().map(|(path, level)| (path, *level))
    }

    pub fn hidden_in(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let hidden = self.rules().filter(|(_, level)| *level == Level::Hidden);
        hidden.map(|(path, _)| path).filter(move |path| path.starts_with(folder))
    }

    #[cfg(target_os = "linux")]
    pub fn has_rule(&self, path: &Path) -> bool {
        self.rules.contains_key(path)
    }

    pub fn limit_files(&self) -> bool {
        self.rules.values().any(|level| *level != Level::Write)
    }

    fn rule(&self, path: &Path) -> Option<Level> {
        path.ancestors().find_map(|above| self.rules.get(above).copied())
    }
}
