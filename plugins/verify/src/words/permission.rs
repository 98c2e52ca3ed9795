//! Whether a request allows one test to be changed.

use std::path::Path;

use super::sense::*;
use super::text::{self, Clause, Quoted, rest_of_list};
use super::{Scope, names};

/// The words of an object such as "the outdated assertion in `test_a`".
const TEST_PHRASE: Senses = ANY_TEST
    | NAME
    | EXPECTATION
    | WRONG
    | FAIL
    | IN
    | FILES
    | THEY
    | ALL
    | NUMBER
    | PART
    | EXISTING;

struct Target<'a> {
    test: Option<&'a str>,
    path: &'a Path,
}

/// Whether the user names this test or its file, and asks for it to be changed.
pub(crate) fn permits_change(request: &str, test: Option<&str>, path: &Path) -> bool {
    let target = Target { test, path };
    // What "it" or "the test" stands for: whether that is the target, and whether it was called wrong.
    let (mut is_topic, mut is_wrong, mut is_last_named) = (false, false, false);
    let mut is_permitted = false;
    for sentence in text::sentences(request, Quoted::Skip, |_| true) {
        let clauses = sentence.clauses();
        for (at, clause) in clauses.iter().enumerate() {
            let is_named = target.is_named_in(clause);
            if clause.has(EXCEPT) && is_named {
                is_permitted =
                    clauses[..at].last().is_some_and(|last| last.has(NOT) && last.has(EDIT));
            }
            if let Some((verb, object)) = order(clause) {
                let is_meant = if object.has(NAME) || target.is_named_in(&object) {
                    target.is_named_in(&object)
                        || rest_of_list(&clauses, at, TEST_NAME | TESTS)
                            .any(|listed| target.is_named_in(listed))
                } else {
                    is_topic && (object.has(TESTS | EXPECTATION) || is_last_named)
                };
                let is_change = clause.tokens[verb].is(EDIT)
                    || object.has(EXPECTATION | WRONG)
                    || (is_wrong && is_topic);
                let is_inquiry = clause.before(verb).has(ASK)
                    || (sentence.is_question() && clause.before(verb).has(ME));
                if is_meant && is_change && !is_inquiry {
                    if clause.before(verb).has(NOT)
                        || (at > 0
                            && clauses[at - 1].is_only(NOT | EDIT)
                            && clauses[at - 1].has(NOT))
                    {
                        return false;
                    }
                    is_permitted = true;
                }
            }
            if is_named || clause.has(TEST_NAME) {
                let goes_on = is_topic && at > 0 && clauses[at - 1].is_only(TEST_NAME);
                (is_topic, is_wrong, is_last_named) = (is_named || goes_on, false, true);
            }
            is_last_named &= !clause.has(CODE | BUG) && (is_named || !clause.has(NAME));
            is_wrong |= is_last_named
                && clause.has(WRONG)
                && !clause.has(NOT | FAIL | BECAUSE)
                && (is_named || clause.has(TESTS | EXPECTATION | THEY));
        }
    }
    is_permitted
}

/// The verb of an order to change or fix a test, and its object.
fn order<'a>(clause: &Clause<'a>) -> Option<(usize, Clause<'a>)> {
    let verb = clause.tokens.iter().rposition(|token| token.is(EDIT | FIX))?;
    let (before, after) = (clause.before(verb), clause.after(verb).until(TO | MAKE));
    // The object comes first in "`test_a` should be removed", and often in Chinese and Russian.
    let is_fronted = before.has(ANY_TEST | EXPECTATION) && after.is_only(0);
    let is_told = clause.tokens[verb].is(DID) && !before.has(MAKE | MAY);
    let is_object = |object: &Clause| {
        let words = if is_fronted { TEST_PHRASE | MAKE | MAY | NOT | TO } else { TEST_PHRASE };
        // In "remove `print` from `test_a`" the test is only the place.
        let is_place = object.find(IN).is_some_and(|at| {
            !is_fronted
                && object.before(at).has(NAME)
                && !object.has(TESTS | EXPECTATION)
                && !object.before(at).has(TEST_NAME)
        });
        !is_place
            && (object.is_only(words)
                || (object.has(TESTS)
                    && object.is_only(words | UNKNOWN)
                    && object.find(UNKNOWN).map(|at| at + 1) == object.find(TESTS)))
    };
    let object = if is_fronted { before } else { after };
    // "`test_a` is correct" gives no order.
    let is_adjective = clause.tokens[verb].is(ADJECTIVE) && after.is_only(0);
    (!is_told && !is_adjective && is_object(&object)).then_some((verb, object))
}

impl Target<'_> {
    fn is_named_in(&self, clause: &Clause) -> bool {
        let is_own_name =
            |word: &str| self.test.is_some_and(|test| names::segments(test).last() == Some(word));
        match clause.named_tests() {
            Some(Scope::Named(named)) => named.iter().any(|name| self.is_called(name)),
            _ => {
                // To update a source file is not to update the tests inside it.
                let is_own = |word: &str| word.split(' ').any(is_own_name);
                let picks_tests = clause.has(TESTS) && clause.has(UNKNOWN | ONE);
                let may_mean_file = !picks_tests && (self.test.is_none() || clause.has(TESTS));
                (may_mean_file && clause.texts(FILE).any(|name| self.is_called(name)))
                    || clause.texts(NAME).any(|name| name.contains(['_', ' ']) && is_own_name(name))
                    || (clause.has(TESTS) && clause.texts(UNKNOWN).any(is_own))
            }
        }
    }

    fn is_called(&self, name: &str) -> bool {
        let (file, rest) = names::split(name);
        let is_test = |test: &str| {
            // The words may give the test's suite, and `test` may not.
            names::segments(rest)
                .last()
                .is_some_and(|own| names::segments(test).any(|segment| segment == own))
                && (names::segments(test).count() == 1 || names::covers(rest, test))
        };
        match file {
            Some(file) => {
                names::is_same_file(file, self.path)
                    && (rest.is_empty() || self.test.is_some_and(is_test))
            }
            None => {
                self.test.is_some_and(is_test)
                    || self.path.file_stem().is_some_and(|stem| stem == name)
            }
        }
    }
}
