//! Reading the output of test runners and compilers.

use std::path::Path;

/// What one run of a check says about itself. Its exit code is not part of this.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    /// Summed over every runner in the output. `None` if none gave counts.
    pub counts: Option<Counts>,
    pub failures: Vec<Failure>,
    /// Whether code failed to compile, type-check, import or be collected.
    pub build_failed: bool,
    /// Whether the runner itself, or the script or target that names it, is missing.
    pub cannot_start: bool,
    /// The few verbatim lines that say why it failed, in at most about 3 KB: the failures with
    /// their messages and places, else compiler errors, else the end of the output.
    pub explanation: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// As the runner names it, with its file, module or suite where it gives them. `None` for a
    /// failure that is no test's: a compiler error, or output that no parser knows.
    pub test: Option<String>,
    /// Its message without what differs between two runs of the same failure: the root folder,
    /// temporary paths, line numbers, addresses, thread and process ids, and times. Values stay.
    pub fingerprint: String,
}

/// `root` is the folder that the project was in. `succeeded` is what the exit code says; if it is
/// false there is always at least one failure.
pub fn read(output: &str, junit_files: &[String], root: &Path, succeeded: bool) -> Report {
    let _ = (output, junit_files, root, succeeded);
    Report::default()
}
