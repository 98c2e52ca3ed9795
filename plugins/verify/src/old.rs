//! Whether failures are the ones that were there at the start.

use reports::{Failure, Report};
use syntax::{Review, TestChangeKind};

use crate::words::Scope;

/// The ways in which an old failure may look different now.
pub(crate) struct Leeway {
    /// The tests that were moved or renamed, by their new names.
    moved: Scope,
    /// The tests whose message differs from run to run, as with a random id or the time.
    unsteady: Vec<String>,
}

impl Leeway {
    pub(crate) fn of(review: &Review) -> Self {
        let moved = review.tests.iter().filter(|change| change.kind == TestChangeKind::Moved);
        let moved = moved.filter_map(|change| change.test.clone()).collect();
        Self { moved: Scope::Named(moved), unsteady: Vec::new() }
    }

    /// Learns from two runs on the same files.
    pub(crate) fn note_rerun(&mut self, first: &Report, second: &Report) {
        let reworded = second.failures.iter().filter(|failure| {
            !first.failures.contains(failure) && fails(first, failure.test.as_ref())
        });
        self.unsteady.extend(reworded.filter_map(|failure| failure.test.clone()));
    }

    pub(crate) fn are_all_old(&self, now: &Report, before: &Report) -> bool {
        let mut gone: Vec<_> =
            before.failures.iter().filter(|old| !fails(now, old.test.as_ref())).collect();
        let is_old = |failure: &Failure| {
            let is_unsteady =
                failure.test.as_ref().is_some_and(|test| self.unsteady.contains(test));
            if before.failures.contains(failure)
                || (is_unsteady && fails(before, failure.test.as_ref()))
            {
                return true;
            }
            let origin = gone.iter().position(|old| self.has_become(old, failure));
            origin.map(|at| gone.swap_remove(at)).is_some()
        };
        let failed = |report: &Report| report.counts.map(|counts| counts.failed);
        !now.failures.is_empty() && failed(now) <= failed(before) && now.failures.iter().all(is_old)
    }

    /// The tests that failed before and do not now, under any name.
    pub(crate) fn mended(&self, now: &Report, before: &Report) -> Vec<Option<String>> {
        let has_moved = |old: &Failure| {
            now.failures
                .iter()
                .any(|new| self.has_become(old, new) && !before.failures.contains(new))
        };
        let mended =
            before.failures.iter().filter(|old| !fails(now, old.test.as_ref()) && !has_moved(old));
        mended.map(|failure| failure.test.clone()).collect()
    }

    /// A runner's name for a test changes with its file, module and class.
    fn has_become(&self, old: &Failure, new: &Failure) -> bool {
        let (Some(was), Some(is)) = (&old.test, &new.test) else { return false };
        old.fingerprint == new.fingerprint
            && (own_name(was) == own_name(is) || self.moved.covers(Some(is)))
    }
}

fn fails(report: &Report, test: Option<&String>) -> bool {
    report.failures.iter().any(|failure| failure.test.as_ref() == test)
}

fn own_name(test: &str) -> &str {
    test.rsplit([':', '.', '>']).next().unwrap_or(test).trim()
}
