//! Reading snapshots of the working files, for those who judge an agent's work.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use kernel::world::Node;
use services::{Change, Snapshot, Work};

use crate::git::{DOT_GIT, revision};
use crate::journal::Step;
use crate::log::{Id, damaged};
use crate::restore::{Obstacle, Writer};
use crate::revert::{Purpose, Revert};
use crate::tree::{Body, Difference, Entry, Gap, is_folder};
use crate::workspace::Workspace;

/// Of the trees that were named to callers, the first few and the latest outlast a compaction.
const LENT_FIRST: usize = 32;
const LENT: usize = 160;

const EXAMPLES: usize = 3;

impl Workspace {
    pub(crate) fn lend(&mut self, tree: Id) -> Snapshot {
        if !self.lent.contains(&tree) {
            if self.lent.len() == LENT {
                self.lent.remove(LENT_FIRST);
            }
            self.lent.push(tree);
        }
        Snapshot(gix_hash::ObjectId::from(tree.0).to_string())
    }

    pub(crate) fn has(&self, snapshot: &Snapshot) -> bool {
        tree(snapshot).is_ok_and(|tree| self.store.log().has(tree))
    }

    fn steps_since<'a>(&'a self, session: &'a str, turn: u64) -> impl Iterator<Item = &'a Step> {
        self.journal
            .standing()
            .filter(move |step| *step.author.session == *session && step.author.turn >= turn)
    }

    pub(crate) fn has_changes(&mut self, session: &str, since: u64) -> io::Result<bool> {
        self.locked(|this| {
            let mut authors = this.journal.running.iter().filter_map(|call| call.author.as_ref());
            Ok(authors.any(|it| *it.session == *session && it.turn >= since)
                || this.steps_since(session, since).next().is_some())
        })
    }

    pub(crate) fn work(&mut self, session: &str, since: u64) -> io::Result<Work> {
        self.work_from(|this, now| {
            let spans = this.journal.spans(this.steps_since(session, since));
            Revert::new(&this.store, &this.places, Purpose::Baseline, &[]).run(now, spans)
        })
    }

    pub(crate) fn work_since_revision(&mut self, revision: &str) -> io::Result<Work> {
        self.work_from(|this, now| {
            revision::tree(
                &this.store,
                now,
                &this.places.workspace,
                revision,
                this.limits.max_file_bytes.into(),
            )
        })
    }

    fn work_from(&mut self, start: impl FnOnce(&Self, Id) -> io::Result<Id>) -> io::Result<Work> {
        self.locked(|this| {
            let now = this.now()?;
            let start = start(this, now)?;
            let is_unwatched = |(path, entry): &(PathBuf, Entry)| {
                entry.is_folder()
                    && entry.gap() == Some(Gap::TooMany)
                    && this.places.is_working(path)
            };
            let is_complete = !this.gaps(now)?.iter().any(is_unwatched);
            let mut not_covered = this.not_covered(now)?;
            // What is gone by now shows only in the steps that removed it.
            let gone =
                this.store.differences(start, now)?.into_iter().filter(|it| it.new.is_none());
            not_covered.extend(this.phrases(gone.filter_map(|it| Some((it.path, it.old?.gap()?)))));
            Ok(Work { start: this.lend(start), now: this.lend(now), is_complete, not_covered })
        })
    }

    fn gaps(&self, tree: Id) -> io::Result<Vec<(PathBuf, Entry)>> {
        let gaps = self
            .places
            .all()
            .map(|place| self.store.gaps(place, self.store.find(tree, place)?.as_ref()));
        Ok(gaps.collect::<io::Result<Vec<_>>>()?.concat())
    }

    /// What a user would expect back and would not get, a phrase for each reason.
    pub(crate) fn not_covered(&self, tree: Id) -> io::Result<Vec<String>> {
        Ok(self.phrases(
            self.gaps(tree)?.into_iter().filter_map(|(path, entry)| Some((path, entry.gap()?))),
        ))
    }

    fn phrases(&self, gaps: impl Iterator<Item = (PathBuf, Gap)>) -> Vec<String> {
        let mut by_reason: BTreeMap<Gap, Vec<PathBuf>> = BTreeMap::new();
        for (path, gap) in gaps.filter(|(_, gap)| gap.is_a_loss()) {
            by_reason.entry(gap).or_default().push(self.places.shown(&path));
        }
        by_reason
            .into_iter()
            .map(|(gap, paths)| format!("{} ({})", some_of(&paths, EXAMPLES), gap.phrase()))
            .collect()
    }

    /// The differences between working files. Folders do not count.
    pub(crate) fn file_differences(&self, from: Id, to: Id) -> io::Result<Vec<Difference>> {
        let differences = self.store.differences(from, to)?.into_iter();
        Ok(differences
            .filter(|it| self.places.is_working(&it.path))
            .filter_map(Difference::of_files)
            .collect())
    }

    pub(crate) fn change(&self, difference: &Difference) -> Change {
        Change { path: self.places.shown(&difference.path), kind: difference.kind() }
    }

