//! Finding a project's checks from its files.

use std::path::{Path, PathBuf};

use syntax::Project;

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
}

impl Check {
    /// Whether a command line that was run in `folder` is this check, whole and with its exit code.
    pub(crate) fn is_run_by(&self, line: &str, folder: &Path) -> bool {
        line == self.command && folder == self.folder
    }
}

/// Whether a command line could be some project's check. It is asked after every command.
pub(crate) fn may_be_check(line: &str) -> bool {
    line.contains("test")
}

/// The checks that cover `changed`, or with none the whole project's. `installed` says whether a
/// path exists now, in dependency folders too, which `project` does not show.
pub(crate) fn find(project: &dyn Project, changed: &[PathBuf], installed: &dyn Fn(&Path) -> bool) -> Vec<Check> {
    let _ = (project, changed, installed);
    Vec::new()
}
