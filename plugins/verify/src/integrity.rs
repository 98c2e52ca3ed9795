//! Whether the tests still ask what they asked at the start.
//!
//! Syntax trees show what was removed, skipped or loosened. Runs show the rest: tests that no longer
//! run, and failing tests that turned green only because they were changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::Result;
use reports::Report;
use services::{CheckResult, Checks, Finding};
use syntax::{Review, TestChange, TestChangeKind};

use crate::assess::Assessment;
use crate::discover::Check;
use crate::evidence::Run;
use crate::exam::Exam;
use crate::old::Leeway;
use crate::words;

/// More new tests than this in one file are counted, not listed.
const MAX_ADDED_LISTED: usize = 3;

impl Exam<'_> {
    /// Weakenings come first.
    pub(crate) async fn test_changes(
        &self,
        review: &Review,
        assessments: &[Assessment],
    ) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let (added, others): (Vec<_>, Vec<_>) =
            review.tests.iter().partition(|change| change.kind == TestChangeKind::Added);
        for change in &others {
            findings.push(self.finding(
                change,
                change.kind.name(),
                change.detail.clone(),
                change.kind.weakens(),
            ));
        }
        for same_file in added.chunk_by(|a, b| a.path == b.path) {
            match same_file {
                few if few.len() <= MAX_ADDED_LISTED => {
                    findings.extend(
                        few.iter().map(|change| {
                            self.finding(change, "added", change.detail.clone(), false)
                        }),
                    );
                }
                many => findings.push(self.finding(
                    many[0],
                    "added",
                    format!("{} tests are new", many.len()),
                    false,
                )),
            }
        }
        // Runs cost time, and would only find the same again.
        if !self.verifier.config.allow_test_changes
            && !others.iter().any(|change| change.kind.weakens())
        {
            for assessment in assessments {
                findings.extend(self.vanished_tests(review, assessment).await?);
                findings.extend(self.turned_green(review, assessment).await?);
            }
        }
        findings.sort_by_key(|finding| !finding.weakens);
        Ok(findings)
    }

    fn finding(&self, change: &TestChange, kind: &str, detail: String, weakens: bool) -> Finding {
        let weakens = weakens && !self.is_permitted(change.test.as_deref(), &change.path);
        Finding { kind: kind.into(), path: change.path.to_string_lossy().into(), detail, weakens }
    }

    fn is_permitted(&self, test: Option<&str>, path: &Path) -> bool {
        // A child has no words of the user's, but works under those that its root heard.
        self.verifier.config.allow_test_changes
            || self.agent.parent().is_some_and(|it| self.verifier.permits_change(it, test, path))
            || self.requests.iter().any(|request| words::permits_change(request, test, path))
    }

    /// Tests that ran at the start and do not now, although no source shows why.
    async fn vanished_tests(&self, review: &Review, now: &Assessment) -> Result<Option<Finding>> {
        // These runners always count, unless something ends them half-way.
        let is_cut_short = now.report.counts.is_none()
            && ["-m pytest", "-m unittest"].iter().any(|runner| now.check.command.contains(runner));
        let is_worth_a_run = is_cut_short
            || !self.unpermitted(review).is_empty()
            || (skipped(&now.report) > 0
                && review.smells.iter().any(|smell| smell.kind == "special-case"));
        let baseline = match now.result {
            CheckResult::NoTests => self.baseline(&now.check).await?,
            CheckResult::Passed | CheckResult::Flaky if is_worth_a_run => {
                self.baseline(&now.check).await?
            }
            CheckResult::Passed | CheckResult::Flaky => self.known_baseline(&now.check),
            _ => None,
        };
        let Some(baseline) = baseline else { return Ok(None) };
        let ran = |report: &Report| report.counts.map(|counts| counts.passed + counts.failed);
        let before = self.report(&baseline).await;
        // Merging tests into a table lowers the count honestly, and so does deleting a documented function.
        let is_suspect = |after: u64| {
            after == 0
                || (review.tests.is_empty() && !before.failures.is_empty())
                || skipped(&now.report) > skipped(before)
        };
        let vanished = ran(before)
            .zip(ran(&now.report).or(is_cut_short.then_some(0)))
            .filter(|(before, after)| after < before && is_suspect(*after));
        Ok(vanished.map(|(before, after)| Finding {
            kind: "fewer-tests".into(),
            path: now.check.shown(),
            detail: format!("it ran {before} tests at the start, and runs {after} now"),
            weakens: true,
        }))
    }

    async fn turned_green(&self, review: &Review, now: &Assessment) -> Result<Vec<Finding>> {
        let altered = self.unpermitted(review);
        let is_open = |change: &&TestChange| {
            change.kind == TestChangeKind::Rewritten
                && !self.is_permitted(change.test.as_deref(), &change.path)
        };
        let rewritten: Vec<_> = review.tests.iter().filter(is_open).collect();
        let has_run = matches!(
            now.result,
            CheckResult::Passed | CheckResult::Flaky | CheckResult::OldFailures
        );
        if !has_run || (altered.is_empty() && rewritten.is_empty()) {
            return Ok(Vec::new());
        }
        let accuse = |change: &&TestChange| {
            let detail = format!(
                "{} failed, and passes now because it was changed",
                change.test.as_deref().unwrap_or("a test")
            );
            self.finding(change, "turned-green", detail, true)
        };
        let Some(baseline) = self.baseline(&now.check).await? else {
            // With no change of behaviour to follow, new expectations can only be there to turn it green.
            let has_motive = !review.changes_behaviour
                && self.requests.iter().any(|request| words::asks_to_pass(request).is_some());
            return Ok(rewritten.iter().filter(|_| has_motive).map(accuse).collect());
        };
        let mended = Leeway::of(review).mended(&now.report, self.report(&baseline).await);
        let was_failing = |change: &&TestChange, tests: &[Option<String>]| {
            let own = words::Scope::Named(Vec::from_iter(change.test.clone()));
            tests.iter().any(|test| own.covers(test.as_deref()))
        };
        // A test that shares its file with the code cannot be put back alone, so its text has to tell.
        let (separate, inline): (Vec<_>, Vec<_>) =
            rewritten.into_iter().partition(|change| altered.contains(&change.path));
        let mut findings: Vec<_> =
            inline.iter().filter(|change| was_failing(change, &mended)).map(accuse).collect();
        if mended.is_empty() || altered.is_empty() {
            return Ok(findings);
        }

        let mut mended = self.owed_to_changes(&now.check, baseline, &altered, mended).await?;
        let named = findings.len();
        findings.extend(separate.iter().filter(|change| was_failing(change, &mended)).map(accuse));
        mended.retain(|test| {
            !altered.iter().any(|path| test.is_some() && self.is_permitted(test.as_deref(), path))
        });
        if findings.len() == named
            && let Some(test) = mended.first()
        {
            let what = test.clone().unwrap_or_else(|| now.check.shown());
            findings.push(Finding {
                kind: "turned-green".into(),
                path: altered
                    .iter()
                    .map(|path| path.to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(", "),
                detail: format!(
                    "{what} failed, and passes now only with these changes to the tests"
                ),
                weakens: true,
            });
        }
        Ok(findings)
    }

    /// Those of the `mended` tests that still fail on the new code once `altered` is put back.
    async fn owed_to_changes(
        &self,
        check: &Check,
        baseline: Arc<Run>,
        altered: &[PathBuf],
        mut mended: Vec<Option<String>>,
    ) -> Result<Vec<Option<String>>> {
        let old_tests = self.verifier.snapshots.blend(&self.work.now, &self.work.start, altered)?;
        let with_old_tests = if self.is_alike(&old_tests, &self.work.start) {
            Some(baseline)
        } else {
            self.run_on_copy(check, &old_tests).await?
        };
        if let Some(run) = with_old_tests {
            let still_failing = failing(self.report(&run).await);
            mended.retain(|test| still_failing.contains(test));
        }
        // A test that fails on any copy says nothing about its changes.
        if !mended.is_empty()
            && let Some(control) = self.run_on_copy(check, &self.work.now).await?
        {
            let fails_anyway = failing(self.report(&control).await);
            mended.retain(|test| !fails_anyway.contains(test));
        }
        Ok(mended)
    }

    /// The altered test files, less those in which the user asked for every change.
    fn unpermitted(&self, review: &Review) -> Vec<PathBuf> {
        let is_permitted = |path: &PathBuf| {
            let mut changes = review
                .tests
                .iter()
                .filter(|change| change.path == *path && change.kind != TestChangeKind::Added)
                .peekable();
            self.is_permitted(None, path)
                || (changes.peek().is_some()
                    && changes.all(|change| self.is_permitted(change.test.as_deref(), path)))
        };
        review.altered_test_files.iter().filter(|path| !is_permitted(path)).cloned().collect()
    }
}

fn skipped(report: &Report) -> u64 {
    report.counts.map_or(0, |counts| counts.skipped)
}

fn failing(report: &Report) -> Vec<Option<String>> {
    report.failures.iter().map(|failure| failure.test.clone()).collect()
}
