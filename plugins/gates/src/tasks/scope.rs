//! The files that a task is meant to change.

use std::path::Path;
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use kernel::Result;
use rust_i18n::t;
use serde::{Deserialize, Serialize};

use super::task::{Author, refusal};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub(crate) globs: Vec<String>,
    pub(crate) by: Author,
    #[serde(skip)]
    compiled: OnceLock<GlobSet>,
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        (&self.globs, self.by) == (&other.globs, other.by)
    }
}

impl Scope {
    pub(super) fn new(globs: Vec<String>, by: Author) -> Result<Self> {
        let locale = &by.locale();
        let leaves = |glob: &&String| glob.starts_with('/') || glob.split('/').any(|it| it == "..");
        if let Some(glob) = globs.iter().find(leaves) {
            return Err(refusal(t!("task.scope_outside", locale = locale, glob = glob)));
        }
        let compiled = compile(&globs)
            .map_err(|error| refusal(t!("task.bad_glob", locale = locale, error = error)))?;
        Ok(Self { globs, by, compiled: compiled.into() })
    }

    /// `path` is relative to the task's folder.
    pub(super) fn holds(&self, path: &Path) -> bool {
        let compiled = self.compiled.get_or_init(|| compile(&self.globs).unwrap_or_default());
        path.ancestors().any(|above| compiled.is_match(above))
    }
}

fn compile(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        let glob = match glob.trim_start_matches("./").trim_end_matches('/') {
            "" | "." => "**".into(),
            name if name.starts_with("*.") && !name.contains('/') => format!("**/{name}"),
            glob => glob.to_owned(),
        };
        set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
    }
    set.build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_holds_what_is_under_it_and_an_extension_holds_at_any_depth() {
        for (glob, inside, outside) in [
            ("src", "src/a/b.rs", "src2/a.rs"),
            ("./src/", "src/a.rs", "lib/src/a.rs"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs"),
            ("src/**/*.rs", "src/a/b.rs", "src/a/b.py"),
            ("*.md", "docs/a.md", "docs/a.txt"),
            ("Cargo.toml", "Cargo.toml", "sub/Cargo.toml"),
        ] {
            let scope = Scope::new(vec![glob.into()], Author::Model).unwrap();
            assert!(scope.holds(inside.as_ref()), "{glob} {inside}");
            assert!(!scope.holds(outside.as_ref()), "{glob} {outside}");
        }
    }
}
