//! Finding a project's checks from its files.
//!
//! Each toolchain's module says what one folder offers, `recipes` what its people wrote down, and
//! `select` which of those cover a change. Nothing here runs a command.

mod node;
mod python;
mod recipes;
mod same;
mod select;
#[cfg(test)]
mod tests;
mod toolchains;
mod tree;

use std::path::{Path, PathBuf};

use syntax::Project;

pub(crate) use same::leading_cd;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Check {
    /// For `bash -c`.
    pub(crate) command: String,
    /// Relative to the workspace; empty for its root.
    pub(crate) folder: PathBuf,
    /// Globs, under `folder`, of the JUnit XML that it writes.
    pub(crate) junit: Vec<String>,
    /// Other commands that run the same tests there, no fewer.
    pub(crate) equivalents: Vec<String>,
    /// Set if another plugin requires it.
    pub(crate) demand: Option<crate::required::Demand>,
}

impl Check {
    /// Whether a command line that was run in `folder` is this check, whole and with its exit code.
    pub(crate) fn is_run_by(&self, line: &str, folder: &Path) -> bool {
        same::runs(self, line, folder)
    }

    fn new(folder: &Path, command: impl Into<String>) -> Self {
        Self { command: command.into(), folder: folder.into(), ..Self::default() }
    }

    fn or(mut self, equivalent: impl Into<String>) -> Self {
        self.equivalents.push(equivalent.into());
        self
    }
}

/// Whether a command line could be some project's check. It is asked after every command.
pub(crate) fn may_be_check(line: &str) -> bool {
    const MAX_BYTES: usize = 400;
    let words =
        ["test", "check", "make", "build", "jest", "mocha", "tsc", "npm t", "cargo t", "verify"];
    line.len() <= MAX_BYTES && words.iter().any(|word| line.contains(word))
}

/// The checks that cover `changed`, or with none the whole project's. `installed` says whether a
/// path exists now, in dependency folders too, which `project` does not show.
pub(crate) fn find(
    project: &dyn Project,
    changed: &[PathBuf],
    installed: &dyn Fn(&Path) -> bool,
) -> Vec<Check> {
    select::checks(&tree::Tree::new(project, installed), changed)
}
