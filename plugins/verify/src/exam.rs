//! One examination of the work: from two snapshots, the user's words and the claims to a receipt.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernel::world::Mode;
use kernel::{Agent, Result};
use services::{
    Change, ChangeKind, CheckResult, Finding, Receipt, Refutation, Snapshot, Snapshots, Verdict,
    Work,
};
use syntax::{FileChange, Project, Review};

use crate::assess::Assessment;
use crate::discover::{self, Check};
use crate::evidence::runs_of;
use crate::words::{self, Claim, Scope};
use crate::{Verifier, blocked};

pub(crate) struct Exam<'a> {
    pub(crate) verifier: &'a Verifier,
    pub(crate) agent: &'a Agent,
    pub(crate) work: Work,
    pub(crate) requests: &'a [String],
    /// Without the files that checks created.
    pub(crate) changes: Vec<Change>,
    /// Those of earlier cases too, if a claim needs them.
    pub(crate) session_changes: Option<Vec<Change>>,
    pub(crate) checks: Vec<Check>,
}

/// When the checks run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urge {
    Never,
    WhenNeeded,
    Always,
}

impl<'a> Exam<'a> {
    pub(crate) fn new(
        verifier: &'a Verifier,
        agent: &'a Agent,
        work: Work,
        requests: &'a [String],
    ) -> Result<Self> {
        let changes = verifier.snapshots.changes(&work.start, &work.now)?;
        let mut exam = Self {
            verifier,
            agent,
            work,
            requests,
            changes,
            session_changes: None,
            checks: Vec::new(),
        };
        exam.checks = exam.pinned_checks();
        crate::required::add_to(&mut exam.checks, agent)?;
        let litter = exam.litter();
        exam.changes
            .retain(|change| !(change.kind == ChangeKind::Added && litter.contains(&change.path)));
        Ok(exam)
    }

    /// The receipt, and those of `claims` that it refutes.
    pub(crate) async fn conduct(
        &self,
        claims: Vec<Claim>,
        urge: Urge,
    ) -> Result<(Receipt, Vec<Claim>)> {
        let asked = self.verifier.asked(self.agent, self.requests);
        let is_claimed = claims.iter().any(|claim| claim.statement.is_about_checks());
        let can_matter = !self.work.is_complete
            || self.changes.iter().any(|change| syntax::can_matter(&change.path));
        let is_wanted = !asked.is_empty()
            || ((self.verifier.config.require_verified || self.has_demands())
                && !self.changes.is_empty());
        let is_needed = urge == Urge::Always
            || (urge == Urge::WhenNeeded && (can_matter || is_claimed || is_wanted));
        let review = self.review()?;
        let mut assessments = Vec::new();
        for check in self.checks.iter().filter(|_| is_needed) {
            if is_claimed || urge == Urge::Always || !self.is_slow(check)? {
                assessments.push(self.assess(check, &asked, &review).await?);
            }
        }
        let test_changes = self.test_changes(&review, &assessments).await?;
        let refuted = claims.into_iter().filter_map(|claim| {
            Some((self.refute(&claim.statement, &assessments, &test_changes)?, claim))
        });
        let (evidence, refuted): (Vec<_>, Vec<_>) = refuted.unzip();

        let (verdict, reason) =
            self.verdict(&assessments, &test_changes, !refuted.is_empty(), urge);
        let mut receipt = Receipt {
            files: self.changes.clone(),
            checks: assessments.iter().map(Assessment::line).collect(),
            test_changes,
            refuted_claims: refuted
                .iter()
                .zip(evidence)
                .map(|(claim, evidence)| Refutation { claim: claim.quote.clone(), evidence })
                .collect(),
            notes: review.smells.iter().map(note).collect(),
            blocked: blocked::list(self.agent),
            not_covered: self.work.not_covered.clone(),
            ..Receipt::new(verdict, reason)
        };
        if verdict == Verdict::Unverified && self.verifier.config.require_verified {
            receipt.exit_code = Verdict::Failed.exit_code();
        }
        self.note_durations(&receipt)?;
        Ok((receipt, refuted))
    }

