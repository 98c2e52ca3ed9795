//! Choosing steps, and showing, undoing or redoing them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use kernel::Fault;
use kernel::event::Position;
use services::{Change, ChangeKind, FilePatch, Left, RecordedStep, Restored, Selection};

use crate::disk;
use crate::files::some_of;
use crate::journal::{Name, Record, Restore, Span, Step, seconds_now};
use crate::log::Id;
use crate::patch;
use crate::restore::{Obstacle, Writer, foresee};
use crate::revert::repository::matters;
use crate::revert::{Purpose, Revert};
use crate::tree::{Body, Difference, Entry, Gap, is_folder};
use crate::workspace::Workspace;

/// In the store: copies of what a conflict kept from being put back.
pub(crate) const CONFLICTS: &str = "conflicts";

/// A larger restore leaves it to the system to write its files out.
const MAX_SYNCED_FILES: usize = 500;
const NAMED_TO_THE_MODEL: usize = 20;

impl Workspace {
    pub fn steps(&mut self) -> io::Result<Vec<RecordedStep>> {
        self.locked(|this| {
            this.settle()?;
            let mut steps = Vec::new();
            for step @ Step { number, author, .. } in &this.journal.steps {
                let differences = this.meaningful(step.before, step.after)?;
                let undos = this.journal.undos_of(step);
                let is_undone =
                    differences.iter().all(|it| undos.iter().any(|undo| undo.covers(&it.path)));
                let changed =
                    this.summary(&differences).into_iter().map(|change| change.path).collect();
                let (session, tool) = (author.session.to_string(), author.tool.to_string());
                let (position, time) =
                    (Position { turn: author.turn, step: author.step }, UNIX_EPOCH + step.began());
                steps.extend((!differences.is_empty()).then_some(RecordedStep {
                    number: *number,
                    session,
                    position,
                    tool,
                    time,
                    changed,
                    is_undone,
                }));
            }
            Ok(steps)
        })
    }

    pub fn diff(&mut self, selection: &Selection) -> io::Result<Vec<FilePatch>> {
        self.locked(|this| {
            this.settle()?;
            let only = this.absolute(&selection.paths);
            let steps = this.select(selection.from_step, &only)?;
            let Some(end) = steps.last().map(|step| step.after) else { return Ok(Vec::new()) };
            let start = Revert::new(&this.store, &this.places, Purpose::Show, &only)
                .run(end, this.journal.spans(steps))?;
            this.file_differences(start, end)?
                .iter()
                .map(|it| patch::of(&this.store, this.change(it), it))
                .collect()
        })
    }

    pub fn undo(&mut self, selection: &Selection) -> io::Result<Option<Restored>> {
        self.locked(|this| {
            if this.journal.is_restoring {
                return this.finish_restore().map(Some);
            }
            let (now, only) = (this.still_files()?, this.absolute(&selection.paths));
            let steps = this.select(selection.from_step, &only)?;
            if steps.is_empty() {
                return Ok(None);
            }
            let mut turns: Vec<_> = steps
                .iter()
                .map(|step| (step.author.session.to_string(), step.author.turn))
                .collect();
            let mut seen = HashSet::new();
            turns.retain(|turn| seen.insert(turn.clone()));
            let numbers = steps.iter().map(|step| step.number).collect();
            let first = steps[0];
            let mut plan = this.plan(now, this.journal.spans(steps), &only)?;
            plan.moved_in = this.moved_in(first, &plan)?;
            this.carry_out(plan, None, numbers, &only, turns).map(Some)
        })
    }

    pub fn redo(&mut self) -> io::Result<Option<Restored>> {
        self.locked(|this| {
            if this.journal.is_restoring
                && this.journal.restores.last().is_some_and(|it| it.redoes.is_some())
            {
                return this.finish_restore().map(Some);
            }
            let now = this.still_files()?;
            let Some(undo) = this.journal.restores.iter().rfind(|undo| undo.stands()).cloned()
            else {
                return Ok(None);
            };
            let plan = this.plan(
                now,
                vec![Span { before: undo.from, after: undo.to, undos: Vec::new() }],
                &[],
            )?;
            this.carry_out(plan, Some(undo.id), undo.steps, &[], undo.turns).map(Some)
        })
    }

    /// Takes a snapshot only if something may have been cut off.
    fn settle(&mut self) -> io::Result<()> {
        if self.journal.is_restoring || !self.journal.running.is_empty() {
            self.now().map(drop)
        } else {
            Ok(())
        }
    }

