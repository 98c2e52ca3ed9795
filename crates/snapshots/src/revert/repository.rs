//! Reverting a repository. Its files mean something only together, so they are not merged one by
//! one: objects are never removed, a ref counts the same loose or packed, and a checkout that has
//! moved on keeps its `HEAD`, its index and its branch.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::{Revert, Sides};
use crate::git::refs::{self, Refs};
use crate::git::{self, DOT_GIT, Places, index};
use crate::store::Store;
use crate::tree::{Body, Difference, Entry, Grafts, as_path, is_folder, same};

/// In a repository's top folder, what belongs to its main checkout beside `HEAD` and the index.
const CHECKOUT_STATE: [&str; 12] = [
    "HEAD",
    "index",
    "logs/HEAD",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "ORIG_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
];
const REF_STORES: [&str; 3] = ["refs", refs::PACKED, "reftable"];

/// A repository that is there before the change, after it and now.
struct States<'a> {
    path: &'a Path,
    entries: [&'a Entry; 3],
    refs: [Refs; 3],
}

impl Revert<'_> {
    pub(super) fn is_repository(&self, path: &Path, sides: Sides) -> io::Result<bool> {
        let Some(outermost) = self.places.repository_of(path) else { return Ok(false) };
        let Some(folder) =
            [sides.before, sides.after].into_iter().flatten().find(|entry| entry.is_folder())
        else {
            return Ok(false);
        };
        if outermost == path {
            return Ok(true);
        }
        // A submodule's is inside its parent's.
        let listing = self.store.listing(Some(folder))?;
        Ok(listing.get(b"HEAD").is_some() && is_folder(listing.get(b"objects")))
    }

    pub(super) fn repository(&mut self, path: &Path, sides: Sides) -> io::Result<Option<Entry>> {
        let Sides { before, after, now } = sides;
        let (Some(old), Some(new), Some(current), true) =
            (before, after, now, [before, after, now].into_iter().all(is_folder))
        else {
            // It was made or removed, and comes or goes as a whole.
            return Ok(if self.is_alike(path, after, now)? {
                before.cloned()
            } else if self.is_alike(path, before, now)? {
                now.cloned()
            } else {
                self.conflict(path, sides)
            });
        };
        if self.is_alike(path, before, after)? {
            return Ok(now.cloned());
        }
        let entries = [old, new, current];
        let states = States {
            path,
            entries,
            refs: [
                refs::read(self.store, old)?,
                refs::read(self.store, new)?,
                refs::read(self.store, current)?,
            ],
        };
        let frozen_outside = self.frozen.len();
        let held = self.hold_checkouts(&states)?;
        let mut grafts = self.revert_refs(&states, &held)?;
        let reverted = self.folder(path, sides)?;
        self.frozen.truncate(frozen_outside);

        // Objects that the refs and the index need again may have been pruned since.
        let lost = self.store.differences_in(Path::new(""), before, reverted.as_ref())?.into_iter();
        let lost = lost.filter(|it| it.new.is_none() && git::is_object(&path.join(&it.path)));
        grafts.extend(lost.map(|it| (it.path, it.old)));
        self.store.graft_in(reverted, grafts)
    }

    fn is_alike(
        &self,
        path: &Path,
        one: Option<&Entry>,
        other: Option<&Entry>,
    ) -> io::Result<bool> {
        if !is_folder(one) || !is_folder(other) {
            return Ok(same(one, other));
        }
        let differences = self.store.differences_in(path, one, other)?;
        Ok(same(one, other)
            && !differences.iter().any(|difference| matters(self.store, path, difference)))
    }

    /// Freezes the checkouts that are someone else's or have moved on. Returns their branches,
    /// each with whether its checkout is in the workspace.
    fn hold_checkouts(&mut self, states: &States) -> io::Result<Vec<(PathBuf, bool)>> {
        let States { path, entries, refs } = states;
        let linked = self
            .store
            .listing(self.store.find_in(Some(entries[2]), Path::new("worktrees"))?.as_ref())?;
        let linked = linked.names.keys().map(|name| Path::new("worktrees").join(as_path(name)));
        let mut held = Vec::new();
        for checkout in [PathBuf::new()].into_iter().chain(linked) {
            let read = |side: usize, name: &str| {
                refs::text(self.store, entries[side], &checkout.join(name))
            };
            let heads = [read(0, "HEAD")?, read(1, "HEAD")?, read(2, "HEAD")?];
            let position = |side: usize| {
                (&heads[side], refs::branch(&heads[side]).and_then(|branch| refs[side].get(branch)))
            };
            let is_main = checkout == Path::new("");
            let is_ours = is_ours(
                self.places,
                &path.join(&checkout),
                &if is_main { path.to_path_buf() } else { as_path(&read(2, "gitdir")?).into() },
            );
            // A worktree that the change made is the change's, wherever it is.
            if position(1) == position(2) && (is_ours || heads[0].is_empty()) {
                continue;
            }
            held.extend(refs::branch(&heads[2]).map(|branch| (branch.into(), is_ours)));
            if is_ours && heads[0] != heads[1] && heads[0] != heads[2] {
                let before = self.store.find_in(Some(entries[0]), &checkout.join("HEAD"))?;
                self.conflicts.insert(path.join(&checkout).join("HEAD"), before);
            }
            match is_main {
                true => self.frozen.extend(CHECKOUT_STATE.map(|name| path.join(name))),
                false => self.frozen.push(path.join(&checkout)),
            }
        }
        Ok(held)
    }

    /// If nobody has touched a ref since, the files are simply put back, and there is nothing to
    /// graft. Otherwise they are frozen, and each ref is set by itself.
    fn revert_refs(&mut self, states: &States, held: &[(PathBuf, bool)]) -> io::Result<Grafts> {
        let States { path, entries, refs: [before, after, now] } = states;
        let changed: BTreeSet<_> = before
            .keys()
            .chain(after.keys())
            .filter(|name| before.get(*name) != after.get(*name))
            .collect();
        let is_touched = |store: &str, one: usize, other: usize| {
            let differences = self.store.differences_in(
                Path::new(""),
                Some(entries[one]),
                Some(entries[other]),
            )?;
            io::Result::Ok(
                differences
                    .into_iter()
                    .filter_map(Difference::of_files)
                    .any(|it| it.path.starts_with(store)),
            )
        };
        let is_held = |name: &PathBuf| {
            held.iter().find(|(branch, _)| branch == name).map(|(_, is_ours)| *is_ours)
        };
        let has_moved_on = REF_STORES
            .into_iter()
            .try_fold(false, |so_far, store| io::Result::Ok(so_far || is_touched(store, 1, 2)?))?;
        if !has_moved_on
            && changed.iter().all(|name| {
                is_held(name).is_none() && !self.conflicts.contains_key(&path.join(name))
            })
        {
            return Ok(Vec::new());
        }
        if is_touched("reftable", 0, 1)? {
            self.conflicts.insert(path.join("reftable"), None);
        }
        self.frozen.extend(REF_STORES.map(|store| path.join(store)));

        let file = |text: &[u8]| io::Result::Ok(Entry::new(0o644, self.store.put_content(text)?.0));
        let (mut grafts, mut removed) = (Grafts::new(), Vec::new());
        for name in changed.into_iter().filter(|name| before.get(*name) != now.get(*name)) {
            let wanted =
                before.get(name).map(|value| file(&[value, &b"\n"[..]].concat())).transpose()?;
            // `a` and `a/b` cannot both be refs.
            let clashes = |other: &PathBuf| {
                other != name
                    && (other.starts_with(name) || name.starts_with(other))
                    && (before.contains_key(other) || after.get(other) != now.get(other))
            };
            let is_free = after.get(name) == now.get(name)
                && is_held(name).is_none()
                && !self.conflicts.contains_key(&path.join(name))
                && !now.keys().any(clashes);
            if is_free {
                removed.extend(wanted.is_none().then_some(name.as_path()));
                grafts.push((name.clone(), wanted));
                continue;
            }
            self.frozen.push(path.join("logs").join(name));
            if is_held(name) != Some(false) {
                self.conflicts.insert(path.join(name), wanted);
            }
        }
        let packed = refs::text(self.store, entries[2], Path::new(refs::PACKED))?;
        if !removed.is_empty() && !packed.is_empty() {
            grafts
                .push((refs::PACKED.into(), Some(file(&refs::packed_without(&packed, &removed))?)));
        }
        Ok(grafts)
    }

    pub(super) fn index(&mut self, path: &Path, sides: Sides) -> io::Result<Option<Entry>> {
        let Sides { before, after, now } = sides;
        Ok(if stage_the_same(self.store, before, after) {
            now.cloned()
        } else if stage_the_same(self.store, after, now) {
            before.cloned()
        } else {
            self.merge(sides, index::revert)?.or_else(|| self.conflict(path, sides))
        })
    }
}

