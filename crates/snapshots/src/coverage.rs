//! What a snapshot leaves out: folders that can be made again, and what is past a limit.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::checkout::Checkouts;
use crate::tree::Gap;

/// Nobody keeps sources under these names, unless git tracks them.
const DEPENDENCIES: &[&str] =
    &["node_modules", "bower_components", ".pnpm-store", "__pypackages__"];
const BUILD: &[&str] = &[
    "__pycache__",
    ".dart_tool",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
];

/// These count only where git ignores them.
const IGNORED_DEPENDENCIES: &[&str] =
    &["vendor", "deps", "Pods", "venv", ".venv", ".terraform", ".yarn"];
const IGNORED_BUILD: &[&str] =
    &["build", "dist", "target", "obj", "_build", ".build", ".cache", "coverage", "htmlcov"];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// A larger file is not saved.
    pub max_file_bytes: u32,
    /// The same for a file that git ignores, unless a file tool is about to change it.
    pub max_ignored_file_bytes: u32,
    /// The most files and folders that one snapshot looks at.
    pub max_files: u64,
    /// The most that one snapshot adds to the store.
    pub max_snapshot_bytes: u64,
    /// The size of a workspace's store at which old turns are dropped.
    pub max_store_bytes: u64,
    /// Turns older than this are dropped.
    pub max_age_days: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_file_bytes: 32 << 20,
            max_ignored_file_bytes: 2 << 20,
            max_files: 300_000,
            max_snapshot_bytes: 256 << 20,
            max_store_bytes: 1 << 30,
            max_age_days: 14,
        }
    }
}

impl Limits {
    pub(crate) fn max_age(&self) -> Duration {
        Duration::from_hours(u64::from(self.max_age_days) * 24)
    }
}

/// The names of folders that hold no sources, unless git tracks them.
pub fn generated_names() -> impl Iterator<Item = &'static str> {
    DEPENDENCIES.iter().chain(BUILD).copied()
}

/// What a folder is, if it is not source. `holds` says whether it has a file of some name.
pub(crate) fn generated(
    folder: &Path,
    checkouts: &Checkouts,
    holds: impl Fn(&str) -> bool,
) -> Option<Gap> {
    let name = folder.file_name()?.to_str().unwrap_or_default();
    let (gap, must_be_ignored) = match name {
        _ if DEPENDENCIES.contains(&name) || holds("pyvenv.cfg") => (Gap::Dependencies, false),
        _ if BUILD.contains(&name) || holds("CACHEDIR.TAG") => (Gap::Build, false),
        _ if IGNORED_DEPENDENCIES.contains(&name) => (Gap::Dependencies, true),
        _ if IGNORED_BUILD.contains(&name) => (Gap::Build, true),
        _ => return None,
    };
    let checkout = checkouts.around(folder);
    (if must_be_ignored { checkout.ignores(folder, true) } else { !checkout.tracks(folder) })
        .then_some(gap)
}