    pub(crate) fn changes(&self, from: &Snapshot, to: &Snapshot) -> io::Result<Vec<Change>> {
        Ok(self
            .file_differences(tree(from)?, tree(to)?)?
            .iter()
            .map(|it| self.change(it))
            .collect())
    }

    fn working(&self, snapshot: &Snapshot, path: &Path) -> io::Result<Option<Entry>> {
        let path: PathBuf = self.places.workspace.join(path).components().collect();
        if self.places.is_working(&path) {
            self.store.find(tree(snapshot)?, &path)
        } else {
            Ok(None)
        }
    }

    pub(crate) fn read(&self, snapshot: &Snapshot, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let file =
            self.working(snapshot, path)?.filter(|entry| matches!(entry.body, Body::File { .. }));
        file.map(|file| self.store.content(&file)).transpose()
    }

    pub(crate) fn node(&self, snapshot: &Snapshot, path: &Path) -> io::Result<Option<Node>> {
        let Some(entry) = self.working(snapshot, path)? else { return Ok(None) };
        Ok(match &entry.body {
            Body::File { .. } => {
                let mode = u32::from(entry.mode) & 0o777;
                Some(Node::File { bytes: self.store.content(&entry)?, mode })
            }
            Body::Link(target) => Some(Node::Link(crate::tree::as_path(target).into())),
            _ => None,
        })
    }

    pub(crate) fn digest(&self, snapshot: &Snapshot) -> io::Result<String> {
        let top = self.working(snapshot, Path::new(""))?;
        let all = self.store.differences_in(&self.places.workspace, None, top.as_ref())?;
        let working = all.into_iter().filter(|it| self.places.is_working(&it.path));
        let mut hasher = blake3::Hasher::new();
        for Difference { path, new, .. } in working.filter_map(Difference::of_files) {
            let Some(Entry { mode, stamp, body }) = new else { continue };
            let content = match body {
                Body::File { id, .. } => id.0.to_vec(),
                Body::Link(target) => target,
                _ => stamp.identity.to_le_bytes().into(),
            };
            borsh::to_writer(&mut hasher, &(crate::tree::as_bytes(&path), mode, content))?;
        }
        Ok(hasher.finalize().to_hex()[..32].into())
    }

    pub(crate) fn list(&self, snapshot: &Snapshot, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = self.store.listing(self.working(snapshot, folder)?.as_ref())?.names;
        names.retain(|name, entry| {
            name != DOT_GIT.as_bytes()
                && !matches!(entry.body, Body::Absent | Body::Unkept(Gap::Hidden))
        });
        Ok(names
            .iter()
            .map(|(name, entry)| {
                String::from_utf8_lossy(name).into_owned()
                    + if entry.is_folder() { "/" } else { "" }
            })
            .collect())
    }

    pub(crate) fn blend(
        &mut self,
        base: &Snapshot,
        other: &Snapshot,
        paths: &[PathBuf],
    ) -> io::Result<Snapshot> {
        self.locked(|this| {
            let grafts = paths.iter().map(|path| Ok((path.clone(), this.working(other, path)?)));
            let blended = this.store.graft(
                tree(base)?,
                &this.places.workspace,
                grafts.collect::<io::Result<_>>()?,
            )?;
            Ok(this.lend(blended))
        })
    }

    pub(crate) fn export(&self, snapshot: &Snapshot, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let workspace = &self.places.workspace;
        let mut files = self.store.differences_in(
            Path::new(""),
            None,
            self.working(snapshot, Path::new(""))?.as_ref(),
        )?;
        let (mut linked, mut left_out) = (Vec::new(), None::<PathBuf>);
        files.retain_mut(|Difference { path, new, .. }| {
            let (original, gap) = (workspace.join(&*path), new.as_ref().and_then(Entry::gap));
            if !self.places.is_working(&original)
                || left_out.as_ref().is_some_and(|above| path.starts_with(above))
            {
                return false;
            }
            if gap.is_some() && is_folder(new.as_ref()) {
                left_out = Some(path.clone());
            }
            *path = folder.join(&*path);
            // A file that is too large to keep is most likely data, and the same as ever.
            let is_linked = matches!(gap, Some(Gap::Dependencies | Gap::TooLarge | Gap::NoRoom))
                && original.exists();
            if is_linked {
                *new = Some(Entry::new(0, Body::Link(crate::tree::as_bytes(&original).into())));
                linked.push(original);
            }
            is_linked || gap.is_none()
        });
        match Writer::new(&self.store, vec![folder], false).write(&files).pop_first() {
            Some((path, Obstacle::Failed(error))) => {
                Err(io::Error::other(format!("{}: {error}", path.display())))
            }
            _ => Ok(linked),
        }
    }
}

fn tree(snapshot: &Snapshot) -> io::Result<Id> {
    let id = gix_hash::ObjectId::from_hex(snapshot.0.as_bytes()).map_err(|_| damaged())?;
    id.as_bytes().try_into().map(Id).map_err(|_| damaged())
}

/// Such as `a, b and 3 more`.
pub fn some_of(paths: &[PathBuf], most: usize) -> String {
    let named =
        paths.iter().take(most).map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
    if paths.len() > most { format!("{named} and {} more", paths.len() - most) } else { named }
}
