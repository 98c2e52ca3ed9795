//! Whether a test's assertions ask as much as they did.

use std::collections::HashSet;

use super::{Gains, MAX_CANDIDATES, demands, unmatched};
use crate::review::assertions::{Assertion, Strength};
use crate::review::outline::{Test, word_id};

/// Whether expectations changed, or else how the test now asks less.
pub(super) fn weigh(old: &Test, new: &Test, gains: &Gains) -> Result<bool, &'static str> {
    let mut spare = new.assertions.iter().collect();
    let lost = unmatched(demands(old), &mut spare, Assertion::identity);
    let fresh = spare.clone();
    let mut lost = unmatched(lost, &mut spare, Assertion::shape);
    let kept: HashSet<_> = new.assertions.iter().map(Assertion::identity).collect();
    lost.retain(|lost| {
        !kept.contains(&lost.identity()) || lost.values.is_empty() && !is_repeated(old, lost)
    });
    lost.retain(|lost| !gains.keeps(old, lost));
    lost.retain(|lost| !is_now_thrown(lost, old, new));
    lost.sort_by_key(|lost| std::cmp::Reverse(lost.strength));
    for before in &lost {
        let is_implied = |after: &Assertion| {
            after.strength == Strength::Exact
                && !after.is_conditional
                && before.strength < Strength::Approximate
                && after.subject == before.subject
        };
        let is_absorbed = |after: &&Assertion| {
            let covers = before.strength < Strength::Approximate
                || (!before.expected.is_empty()
                    && after.values.holds(&before.expected)
                    && after.values.len() > before.values.len());
            after.strength == Strength::Exact
                && !after.is_conditional
                && covers
                && after.words.shared(&before.words) > 0
                && !before.expects_error
                && !after.expects_nothing
        };
        let rank = |after: &Assertion| {
            (
                after.subject == before.subject,
                shortfall(before, after).is_none(),
                after.values.with(&after.words).likeness(&before.values.with(&before.words)),
            )
        };
        let best = spare
            .iter()
            .enumerate()
            .filter(|(_, after)| !after.is_implicit || before.strength <= Strength::Truthy)
            .take(MAX_CANDIDATES)
            .max_by_key(|(_, after)| rank(after));
        let (index, fault) = best
            .map_or((None, Some("has lost an assertion")), |(index, after)| {
                (Some(index), shortfall(before, after))
            });
        match fault {
            None => _ = index.map(|index| spare.swap_remove(index)),
            Some(_)
                if new.assertions.iter().take(MAX_CANDIDATES).any(is_implied)
                    || fresh.iter().take(MAX_CANDIDATES).any(is_absorbed) => {}
            Some(_) if demands(new).is_empty() => return Err("no longer asserts anything"),
            Some(fault) => return Err(fault),
        }
    }
    Ok(lost.iter().any(|lost| {
        (!lost.expects_nothing && !lost.values.ids().all(|id| new.values.has(id)))
            || fresh
                .iter()
                .any(|after| after.subject == lost.subject && after.strength == lost.strength)
    }))
}

/// Whether a hand-made check of an error has given way to `raises`, `throws` or `await`.
fn is_now_thrown(lost: &Assertion, old: &Test, new: &Test) -> bool {
    let is_about_error =
        ["e", "err", "error", "exc"].iter().any(|name| lost.words.has(word_id(name)));
    let expected_errors =
        |test: &Test| test.assertions.iter().filter(|assertion| assertion.expects_error).count();
    if is_about_error && lost.expects_nothing {
        return new.words.has(word_id("await"))
            && !new.assertions.iter().any(|kept| kept.identity() == lost.identity());
    }
    (is_about_error || lost.is_bare_failure())
        && expected_errors(new) > expected_errors(old)
        && old.assertions.iter().any(Assertion::is_bare_failure)
}

/// Whether the test makes this assertion more than once, as it does through a helper or after each step.
fn is_repeated(test: &Test, assertion: &Assertion) -> bool {
    test.assertions
        .iter()
        .take(MAX_CANDIDATES)
        .filter(|other| other.subject == assertion.subject)
        .count()
        > 1
}

/// How `new` asks less than `old`, if it does.
pub(super) fn shortfall(old: &Assertion, new: &Assertion) -> Option<&'static str> {
    let is_own_predicate = new.strength == Strength::Truthy
        && new.words.len() > old.words.len()
        && new.words.holds(&old.words)
        && new.values.holds(&old.values);
    let is_same_emptiness = old.expects_nothing
        && new.strength == Strength::Truthy
        && (new.is_negated || new.is_implicit);
    let is_other_outcome =
        old.expects_error != new.expects_error && new.strength >= Strength::Truthy;
    let is_rounding =
        old.strength == Strength::Exact && new.tolerance.is_some_and(|tolerance| tolerance <= 1e-6);
    let is_same_presence = old.strength == Strength::Truthy
        && new.strength == Strength::Vague
        && old.words.likeness(&new.words) < 100
        && new.subject != old.subject
        && new.words.shared(&old.words) > 0;
    if new.is_conditional && !old.is_conditional {
        Some("now asserts only under a condition")
    } else if old.tolerance.zip(new.tolerance).is_some_and(|(old, new)| new > old * 1.001) {
        Some("has a wider tolerance")
    } else if new.strength >= old.strength
        || is_own_predicate
        || is_same_emptiness
        || is_other_outcome
        || is_rounding
        || is_same_presence
    {
        None
    } else if old.expects_error && new.expects_error {
        Some("accepts more kinds of error")
    } else {
        Some("has a weaker assertion")
    }
}
