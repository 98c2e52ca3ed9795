//! Pinned packages that tests install on first use.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Run;

/// The folder under `scratch` that holds a Python package, for `PYTHONPATH`.
pub fn python_package(scratch: impl AsRef<Path>, requirement: &str) -> PathBuf {
    let python = Run::of(Command::new("python3").arg("--version")).stdout;
    let folder = scratch.as_ref().join(format!("{requirement}-{}", python.trim()));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(scratch).unwrap();
        let install = ["-m", "pip", "install", "--quiet", requirement, "--target"];
        Run::of(Command::new("python3").args(install).arg(draft.path())).assert_exit(0);
        // Another test may have been quicker.
        assert!(std::fs::rename(draft.path(), &folder).is_ok() || folder.exists());
    }
    folder
}
