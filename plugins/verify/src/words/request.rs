//! Whether a request is to get tests passing.

use super::Scope;
use super::sense::*;
use super::text::{self, Clause, Quoted, rest_of_list};

/// The words of an object such as "the two failing tests in `test_a.py`".
const TEST_PHRASE: Senses = ANY_TEST
    | TIER
    | FAIL
    | NOT
    | PASS
    | ALL
    | NUMBER
    | EXISTING
    | PART
    | IN
    | NAME
    | BUG
    | CODE
    | FILES
    | THEY
    | ME;

/// Which tests, if any, the user asks to have passing.
pub(crate) fn asks_to_pass(request: &str) -> Option<Scope> {
    let mut reading = Reading::default();
    for sentence in text::sentences(request, Quoted::Read, |senses| {
        senses & (ANY_TEST | FIX | EDIT | PASS | DISMISS) != 0
    }) {
        let clauses = sentence.clauses();
        for at in 0..clauses.len() {
            reading.note_failure(&clauses, at);
            if !sentence.is_quoted {
                reading.note_order(&clauses, at);
            }
        }
    }
    let Reading { asked, failing, mentioned, wants_fix, wants_failures_fixed, is_excused, .. } =
        reading;
    let implied =
        failing.clone().filter(|_| wants_fix).or(mentioned.filter(|_| wants_failures_fixed));
    match asked {
        // Which tests are left once some are excused cannot be told.
        Some(Scope::All) | None if is_excused => None,
        Some(Scope::All) if reading.means_reported => failing.or(Some(Scope::All)),
        asked => asked.or(implied),
    }
}

#[derive(Default)]
struct Reading {
    asked: Option<Scope>,
    /// The tests that are said to fail.
    failing: Option<Scope>,
    /// The tests last spoken of.
    mentioned: Option<Scope>,
    /// "Fix it", "fix the bug".
    wants_fix: bool,
    /// "Fix whatever fails".
    wants_failures_fixed: bool,
    /// "The test" is the one that was said to fail.
    means_reported: bool,
    is_excused: bool,
}

impl Reading {
    fn note_failure(&mut self, clauses: &[Clause], at: usize) {
        let clause = &clauses[at];
        let is_wanted = clauses[..=at]
            .iter()
            .rev()
            .take(2)
            .any(|near| near.has(CREATE) && !near.has(DID) && near.has(ANY_TEST));
        let has_error =
            clause.has(BUG) && clause.has(IN) && clause.has(TEST_NAME) && !clause.has(NOT);
        if clause.has(ANY_TEST)
            && (clause.tells_of_failure() || has_error)
            && !is_wanted
            && !clause.has(PROSE)
        {
            widen(&mut self.failing, scope_of(clause));
            for listed in clauses[..at].iter().rev().take_while(|listed| listed.is_only(TEST_NAME))
            {
                widen(&mut self.failing, scope_of(listed));
            }
        }
    }

    fn note_order(&mut self, clauses: &[Clause], at: usize) {
        let clause = &clauses[at];
        let is_about_failures = clause.has(ANY_TEST | FAIL)
            || (self.failing.is_some() && clause.is_only(DISMISS | THEY | FIX | NOT | ME));
        self.is_excused |= is_about_failures
            && (clause.has(DISMISS) && !clause.has(UNCHANGED | NOT) || clause.has(EXCEPT));
        let is_inquiry = clause.has(ASK) && clause.find(ASK) < clause.find(FIX | MAKE | PASS)
            || (at > 0 && !clause.has(AND | BUT) && clauses[at - 1].is_only(ASK));
        let ordered = if is_inquiry {
            None
        } else {
            self.order_to_pass(clauses, at).or_else(|| self.order_to_fix(clause))
        };
        // After a report of failure, "change the code" means to fix it.
        self.wants_fix |= !is_inquiry
            && clause.has(EDIT)
            && clause.has(CODE | BUG)
            && !clause.has(NOT | DID)
            && clause.is_only(EDIT | CODE | BUG);
        if let Some(scope) = ordered {
            self.means_reported =
                self.asked.is_none() && clause.has(ONE | THEY | ADJECTIVE) && !clause.has(ALL);
            widen(&mut self.asked, scope);
            rest_of_list(clauses, at, TEST_NAME)
                .for_each(|listed| widen(&mut self.asked, scope_of(listed)));
        }
        if clause.has(ANY_TEST) {
            self.mentioned = Some(scope_of(clause)).filter(|_| !clause.has(CREATE));
        }
    }

