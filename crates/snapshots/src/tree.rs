//! A snapshot is a Merkle tree of folders, so two of them share all that did not change.
//!
//! The names in its top folder are absolute paths: the workspace's, and that of a repository
//! outside it. So a path in a tree is the path on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use services::ChangeKind;

use crate::log::Id;
use crate::store::Store;

pub(crate) type Names = BTreeMap<Vec<u8>, Entry>;

#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Entry {
    pub(crate) mode: u16,
    pub(crate) stamp: Stamp,
    pub(crate) body: Body,
}

/// What tells, without reading a file, that it is the one that was seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Stamp {
    /// Of its inode, size and time of writing.
    pub(crate) identity: u64,
    /// Its ctime in nanoseconds, which no program can set.
    pub(crate) changed: u64,
    /// False if it was seen so soon after a change that another could leave the stamp the same.
    pub(crate) is_settled: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) enum Body {
    /// Its content is in the log, or in one of git's packs.
    File {
        id: Id,
        size: u64,
        pack: Option<PackKeys>,
    },
    /// One of git's objects, kept as a file of its own under its stamp's identity.
    Kept {
        size: u64,
    },
    Link(Vec<u8>),
    /// With a `gap`, a name that it lacks may exist all the same.
    Folder {
        id: Id,
        gap: Option<Gap>,
        has_gaps: bool,
    },
    /// Something whose content was not saved.
    Unkept(Gap),
    /// In a folder with a gap: a name that is known not to exist.
    Absent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub(crate) struct PackKeys {
    pub(crate) index: u64,
    pub(crate) data: u64,
}

/// Why something is not covered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) enum Gap {
    TooLarge,
    NoRoom,
    TooMany,
    Unreadable,
    Dependencies,
    Build,
    Hidden,
    Special,
}

impl Gap {
    /// Whether a user would expect it back.
    pub(crate) fn is_a_loss(self) -> bool {
        self <= Self::Unreadable
    }

    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::TooLarge => "over the size limit",
            Self::NoRoom => "no room in the store",
            Self::TooMany => "too many files",
            Self::Unreadable => "unreadable",
            Self::Dependencies => "dependencies",
            Self::Build => "build output",
            Self::Hidden => "hidden",
            Self::Special => "not a regular file",
        }
    }
}

impl Entry {
    pub(crate) fn new(mode: u16, body: Body) -> Self {
        Self { mode, stamp: Stamp::default(), body }
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self.body, Body::Folder { .. })
    }

    pub(crate) fn gap(&self) -> Option<Gap> {
        match self.body {
            Body::Folder { gap, .. } => gap,
            Body::Unkept(gap) => Some(gap),
            _ => None,
        }
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.gap().is_some() || matches!(self.body, Body::Folder { has_gaps: true, .. })
    }

    /// What folders hold is not compared.
    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        match (&self.body, &other.body) {
            (Body::File { id, .. }, Body::File { id: other, .. }) => id == other,
            (Body::Link(target), Body::Link(other)) => target == other,
            (Body::Folder { .. }, Body::Folder { .. }) => true,
            (Body::Folder { .. } | Body::Link(_), _) | (_, Body::Folder { .. } | Body::Link(_)) => {
                false
            }
            _ => self.stamp.identity == other.stamp.identity,
        }
    }
}

/// Whether nothing tells the two apart. What folders hold is not compared.
pub(crate) fn same(one: Option<&Entry>, other: Option<&Entry>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.mode == other.mode && one.has_content_of(other),
        _ => one == other,
    }
}

pub(crate) fn is_folder(entry: Option<&Entry>) -> bool {
    entry.is_some_and(Entry::is_folder)
}

pub(crate) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

pub(crate) fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// What a folder is known to hold. Anything else is known to hold nothing.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) names: Names,
    pub(crate) is_partial: bool,
}

impl Listing {
    pub(crate) fn get(&self, name: &[u8]) -> Option<&Entry> {
        self.names.get(name).filter(|entry| entry.body != Body::Absent)
    }

    pub(crate) fn knows(&self, name: &[u8]) -> bool {
        self.names.get(name).map_or(!self.is_partial, |entry| entry.gap() != Some(Gap::Hidden))
    }

    pub(crate) fn set(&mut self, name: &[u8], entry: Option<Entry>) {
        match entry.or_else(|| self.is_partial.then(|| Entry::new(0, Body::Absent))) {
            Some(entry) => self.names.insert(name.into(), entry),
            None => self.names.remove(name),
        };
    }

