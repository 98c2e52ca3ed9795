//! Reading the output of test runners and compilers.
//!
//! One pass, line by line, with plain string matching. `stream` hands each line to the `runners`,
//! which keep a `tally` each; `conclude` makes one report of them. Nothing here runs a command or
//! reads a file.

mod conclude;
mod explain;
mod fingerprint;
mod junit;
mod leftovers;
pub mod log;
mod runners;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod text;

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

impl Counts {
    fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }

    fn ran(self) -> u64 {
        self.passed.saturating_add(self.failed)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
    if succeeded && is_idle_make(output) {
        return Report { counts: Some(Counts::default()), ..Report::default() };
    }
    conclude::report(
        stream::read(output),
        junit::read(junit_files),
        &root.to_string_lossy(),
        succeeded,
    )
}

/// A file or folder with the name of the test target makes `make` succeed without running it.
fn is_idle_make(output: &str) -> bool {
    let target =
        output.trim().strip_prefix("make: ").and_then(|rest| rest.strip_suffix("' is up to date."));
    target.is_some_and(|target| {
        matches!(target.trim_start_matches(['\'', '`']), "test" | "tests" | "check")
    })
}
