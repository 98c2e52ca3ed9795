//! The project that a workspace belongs to, and its files that configure Jackline.

use std::env;
use std::path::{Path, PathBuf};

pub const PROJECT_PATCH: &str = ".jackline/cordis.patch.yml";

/// Relative to the project's root. Trust is bound to each, and each is protected from tools.
pub const PROJECT_FILES: &[&str] = &[PROJECT_PATCH];

/// The top of the git checkout that holds `workspace`, or else `workspace` itself.
pub fn project_root(workspace: &Path) -> &Path {
    let ceilings = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let ceilings: Vec<PathBuf> =
        env::split_paths(&ceilings).filter_map(|path| path.canonicalize().ok()).collect();
    let above = workspace.ancestors().skip(1);
    let above = above.take_while(|folder| !ceilings.iter().any(|ceiling| ceiling == folder));
    let mut folders = [workspace].into_iter().chain(above);
    folders.find(|folder| folder.join(".git").symlink_metadata().is_ok()).unwrap_or(workspace)
}
