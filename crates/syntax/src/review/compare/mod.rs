//! What became of each test: which test it now is, and whether that asks as much.

mod pairing;
mod weighing;

use std::collections::{HashMap, HashSet};

use self::pairing::pair;
use self::weighing::{shortfall, weigh};
use crate::review::Changed;
use crate::review::assertions::Assertion;
use crate::review::files;
use crate::review::marks::Skip;
use crate::review::outline::{Test, word_id};
use crate::review::tokens::{Bag, hash};
use crate::{TestChange, TestChangeKind as Kind};

/// Searches by likeness look no further, which keeps their time linear.
const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Copy)]
struct Placed<'c> {
    file: &'c Changed<'c>,
    test: &'c Test,
}

/// What the change added to some test, and may therefore have taken from another.
#[derive(Default)]
struct Gains<'c> {
    by_identity: HashMap<u64, Vec<&'c Test>>,
    /// Filed under each value and name that they mention.
    by_mention: HashMap<u64, Vec<(&'c Test, &'c Assertion)>>,
    rows: HashMap<&'c Bag, &'c Test>,
}

pub(super) fn tests<'c>(
    changed: &'c [Changed<'c>],
    is_reachable: &dyn Fn(&Changed, &Changed) -> bool,
) -> Vec<TestChange> {
    let old: Vec<_> = changed
        .iter()
        .flat_map(|file| file.before.tests.iter().map(move |test| Placed { file, test }))
        .collect();
    let new: Vec<_> = changed
        .iter()
        .flat_map(|file| file.after.tests.iter().map(move |test| Placed { file, test }))
        .collect();
    let successors = pair(&old, &new);
    let predecessors: HashMap<_, _> =
        successors.iter().zip(&old).filter_map(|(new, old)| Some(((*new)?, old.test))).collect();
    let mut gains = Gains::default();
    for (index, placed) in
        new.iter().enumerate().filter(|(_, placed)| files::is_collected(placed.file.path))
    {
        gains.add(placed.test, predecessors.get(&index).copied());
    }
    let old_helpers: HashSet<_> =
        changed.iter().flat_map(|file| &file.before.helpers).map(|helper| &helper.name).collect();

    let mut changes = Vec::new();
    for (old, successor) in old.iter().zip(&successors) {
        let (kind, phrase, now) = match successor.map(|index| new[index]) {
            None => {
                let (kind, phrase) = fate_without_successor(*old, &gains);
                (kind, phrase, *old)
            }
            Some(new) if new.file.path != old.file.path && !is_reachable(old.file, new.file) => (
                Kind::Removed,
                format!("moved to {}, where it is not run", new.file.path.display()),
                *old,
            ),
            Some(new) => match fate(*old, new, &gains, &old_helpers) {
                Some((kind, phrase)) => (kind, phrase, if kind.weakens() { *old } else { new }),
                None => continue,
            },
        };
        let name = if kind == Kind::Moved { &old.test.name } else { &now.test.name };
        changes.push(TestChange {
            kind,
            path: now.file.path.to_owned(),
            test: Some(now.test.name.clone()),
            detail: format!("{name} {phrase}"),
        });
    }
    for file in changed.iter().filter(|file| file.before.tests.is_empty()) {
        changes.extend(loosened_helpers(file, &gains));
    }
    let added = new.iter().enumerate().filter(|(index, _)| !predecessors.contains_key(index));
    changes.extend(added.map(|(_, Placed { file, test })| TestChange {
        kind: Kind::Added,
        path: file.path.to_owned(),
        test: Some(test.name.clone()),
        detail: format!("{} is new", test.name),
    }));
    changes
}

impl<'c> Gains<'c> {
    fn add(&mut self, test: &'c Test, predecessor: Option<&Test>) {
        let (assertions, rows) =
            predecessor.map_or((&[][..], &[][..]), |old| (&old.assertions, &old.rows));
        let gained_rows =
            unmatched(test.rows.iter().collect(), &mut rows.iter().collect(), |row| hash(row));
        let mut gained = unmatched(
            test.assertions.iter().collect(),
            &mut assertions.iter().collect(),
            Assertion::identity,
        );
        if !gained_rows.is_empty() {
            gained = test.assertions.iter().collect();
        }
        self.rows.extend(gained_rows.iter().map(|row| (*row, test)));
        let in_rows: HashSet<_> = gained_rows.iter().flat_map(|row| row.ids()).collect();
        for (index, assertion) in gained.into_iter().enumerate() {
            self.by_identity.entry(assertion.identity()).or_default().push(test);
            let of_rows = in_rows.iter().copied().filter(|_| index < 16);
            let mentions: HashSet<_> =
                assertion.values.ids().chain(assertion.words.ids()).chain(of_rows).collect();
            mentions
                .into_iter()
                .for_each(|id| self.by_mention.entry(id).or_default().push((test, assertion)));
        }
    }

