//! `glob` and `grep`, on ripgrep's crates. Both block, and use every core.
//!
//! Memory follows the search's limit, not the size of the tree. Links are not followed.
//! The public parts let a world elsewhere choose and rank files in the same way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::{DirEntry, WalkBuilder, WalkState};
use kernel::CancellationToken;
use kernel::world::{Found, Match, Outcome, Search, WorldError};
use parking_lot::Mutex;
use rustix::fs::OFlags;

use crate::{files, paths};

pub const VCS_FOLDERS: [&str; 6] = [".git", ".hg", ".svn", ".bzr", ".jj", ".sl"];

/// A file is searched as far as its first line that is longer than this.
const LONGEST_LINE: usize = 64 << 20;

pub(crate) fn glob(search: &Search, hidden: Vec<PathBuf>) -> Outcome<Found<PathBuf>> {
    let pattern = Pattern::new(&search.pattern, &search.root)?;
    if !root_is_folder(search)? {
        return Err(io::Error::from(io::ErrorKind::NotADirectory).into());
    }
    let newest = Mutex::new(Least::new(search.limit));
    let mut walker = WalkBuilder::new(&search.root);
    walk(walker.standard_filters(false), search, hidden, || {
        |file: DirEntry| {
            if pattern.matches(file.path()) {
                let modified = file.metadata().ok().and_then(|metadata| metadata.modified().ok());
                newest.lock().add(1, [(Reverse(modified), file.into_path())]);
            }
        }
    })?;
    Ok(newest.into_inner().found(|(_, path)| path))
}

pub(crate) fn grep(search: &Search, hidden: Vec<PathBuf>) -> Outcome<Found<Match>> {
    let matcher = matcher(&search.pattern)?;
    let include = search.include.as_ref().map(|glob| Pattern::new(glob, &search.root));
    let mut include = include.transpose()?;
    if !root_is_folder(search)? {
        include = None;
    }

    // Outside a repository, a `.gitignore` counts only from the root of the search down.
    let in_repository = search.root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walker = WalkBuilder::new(&search.root);
    walker.hidden(false).require_git(in_repository).parents(in_repository);

    let first = Mutex::new(Least::<(PathBuf, u64, String)>::new(search.limit));
    walk(&mut walker, search, hidden, || {
        let (matcher, include, first) = (matcher.clone(), &include, &first);
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE))
            .build();
        move |entry: DirEntry| {
            let path = entry.path();
            if include.as_ref().is_some_and(|include| !include.matches(path)) {
                return;
            }
            let Ok(file) = files::open(path, OFlags::RDONLY) else { return };
            let mut lines = Lines { path, first, room: 0, kept: Vec::new(), count: 0 };
            // A file that fails halfway still gives what was found in it.
            let _ = searcher.search_reader(&matcher, Until(&search.cancel, file), &mut lines);
            if lines.count > 0 {
                first.lock().add(lines.count, lines.kept);
            }
        }
    })?;
    Ok(first.into_inner().found(|(path, line_number, line)| Match { path, line_number, line }))
}

pub fn matcher(pattern: &str) -> Outcome<RegexMatcher> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(pattern)
        .map_err(|error| WorldError::InvalidPattern(error.to_string()))
}

/// Fails if the root cannot be searched, which the walk would pass over in silence.
fn root_is_folder(search: &Search) -> Outcome<bool> {
    let is_folder = search.root.is_dir();
    if !is_folder {
        files::inspect(&search.root)?;
    }
    files::open(&search.root, OFlags::RDONLY)?;
    Ok(is_folder)
}

/// Gives each regular file to one of the visitors, of which each thread makes its own.
fn walk<V: FnMut(DirEntry) + Send>(
    walker: &mut WalkBuilder,
    search: &Search,
    hidden: Vec<PathBuf>,
    visitor: impl Fn() -> V,
) -> Outcome<()> {
    let reaches_proc = Path::new("/proc").starts_with(&search.root);
    walker.filter_entry(move |entry| {
        !(VCS_FOLDERS.iter().any(|name| entry.file_name() == *name)
            || hidden.iter().any(|path| entry.path() == path)
            || reaches_proc && paths::exposes_a_process(entry.path()))
    });
    walker.build_parallel().run(|| {
        let mut visit = visitor();
        Box::new(move |entry| {
            if search.cancel.is_cancelled() {
                return WalkState::Quit;
            }
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => visit(entry),
                _ => {}
            }
            WalkState::Continue
        })
    });
    if search.cancel.is_cancelled() { Err(WorldError::Cancelled) } else { Ok(()) }
}

pub struct Pattern<'a> {
    glob: GlobMatcher,
    /// What to take off a path before matching. With `None`, only the file's name is matched.
    base: Option<&'a Path>,
}

impl<'a> Pattern<'a> {
    pub fn new(pattern: &str, root: &'a Path) -> Outcome<Self> {
        let base = match pattern.find('/') {
            None => None,
            Some(0) => Some(Path::new("")),
            Some(_) => Some(root),
        };
        let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .map_err(|error| WorldError::InvalidPattern(error.to_string()))?;
        Ok(Self { glob: glob.compile_matcher(), base })
    }

