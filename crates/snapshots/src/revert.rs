//! Takes changes out of a tree and keeps all that came later: a three-way merge, back to front.
//!
//! It only makes trees. Undo writes the result to disk; a diff and a check's baseline just read it.

pub(crate) mod repository;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::git::{self, Places};
use crate::journal::{Restore, Span};
use crate::log::Id;
use crate::store::Store;
use crate::tree::{Body, Entry, Listing, as_path, is_folder, same};

/// Merging is quadratic at worst.
const MAX_MERGED_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Working files and repositories. In a conflict the later change stays.
    Restore,
    /// Working files alone.
    Baseline,
    /// Working files alone, and in a conflict the earlier version wins, so that no change is hidden.
    Show,
    /// What is left of a restore that was cut off. All was decided then, so nothing is merged.
    Finish,
}

/// What was at a path before the change, after it, and now.
#[derive(Clone, Copy)]
struct Sides<'a> {
    before: Option<&'a Entry>,
    after: Option<&'a Entry>,
    now: Option<&'a Entry>,
}

pub(crate) struct Revert<'a> {
    store: &'a Store,
    places: &'a Places,
    purpose: Purpose,
    /// If there are any, nothing else is touched.
    only: &'a [PathBuf],
    undos: Vec<&'a Restore>,
    /// Paths that were changed again, with the earliest version that could not be put back.
    pub(crate) conflicts: BTreeMap<PathBuf, Option<Entry>>,
    /// Paths in the repository at hand that stay as they are.
    frozen: Vec<PathBuf>,
}

impl<'a> Revert<'a> {
    pub(crate) fn new(
        store: &'a Store,
        places: &'a Places,
        purpose: Purpose,
        only: &'a [PathBuf],
    ) -> Self {
        Self {
            store,
            places,
            purpose,
            only,
            undos: Vec::new(),
            conflicts: BTreeMap::new(),
            frozen: Vec::new(),
        }
    }

    pub(crate) fn run(&mut self, mut now: Id, spans: Vec<Span<'a>>) -> io::Result<Id> {
        for Span { before, after, undos } in spans.into_iter().rev() {
            self.undos = undos;
            let mut top = self.store.top(now)?;
            self.children(
                Path::new(""),
                &self.store.top(before)?,
                &self.store.top(after)?,
                &mut top,
            )?;
            now = self.store.put_names(&top.names)?;
        }
        Ok(now)
    }

    fn children(
        &mut self,
        folder: &Path,
        before: &Listing,
        after: &Listing,
        now: &mut Listing,
    ) -> io::Result<()> {
        for name in before.differing(after) {
            let path = folder.join(as_path(name));
            let sides =
                Sides { before: before.get(name), after: after.get(name), now: now.get(name) };
            if !self.reaches(&path) {
                continue;
            }
            if now.knows(name) {
                let entry = self.entry(&path, sides)?;
                now.set(name, entry);
            } else if self.wants(&path) {
                self.conflict(&path, sides);
            }
        }
        Ok(())
    }

    /// Whether anything at or under `path` may be reverted.
    fn reaches(&self, path: &Path) -> bool {
        (self.only.is_empty()
            || self.only.iter().any(|only| only.starts_with(path) || path.starts_with(only)))
            && (matches!(self.purpose, Purpose::Restore | Purpose::Finish)
                || self.places.is_working(path))
            && !self.frozen.iter().any(|frozen| path.starts_with(frozen))
    }

    fn wants(&self, path: &Path) -> bool {
        (self.only.is_empty() || self.only.iter().any(|only| path.starts_with(only)))
            && !self.undos.iter().any(|undo| undo.covers(path))
    }

    fn entry(&mut self, path: &Path, sides: Sides) -> io::Result<Option<Entry>> {
        // Once a later change cannot be taken out, earlier ones are not either.
        if self.conflicts.contains_key(path) {
            return Ok(self.conflict(path, sides));
        }
        if self.purpose == Purpose::Restore && self.is_repository(path, sides)? {
            return if self.wants(path) {
                self.repository(path, sides)
            } else {
                Ok(sides.now.cloned())
            };
        }
        match [sides.before, sides.after].into_iter().any(is_folder) {
            true => self.folder(path, sides),
            false => self.file(path, sides),
        }
    }