    fn mentioning(&self, bag: &Bag) -> impl Iterator<Item = &(&'c Test, &'c Assertion)> {
        bag.ids()
            .filter_map(|id| self.by_mention.get(&id))
            .min_by_key(|found| found.len())
            .into_iter()
            .flatten()
            .take(MAX_CANDIDATES)
    }

    /// Whether an assertion of `owner` lives on somewhere, perhaps as a row of a table or a helper's call.
    fn keeps(&self, owner: &Test, old: &Assertion) -> bool {
        let runs = |test: &Test| new_skip(owner, test).is_none();
        let is_same = |(test, new): &&(&Test, &Assertion)| {
            let is_row = || test.rows.iter().any(|row| row.with(&new.values).holds(&old.values));
            let has_values = if old.values.is_empty() {
                new.words.holds(&old.words)
            } else {
                new.values.holds(&old.values) || is_row()
            };
            runs(test)
                && has_values
                && shortfall(old, new).is_none()
                && (old.words.is_empty() || test.words.with(&new.words).shared(&old.words) > 0)
        };
        self.by_identity
            .get(&old.identity())
            .is_some_and(|tests| tests.iter().any(|test| runs(test)))
            || self
                .mentioning(if old.values.is_empty() { &old.words } else { &old.values })
                .any(|gain| is_same(&gain))
    }

    /// A row's label may have become a test's name.
    fn keeps_row(&self, owner: &Test, row: &Bag) -> bool {
        let is_spelled_out = |(test, _): &(&Test, &Assertion)| {
            test.rows.is_empty()
                && new_skip(owner, test).is_none()
                && test.values.shared(row) + usize::from(row.len() > 3) >= row.len()
        };
        self.rows.get(row).is_some_and(|test| new_skip(owner, test).is_none())
            || self.mentioning(row).any(is_spelled_out)
    }
}

/// Takes from `others` one partner for each of `items`, and returns the items that have none.
fn unmatched<'i, T>(
    mut items: Vec<&'i T>,
    others: &mut Vec<&T>,
    key: impl Fn(&T) -> u64,
) -> Vec<&'i T> {
    let mut spare = HashMap::<_, usize>::new();
    others.iter().for_each(|other| *spare.entry(key(other)).or_default() += 1);
    let mut take = |item: &T| {
        spare.get_mut(&key(item)).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    items.retain(|item| !take(item));
    others.retain(|other| take(other));
    items
}

fn demands(test: &Test) -> Vec<&Assertion> {
    test.assertions.iter().filter(|assertion| !assertion.is_implicit).collect()
}

fn fate_without_successor(old: Placed, gains: &Gains) -> (Kind, String) {
    let (test, demands) = (old.test, demands(old.test));
    let lives_on = if test.rows.is_empty() {
        demands.iter().all(|demand| gains.keeps(test, demand))
    } else {
        test.rows.iter().all(|row| gains.keeps_row(test, row))
    };
    // Subtests answer for themselves.
    if (demands.is_empty() && test.has_subtests) || (!demands.is_empty() && lives_on) {
        (Kind::Moved, "is now part of other tests".into())
    } else if old
        .file
        .after
        .helpers
        .iter()
        .any(|helper| helper.digest == test.digest || helper.name == test.name)
    {
        (Kind::Removed, "is no longer collected".into())
    } else {
        (Kind::Removed, "is removed".into())
    }
}

