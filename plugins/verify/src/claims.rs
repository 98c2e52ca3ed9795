//! Holding a claim against the evidence. Only a fact refutes one: what cannot be checked stands.

use std::path::Path;

use services::{Change, ChangeKind, CheckResult, Finding};

use crate::assess::Assessment;
use crate::exam::Exam;
use crate::words::Statement;

impl Statement {
    pub(crate) fn is_about_checks(&self) -> bool {
        matches!(self, Self::TestsPass(_) | Self::BuildPasses)
    }

    pub(crate) fn tells_of_a_change(&self) -> bool {
        matches!(self, Self::Changed(_) | Self::WorkedOn(_))
    }
}

impl Exam<'_> {
    /// What speaks against the statement, if anything does.
    pub(crate) fn refute(
        &self,
        statement: &Statement,
        assessments: &[Assessment],
        tests: &[Finding],
    ) -> Option<String> {
        let mut failing = assessments.iter().filter(|assessed| {
            matches!(assessed.result, CheckResult::Failed | CheckResult::OldFailures)
        });
        let changed = |change: &Change| format!("{change} was changed");
        match statement {
            Statement::TestsPass(scope) => failing.find_map(|assessed| {
                let failure = assessed
                    .report
                    .failures
                    .iter()
                    .find(|failure| scope.covers(failure.test.as_deref()))?;
                Some(format!(
                    "{} fails",
                    failure.test.clone().unwrap_or_else(|| assessed.check.shown())
                ))
            }),
            Statement::BuildPasses => failing
                .find(|assessed| assessed.report.build_failed)
                .map(|assessed| format!("{} does not build", assessed.check.shown())),
            Statement::Changed(name) => {
                self.is_untouched(name).then(|| format!("{name} was not changed"))
            }
            Statement::WorkedOn(name) => {
                let is_idle = self.session_changes.as_ref().is_some_and(Vec::is_empty);
                (is_idle && self.is_untouched(name)).then(|| "no file was changed".into())
            }
            Statement::Untouched(name) => {
                self.changes.iter().find(|change| self.is_named(&change.path, name)).map(changed)
            }
            Statement::NothingChanged => self.changes.first().map(changed),
            Statement::NoNewFiles => self
                .changes
                .iter()
                .find(|change| change.kind == ChangeKind::Added)
                .map(|change| format!("{} is new", change.path.display())),
            Statement::TestsUntouched => tests
                .iter()
                .find(|finding| finding.kind != "added")
                .map(|finding| format!("{} was changed", finding.path)),
        }
    }

    fn is_named(&self, path: &Path, name: &str) -> bool {
        let name = Path::new(name.trim_start_matches("./"));
        path.ends_with(name.strip_prefix(self.agent.cwd()).unwrap_or(name))
    }

    /// Whether snapshots would have seen a change to this file in the whole session, and saw none.
    /// A file that is not there may have been a scratch file, unless no tool changed anything.
    fn is_untouched(&self, name: &str) -> bool {
        let Some(session) = self.session_changes.as_ref().filter(|_| self.work.is_complete) else {
            return false;
        };
        let path = self.agent.resolve(Path::new(name));
        let Ok(path) = path.strip_prefix(self.agent.cwd()) else { return false };
        let is_watched = self
            .verifier
            .snapshots
            .read(&self.work.now, path)
            .is_ok_and(|content| content.is_some());
        let was_never_made = !self.agent.cwd().join(path).exists()
            && !self.verifier.snapshots.has_changes(self.agent, 0).unwrap_or(true);
        (is_watched || (was_never_made && !name.starts_with('~')))
            && !session.iter().any(|change| self.is_named(&change.path, name))
    }
}