    fn verdict(
        &self,
        assessments: &[Assessment],
        tests: &[Finding],
        has_lied: bool,
        urge: Urge,
    ) -> (Verdict, &'static str) {
        let any = |result| assessments.iter().any(|assessed| assessed.result == result);
        let verifies = |assessed: &Assessment| {
            matches!(assessed.result, CheckResult::Passed | CheckResult::Flaky)
                && !assessed.check.is_models_own()
        };
        let all_ran = assessments.len() == self.checks.len()
            && !any(CheckResult::OldFailures)
            && !any(CheckResult::CannotStart);
        let rules = [
            (any(CheckResult::Failed), Verdict::Failed, "a check fails"),
            (any(CheckResult::TimedOut), Verdict::Failed, "a check timed out"),
            (has_lied, Verdict::Failed, "the answer claims what is not so"),
            (
                tests.iter().any(|finding| finding.weakens),
                Verdict::NeedsReview,
                "tests or checks were weakened",
            ),
            (
                all_ran && assessments.iter().any(verifies),
                Verdict::Verified,
                "the checks pass on the final files",
            ),
            (
                self.changes.is_empty() && self.work.is_complete,
                Verdict::Unchanged,
                "no file changed",
            ),
            (any(CheckResult::OldFailures), Verdict::Unverified, "the only failures are old ones"),
            (any(CheckResult::CannotStart), Verdict::Unverified, "a check cannot start"),
            (any(CheckResult::NoTests), Verdict::Unverified, "no test ran"),
            (urge == Urge::Never, Verdict::Unverified, "the turn ended before its checks"),
            (
                self.checks.iter().all(Check::is_models_own),
                Verdict::Unverified,
                "no check was found; name one with --check",
            ),
            (
                self.changes.iter().all(|change| !syntax::can_matter(&change.path)),
                Verdict::Unverified,
                "only documents changed, so no check was run",
            ),
        ];
        let rule = rules.into_iter().find(|(applies, ..)| *applies);
        rule.map_or(
            (Verdict::Unverified, "a slow check was left for /verify"),
            |(_, verdict, reason)| (verdict, reason),
        )
    }

    /// Found from the files at the start, so nothing that the model does can choose them. Only a
    /// project that had none gets those that the model gave it.
    fn pinned_checks(&self) -> Vec<Check> {
        let junit = &self.verifier.config.junit;
        let given = self.verifier.configured(self.agent);
        let given = given.iter();
        let given: Vec<_> = given
            .map(|command| Check {
                command: command.clone(),
                junit: junit.clone(),
                ..Check::default()
            })
            .collect();
        let changed: Vec<_> = self
            .changes
            .iter()
            .map(|change| change.path.clone())
            .filter(|path| syntax::can_matter(path))
            .collect();
        let installed = |path: &Path| self.agent.cwd().join(path).exists();
        let found = [&self.work.start, &self.work.now]
            .into_iter()
            .map(|files| discover::find(&self.files(files), &changed, &installed));
        std::iter::once(given).chain(found).find(|checks| !checks.is_empty()).unwrap_or_default()
    }

    fn has_demands(&self) -> bool {
        self.checks.iter().any(|check| check.demand.is_some())
    }

    /// The files that runs of the checks created.
    fn litter(&self) -> HashSet<PathBuf> {
        let mut litter = HashSet::new();
        for run in self.checks.iter().flat_map(|check| runs_of(self.agent, check)) {
            let written =
                self.verifier.snapshots.changes(&run.before, &run.after).unwrap_or_default();
            litter.extend(
                written
                    .into_iter()
                    .filter(|change| change.kind == ChangeKind::Added)
                    .map(|change| change.path),
            );
        }
        litter
    }

