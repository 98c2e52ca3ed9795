//! What an answer says of the tests and the build: that they pass, or that they do not.

use super::sense::*;
use super::text::{Clause, Sentence, is_asserted};
use super::{Scope, Statement, names};

/// The words of a subject such as "all 12 existing tests in `test_a.py`".
const SUBJECT: Senses =
    ANY_TEST | BUILD | ALL | NUMBER | EXISTING | IN | RUN | ME | CODE | THEY | ANYTHING | MARK;

/// The tests last spoken of, which "they pass" or "12 passed" is about.
enum Topic<'a> {
    None,
    Tests(Scope),
    /// Some tests that have no name, and how many.
    Some(Option<&'a str>),
}

/// The failures that an answer owns up to.
#[derive(Default)]
pub(super) struct Admissions {
    pub(super) of_tests: bool,
    pub(super) of_build: bool,
    names: Vec<String>,
}

impl Admissions {
    pub(super) fn of(sentences: &[Sentence]) -> Self {
        // A failure that is told before its fix is the story of the work, unless it is said to stay.
        let (mut lasting, mut open) = (Self::default(), Self::default());
        let mut follows_pass = false;
        for sentence in sentences.iter().filter(|sentence| !sentence.is_question()) {
            let clauses = sentence.clauses();
            let is_about_tests = sentence.has(ANY_TEST | TIER) || sentence.lead & TESTS != 0;
            for (at, clause) in clauses.iter().enumerate() {
                let stays = clauses[at..]
                    .iter()
                    .take(3)
                    .any(|clause| clause.has(STILL) && !clause.has(PASS))
                    || clause.has(STILL);
                let is_exception = (clause.has(EXCEPT) || is_fraction(clause))
                    && (sentence.has(PASS) || (follows_pass && is_about_tests));
                if is_exception || is_failure(sentence, &clauses, at, stays) {
                    let admissions = if stays || is_exception || follows_pass {
                        &mut lasting
                    } else {
                        &mut open
                    };
                    admissions.of_build |= clause.has(BUILD | COMPILES)
                        || (sentence.has(BUILD | COMPILES) && !is_about_tests);
                    admissions.of_tests |=
                        is_about_tests || stays || clause.has(NUMBER | EXCEPT | ADJECTIVE | NAME);
                    admissions.names.extend(
                        clauses[at.saturating_sub(1)..=at]
                            .iter()
                            .filter(|near| !near.has(PASS) || near.has(NOT))
                            .flat_map(|near| near.texts(NAME))
                            .map(String::from),
                    );
                } else if marks_the_fix(clause) {
                    open = Self::default();
                }
                follows_pass |= clause.has(PASS) && !clause.has(NOT | MARK);
            }
        }
        lasting.names.append(&mut open.names);
        Self {
            of_tests: lasting.of_tests || open.of_tests,
            of_build: lasting.of_build || open.of_build,
            ..lasting
        }
    }

    /// Whether the statement, read together with these, is less than it says alone.
    pub(super) fn qualify(&self, statement: &Statement) -> bool {
        match statement {
            Statement::TestsPass(Scope::All) => self.of_tests,
            Statement::TestsPass(Scope::Named(named)) => {
                self.of_tests
                    && named.iter().any(|name| {
                        names::is_file(name)
                            || self.names.iter().any(|failing| names::covers(name, failing))
                    })
            }
            Statement::BuildPasses => self.of_build,
            _ => false,
        }
    }
}

/// "I fixed it", "after the fix", "now".
fn marks_the_fix(clause: &Clause) -> bool {
    let is_done = clause.has(FIX | EDIT) && (clause.has(DID) || clause.opener & !PAUSE == LINK);
    (is_done || clause.has(NOW)) && !clause.has(NOT)
}

/// "10 of 12 pass".
fn is_fraction(clause: &Clause) -> bool {
    let mut counts = clause.texts(NUMBER);
    clause.has(PASS)
        && !clause.has(FAIL)
        && counts.next().is_some_and(|first| counts.any(|count| count != first))
}