/// Whether a checkout is the workspace's or inside it. `location` is that of its `.git`.
fn is_ours(places: &Places, directory: &Path, location: &Path) -> bool {
    places.own.as_deref() == Some(directory)
        || location.starts_with(&places.workspace)
        || (location.is_relative() && directory.starts_with(places.workspace.join(DOT_GIT)))
        || places.own.as_ref().is_some_and(|own| directory.starts_with(own.join("modules")))
}

fn stage_the_same(store: &Store, one: Option<&Entry>, other: Option<&Entry>) -> bool {
    let content = |entry: Option<&Entry>| store.content(entry?).ok();
    same(one, other)
        || content(one)
            .zip(content(other))
            .is_some_and(|(one, other)| index::stages_the_same(&one, &other))
}

/// Whether a difference in a repository is more than git's own housekeeping.
pub(crate) fn matters(store: &Store, repository: &Path, difference: &Difference) -> bool {
    let Difference { path, old, new } = difference;
    if difference
        .sides()
        .all(|entry| entry.is_folder() || entry.gap().is_some_and(|gap| !gap.is_a_loss()))
    {
        // Git needs these, even when they are empty.
        return new.is_some() && old.is_some()
            || path == repository
            || (new.is_none() && (path.ends_with("refs") || path.ends_with("objects")));
    }
    match (old.as_ref().map(|old| &old.body), new.as_ref().map(|new| &new.body)) {
        // Git touches a pack when it is asked to write an object that is in it.
        (Some(Body::Kept { size }), Some(Body::Kept { size: now })) => size != now,
        _ if git::is_object(path) => old.is_some(),
        _ if path.ends_with("index") => !stage_the_same(store, old.as_ref(), new.as_ref()),
        _ => !git::is_by_product(repository, path),
    }
}
