//! What git tracks and ignores in a checkout, read when first asked for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_index::entry::{Flags, Mode, Stage};
use parking_lot::Mutex;
use rustix::fs::Stat;

use super::{DOT_GIT, Directories, index};
use crate::disk;
use crate::tree::{as_bytes, as_path};

/// The checkouts in and around a workspace, as they are during one scan.
pub(crate) struct Checkouts {
    top: PathBuf,
    known: Mutex<HashMap<PathBuf, Arc<Checkout>>>,
}

impl Checkouts {
    pub(crate) fn new(top: PathBuf) -> Self {
        Self { top, known: Mutex::default() }
    }

    pub(crate) fn outermost(&self) -> Arc<Checkout> {
        self.at(&self.top)
    }

    pub(crate) fn around(&self, path: &Path) -> Arc<Checkout> {
        let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top));
        self.at(above.find(|folder| folder.join(DOT_GIT).exists()).unwrap_or(&self.top))
    }

    fn at(&self, top: &Path) -> Arc<Checkout> {
        self.known.lock().entry(top.into()).or_insert_with(|| Arc::new(Checkout::new(top))).clone()
    }
}

/// Without a repository it tracks nothing, but its `.gitignore` files still count.
pub(crate) struct Checkout {
    top: PathBuf,
    pub(crate) directories: Option<Directories>,
    index: OnceLock<Option<gix_index::File>>,
    converted: OnceLock<Vec<(PathBuf, Search)>>,
    ignore_files: Mutex<HashMap<PathBuf, Arc<Search>>>,
}

impl Checkout {
    pub(crate) fn new(top: &Path) -> Self {
        let (index, converted, ignore_files) = Default::default();
        Self { top: top.into(), directories: Directories::of(top), index, converted, ignore_files }
    }

    fn index(&self) -> Option<&gix_index::File> {
        self.index
            .get_or_init(|| index::open(&self.directories.as_ref()?.own.join("index")))
            .as_ref()
    }

