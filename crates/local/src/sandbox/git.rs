//! The git directory that a commit in the workspace writes to.
//!
//! A `.git` file is the model's to rewrite, so what it names is believed only if that is a git
//! directory which names this checkout in return.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::{files, paths};

pub fn directory(workspace: &Path, ceilings: &[PathBuf]) -> Option<PathBuf> {
    let ceilings: Vec<_> = ceilings.iter().filter_map(|path| paths::resolve(path).ok()).collect();
    let above = workspace.ancestors().skip(1);
    let above = above.take_while(|folder| !ceilings.iter().any(|ceiling| ceiling == folder));
    let (checkout, dot_git, metadata) =
        [workspace].into_iter().chain(above).find_map(|folder| {
            let dot_git = folder.join(".git");
            let metadata = dot_git.symlink_metadata().ok()?;
            Some((folder, dot_git, metadata))
        })?;
    if metadata.is_dir() {
        return Some(dot_git);
    }
    let named = checkout.join(text(&dot_git)?.strip_prefix("gitdir:")?.trim());
    let named = paths::resolve(&named).ok()?;
    let repository = if is_worktree_of(&named, &dot_git) {
        // Not by its `commondir` file, which a command can rewrite too.
        named.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?
    } else {
        is_submodule_of(&named, checkout).then_some(&named)?
    };
    let is_repository =
        ["HEAD", "objects", "refs"].iter().all(|name| repository.join(name).exists());
    is_repository.then(|| repository.to_owned())
}

fn is_worktree_of(git_dir: &Path, dot_git: &Path) -> bool {
    text(&git_dir.join("gitdir")).is_some_and(|back| leads(git_dir, back.trim(), dot_git))
}

fn is_submodule_of(git_dir: &Path, checkout: &Path) -> bool {
    // Sparse checkouts move the setting to the second file.
    ["config", "config.worktree"].iter().filter_map(|name| text(&git_dir.join(name))).any(
        |config| {
            config.lines().filter_map(|line| line.split_once('=')).any(|(key, value)| {
                key.trim() == "worktree" && leads(git_dir, value.trim().trim_matches('"'), checkout)
            })
        },
    )
}

/// Follows no links: git records none, and one could be planted where a checkout used to be.
fn leads(from: &Path, path: &str, to: &Path) -> bool {
    let mut reached = from.to_owned();
    paths::step(&mut reached, path.as_ref());
    reached == to
}

fn text(path: &Path) -> Option<String> {
    files::inspect(path).ok()?;
    std::io::read_to_string(files::open(path, OFlags::RDONLY).ok()?.take(1 << 20)).ok()
}
