//! Which files travel between the host and the sandbox. Paths are relative to the workspace.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(super) const IGNORE_FILE: &str = ".gitignore";

/// A folder that holds one of these was made by a tool.
pub(super) const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

const SECRETS: &str = ".env* *.env !.env.example !.env.sample !.env.template .dev.vars \
    *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx id_rsa id_dsa id_ecdsa id_ed25519 \
    .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token credentials.json \
    credentials.toml .credentials.* *.tfstate *.tfstate.backup .aws/ .gnupg/ .kube/ .ssh/";

/// Whether it stays under the folder that it is joined to, and out of any repository.
pub(super) fn is_plain(path: &Path) -> bool {
    let is_name = |it| matches!(it, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    path != "" && path.components().all(is_name)
}

pub(super) struct Rules {
    workspace: PathBuf,
    secrets: Gitignore,
    /// The user's own list, which outranks the rest.
    chosen: Gitignore,
    /// Git's, from outside the workspace, nearest first.
    outer: Vec<Gitignore>,
}

impl Rules {
    pub(super) fn new(
        workspace: &Path,
        chosen: &[String],
        repository: Option<&Path>,
    ) -> io::Result<Self> {
        let top = services::project_root(workspace);
        let above = workspace.ancestors().skip(1).take_while(|it| it.starts_with(top));
        let mut outer: Vec<_> = above.map(|it| read(it, &it.join(IGNORE_FILE))).collect();
        if let Some(repository) = repository {
            let common = std::fs::read_to_string(repository.join("commondir")).unwrap_or_default();
            outer.push(read(top, &repository.join(common.trim_end()).join("info/exclude")));
        }
        outer.push(GitignoreBuilder::new(top).build_global().0);
        Ok(Self {
            workspace: workspace.into(),
            secrets: compile(workspace, SECRETS.split_whitespace(), true)?,
            chosen: compile(workspace, chosen.iter().map(String::as_str), false)?,
            outer,
        })
    }

    pub(super) fn is_secret(&self, path: &Path, is_folder: bool) -> bool {
        self.choice(path, is_folder).is_none() && self.secrets.matched(path, is_folder).is_ignore()
    }

    /// Whether the user leaves it out, if they say.
    pub(super) fn choice(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let found = self.chosen.matched_path_or_any_parents(path, is_folder);
        (!found.is_none()).then(|| found.is_ignore())
    }

    /// With the `.gitignore` files that are in `copy`, a copy of the workspace or itself.
    pub(super) fn within<'a>(&'a self, copy: &'a Path) -> Ignoring<'a> {
        Ignoring { rules: self, copy, inner: HashMap::new() }
    }
}

pub(super) struct Ignoring<'a> {
    rules: &'a Rules,
    copy: &'a Path,
    inner: HashMap<PathBuf, Gitignore>,
}

impl Ignoring<'_> {
    /// The folders above it are not considered.
    pub(super) fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let Self { rules, copy, inner } = self;
        if let Some(choice) = rules.choice(path, is_folder) {
            return choice;
        }
        if is_folder && snapshots::generated_names().any(|name| path.ends_with(name)) {
            return true;
        }
        for folder in path.ancestors().skip(1) {
            if !inner.contains_key(folder) {
                let file = copy.join(folder).join(IGNORE_FILE);
                inner.insert(folder.into(), read(&rules.workspace.join(folder), &file));
            }
        }
        let whole = rules.workspace.join(path);
        let lists = path.ancestors().skip(1).filter_map(|it| inner.get(it)).chain(&rules.outer);
        let mut findings = lists.map(|list| list.matched(&whole, is_folder));
        findings.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
    }
}

/// Like git, it skips bad lines and follows no link.
fn read(folder: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    if file.symlink_metadata().is_ok_and(|it| it.is_file()) {
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn compile<'a>(
    folder: &Path,
    lines: impl Iterator<Item = &'a str>,
    in_any_case: bool,
) -> io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    builder.case_insensitive(in_any_case).map_err(io::Error::other)?;
    for line in lines {
        builder.add_line(None, line).map_err(io::Error::other)?;
    }
    builder.build().map_err(io::Error::other)
}