    fn inside<'a>(&self, path: &'a Path) -> &'a bstr::BStr {
        let inside = as_bytes(path).get(as_bytes(&self.top).len()..).unwrap_or_default();
        inside.strip_prefix(b"/").unwrap_or(inside).as_bstr()
    }

    pub(crate) fn entry(&self, path: &Path) -> Option<&gix_index::Entry> {
        self.index()?.entry_by_path_and_stage(self.inside(path), Stage::Unconflicted)
    }

    /// Whether it tracks this, or anything in it.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let below = [self.inside(path).as_bytes(), b"/"].concat();
        let holds_some = |index: &gix_index::File| {
            index.prefixed_entries(below.as_bstr()).is_some_and(|found| !found.is_empty())
        };
        self.entry(path).is_some() || self.index().is_some_and(holds_some)
    }

    /// Whether its patterns match this or a folder above it, and it is not tracked.
    pub(crate) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut ways = path.ancestors().take_while(|way| *way != self.top);
        let is_matched = |way: &Path| {
            let mut folders =
                way.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top));
            folders.find_map(|folder| {
                verdict(&self.ignore_file(folder), folder, way, is_folder || way != path)
            }) == Some(true)
        };
        ways.any(is_matched) && !self.tracks(path)
    }

    fn ignore_file(&self, folder: &Path) -> Arc<Search> {
        let read = || {
            let excludes = self
                .directories
                .iter()
                .filter(|_| folder == self.top)
                .map(|git| git.common.join("info/exclude"));
            Arc::new(patterns(
                excludes.chain([folder.join(".gitignore")]).map(|file| disk::settings(&file)),
            ))
        };
        self.ignore_files.lock().entry(folder.into()).or_insert_with(read).clone()
    }

    /// The blob that git made of this very file, if nothing has touched the file since.
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    pub(crate) fn blob_of(&self, path: &Path, stat: &Stat) -> Option<&gix_hash::oid> {
        let (entry, written) = (self.entry(path)?, self.index()?.timestamp());
        let seen = &entry.stat;
        let changed = (stat.st_ctime as u32, stat.st_ctime_nsec as u32);
        let is_untouched = (seen.ctime.secs, seen.ctime.nsecs) == changed
            && (seen.mtime.secs, seen.mtime.nsecs)
                == (stat.st_mtime as u32, stat.st_mtime_nsec as u32)
            && (seen.ino, seen.size) == (stat.st_ino as u32, stat.st_size as u32);
        // A change in the tick in which the index was written would not show.
        let is_settled = changed < (written.unix_seconds() as u32, written.nanoseconds());
        let is_watched = !entry
            .flags
            .intersects(Flags::ASSUME_VALID | Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD);
        let is_file = entry.mode == Mode::FILE || entry.mode == Mode::FILE_EXECUTABLE;
        (is_untouched && is_settled && is_watched && is_file).then_some(&*entry.id)
    }

    /// Whether attributes may make the file's blob differ from it, and yet be of the same size.
    pub(crate) fn may_convert(&self, path: &Path) -> bool {
        let converted = self.converted.get_or_init(|| self.converting_patterns());
        converted.iter().any(|(folder, search)| verdict(search, folder, path, false).is_some())
    }

    fn converting_patterns(&self) -> Vec<(PathBuf, Search)> {
        let Some((index, git)) = self.index().zip(self.directories.as_ref()) else {
            return Vec::new();
        };
        let home = std::env::home_dir().unwrap_or_default();
        let user = std::env::var_os("XDG_CONFIG_HOME")
            .map_or_else(|| home.join(".config"), PathBuf::from)
            .join("git");
        // These are often links.
        let read = |file: &Path| disk::settings(&file.canonicalize().unwrap_or_default());
        let configs = [git.common.join("config"), home.join(".gitconfig"), user.join("config")];
        if configs.iter().any(|file| read(file).to_ascii_lowercase().contains_str("attributesfile"))
        {
            return vec![(self.top.clone(), patterns([b"*".to_vec()]))];
        }
        let tracked = index
            .entries()
            .iter()
            .map(|entry| entry.path(index))
            .filter(|path| path.ends_with(b"/.gitattributes"));
        let nested = tracked
            .map(|path| self.top.join(as_path(path)))
            .map(|file| (file.with_file_name(""), file));
        let general = [
            self.top.join(".gitattributes"),
            git.common.join("info/attributes"),
            user.join("attributes"),
        ];
        let files = general.into_iter().map(|file| (self.top.clone(), file)).chain(nested);
        let found = files.map(|(folder, file)| (folder, converting(&read(&file))));
        found
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(folder, lines)| (folder, patterns([lines])))
            .collect()
    }
}

/// The patterns of an attributes file that name a conversion, one to a line.
fn converting(attributes: &[u8]) -> Vec<u8> {
    let converts = |word: &[u8]| {
        word == b"ident"
            || word.starts_with(b"filter=")
            || word.starts_with(b"working-tree-encoding=")
    };
    let lines = attributes
        .lines()
        .filter(|line| line.fields().any(converts))
        .filter_map(|line| line.fields().next());
    // A macro or a quoted pattern could mean any file.
    bstr::join(
        "\n",
        lines.map(|pattern| {
            if pattern.starts_with(b"[attr]") || pattern.starts_with(b"\"") {
                b"*"
            } else {
                pattern
            }
        }),
    )
}

fn patterns(files: impl IntoIterator<Item = Vec<u8>>) -> Search {
    let mut search = Search::default();
    for bytes in files {
        let _ = search.add_patterns_buffer(&bytes, "", None, Default::default());
    }
    search
}

/// Whether the patterns of `folder` include `path` or except it, if they do either.
fn verdict(search: &Search, folder: &Path, path: &Path, is_folder: bool) -> Option<bool> {
    let inside = as_bytes(path.strip_prefix(folder).ok()?).as_bstr();
    let found = search.pattern_matching_relative_path(inside, Some(is_folder), Case::Sensitive)?;
    Some(!found.pattern.is_negative())
}