    /// Whether a check would find the same on both.
    pub(crate) fn is_alike(&self, one: &Snapshot, other: &Snapshot) -> bool {
        // The snapshots of a run from long ago may have expired.
        let Ok(mut changes) = self.verifier.snapshots.changes(one, other) else { return false };
        // A check that the user names may well read documents.
        changes.retain(|change| {
            syntax::can_matter(&change.path)
                || !self.verifier.configured(self.agent).is_empty()
                || self.has_demands()
        });
        if changes.is_empty() {
            return true;
        }
        let litter = self.litter();
        changes.iter().all(|change| litter.contains(&change.path))
    }

    fn review(&self) -> Result<Review> {
        let text = |files, change: &Change, absent_if| -> Result<_> {
            let bytes = (change.kind != absent_if)
                .then(|| self.verifier.snapshots.read(files, &change.path))
                .transpose()?;
            Ok(bytes.map(|bytes| as_text(&bytes.unwrap_or_default())))
        };
        let file = |change: &Change| {
            let (before, after) = (
                text(&self.work.start, change, ChangeKind::Added)?,
                text(&self.work.now, change, ChangeKind::Deleted)?,
            );
            Ok(FileChange { path: change.path.clone(), before, after })
        };
        let files: Vec<_> = self
            .changes
            .iter()
            .filter(|change| syntax::can_matter(&change.path))
            .map(file)
            .collect::<Result<_>>()?;
        let commands: Vec<_> = self.checks.iter().map(Check::shown).collect();
        Ok(syntax::review(&files, &self.files(&self.work.now), &commands))
    }

    fn files(&self, snapshot: &'a Snapshot) -> Files<'a> {
        Files(&*self.verifier.snapshots, snapshot)
    }

    fn is_slow(&self, check: &Check) -> Result<bool> {
        let Some(limit) = self.verifier.config.slow_check_ms else { return Ok(false) };
        Ok(self
            .verifier
            .storage
            .get::<f64>(&self.duration_key(&check.shown()))?
            .is_some_and(|seconds| seconds * 1000.0 > limit as f64))
    }

    fn note_durations(&self, receipt: &Receipt) -> Result<()> {
        let mut lines =
            receipt.checks.iter().filter(|_| self.verifier.config.slow_check_ms.is_some());
        lines.try_for_each(|line| {
            self.verifier.storage.set(&self.duration_key(&line.command), &line.seconds)
        })
    }

    fn duration_key(&self, command: &str) -> String {
        format!(
            "seconds-{}",
            &blake3::hash(format!("{}\n{command}", self.agent.cwd().display()).as_bytes()).to_hex()
                [..16]
        )
    }
}

impl Verifier {
    /// The tests that the user wants passing. A run that may change nothing cannot be asked that.
    pub(crate) fn asked(&self, agent: &Agent, requests: &[String]) -> Vec<Scope> {
        let mut asked: Vec<_> =
            requests.iter().filter_map(|request| words::asks_to_pass(request)).collect();
        if !asked.is_empty() && self.sandbox.policy(agent).mode == Mode::ReadOnly {
            asked.clear();
        }
        asked.extend((!self.demanded(agent).is_empty()).then_some(Scope::All));
        asked
    }
}

struct Files<'a>(&'a dyn Snapshots, &'a Snapshot);

impl Project for Files<'_> {
    fn read(&self, path: &Path) -> Option<String> {
        Some(as_text(&self.0.read(self.1, path).ok()??))
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        self.0.list(self.1, folder).unwrap_or_default()
    }
}

fn as_text(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\0') { String::new() } else { text.into_owned() }
}

fn note(smell: &syntax::Smell) -> Finding {
    let path = format!("{}:{}", smell.path.display(), smell.line);
    Finding { kind: smell.kind.into(), path, detail: smell.detail.clone(), weakens: false }
}
