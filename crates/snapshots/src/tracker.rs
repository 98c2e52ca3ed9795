//! Keeps one process's tree of a workspace current, by the watcher's word where there is one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use kernel::world::Watch;

use crate::coverage::Limits;
use crate::git::Places;
use crate::git::checkout::Checkouts;
use crate::log::Id;
use crate::scan::{Lead, Leads, Scan, Tally};
use crate::store::Store;

/// So many changed files are saved in less time than a trip to another thread is worth.
const FEW: usize = 16;

pub(crate) struct Tracker {
    /// The top of the checkout that the workspace is in.
    top: PathBuf,
    pub(crate) hidden: Vec<PathBuf>,
    watch: Option<Box<dyn Watch>>,
    /// The last snapshot, whose stamps save reading files again.
    pub(crate) tree: Option<Id>,
    /// The paths that changed since. `None` if any may have.
    reported: Option<Vec<PathBuf>>,
    /// The inode of each file that has several names.
    linked: BTreeMap<PathBuf, u64>,
    has_scanned: bool,
    /// Whether a snapshot has left something out for lack of room or time.
    pub(crate) ran_out: bool,
}

impl Tracker {
    pub(crate) fn new(
        top: PathBuf,
        hidden: Vec<PathBuf>,
        watch: Option<Box<dyn Watch>>,
        tree: Option<Id>,
    ) -> Self {
        Self {
            top,
            hidden,
            watch,
            tree,
            reported: None,
            linked: BTreeMap::new(),
            has_scanned: false,
            ran_out: false,
        }
    }

    /// Makes the next snapshot look everywhere.
    pub(crate) fn doubt(&mut self) {
        self.reported = None;
    }

    fn drain(&mut self) {
        match (&mut self.reported, self.watch.as_ref().and_then(|watch| watch.changes_since())) {
            (Some(reported), Some(more)) => reported.extend(more),
            _ => self.doubt(),
        }
    }

    /// Whether the next snapshot will take next to no time.
    pub(crate) fn is_quick(&mut self) -> bool {
        self.drain();
        let is_small = |path: &PathBuf| {
            path.symlink_metadata().ok().is_none_or(|it| !it.is_dir() && it.len() < 1 << 20)
        };
        self.reported.as_ref().is_some_and(|paths| {
            paths.len() + self.linked.len() <= FEW && paths.iter().all(is_small)
        })
    }

    /// Returns the tree, and whether it holds content that the store did not have.
    pub(crate) fn snapshot(
        &mut self,
        store: &Store,
        places: &Places,
        limits: &Limits,
        pinned: Option<&Path>,
    ) -> io::Result<(Id, bool)> {
        self.drain();
        // Until this one has succeeded, nothing is known.
        let reported = self.reported.take();
        let mut leads = Leads::default();
        reported.iter().flatten().for_each(|path| leads.add(places, path, Lead::Reported));
        self.linked.keys().for_each(|path| leads.add(places, path, Lead::Suspect));
        pinned.into_iter().for_each(|path| leads.add(places, path, Lead::Pinned));
        let (mut is_deep, mut has_new_content) = (reported.is_none(), false);
        let tree = loop {
            if let Some(tree) = self.tree.filter(|_| !is_deep && leads.is_empty()) {
                break tree;
            }
            let (checkouts, tally) = (Checkouts::new(self.top.clone()), Tally::new(store));
            let (hidden, watch, retries) =
                (&self.hidden[..], self.watch.as_deref(), !self.has_scanned);
            let scan = Scan { store, places, hidden, limits, watch, checkouts, retries, tally };
            let tree = scan.run(self.tree, &leads, is_deep)?;
            let tally = scan.tally;
            store.log().flush()?;
            (self.tree, self.has_scanned) = (Some(tree), true);
            has_new_content |= tally.has_new_content.into_inner();
            self.ran_out |= tally.ran_out.into_inner();
            if tally.is_blind.into_inner() {
                self.watch = None;
            }
            let known: BTreeSet<u64> = self.linked.values().copied().collect();
            self.linked =
                tally.linked.into_inner().into_iter().map(|(inode, path)| (path, inode)).collect();
            // The other names of a newly linked file could be anywhere.
            if is_deep || self.linked.values().all(|inode| known.contains(inode)) {
                break tree;
            }
            is_deep = true;
        };
        self.reported = Some(Vec::new());
        Ok((tree, has_new_content))
    }
}
