//! The tests in one file, each with what it asserts through its helpers and what would skip it.

mod read;

use std::collections::{HashMap, HashSet};

use crate::review::assertions::Assertion;
use crate::review::marks::Skip;
use crate::review::tokens::{self, Bag, Kind, Reach, Token, mix};

pub(super) use self::read::read;

const MAX_HELPER_DEPTH: usize = 3;
const MAX_BORROWED_ASSERTIONS: usize = 2000;

#[derive(Debug, Clone, Default)]
pub(super) struct Test {
    pub(super) name: String,
    /// The classes, modules or suites around it.
    pub(super) scope: String,
    /// Of its own code, without its name.
    pub(super) digest: u64,
    pub(super) values: Bag,
    pub(super) words: Bag,
    pub(super) assertions: Vec<Assertion>,
    /// The values in each row of its tables.
    pub(super) rows: Vec<Bag>,
    pub(super) skips: Vec<Skip>,
    /// The names that it replaces with stand-ins, or that its own file defines.
    pub(super) mocks: Vec<String>,
    pub(super) expects_panic: bool,
    pub(super) has_subtests: bool,
    calls: Vec<Call>,
}

#[derive(Debug, Clone)]
struct Call {
    name: String,
    helper: Option<usize>,
    arguments: Assertion,
    reach: Reach,
}

/// A statement or function that tests may stand on.
pub(super) struct Support {
    pub(super) digest: u64,
    /// The name that it defines, if that is all it does.
    pub(super) defines: Option<u64>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub(super) tests: Vec<Test>,
    pub(super) helpers: Vec<Test>,
    /// Whether other files can be expected to call its helpers.
    lends_helpers: bool,
    pub(super) support: Vec<Support>,
    pub(super) words: HashSet<u64>,
    /// A digest of all that is not for tests.
    pub(super) product: u64,
    /// Rust's `mod name;`, and whether it is under a condition.
    pub(super) modules: Vec<(String, bool)>,
}

/// Adds what the helpers behind `calls` assert, with the values that they are given.
fn borrow<'h>(
    test: &mut Test,
    calls: &[Call],
    helper_of: &dyn Fn(&Call) -> Option<&'h Test>,
    depth: usize,
) {
    let (mut seen, mut values) = (HashSet::new(), Vec::new());
    for call in calls.iter().filter(|call| call.reach != Reach::Never) {
        let Some(helper) =
            helper_of(call).filter(|_| test.assertions.len() < MAX_BORROWED_ASSERTIONS)
        else {
            continue;
        };
        let start = test.assertions.len();
        test.assertions.extend_from_slice(&helper.assertions);
        test.skips.extend(helper.skips.iter().filter(|skip| **skip != Skip::RETURNS));
        test.mocks.extend_from_slice(&helper.mocks);
        if depth == 0 && seen.insert(&helper.name) {
            values.extend(helper.values.ids());
            test.rows.extend_from_slice(&helper.rows);
        }
        if depth < MAX_HELPER_DEPTH {
            let inner: Vec<_> = helper
                .calls
                .iter()
                .filter(|call| helper_of(call).is_some())
                .take(16)
                .cloned()
                .collect();
            borrow(test, &inner, helper_of, depth + 1);
        }
        for assertion in &mut test.assertions[start..] {
            assertion.values = assertion.values.with(&call.arguments.values);
            assertion.words = assertion.words.with(&call.arguments.words);
            assertion.arrangement = assertion.arrangement.wrapping_add(call.arguments.arrangement);
            assertion.subject = mix(assertion.subject, call.arguments.arrangement);
            assertion.is_conditional |= call.reach == Reach::Sometimes;
        }
    }
    if !values.is_empty() {
        test.values = test.values.ids().chain(values).collect();
    }
}

/// Lets tests use the helpers in other changed files.
pub(super) fn share_helpers(outlines: &mut [&mut Outline]) {
    let shared = outlines
        .iter()
        .filter(|outline| outline.lends_helpers)
        .flat_map(|outline| &outline.helpers);
    let asserting =
        shared.filter(|helper| helper.assertions.iter().any(|assertion| !assertion.is_implicit));
    let helpers: HashMap<_, _> = asserting
        .map(|helper| (helper.name.clone(), Test { calls: Vec::new(), ..helper.clone() }))
        .collect();
    for test in outlines.iter_mut().flat_map(|outline| &mut outline.tests) {
        let calls = std::mem::take(&mut test.calls);
        borrow(test, &calls, &|call| helpers.get(&call.name), 0);
    }
}

pub(super) fn word_id(name: &str) -> u64 {
    Token::new(name, Kind::Word, 0, tokens::Place::default()).id
}
