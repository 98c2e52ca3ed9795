//! Which files a deletion or a discard would take that exist nowhere else.
//!
//! This is the only part of the guard that runs git or walks folders, and it is asked only about
//! commands that destroy something in a checkout.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;
use ignore::gitignore::Gitignore;
use syntax::shell::UNKNOWN;

use super::names;
use super::places::is_pattern;

/// How many entries of a folder that git says nothing about are looked at.
const MAX_WALKED: usize = 20_000;
const MAX_WALKS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The files that the path names.
    Files,
    /// And all that is below them.
    Tree,
    /// Only changes to tracked files.
    Changes,
    Clean {
        untracked: bool,
        ignored: bool,
    },
}

pub(super) struct Selection {
    root: PathBuf,
    /// Absolute. It may be a pattern.
    path: String,
    reach: Reach,
}

pub(super) enum Loss {
    /// By absolute path. It may be that there are none.
    Files(Vec<PathBuf>),
    /// Nothing is there now, or git did not answer. It is judged as if work were there.
    Presumed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Changed,
    Untracked,
    Ignored,
}

/// Paths from the checkout's root. An ignored folder is listed without its content.
type Status = Vec<(State, String)>;

#[derive(Default)]
pub(super) struct Survey {
    statuses: HashMap<PathBuf, Option<Status>>,
    walks: usize,
}

impl Selection {
    pub(super) fn new(root: &Path, path: &str, reach: Reach) -> Self {
        Self { root: root.into(), path: path.into(), reach }
    }
}

impl Survey {
    pub(super) fn loss(&mut self, Selection { root, path, reach }: &Selection) -> Loss {
        let Ok(inside) = Path::new(path).strip_prefix(root) else { return Loss::Presumed };
        let inside = &*inside.to_string_lossy();
        let glob = is_pattern(path).then(|| matcher(inside)).flatten();
        let is_named =
            |file: &Path| glob.as_ref().map_or(file == Path::new(inside), |it| it.is_match(file));
        let depth = if *reach == Reach::Files { 1 } else { usize::MAX };
        let is_taken = |file: &str| Path::new(file).ancestors().take(depth).any(is_named);
        let fixed = Path::new(path)
            .ancestors()
            .find(|it| !is_pattern(&it.to_string_lossy()))
            .unwrap_or(root);

        self.walks += usize::from(glob.is_some() || !root.join(".git").exists());
        if self.walks > MAX_WALKS {
            return Loss::Presumed;
        }
        let is_ignored = || {
            let rules = Gitignore::new(root.join(".gitignore")).0;
            rules.matched_path_or_any_parents(inside, true).is_ignore()
        };
        let is_missing = || match glob {
            Some(_) => !walk(root, fixed).any(|file| is_taken(&file)),
            None => Path::new(path).symlink_metadata().is_err(),
        };
        let is_presumed = (names::is_precious(inside) || !names::may_be_product(inside))
            && is_missing()
            && (names::is_precious(inside) || !is_ignored());

        let unversioned;
        let status = if root.join(".git").exists() {
            match self.statuses.entry(root.clone()).or_insert_with(|| status(root)) {
                Some(status) => status,
                None => return Loss::Presumed,
            }
        } else if matches!(reach, Reach::Files | Reach::Tree) {
            unversioned = walk(root, fixed).map(|file| (State::Untracked, file)).collect();
            &unversioned
        } else {
            return Loss::Files(Vec::new());
        };
        // What git knows to be deleted can be restored without loss.
        if is_presumed && !status.iter().any(|(_, file)| is_taken(file)) {
            return Loss::Presumed;
        }
        let is_lost = |(state, file): &&(State, String)| match (state, *reach) {
            (State::Changed, Reach::Clean { .. })
            | (State::Untracked, Reach::Changes | Reach::Clean { untracked: false, .. })
            | (State::Ignored, Reach::Changes | Reach::Clean { ignored: false, .. }) => false,
            (State::Changed, _) => {
                is_taken(file) && root.join(file).exists() && !names::is_lock_file(file)
            }
            (State::Untracked, _) => is_taken(file) && !names::is_product(file),
            // An ignored folder stands for what is in it.
            (State::Ignored, _) => {
                let holds_it = Path::new(inside).starts_with(file);
                names::is_precious(file)
                    && (is_taken(file) || holds_it && !names::is_product(inside))
                    || holds_it && names::is_precious(inside)
            }
        };
        Loss::Files(status.iter().filter(is_lost).map(|(_, file)| root.join(file)).collect())
    }
}

/// Something unknown in a name may be anything.
fn matcher(pattern: &str) -> Option<GlobMatcher> {
    let known = |part: &str| part.rsplit('⟩').next().unwrap_or(part).to_owned();
    let pattern = pattern.split(UNKNOWN).map(known).collect::<Vec<_>>().join("*");
    let build = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build().ok();
    let glob =
        Some(&pattern).filter(|it| it.len() < 512).and_then(|it| build(it)).or_else(|| build("**"));
    Some(glob?.compile_matcher())
}

/// The files below `folder`, as paths from `root`.
fn walk(root: &Path, folder: &Path) -> impl Iterator<Item = String> {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|entry| {
        entry.file_name() != ".git" && !names::is_cache(&entry.file_name().to_string_lossy())
    });
    let entries = walk.build().take(MAX_WALKED).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files
        .filter_map(move |file| Some(file.path().strip_prefix(root).ok()?.to_string_lossy().into()))
}

fn status(root: &Path) -> Option<Status> {
    let mut git = config::git::command(root).ok()?;
    git.args(["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"]);
    git.args(["--untracked-files=all", "--ignored=matching"]);
    let output = git.output().ok().filter(|output| output.status.success())?.stdout;
    let entry = |entry: &str| {
        let (code, path) = entry.split_at_checked(3)?;
        let state = match code {
            "?? " => State::Untracked,
            "!! " => State::Ignored,
            _ => State::Changed,
        };
        Some((state, path.trim_end_matches('/').to_owned()))
    };
    Some(String::from_utf8_lossy(&output).split('\0').filter_map(entry).collect())
}