    /// Before or after the change, it is a folder.
    fn folder(&mut self, path: &Path, sides: Sides) -> io::Result<Option<Entry>> {
        let Sides { before, after, now } = sides;
        let mut listing = self.store.listing(now)?;
        self.children(
            path,
            &self.store.listing(before)?,
            &self.store.listing(after)?,
            &mut listing,
        )?;
        let is_needed = listing.is_partial || !listing.names.is_empty();

        // An empty folder where dependencies were would only mislead.
        let is_restorable = before
            .is_none_or(|before| !before.is_folder() || before.gap().is_none() || is_folder(after));
        let is_changed = !same(before, after) && self.wants(path);
        // A restore that was cut off may have removed one kind and not yet made the other.
        let is_between = self.purpose == Purpose::Finish
            && (is_folder(now) == is_folder(before) && now.is_some() && is_folder(now)
                || now.is_none() && after.is_some() && is_folder(before) != is_folder(after));
        let is_as_left = same(after, now)
            || (is_folder(after) && is_folder(now) && !is_folder(before))
            || is_between;
        let wanted = if is_changed && is_as_left { before.filter(|_| is_restorable) } else { now };
        let is_file_lost = is_changed
            && before.is_some()
            && !is_folder(before)
            && !same(before, now)
            && (is_needed || !is_as_left);
        let is_in_the_way = is_needed && wanted.is_some() && !is_folder(wanted) && !is_folder(now);
        if is_in_the_way || (is_file_lost && !is_folder(now)) {
            return Ok(self.conflict(path, sides));
        }
        if is_file_lost {
            self.conflict(path, sides);
        }
        match [wanted, now, before, after].into_iter().flatten().find(|entry| entry.is_folder()) {
            Some(folder) if is_needed || is_folder(wanted) => {
                let gap = now.filter(|now| now.is_folder()).and_then(Entry::gap);
                self.store.folder(folder.mode, gap, &listing.names).map(Some)
            }
            _ => Ok(wanted.cloned()),
        }
    }

    fn file(&mut self, path: &Path, sides: Sides) -> io::Result<Option<Entry>> {
        let Sides { before, after, now } = sides;
        if same(before, after) || same(before, now) || !self.wants(path) {
            return Ok(now.cloned());
        }
        let repository =
            self.places.repository_of(path).filter(|_| self.purpose == Purpose::Restore);
        match repository {
            Some(repository)
                if path.ends_with("index") && !path.starts_with(repository.join("refs")) =>
            {
                self.index(path, sides)
            }
            // Later commits may need the objects that came meanwhile.
            Some(_) if git::is_object(path) => Ok(before.or(now).cloned()),
            _ if same(after, now) => Ok(before.cloned()),
            Some(repository) if git::is_by_product(repository, path) => Ok(now.cloned()),
            _ => Ok(match self.merge(sides, merge_text)? {
                Some(merged) => Some(merged),
                None => self.conflict(path, sides),
            }),
        }
    }

    fn merge(
        &self,
        sides: Sides,
        merge: impl Fn(&[u8], &[u8], &[u8]) -> Option<Vec<u8>>,
    ) -> io::Result<Option<Entry>> {
        let Sides { before: Some(before), after: Some(after), now: Some(now) } = sides else {
            return Ok(None);
        };
        let all = [before, after, now];
        if self.purpose == Purpose::Finish
            || !all.iter().all(|entry| matches!(entry.body, Body::File { .. } | Body::Unkept(_)))
        {
            return Ok(None);
        }
        let mode = if now.mode == after.mode { before.mode } else { now.mode };
        if before.has_content_of(after) || before.has_content_of(now) {
            return Ok(Some(Entry { mode, ..now.clone() }));
        }
        if after.has_content_of(now) {
            return Ok(Some(Entry { mode, ..before.clone() }));
        }
        let [Ok(before), Ok(after), Ok(now)] = all.map(|entry| self.store.content(entry)) else {
            return Ok(None);
        };
        merge(&before, &after, &now)
            .map(|bytes| Ok(Entry::new(mode, self.store.put_content(&bytes)?.0)))
            .transpose()
    }

    /// Notes a conflict, and returns what is to be at the path.
    fn conflict(&mut self, path: &Path, sides: Sides) -> Option<Entry> {
        if self.purpose == Purpose::Show {
            return sides.before.cloned();
        }
        self.conflicts.insert(path.into(), sides.before.cloned());
        sides.now.cloned()
    }
}

fn merge_text(before: &[u8], after: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    let is_text = |bytes: &&[u8]| bytes.len() as u64 <= MAX_MERGED_BYTES && !bytes.contains(&0);
    [before, after, now].iter().all(is_text).then(|| diffy::merge_bytes(after, now, before).ok())?
}
