//! A task's score, from what was observed.
//!
//! A dimension that was not observed earns nothing and is left out of the known points, so the
//! total is a lower bound. There is a grade only if the unknown points could not change it.

use std::borrow::Cow;

use kernel::event::now;
use rust_i18n::t;
use serde::Serialize;
use services::CheckResult::{Failed, Flaky, OldFailures, Passed, TimedOut};

use crate::tasks::Task;
use crate::tasks::evidence::Evidence;
use crate::tasks::task::State;

/// The most for work that does not compile, fails its verification or was given up: an F.
const BROKEN_CEILING: u32 = 49;

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Score {
    /// Out of 100.
    pub(crate) points: u32,
    /// The weight of the dimensions that were observed.
    pub(crate) known: u32,
    grade: Option<char>,
    is_capped: bool,
    dimensions: Vec<Dimension>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct Dimension {
    name: &'static str,
    weight: u32,
    /// Out of 100, if it was observed.
    score: Option<u32>,
    evidence: String,
}

/// A dimension's score and the evidence for it.
type Mark = (Option<u32>, Cow<'static, str>);

impl Score {
    pub(crate) fn of(task: &Task, locale: &str) -> Self {
        let evidence = task.evidence.as_ref();
        let seen = |judge: fn(&Evidence, &str) -> Mark| {
            evidence.map_or((None, t!("score.unverified", locale = locale)), |it| judge(it, locale))
        };
        let dimensions = [
            ("process", 25, process(task, locale)),
            ("testing", 25, seen(testing)),
            ("code-quality", 20, seen(code_quality)),
            ("assertions", 15, seen(assertions)),
            ("scope", 10, seen(scope)),
            ("efficiency", 5, efficiency(task, locale)),
        ]
        .map(|(name, weight, (score, why))| Dimension {
            name,
            weight,
            score,
            evidence: why.into(),
        });
        let observed = || dimensions.iter().filter_map(|it| Some((it.weight, it.score?)));
        let known = observed().map(|(weight, _)| weight).sum::<u32>();
        let earned = observed().map(|(weight, score)| weight * score).sum::<u32>() / 100;
        let is_broken = task.state == State::Aborted
            || evidence.is_some_and(|it| !it.has_passed() || compile_errors(it).is_some());
        let ceiling = if is_broken { BROKEN_CEILING } else { 100 };
        let (points, best) = (earned.min(ceiling), (earned + 100 - known).min(ceiling));
        let grade = Some(grade(points)).filter(|lowest| *lowest == grade(best));
        Self { points, known, grade, is_capped: points < earned, dimensions: dimensions.into() }
    }

    pub(crate) fn total(&self, locale: &str) -> String {
        let grade = self.grade.map(|grade| format!(" ({grade})")).unwrap_or_default();
        match 100 - self.known {
            0 => format!("{}/100{grade}", self.points),
            unknown => {
                let points = self.points;
                t!(
                    "score.partly",
                    locale = locale,
                    points = points,
                    grade = grade,
                    unknown = unknown
                )
                .into()
            }
        }
    }

    pub(crate) fn text(&self, locale: &str) -> String {
        let mut lines = vec![t!("score.title", locale = locale, total = self.total(locale)).into()];
        for Dimension { name, weight, score, evidence } in &self.dimensions {
            let unknown = || t!("score.unknown", locale = locale).into_owned();
            let score = score.map_or_else(unknown, |score| score.to_string());
            lines.push(format!("  {name:<12} {weight:>2}% {score:>7}  {evidence}"));
        }
        if self.is_capped {
            lines.push(t!("score.capped", locale = locale, most = BROKEN_CEILING).into());
        }
        lines.join("\n")
    }
}

fn grade(points: u32) -> char {
    step(points.into(), [(59, 'F'), (69, 'D'), (79, 'C'), (89, 'B')], 'A')
}

/// The value of the first step whose limit holds `amount`.
fn step<T, const N: usize>(amount: u64, steps: [(u64, T); N], beyond: T) -> T {
    steps.into_iter().find(|(limit, _)| amount <= *limit).map_or(beyond, |(_, value)| value)
}

fn less(score: u32, each: u32, count: impl TryInto<u32>) -> u32 {
    score.saturating_sub(each.saturating_mul(count.try_into().unwrap_or(u32::MAX)))
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> Option<Cow<'static, str>> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| items.join("; ").into())
}

fn process(task: &Task, locale: &str) -> Mark {
    let (gates, retries, refuted) =
        (task.gates_passed(), task.failed_verifications, task.counts.refuted);
    let score = less(gates * 100 / 3, 15, u64::from(retries) + refuted).max(20);
    let why =
        t!("score.process", locale = locale, gates = gates, retries = retries, refuted = refuted);
    (Some(score), why)
}

fn testing(evidence: &Evidence, locale: &str) -> Mark {
    if let Some(failing) = joined(evidence.checks_with(&[Failed, TimedOut])) {
        return (Some(0), failing);
    }
    if let Some(old) = joined(evidence.checks_with(&[OldFailures])) {
        return (Some(50), old);
    }
    let Some(passed) = joined(evidence.checks_with(&[Passed, Flaky])) else {
        return (None, t!("score.no_check", locale = locale));
    };
    let (score, key) = match evidence {
        _ if evidence.checks_with(&[Passed, Flaky]).all(|check| check.is_extra) => {
            (70, "score.only_acceptance")
        }
        Evidence { new_tests: 1.., .. } => (100, "score.with_tests"),
        Evidence { is_whole: true, lines: 0, .. } => (100, "score.needs_no_tests"),
        _ => (70, "score.without_tests"),
    };
    let score = less(score, 20, evidence.checks_with(&[Flaky]).count());
    (Some(score), t!(key, locale = locale, checks = passed))
}

fn compile_errors(evidence: &Evidence) -> Option<Cow<'static, str>> {
    let builds = evidence.checks.iter().filter(|check| check.build_failed);
    joined(evidence.syntax_errors.iter().chain(builds.map(|check| &check.command)))
}

fn code_quality(evidence: &Evidence, locale: &str) -> Mark {
    if let Some(errors) = compile_errors(evidence) {
        return (Some(0), t!("score.not_compiling", locale = locale, errors = errors));
    }
    let Some(check) = evidence.checks_with(&[Passed, Flaky]).find(|check| !check.is_extra) else {
        return (None, t!("score.not_built", locale = locale));
    };
    let built = t!("score.built", locale = locale, command = check.command);
    let why = joined([&*built].into_iter().chain(evidence.notes.iter().map(String::as_str)));
    (Some(less(100, 15, evidence.notes.len()).max(40)), why.unwrap_or_default())
}

fn assertions(evidence: &Evidence, locale: &str) -> Mark {
    let has_run =
        evidence.checks_with(&[Passed, Flaky, Failed, OldFailures]).any(|it| !it.is_extra);
    match joined(&evidence.weakened) {
        Some(weakened) => (Some(0), weakened),
        None if !evidence.is_whole => (None, t!("score.no_baseline", locale = locale)),
        None if !has_run => (None, t!("score.no_suite", locale = locale)),
        None => (Some(100), t!("score.intact", locale = locale)),
    }
}

fn scope(evidence: &Evidence, locale: &str) -> Mark {
    let Evidence { is_whole, files, lines, out_of_scope, .. } = evidence;
    if !is_whole {
        return (None, t!("score.no_baseline", locale = locale));
    }
    let score = step(*lines as u64, [(50, 100), (200, 80), (500, 60)], 40);
    let size = t!("score.size", locale = locale, files = files, lines = lines);
    let why = match joined(out_of_scope) {
        Some(paths) => t!("score.strayed", locale = locale, size = size, paths = paths),
        None => size,
    };
    (Some(less(score, 20, out_of_scope.len())), why)
}

fn efficiency(task: &Task, locale: &str) -> Mark {
    let minutes = task.closed_at.unwrap_or_else(now).saturating_sub(task.started_at) / 60_000;
    let score = step(minutes, [(15, 100), (30, 90), (60, 75), (120, 55)], 35);
    let counts = task.counts.text(locale);
    (Some(score), t!("score.efficiency", locale = locale, minutes = minutes, counts = counts))
}
