//! From the runners' tallies and the exit code to one report.

use std::collections::HashSet;

use crate::fingerprint::normalize;
use crate::stream::Heard;
use crate::tally::{Case, Role, Tally};
use crate::{Counts, Failure, Report, explain, leftovers, text};

pub(crate) fn report(heard: Heard, junit: Tally, root: &str, succeeded: bool) -> Report {
    let Heard { mut tallies, leftovers } = heard;
    // They tell of the same tests. The output goes first, as a run does not always come with its files.
    if total(std::slice::from_ref(&junit)).map(Counts::ran) > total(&tallies).map(Counts::ran) {
        tallies.retain(|tally| tally.summaries.is_empty());
        tallies.push(junit);
    }
    if succeeded {
        forget_quoted_failures(&mut tallies);
    }
    let any = |holds: fn(&Tally) -> bool| tallies.iter().any(holds);
    let mut counts =
        total(&tallies).filter(|counts| counts.ran() > 0 || !any(|tally| tally.passed_uncounted));
    if succeeded && counts.is_none_or(|counts| counts.failed == 0) {
        return Report { counts, ..Report::default() };
    }

    let mut build_failed = any(|tally| tally.build_failed);
    let has_cases = any(|tally| !tally.cases.is_empty());
    if counts.is_none_or(|counts| counts == Counts::default()) {
        // Zero tests are the result only if they are why it failed.
        let is_empty = any(|tally| tally.refused_empty) || leftovers::is_placeholder(&leftovers);
        counts =
            (is_empty && !has_cases && !any(|tally| tally.broke_off || tally.passed_uncounted))
                .then(Counts::default);
    } else if counts.is_some_and(|counts| counts.ran() == 0) {
        counts = None;
    }
    let has_compiler_errors = any(|tally| tally.build_failed && !tally.cases.is_empty());
    let is_unexplained =
        !has_cases || any(lacks_messages) || (any(|tally| tally.broke_off) && !has_compiler_errors);
    let cannot_start = !has_cases && counts.is_none() && leftovers::cannot_start(&leftovers);

    let mut cases: Vec<_> = tallies.into_iter().flat_map(|tally| tally.cases).collect();
    if is_unexplained {
        let rest = leftovers::failure(&leftovers);
        build_failed |= rest.lines_of(Role::Message).any(text::is_load_error);
        cases.push(rest);
    }
    let mut seen = HashSet::new();
    let (failures, cases): (Vec<_>, Vec<_>) = cases
        .into_iter()
        .map(|case| (failure(&case, root), case))
        .filter(|(failure, _)| seen.insert(failure.clone()))
        .unzip();
    Report { counts, failures, build_failed, cannot_start, explanation: explain::failures(&cases) }
}

fn total(tallies: &[Tally]) -> Option<Counts> {
    tallies.iter().flat_map(|tally| &tally.summaries).copied().reduce(Counts::plus)
}

/// Beside a run that passed, failures that the exit code denies are something that a test printed.
/// Alone they stand: the command has hidden its runner's exit code.
fn forget_quoted_failures(tallies: &mut [Tally]) {
    let is_green = |counts: &Counts| counts.passed > 0 && counts.failed == 0;
    if tallies.iter().any(|tally| tally.passed_uncounted || tally.summaries.iter().any(is_green)) {
        tallies.iter_mut().for_each(|tally| tally.summaries.retain(|counts| counts.failed == 0));
    }
}

fn lacks_messages(tally: &Tally) -> bool {
    let has_failed = tally.summaries.iter().any(|counts| counts.failed > 0);
    (has_failed && tally.cases.is_empty()) || !tally.cases.iter().all(Case::has_message)
}

fn failure(case: &Case, root: &str) -> Failure {
    let role = if case.has_message() { Role::Message } else { Role::Context };
    let lines: Vec<_> =
        case.lines_of(role).flat_map(str::lines).map(|line| normalize(line, root)).collect();
    Failure {
        test: case.name.as_ref().map(|name| crate::fingerprint::relative(name, root)),
        fingerprint: lines.join("\n"),
    }
}