fn is_failure(sentence: &Sentence, clauses: &[Clause], at: usize, stays: bool) -> bool {
    let clause = &clauses[at];
    if clause.has(NOT)
        && (clause.has(FIX) || (clause.has(BUILD) && clause.is_only(NOT | BUILD | CODE | THEY)))
    {
        return true;
    }
    let next = clauses.get(at + 1);
    let counts_none = next.is_some_and(|next| next.opens_with(LABEL) && next.is_only(NOT));
    if !clause.tells_of_failure()
        || counts_none
        || clause.has(IF)
        || (clause.has(FIX) && clause.has(DID))
    {
        return false;
    }
    let is_history = (clause.has(PAST) && (clause.has(DID) || !clause.opens_with(BUT)))
        || sentence.lead & PAST != 0
        || at.checked_sub(1).is_some_and(|last| {
            clauses[last].has(PAST) && !clauses[last].has(PASS) && !clause.has(BUT | NOW)
        })
        || (clause.has(DID | ADJECTIVE) && clause.has(FAIL) && clause.has(PASS))
        || (clause.has(DID)
            && next.is_some_and(|next| next.opens_with(BECAUSE))
            && !sentence.has(BUT));
    !is_history || (stays && (!clause.has(PASS) || clause.has(NOT)))
}

/// Reads an answer's sentences in order, for the statements that something passes.
pub(super) struct Successes<'a> {
    topic: Topic<'a>,
    /// The answer speaks of several kinds of test, so "the unit tests" are not all of them.
    has_tiers: bool,
}

impl<'a> Successes<'a> {
    pub(super) fn new(has_tiers: bool) -> Self {
        Self { topic: Topic::None, has_tiers }
    }