    pub fn matches(&self, path: &Path) -> bool {
        match self.base {
            Some(base) => path.strip_prefix(base).is_ok_and(|rest| self.glob.is_match(rest)),
            None => path.file_name().is_some_and(|name| self.glob.is_match(name)),
        }
    }
}

/// Keeps the least `limit` items, and counts them all.
pub struct Least<T> {
    kept: BinaryHeap<T>,
    limit: usize,
    total: usize,
}

impl<T: Ord> Least<T> {
    pub fn new(limit: usize) -> Self {
        Self { kept: BinaryHeap::new(), limit, total: 0 }
    }

    pub fn add(&mut self, count: usize, candidates: impl IntoIterator<Item = T>) {
        self.total += count;
        for item in candidates {
            if self.kept.len() < self.limit {
                self.kept.push(item);
            } else if let Some(mut greatest) = self.kept.peek_mut().filter(|kept| item < **kept) {
                *greatest = item;
            }
        }
    }

    /// What an item must be less than to be kept, once there is no room to spare.
    fn bar(&self) -> Option<&T> {
        self.kept.peek().filter(|_| self.kept.len() == self.limit)
    }

    pub fn found<U>(self, convert: impl FnMut(T) -> U) -> Found<U> {
        // A heap's own sort makes twice the comparisons.
        let mut kept = self.kept.into_vec();
        kept.sort_unstable();
        Found { items: kept.into_iter().map(convert).collect(), total: self.total }
    }
}

/// The matching lines of one file.
struct Lines<'a> {
    path: &'a Path,
    first: &'a Mutex<Least<(PathBuf, u64, String)>>,
    room: usize,
    kept: Vec<(PathBuf, u64, String)>,
    count: usize,
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.count == 0 {
            let first = self.first.lock();
            let too_late = first.bar().is_some_and(|(last, ..)| last.as_path() < self.path);
            self.room = if too_late { 0 } else { first.limit };
        }
        self.count += 1;
        if self.count <= self.room {
            let number = found.line_number().unwrap_or_default();
            self.kept.push((self.path.to_owned(), number, excerpt(found.bytes())));
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.count = 0;
        Ok(false)
    }
}

pub fn excerpt(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    // The spare bytes complete a character that straddles the cut.
    let text = String::from_utf8_lossy(&line[..line.len().min(Match::MAX_LINE_BYTES + 3)]);
    text[..text.floor_char_boundary(Match::MAX_LINE_BYTES)].to_owned()
}

/// A file that ends when the search is cancelled.
struct Until<'a, R>(&'a CancellationToken, R);

impl<R: Read> Read for Until<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.is_cancelled() { Ok(0) } else { self.1.read(buffer) }
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)], pattern: &str, limit: usize) -> (tempfile::TempDir, Search) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        files
            .iter()
            .for_each(|(name, text)| files::write(&root.join(name), text.as_bytes()).unwrap());
        let cancel = CancellationToken::new();
        (folder, Search { pattern: pattern.into(), root, include: None, limit, cancel })
    }

    fn lines(search: &Search) -> (Vec<String>, usize) {
        let found = grep(search, Vec::new()).unwrap();
        let show = |found: &Match| {
            let path = found.path.strip_prefix(&search.root).unwrap();
            format!("{}:{}:{}", path.display(), found.line_number, found.line)
        };
        (found.items.iter().map(show).collect(), found.total)
    }

    #[test]
    fn the_first_matches_in_path_order_are_kept_and_all_are_counted() {
        let names: Vec<_> = (0..200).map(|number| format!("{}/{number:03}", number / 20)).collect();
        let files: Vec<_> = names.iter().map(|name| (&name[..], "hit\nmiss\nhit\n")).collect();
        let (_folder, search) = tree(&files, "hit", 3);

        let (kept, total) = lines(&search);

        assert_eq!(kept, ["0/000:1:hit", "0/000:3:hit", "0/001:1:hit"]);
        assert_eq!(total, 400);
    }

    #[test]
    fn a_line_ends_before_either_ending_and_a_late_nul_still_makes_a_file_binary() {
        let binary = format!("end\n{}\0", "filler\n".repeat(100_000));
        let files = [("dos", "end\r\nending\r\n"), ("unix", "ending\nend"), ("binary", &binary)];
        let (_folder, search) = tree(&files, "^end$", 9);

        assert_eq!(lines(&search).0, ["dos:1:end", "unix:2:end"]);
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let line = format!("a{}", "中".repeat(Match::MAX_LINE_BYTES));

        assert_eq!(excerpt(line.as_bytes()), line[..1999]);
    }

    #[test]
    fn a_cancelled_search_is_not_taken_for_an_empty_one() {
        let (_folder, search) = tree(&[("a", "a")], "a", 9);
        search.cancel.cancel();

        assert!(matches!(grep(&search, Vec::new()), Err(WorldError::Cancelled)));
        assert!(matches!(glob(&search, Vec::new()), Err(WorldError::Cancelled)));
    }
}
