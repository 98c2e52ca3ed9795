//! One check's result on the final files, and whether a failure is the model's.

use std::sync::Arc;

use kernel::Result;
use reports::{Counts, Report};
use services::{CheckLine, CheckResult};
use syntax::Review;

use crate::discover::Check;
use crate::evidence::{Origin, Run, commands_run, runs_of};
use crate::exam::Exam;
use crate::old::Leeway;
use crate::words::Scope;

const MAX_TESTS_LISTED: usize = 50;

pub(crate) struct Assessment {
    pub(crate) check: Check,
    pub(crate) result: CheckResult,
    pub(crate) report: Report,
    run: Arc<Run>,
    /// Text that it had to print, and did not.
    missing: Option<String>,
}

impl Exam<'_> {
    /// Failures within `asked` are the model's to fix, however old they are.
    pub(crate) async fn assess(
        &self,
        check: &Check,
        asked: &[Scope],
        review: &Review,
    ) -> Result<Assessment> {
        let mut tries = self.current_runs(check);
        if tries.is_empty() {
            tries.push(self.run_here(check).await?);
        }
        let mut run = tries[0].clone();
        let mut leeway = Leeway::of(review);
        if let Some(earlier) = tries.get(1).filter(|earlier| earlier.line == run.line) {
            leeway.note_rerun(self.report(earlier).await, self.report(&run).await);
        }
        let mut result = self.classify(check, &run, asked, &leeway).await?;
        // The model's own form of the command may have stopped at an old failure, before a new one.
        let may_be_partial = result == CheckResult::OldFailures && run.line != check.command;
        if may_be_partial || (result == CheckResult::Failed && tries.len() == 1) {
            let rerun = self.run_here(check).await?;
            if run.line == rerun.line {
                leeway.note_rerun(self.report(&run).await, self.report(&rerun).await);
            }
            run = rerun;
            result = self.classify(check, &run, asked, &leeway).await?;
        }
        if result == CheckResult::Passed && tries.iter().any(|earlier| !earlier.succeeded()) {
            result = CheckResult::Flaky;
        }
        Ok(Assessment {
            check: check.clone(),
            result,
            report: self.report(&run).await.clone(),
            missing: self.missing_text(check, &run).await,
            run,
        })
    }

    /// The runs on the files as they are now, newest first. A failure counts only if no command
    /// has run since: one may have installed what was missing, which no snapshot shows.
    fn current_runs(&self, check: &Check) -> Vec<Arc<Run>> {
        let mut current = Vec::new();
        for run in runs_of(self.agent, check)
            .into_iter()
            .filter(|run| !matches!(run.origin, Origin::Copy(_)))
        {
            let is_trusted = run.succeeded() || run.commands_before == commands_run(self.agent);
            if !(self.work.is_complete && is_trusted && self.is_alike(&run.after, &self.work.now)) {
                break;
            }
            current.push(run);
        }
        current
    }

    async fn classify(
        &self,
        check: &Check,
        run: &Run,
        asked: &[Scope],
        leeway: &Leeway,
    ) -> Result<CheckResult> {
        let report = self.report(run).await;
        if run.shell.timed_out {
            return Ok(CheckResult::TimedOut);
        }
        if check.demand.is_some() {
            return Ok(self.classify_required(check, run).await);
        }
        let ran_nothing = report.counts.is_some_and(|counts| counts.passed + counts.failed == 0);
        if ran_nothing
            && !report.build_failed
            && report.failures.iter().all(|failure| failure.test.is_none())
        {
            return Ok(CheckResult::NoTests);
        }
        if run.succeeded() && report.counts.is_none_or(|counts| counts.failed == 0) {
            return Ok(CheckResult::Passed);
        }
        let is_asked = report
            .failures
            .iter()
            .any(|failure| asked.iter().any(|scope| scope.covers(failure.test.as_deref())));
        let stillborn = cannot_start(run, report);
        if is_asked && !stillborn {
            return Ok(CheckResult::Failed);
        }
        let mut baseline = self.baseline(check).await?;
        // The model's own form of the command may have stopped early, or worded things otherwise.
        if let Some(own) =
            baseline.as_ref().filter(|run| run.line != check.command && !run.succeeded())
            && !leeway.are_all_old(report, self.report(own).await)
        {
            baseline = self.run_on_copy(check, &self.work.start).await?;
        }
        let before = match &baseline {
            Some(baseline) => Some((baseline, self.report(baseline).await)),
            None => None,
        };
        Ok(match before {
            // Deleting the test script must not be a way out.
            _ if stillborn && before.is_none_or(|(run, report)| cannot_start(run, report)) => {
                CheckResult::CannotStart
            }
            Some((baseline, before))
                if !baseline.shell.timed_out && leeway.are_all_old(report, before) =>
            {
                CheckResult::OldFailures
            }
            _ => CheckResult::Failed,
        })
    }

    pub(crate) async fn report<'r>(&self, run: &'r Run) -> &'r Report {
        self.verifier.report(self.agent, run, Vec::new()).await
    }
}

fn cannot_start(run: &Run, report: &Report) -> bool {
    let never_ran = run.shell.exit_code.is_none() && run.shell.signal.is_none();
    never_ran
        || report.cannot_start
        || (report.counts.is_none() && matches!(run.shell.exit_code, Some(126 | 127)))
}

impl Assessment {
    pub(crate) fn line(&self) -> CheckLine {
        let summary = match self
            .report
            .counts
            .filter(|_| !self.run.shell.timed_out && !self.report.build_failed)
        {
            Some(Counts { passed, failed, skipped }) => {
                let others = [(failed, "failed"), (skipped, "skipped")]
                    .into_iter()
                    .filter(|(count, _)| *count > 0);
                others.fold(format!("{passed} passed"), |text, (count, what)| {
                    format!("{text}, {count} {what}")
                })
            }
            None => self.run.shell.ending(),
        };
        let summary = match &self.missing {
            Some(text) => format!("{summary}; the output lacks {text:?}"),
            None => summary,
        };
        let has_passed = matches!(self.result, CheckResult::Passed | CheckResult::Flaky);
        let failing = self.report.failures.iter().filter_map(|failure| failure.test.clone());
        CheckLine {
            command: self.check.shown(),
            result: self.result,
            summary,
            failing_tests: failing.take(MAX_TESTS_LISTED).collect(),
            explanation: if has_passed { String::new() } else { self.report.explanation.clone() },
            seconds: self.run.took.as_millis() as f64 / 1000.0,
            by_model: self.run.origin == Origin::Model,
            build_failed: self.report.build_failed && !has_passed,
            is_extra: self.check.is_extra(),
        }
    }
}

impl Check {
    pub(crate) fn shown(&self) -> String {
        match &*self.folder.to_string_lossy() {
            "" => self.command.clone(),
            folder => {
                format!("cd {} && {}", shlex::try_quote(folder).unwrap_or_default(), self.command)
            }
        }
    }
}