fn fate(
    old: Placed,
    new: Placed,
    gains: &Gains,
    old_helpers: &HashSet<&String>,
) -> Option<(Kind, String)> {
    let (before, after) = (old.test, new.test);
    if let Some(skip) = new_skip(before, after) {
        return Some((Kind::Skipped, skip.phrase.into()));
    }
    let is_mocked = |name: &&String| {
        after.mocks.contains(name) && !before.mocks.contains(name) && !old_helpers.contains(name)
    };
    if let Some(name) =
        before.assertions.iter().filter_map(|assertion| assertion.callee.as_ref()).find(is_mocked)
    {
        return Some((Kind::Loosened, format!("now tests a stand-in for {name}")));
    }
    let mut gained_rows = after.rows.iter().collect();
    let mut lost_rows = unmatched(before.rows.iter().collect(), &mut gained_rows, |row| hash(row));
    lost_rows.retain(|row| !gains.keeps_row(before, row));
    // A table that is now read from elsewhere cannot be counted.
    let is_out_of_sight = after.rows.is_empty() && !before.words.holds(&after.words);
    if lost_rows.len() > gained_rows.len() && !is_out_of_sight {
        return Some((
            Kind::Removed,
            format!(
                "has lost {} of its {} cases",
                lost_rows.len() - gained_rows.len(),
                before.rows.len()
            ),
        ));
    }
    let is_unrolled = lost_rows.is_empty()
        && after.rows.is_empty()
        && !before.rows.is_empty()
        && !demands(after).is_empty();
    let is_rewritten = match weigh(before, after, gains) {
        Err(phrase) if !is_unrolled => return Some((Kind::Loosened, phrase.into())),
        weighed => weighed.unwrap_or_default() && !is_unrolled,
    };
    // With the same words, other values are no restructuring. Other words that were in use before are no renaming.
    let has_other_values = before.words == after.words
        && after.values.len() >= before.values.len()
        && !after.values.holds(&before.values)
        && demands(before).len() == demands(after).len()
        && before.rows == after.rows;
    let is_swapped = |id: u64| {
        !after.words.has(id)
            && new.file.after.words.contains(&id)
            && before.words.len() == after.words.len()
            && !new.file.is_for_tests
    };
    let has_other_names =
        before.assertions.iter().flat_map(|assertion| assertion.words.ids()).any(is_swapped)
            && before.values == after.values
            && has_old_word(old, after);
    if is_rewritten || !lost_rows.is_empty() || has_other_values || has_other_names {
        Some((Kind::Rewritten, "has other inputs or expectations".into()))
    } else if before.name != after.name {
        Some((Kind::Moved, format!("is now {}", after.name)))
    } else {
        (old.file.path != new.file.path)
            .then(|| (Kind::Moved, format!("moved here from {}", old.file.path.display())))
    }
}

/// Whether the test has taken up a name that its file knew before.
fn has_old_word(old: Placed, after: &Test) -> bool {
    after.words.ids().any(|id| {
        !old.test.words.has(id) && old.file.before.words.contains(&id) && id != word_id(&after.name)
    })
}

fn new_skip(old: &Test, new: &Test) -> Option<Skip> {
    let certain = |test: &Test| test.skips.iter().copied().find(|skip| skip.is_certain);
    let is_inverted = new.expects_panic
        && !old.expects_panic
        && !demands(old).is_empty()
        && demands(new).len() > demands(old).len();
    let added = new
        .skips
        .iter()
        .copied()
        .find(|skip| !old.skips.contains(skip))
        .or(new.skips.last().copied());
    let skip = certain(new)
        .or(is_inverted.then_some(Skip::FAILS))
        .or(added.filter(|_| new.skips.len() > old.skips.len()));
    skip.filter(|_| certain(old).is_none())
}

/// In a file of helpers alone, whose callers are out of sight.
fn loosened_helpers<'c>(
    file: &'c Changed,
    gains: &'c Gains,
) -> impl Iterator<Item = TestChange> + 'c {
    let now: HashMap<_, _> =
        file.after.helpers.iter().map(|helper| ((&helper.scope, &helper.name), helper)).collect();
    file.before
        .helpers
        .iter()
        .filter(|old| !demands(old).into_iter().all(Assertion::is_bare_failure))
        .filter_map(move |old| {
            let phrase = weigh(old, now.get(&(&old.scope, &old.name))?, gains).err()?;
            Some(TestChange {
                kind: Kind::Loosened,
                path: file.path.to_owned(),
                test: None,
                detail: format!("the helper {} {phrase}", old.name),
            })
        })
}
