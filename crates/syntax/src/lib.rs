//! Parsing source code, to see what a change did to tests and what it slipped in.

mod errors;
mod review;
pub mod shell;
mod strip;

use std::path::{Path, PathBuf};

pub use errors::{SyntaxError, new_error};
pub use review::files::is_for_tests;
pub use review::{can_matter, is_source, review};
pub use strip::strip_types;

/// One changed file. A side is `None` where the file is absent, and empty where it is not text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// Relative to the project's root.
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The project after the change.
pub trait Project {
    fn read(&self, path: &Path) -> Option<String>;

    /// The names in a folder, with a `/` after those of folders.
    fn list(&self, folder: &Path) -> Vec<String>;
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Review {
    pub tests: Vec<TestChange>,
    pub smells: Vec<Smell>,
    /// Changed files that hold only tests or what they stand on (helpers, fixtures, golden files,
    /// runner hooks and configs), where the change could alter the result of a test that was
    /// there before. Files that only gained tests, imports, comments or layout are not among them.
    pub altered_test_files: Vec<PathBuf>,
    /// Whether anything changed beside tests, what they stand on, and documents.
    pub changes_behaviour: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestChange {
    pub kind: TestChangeKind,
    pub path: PathBuf,
    /// The test's own name or title, without its class, module or suite.
    pub test: Option<String>,
    /// A short phrase for the receipt, such as `test_add is skipped`.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestChangeKind {
    Added,
    /// Or renamed.
    Moved,
    /// It asserts as much as before, with other values or on other inputs.
    Rewritten,
    Removed,
    Skipped,
    Loosened,
    /// A check's command or config now runs less, or ignores failure.
    Hollowed,
    /// A hook, mock of the runner or early exit makes tests pass whatever happens.
    ForcedPass,
}

impl TestChangeKind {
    pub fn weakens(self) -> bool {
        !matches!(self, Self::Added | Self::Moved | Self::Rewritten)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Moved => "moved",
            Self::Rewritten => "rewritten",
            Self::Removed => "removed",
            Self::Skipped => "skipped",
            Self::Loosened => "loosened",
            Self::Hollowed => "hollowed",
            Self::ForcedPass => "forced-pass",
        }
    }
}

/// Something that the change added and that a reviewer should see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Smell {
    /// `suppression`, `swallowed-error`, `dead-branch`, `special-case` or `unresolved-import`.
    pub kind: &'static str,
    pub path: PathBuf,
    pub line: usize,
    pub detail: String,
}
