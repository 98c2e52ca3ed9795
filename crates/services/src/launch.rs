//! The facts of this run that come from outside the config. The program provides both services
//! before any row loads.

use std::fmt;
use std::path::PathBuf;

use kernel::Service;
use secrecy::SecretString;

/// All paths are absolute, with links resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// Jackline's home: owner-only, and unreadable to commands.
    pub home: PathBuf,
    /// The user's home folder, if there is one.
    pub user_home: Option<PathBuf>,
    /// The directory that the run started in.
    pub workspace: PathBuf,
}

impl Launch {
    /// Where files go that commands may read but not write, which rules out the home.
    pub fn cache(&self) -> PathBuf {
        let xdg =
            std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = xdg.or_else(|| Some(self.user_home.as_ref()?.join(".cache")));
        caches.map_or_else(
            || self.home.with_added_extension("cache"),
            |caches| caches.join("jackline"),
        )
    }

    /// Holds the files of [`crate::Spill`].
    pub fn spill(&self) -> PathBuf {
        self.cache().join("spill")
    }

    /// Holds the checkouts of [`crate::Worktrees`].
    pub fn worktrees(&self) -> PathBuf {
        self.cache().join("worktrees")
    }
}

impl Service for Launch {
    const NAME: &str = "launch";
}

/// Keys and endpoints by variable name: from the environment, else the project's `.env`, else the
/// home. What a project may not set is never returned.
pub trait Credentials: Send + Sync {
    /// An empty value counts as unset.
    fn get(&self, name: &str) -> Option<Variable>;

    /// The endpoint in the variable `name`, to which the key in the variable `key_name` will be
    /// sent. A project's `.env` may set it only if the project is trusted, or if git ignores that
    /// file and the key comes from it too; otherwise the person is told that it was not used.
    fn endpoint(&self, name: &str, key_name: &str) -> Option<Variable>;

    /// The values that `name` has in any of those places, used or not.
    fn every_value(&self, name: &str) -> Vec<SecretString>;
}

impl Service for dyn Credentials {
    const NAME: &str = "credentials";
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub value: SecretString,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Environment,
    Project(PathBuf),
    Home(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => f.write_str("the environment"),
            Self::Project(file) | Self::Home(file) => file.display().fmt(f),
        }
    }
}