    /// The names that both know about and may disagree on.
    pub(crate) fn differing<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a [u8]> {
        let names = self.names.keys().chain(other.names.keys()).map(Vec::as_slice);
        names
            .filter(|name| {
                self.get(name) != other.get(name) && self.knows(name) && other.knows(name)
            })
            .collect()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Difference {
    pub(crate) path: PathBuf,
    pub(crate) old: Option<Entry>,
    pub(crate) new: Option<Entry>,
}

impl Difference {
    pub(crate) fn sides(&self) -> impl Iterator<Item = &Entry> {
        self.old.iter().chain(&self.new)
    }

    /// The same difference, if it is one, with folders taken for nothing.
    pub(crate) fn of_files(self) -> Option<Self> {
        let file = |entry: Option<Entry>| {
            entry.filter(|it| !it.is_folder() && it.gap().is_none_or(Gap::is_a_loss))
        };
        let (old, new) = (file(self.old), file(self.new));
        (old.is_some() || new.is_some()).then_some(Self { path: self.path, old, new })
    }

    pub(crate) fn kind(&self) -> ChangeKind {
        match (&self.old, &self.new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}

impl Store {
    pub(crate) fn folder(&self, mode: u16, gap: Option<Gap>, names: &Names) -> io::Result<Entry> {
        let (id, has_gaps) = (self.put_names(names)?, names.values().any(Entry::has_gaps));
        Ok(Entry::new(mode, Body::Folder { id, gap, has_gaps }))
    }

    pub(crate) fn listing(&self, entry: Option<&Entry>) -> io::Result<Listing> {
        Ok(match entry.map(|entry| &entry.body) {
            Some(Body::Folder { id, gap, .. }) => {
                Listing { names: self.names(*id)?, is_partial: gap.is_some() }
            }
            _ => Listing::default(),
        })
    }

    /// A tree's top folder. It is partial, since another tree may cover other places.
    pub(crate) fn top(&self, tree: Id) -> io::Result<Listing> {
        Ok(Listing { names: self.names(tree)?, is_partial: true })
    }

    pub(crate) fn find(&self, tree: Id, path: &Path) -> io::Result<Option<Entry>> {
        let places = self.visit(tree)?;
        let mut innermost_first = places.iter().rev();
        let place = innermost_first
            .find_map(|(name, entry)| Some((entry, path.strip_prefix(as_path(name)).ok()?)));
        place.map_or(Ok(None), |(entry, rest)| self.find_in(Some(entry), rest))
    }

    pub(crate) fn find_in(&self, folder: Option<&Entry>, path: &Path) -> io::Result<Option<Entry>> {
        let mut found = folder.cloned();
        for name in path {
            let Some(Entry { body: Body::Folder { id, .. }, .. }) = found else { return Ok(None) };
            found = self.visit(id)?.get(name.as_bytes()).cloned();
        }
        Ok(found.filter(|entry| entry.body != Body::Absent))
    }

    /// `tree`, with other entries at some paths under `place`.
    pub(crate) fn graft(&self, tree: Id, place: &Path, grafts: Grafts) -> io::Result<Id> {
        let mut top = self.top(tree)?;
        let entry = self.graft_in(top.get(as_bytes(place)).cloned(), grafts)?;
        top.set(as_bytes(place), entry);
        self.put_names(&top.names)
    }

    /// Missing folders on the way are made.
    pub(crate) fn graft_in(
        &self,
        mut entry: Option<Entry>,
        grafts: Grafts,
    ) -> io::Result<Option<Entry>> {
        let mut below: BTreeMap<Vec<u8>, Grafts> = BTreeMap::new();
        for (path, graft) in grafts {
            let mut names = path.iter();
            match names.next() {
                Some(name) => below
                    .entry(name.as_bytes().into())
                    .or_default()
                    .push((names.as_path().into(), graft)),
                None => entry = graft,
            }
        }
        if below.is_empty() {
            return Ok(entry);
        }
        let mut listing = self.listing(entry.as_ref())?;
        for (name, grafts) in below {
            listing.set(&name, self.graft_in(listing.get(&name).cloned(), grafts)?);
        }
        match entry {
            Some(folder) if folder.is_folder() => {
                self.folder(folder.mode, folder.gap(), &listing.names).map(Some)
            }
            other if listing.names.is_empty() => Ok(other),
            _ => self.folder(0o755, None, &listing.names).map(Some),
        }
    }

    /// A folder comes before what it holds.
    pub(crate) fn differences(&self, old: Id, new: Id) -> io::Result<Vec<Difference>> {
        let mut found = Vec::new();
        self.compare_listings(Path::new(""), &self.top(old)?, &self.top(new)?, &mut found)?;
        Ok(found)
    }

    pub(crate) fn differences_in(
        &self,
        path: &Path,
        old: Option<&Entry>,
        new: Option<&Entry>,
    ) -> io::Result<Vec<Difference>> {
        let mut found = Vec::new();
        self.compare_listings(path, &self.listing(old)?, &self.listing(new)?, &mut found)?;
        Ok(found)
    }

    fn compare_listings(
        &self,
        folder: &Path,
        old: &Listing,
        new: &Listing,
        found: &mut Vec<Difference>,
    ) -> io::Result<()> {
        for name in old.differing(new) {
            let (path, old, new) = (folder.join(as_path(name)), old.get(name), new.get(name));
            if !same(old, new) {
                found.push(Difference { path: path.clone(), old: old.cloned(), new: new.cloned() });
            }
            self.compare_listings(&path, &self.listing(old)?, &self.listing(new)?, found)?;
        }
        Ok(())
    }

    /// The outermost entries under `folder` that are not wholly covered.
    pub(crate) fn gaps(
        &self,
        path: &Path,
        folder: Option<&Entry>,
    ) -> io::Result<Vec<(PathBuf, Entry)>> {
        match folder {
            Some(entry) if entry.gap().is_some() => Ok(vec![(path.into(), entry.clone())]),
            Some(entry) if entry.has_gaps() => {
                let names = self.listing(folder)?.names;
                let gaps = names
                    .iter()
                    .map(|(name, entry)| self.gaps(&path.join(as_path(name)), Some(entry)));
                Ok(gaps.collect::<io::Result<Vec<_>>>()?.concat())
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// Relative paths, and what is to be at each.
pub(crate) type Grafts = Vec<(PathBuf, Option<Entry>)>;