    /// The files now, all of them looked at, unless a tool may be changing them.
    fn still_files(&mut self) -> io::Result<Id> {
        self.tracker.doubt();
        let now = self.now()?;
        if self.journal.running.is_empty() {
            return Ok(now);
        }
        let fault =
            Fault::new("BUSY", "a tool is running in this directory, so nothing was changed");
        Err(io::Error::other(fault.hint("Wait for that run to end, or interrupt it.")))
    }

    fn absolute(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.places.workspace.join(path).components().collect()).collect()
    }

    fn select(&self, from_step: Option<u64>, only: &[PathBuf]) -> io::Result<Vec<&Step>> {
        if let Some(first) = from_step {
            if self.journal.steps.iter().all(|step| step.number != first) {
                let fault =
                    Fault::new("NO_STEP", format!("there is no step {first} in this directory"));
                return Err(io::Error::other(
                    fault.hint("`jackline diff --list` shows the steps."),
                ));
            }
            return Ok(self.journal.standing().filter(|step| step.number >= first).collect());
        }
        let mut tried = HashSet::new();
        for turn in self
            .journal
            .standing()
            .rev()
            .map(|step| step.author.turn())
            .filter(|turn| tried.insert(*turn))
        {
            let steps: Vec<_> =
                self.journal.standing().filter(|step| step.author.turn() == turn).collect();
            if self.has_changed_files(&steps, only)? {
                return Ok(steps);
            }
        }
        Ok(Vec::new())
    }

    /// Whether something is left of these steps that is more than a by-product.
    fn has_changed_files(&self, steps: &[&Step], only: &[PathBuf]) -> io::Result<bool> {
        for alike in steps.chunk_by(|one, other| one.author.is_check == other.author.is_check) {
            let litter = if alike[0].author.is_check && only.is_empty() {
                self.litter()?
            } else {
                HashSet::new()
            };
            for span in self.journal.spans(alike.iter().copied()) {
                let is_left = |Difference { path, .. }: &Difference| {
                    (only.is_empty() || only.iter().any(|only| path.starts_with(only)))
                        && !span.undos.iter().any(|undo| undo.covers(path))
                        && !litter.contains(path)
                };
                if self.meaningful(span.before, span.after)?.iter().any(is_left) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// All that checks have created.
    fn litter(&self) -> io::Result<HashSet<PathBuf>> {
        let mut litter = HashSet::new();
        for step in self.journal.steps.iter().filter(|step| step.author.is_check) {
            litter.extend(
                self.store
                    .differences(step.before, step.after)?
                    .into_iter()
                    .filter(|it| it.old.is_none())
                    .map(|it| it.path),
            );
        }
        Ok(litter)
    }

    /// The differences that are neither git's housekeeping nor folders that can be made again.
    fn meaningful(&self, from: Id, to: Id) -> io::Result<Vec<Difference>> {
        let mut differences = self.store.differences(from, to)?;
        differences.retain(|it| match self.places.repository_of(&it.path) {
            Some(repository) => matters(&self.store, repository, it),
            None => it.sides().any(|entry| entry.gap().is_none_or(Gap::is_a_loss)),
        });
        Ok(differences)
    }

    /// Files, repositories as a whole, and folders in which nothing else changed.
    fn summary(&self, differences: &[Difference]) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for (index, difference) in differences.iter().enumerate() {
            let holds_more = differences
                .get(index + 1)
                .is_some_and(|next| next.path.starts_with(&difference.path));
            let change = match self.places.repository_of(&difference.path) {
                Some(repository) if repository != difference.path => {
                    Change { path: self.places.shown(repository), kind: ChangeKind::Modified }
                }
                None if holds_more && difference.sides().all(Entry::is_folder) => continue,
                _ => self.change(difference),
            };
            if changes.last().is_none_or(|last| last.path != change.path) {
                changes.push(change);
            }
        }
        changes
    }

    fn plan(&self, from: Id, spans: Vec<Span>, only: &[PathBuf]) -> io::Result<Plan> {
        let mut uncovered = BTreeMap::new();
        for span in &spans {
            let differences = self.store.differences(span.before, span.after)?.into_iter();
            for it in differences
                .filter(|it| only.is_empty() || only.iter().any(|only| it.path.starts_with(only)))
            {
                let gap = it.sides().filter(|entry| entry.is_folder()).find_map(Entry::gap);
                uncovered.extend(
                    gap.filter(|_| is_folder(it.old.as_ref()) != is_folder(it.new.as_ref()))
                        .map(|gap| (it.path, gap)),
                );
            }
        }
        let mut revert = Revert::new(&self.store, &self.places, Purpose::Restore, only);
        Ok(Plan {
            from,
            to: revert.run(from, spans)?,
            conflicts: revert.conflicts,
            uncovered,
            moved_in: Vec::new(),
        })
    }

    /// The files that a plan would remove as new, although they were there before its `first` step
    /// in a place or of a size that is not covered.
    fn moved_in(&self, first: &Step, plan: &Plan) -> io::Result<Vec<PathBuf>> {
        if !self.store.find(first.before, &self.places.workspace)?.is_some_and(|it| it.has_gaps()) {
            return Ok(Vec::new());
        }
        let (mut saved, mut unsaved) = (HashSet::new(), HashSet::new());
        let since = self.store.differences(first.before, plan.from)?;
        for gone in since.into_iter().filter_map(|it| it.old) {
            match gone.body {
                Body::File { id, .. } => saved.insert(id),
                Body::Unkept(_) => unsaved.insert(gone.stamp.identity),
                _ => continue,
            };
        }
        let is_moved_in = |Difference { path, old, new }: &Difference| match (old, new) {
            (Some(Entry { body: Body::File { id, .. }, stamp, .. }), None) => {
                self.places.is_working(path)
                    && !saved.contains(id)
                    && (unsaved.contains(&stamp.identity)
                        || disk::is_sole_and_older(path, first.began()))
            }
            _ => false,
        };
        let planned = self.store.differences(plan.from, plan.to)?;
        Ok(planned.into_iter().filter(is_moved_in).map(|it| it.path).collect())
    }

    fn carry_out(
        &mut self,
        plan: Plan,
        redoes: Option<u64>,
        steps: Vec<u64>,
        only: &[PathBuf],
        turns: Vec<(String, u64)>,
    ) -> io::Result<Restored> {
        let (from, to, id) = (plan.from, plan.to, fastrand::u64(..));
        let mut possible = self.meaningful(from, to)?;
        let spared: HashSet<_> = plan.moved_in.iter().collect();
        possible.retain(|it| foresee(it).is_none() && !spared.contains(&it.path));
        let paths: Vec<_> = self.summary(&possible).into_iter().map(|change| change.path).collect();
        let (summary, only) =
            (some_of(&paths, NAMED_TO_THE_MODEL), only.iter().map(Name::from).collect());
        let restore = Restore {
            id,
            time: seconds_now(),
            from,
            to,
            redoes,
            steps,
            only,
            failed: Vec::new(),
            turns,
            summary,
            is_redone: false,
        };
        self.record(Record::Restoring(restore))?;
        self.store.log().sync()?;
        self.write(plan)
    }

    /// Completes the restore that a crash cut off. What was changed since then stays.
    pub(crate) fn finish_restore(&mut self) -> io::Result<Restored> {
        self.tracker.doubt();
        let (from, _) = self.scan(None)?;
        let spans = self.journal.restores.last().map(|it| Span {
            before: it.to,
            after: it.from,
            undos: Vec::new(),
        });
        let mut revert = Revert::new(&self.store, &self.places, Purpose::Finish, &[]);
        let to = revert.run(from, spans.into_iter().collect())?;
        let (uncovered, moved_in) = Default::default();
        let mut plan = Plan { from, to, conflicts: revert.conflicts, uncovered, moved_in };
        let undo = self.journal.restores.last().filter(|it| it.redoes.is_none());
        let first = undo.and_then(|undo| undo.steps.first());
        if let Some(first) = self.journal.steps.iter().find(|step| Some(&step.number) == first) {
            plan.moved_in = self.moved_in(first, &plan)?;
        }
        let restored = self.write(plan)?;
        let left: Vec<_> = restored.left.iter().map(|left| left.path.clone()).collect();
        let but = if left.is_empty() {
            String::new()
        } else {
            format!(", but for {}", some_of(&left, NAMED_TO_THE_MODEL))
        };
        self.tell(format!("An undo or redo had been cut off. It is now finished{but}."));
        Ok(restored)
    }

    fn write(&mut self, plan: Plan) -> io::Result<Restored> {
        let Plan { from, to, conflicts, uncovered, moved_in } = plan;
        let differences = self.store.differences(from, to)?;
        let roots = self.places.all().map(PathBuf::as_path).collect();
        let obstacles = Writer::new(&self.store, roots, differences.len() <= MAX_SYNCED_FILES)
            .sparing(moved_in)
            .write(&differences);
        let (id, turns) =
            self.journal.restores.last().map(|it| (it.id, it.turns.clone())).unwrap_or_default();
        let leave = |path: &Path, reason: String, wanted: Option<&Entry>| Left {
            path: self.places.shown(path),
            reason,
            wanted: wanted.and_then(|entry| self.copy_out(id, path, entry)),
        };

        let mut left: Vec<_> = conflicts
            .iter()
            .map(|(path, wanted)| leave(path, "it was changed again since".into(), wanted.as_ref()))
            .collect();
        let mut failed = Vec::new();
        for (path, obstacle) in &obstacles {
            let wanted = self.store.find(to, path)?;
            let reason = match obstacle {
                Obstacle::Unsaved(gap) | Obstacle::Lost(gap)
                    if !gap.is_a_loss() && wanted.as_ref().is_none_or(|it| it.gap().is_some()) =>
                {
                    continue;
                }
                Obstacle::Unsaved(gap) => {
                    format!("what is there now could not be saved ({})", gap.phrase())
                }
                Obstacle::Lost(gap) => format!("it was never saved ({})", gap.phrase()),
                Obstacle::MovedIn => "it was moved here from where it was not saved".into(),
                Obstacle::Failed(error) => {
                    // Trying again would not mend the store.
                    failed.extend(
                        (error.kind() != io::ErrorKind::InvalidData).then(|| Name::from(path)),
                    );
                    error.to_string()
                }
            };
            left.push(leave(
                path,
                reason,
                wanted.as_ref().filter(|_| matches!(obstacle, Obstacle::Unsaved(_))),
            ));
        }
        let (lost, not_covered): (Vec<_>, Vec<_>) =
            uncovered.into_iter().partition(|(_, gap)| gap.is_a_loss());
        left.extend(lost.iter().map(|(path, gap)| {
            leave(path, format!("it was never saved ({})", gap.phrase()), None)
        }));
        let not_covered: BTreeSet<_> =
            not_covered.iter().map(|(path, _)| self.places.shown(path)).collect();

        let mut done = self.meaningful(from, to)?;
        done.retain(|it| !it.path.ancestors().any(|above| obstacles.contains_key(above)));
        // A folder stays for as long as something in it does.
        let held: HashSet<_> = obstacles.keys().flat_map(|path| path.ancestors()).collect();
        done.retain(|it| it.new.is_some() || !held.contains(&*it.path));
        let changes = self.summary(&done);
        self.record(Record::Restored { failed })?;
        Ok(Restored { turns, changes, left, not_covered: not_covered.into_iter().collect() })
    }

    /// Writes what could not be put back to a place of its own.
    fn copy_out(&self, restore: u64, path: &Path, entry: &Entry) -> Option<PathBuf> {
        let inside =
            path.strip_prefix(&self.places.workspace).or_else(|_| path.strip_prefix("/")).ok()?;
        let copy =
            self.store.folder.join(CONFLICTS).join(format!("{:08x}", restore as u32)).join(inside);
        let folder = copy.parent()?;
        std::fs::create_dir_all(folder).ok()?;
        let mut files =
            vec![Difference { path: copy.clone(), old: None, new: Some(entry.clone()) }];
        files.extend(self.store.differences_in(&copy, None, Some(entry)).ok()?);
        let obstacles = Writer::new(&self.store, vec![folder], false).write(&files);
        (!obstacles.contains_key(&copy)).then_some(copy)
    }

    /// What the user has undone and redone of a session's work, for the model.
    pub(crate) fn news(&self, session: &str) -> Option<String> {
        let lines =
            self.journal.restores.iter().filter(|restore| !restore.summary.is_empty()).filter_map(
                |restore| {
                    let turns = restore
                        .turns
                        .iter()
                        .filter(|(id, _)| id == session)
                        .map(|(_, turn)| turn.to_string())
                        .collect::<Vec<_>>();
                    let verb = if restore.redoes.is_some() { "Brought back" } else { "Undone" };
                    (!turns.is_empty()).then(|| {
                        format!("\n- {verb}, from turn {}: {}", turns.join(", "), restore.summary)
                    })
                },
            );
        let lines: Vec<_> = lines.collect();
        let latest = lines[lines.len().saturating_sub(5)..].concat();
        (!lines.is_empty()).then(|| format!("The user has used undo on your changes. Read these files again before you rely on them, and do not repeat what was undone unless asked.{latest}"))
    }
}

struct Plan {
    from: Id,
    to: Id,
    conflicts: BTreeMap<PathBuf, Option<Entry>>,
    /// Folders with a gap that were made or removed.
    uncovered: BTreeMap<PathBuf, Gap>,
    /// Files that `to` lacks, and that stay all the same.
    moved_in: Vec<PathBuf>,
}