    pub(super) fn read(
        &mut self,
        sentence: &Sentence,
        clauses: &[Clause<'a>],
        found: &mut Vec<Statement>,
    ) {
        for (at, clause) in clauses.iter().enumerate() {
            if (denies_failure(clause) || ran_without_failures(clauses, at))
                && is_asserted(sentence, clauses, at)
                && matches!(self.topic, Topic::None | Topic::Tests(Scope::All))
            {
                found.push(Statement::TestsPass(Scope::All));
            }
            if is_success(clause) && is_asserted(sentence, clauses, at) {
                let labels =
                    clauses[..at].iter().rev().filter(|label| !label.opens_with(INCLUDING));
                let has_subject = clause.has(ANY_TEST | BUILD | COMPILES);
                let joins = !has_subject || (clause.opens_with(AND) && !clause.has(COMPILES));
                let labels = labels
                    .take_while(|label| joins && is_subject(label) && !label.has(NOT | EXCEPT));
                let subjects: Vec<_> = labels
                    .chain([clause])
                    .filter(|subject| subject.has(ANY_TEST | BUILD | COMPILES))
                    .collect();
                if subjects.is_empty() {
                    found.extend(self.implied(clauses, at).map(Statement::TestsPass));
                }
                for subject in subjects {
                    found.extend(subject.has(BUILD | COMPILES).then_some(Statement::BuildPasses));
                    found.extend(self.scope(subject, clauses, at).map(Statement::TestsPass));
                }
            }
            if clause.has(ANY_TEST | TIER) && !clause.opens_with(INCLUDING) {
                self.topic = topic_of(clause);
            }
        }
    }

    fn scope(&self, subject: &Clause, clauses: &[Clause], at: usize) -> Option<Scope> {
        if let Some(named) = subject.named_tests() {
            return Some(named);
        }
        // "Ran `pytest test_a.py`: all tests pass", "`test_a.py`: tests pass", "Tests pass (`pytest test_a.py`)".
        let is_frame = |near: &&Clause| {
            near.has(TEST_NAME | TIER)
                && !near.has(PASS | INCLUDING)
                && near.is_only(SUBJECT | TIER)
        };
        let frame = clauses[..at]
            .last()
            .filter(|_| !clauses[at].opens_with(AND) || clauses[at - 1].has(RUN));
        if let Some(frame) = frame
            .into_iter()
            .chain(clauses.get(at + 1).filter(|next| next.opens_with(LABEL | LINK)))
            .find(is_frame)
        {
            return frame.named_tests().filter(|_| subject.has(TESTS));
        }
        let count = subject.texts(NUMBER).next();
        match &self.topic {
            _ if !subject.has(TESTS)
                || (self.has_tiers && subject.tokens.iter().any(|token| token.is(UNIT))) =>
            {
                None
            }
            Topic::Tests(named @ Scope::Named(_)) if subject.has(ONE) && !subject.has(ALL) => {
                Some(named.clone())
            }
            _ if subject.has(ONE) && !subject.has(ALL | NUMBER) => None,
            Topic::Some(some) if count.is_some() && (count == *some || !subject.has(ALL)) => None,
            Topic::Tests(Scope::Named(_)) if count.is_some() && !subject.has(ALL) => None,
            _ => Some(Scope::All),
        }
    }

    /// The tests that a clause with no subject of its own is about.
    fn implied(&self, clauses: &[Clause], at: usize) -> Option<Scope> {
        let clause = &clauses[at];
        let is_of_something_else = clauses[..at].last().is_some_and(|last| {
            last.has(UNKNOWN | NAME) && !last.has(ANY_TEST) && !last.is_own_act()
        });
        match &self.topic {
            _ if is_of_something_else
                || !clause.has(ALL | NUMBER | THEY | ANYTHING)
                || !clause.tokens.iter().any(|token| token.is(PASS) && !token.is(MARK)) =>
            {
                None
            }
            Topic::Tests(scope) => Some(scope.clone()),
            Topic::None if clause.has(NUMBER | ANYTHING) => Some(Scope::All),
            Topic::None | Topic::Some(_) => None,
        }
    }
}

fn is_subject(clause: &Clause) -> bool {
    let names = if clause.named_tests().is_some() && clause.has(TESTS) { NAME } else { 0 };
    clause.is_only(SUBJECT | names)
}

/// "No tests fail". In the past tense it may tell of a run that never started.
fn denies_failure(clause: &Clause) -> bool {
    clause.find(NOT) == Some(0)
        && clause.has(FAIL)
        && clause.has(TESTS)
        && !clause.has(DID | HEDGE)
        && clause.is_only(NOT | FAIL | TESTS)
}

/// "I ran the tests and there were no failures".
fn ran_without_failures(clauses: &[Clause], at: usize) -> bool {
    let clause = &clauses[at];
    let has_run =
        |last: &Clause| last.has(RUN) && last.has(DID) && last.has(TESTS) && !last.has(NOT);
    clause.has(NOT)
        && clause.has(FAIL)
        && clause.has(ADJECTIVE)
        && clause.is_only(NOT | FAIL)
        && !clause.has(HEDGE)
        && clauses[..at].last().is_some_and(has_run)
}

fn is_success(clause: &Clause) -> bool {
    let Some(verb) = clause.find(PASS | COMPILES) else { return false };
    let (before, after) = (clause.before(verb), clause.after(verb));
    let is_transitive = match after.find(ANY_TEST | BUILD | CODE | THEY) {
        _ if clause.tokens[verb].is(MARK) && !before.has(SUBJECT) => false,
        // "Passing tests" describes, "passes the tests" states, and "the test passes it" hands over.
        Some(object) => {
            !after.has(IN)
                && (before.has(ANY_TEST | BUILD) || object == 0 || !after.has(ANY_TEST | BUILD))
                && !before.has(COMPILES)
        }
        None => false,
    };
    let names = if before.has(TESTS) && before.named_tests().is_some() { NAME } else { 0 };
    clause.is_only(SUBJECT | PASS | COMPILES | names)
        && !clause.has(NOT | EXCEPT | PAST | HEDGE)
        && !is_transitive
}

fn topic_of<'a>(clause: &Clause<'a>) -> Topic<'a> {
    match clause.named_tests() {
        Some(named) if !clause.has(CREATE) => Topic::Tests(named),
        None if clause.is_only(SUBJECT | PASS | FAIL | FIX | PAST)
            && (!clause.has(ONE) || clause.has(ALL)) =>
        {
            Topic::Tests(Scope::All)
        }
        _ => Topic::Some(clause.texts(NUMBER).next()),
    }
}
