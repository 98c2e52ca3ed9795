//! Checks that other plugins require, such as a task's acceptance commands.
//!
//! They run beside the project's own. None is excused for failing at the start, for running no
//! test, or for not starting.

use kernel::{Agent, Result};
use services::{CheckResult, Requirement, Requirements};

use crate::discover::Check;
use crate::evidence::Run;
use crate::exam::Exam;

/// What is asked of a check beyond the usual.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// Texts that its output has to contain.
    expected: Vec<String>,
    /// Whether it is not also one of the project's checks.
    is_extra: bool,
    by_user: bool,
}

pub(crate) fn requirements(agent: &Agent) -> Result<Vec<Requirement>> {
    let sources = agent.kernel().all::<dyn Requirements>();
    let lists = sources.iter().map(|source| source.required(agent));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}

/// A command that is among `checks` already is not run twice.
pub(crate) fn add_to(checks: &mut Vec<Check>, agent: &Agent) -> Result<()> {
    for Requirement { command, folder, expected, by_user } in requirements(agent)? {
        let folder = folder.strip_prefix(agent.cwd()).unwrap_or(&folder);
        // Another spelling may print other things.
        let is_same = |check: &Check| {
            (expected.is_none() || check.command == command) && check.is_run_by(&command, folder)
        };
        let index = checks.iter().position(is_same).unwrap_or_else(|| {
            let demand = Some(Demand { is_extra: true, ..Demand::default() });
            checks.push(Check { command, folder: folder.into(), demand, ..Check::default() });
            checks.len() - 1
        });
        let demand = checks[index].demand.get_or_insert_default();
        demand.expected.extend(expected);
        demand.by_user |= by_user;
    }
    Ok(())
}

impl Check {
    pub(crate) fn is_extra(&self) -> bool {
        self.demand.as_ref().is_some_and(|demand| demand.is_extra)
    }

    /// Such a check can fail the work, but its passing verifies nothing.
    pub(crate) fn is_models_own(&self) -> bool {
        self.demand.as_ref().is_some_and(|demand| demand.is_extra && !demand.by_user)
    }
}

impl Exam<'_> {
    /// The first expected text that the run did not print.
    pub(crate) async fn missing_text(&self, check: &Check, run: &Run) -> Option<String> {
        let expected =
            &check.demand.as_ref().filter(|demand| !demand.expected.is_empty())?.expected;
        let stdout = self.verifier.whole(self.agent, &run.shell.stdout).await;
        let stderr = self.verifier.whole(self.agent, &run.shell.stderr).await;
        expected.iter().find(|text| !stdout.contains(*text) && !stderr.contains(*text)).cloned()
    }

    pub(crate) async fn classify_required(&self, check: &Check, run: &Run) -> CheckResult {
        let counts = self.report(run).await.counts;
        let has_passed = run.succeeded()
            && counts.is_none_or(|counts| counts.passed > 0 && counts.failed == 0)
            && self.missing_text(check, run).await.is_none();
        if has_passed { CheckResult::Passed } else { CheckResult::Failed }
    }
}