    /// "Make the suite green", "so that `test_a` passes", "the tests must pass".
    fn order_to_pass(&self, clauses: &[Clause], at: usize) -> Option<Scope> {
        let clause = &clauses[at];
        let state = clause.before(clause.find(PASS)?);
        let is_led = |last: &Clause| {
            last.has(MAKE)
                && !last.has(NOT | PASS)
                && last.is_only(MAKE | TEST_NAME | BUILD | COMPILES | CODE | THEY)
        };
        let is_ordered = clause.has(MAKE) || clauses[..at].last().is_some_and(is_led);
        // "Still pass" asks only that nothing be broken.
        if !is_ordered
            || state.has(NOT | STILL | NEW | CREATE)
            || clause.has(ASK)
            || (clause.has(IF) && !clause.opens_with(MAKE))
        {
            return None;
        }
        let mut scope = match clause.has(ANY_TEST) {
            true => Some(scope_of(clause)),
            false => self
                .mentioned
                .clone()
                .filter(|_| clause.is_only(MAKE | PASS | THEY | ALL | ANYTHING | TO | ME)),
        };
        if let Some(listed) =
            clauses[..at].last().filter(|last| is_led(last)).and_then(Clause::named_tests)
        {
            widen(&mut scope, listed);
        }
        scope
    }

    fn order_to_fix(&mut self, clause: &Clause) -> Option<Scope> {
        let verb = clause
            .tokens
            .iter()
            .position(|token| token.is(FIX) && (!token.is(DID) || clause.has(MAKE)))?;
        let (before, after) = (clause.before(verb), clause.after(verb));
        if before.has(NOT | DISMISS) {
            self.is_excused |= clause.has(ANY_TEST) || after.is_only(THEY | ANYTHING);
            return None;
        }
        // Chinese may put the object first.
        let object = if after.is_only(0) && before.has(ANY_TEST) { before } else { after };
        if clause.has(PROSE) {
            return None;
        }
        let is_of_tests = object.has(ANY_TEST)
            && object.tokens.iter().all(|token| {
                token.is(TEST_PHRASE | FILLER | MAKE) || Some(token.text) == qualifier(&object)
            });
        if is_of_tests && (object.has(FAIL) || !object.has(BUG)) {
            return Some(scope_of(&object));
        }
        self.wants_fix |= !object.has(UNKNOWN)
            || object.has(BUG | CODE | FAIL)
            || object.tokens.iter().all(|token| !token.text.contains(' '));
        self.wants_failures_fixed |= object.has(FAIL);
        None
    }
}

/// The word that picks out some tests, as in "the login tests".
fn qualifier<'a>(clause: &Clause<'a>) -> Option<&'a str> {
    let before = clause.before(clause.find(TESTS)?);
    let word = match before.tokens {
        [.., first, word] if first.is(FILLER | FAIL | FIX | ALL | MAKE) => word,
        [word] => word,
        _ => return None,
    };
    (word.is(UNKNOWN | TIER) && word.text.is_ascii() && !word.text.contains(' '))
        .then_some(word.text)
}

fn scope_of(clause: &Clause) -> Scope {
    clause
        .named_tests()
        .or_else(|| qualifier(clause).map(|word| Scope::Named(vec![word.to_owned()])))
        .unwrap_or(Scope::All)
}

/// Names are more exact than "the tests", so they win.
fn widen(scope: &mut Option<Scope>, more: Scope) {
    match (scope.as_mut(), more) {
        (Some(Scope::Named(named)), Scope::Named(more)) => named.extend(more),
        (Some(Scope::Named(_)), Scope::All) => {}
        (_, more) => *scope = Some(more),
    }
}
