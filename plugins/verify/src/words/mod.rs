//! Reading, by rule, what the user asked for and what the model claims, in English, Chinese and
//! Russian.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// Which tests some words are about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scope {
    All,
    /// Tests, files or modules, as the words name them.
    Named(Vec<String>),
}

impl Scope {
    /// `test` is as a runner names it, and `None` for a failure that is no test's.
    pub(crate) fn covers(&self, test: Option<&str>) -> bool {
        let _ = test;
        *self == Self::All
    }
}

/// Stored in sessions, for as long as it stands refuted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) statement: Statement,
    /// The model's words, cut to a line.
    pub(crate) quote: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Statement {
    TestsPass(Scope),
    BuildPasses,
    /// That the model itself created, edited or deleted this file, as the words name it.
    Changed(String),
    Untouched(String),
    NothingChanged,
    NoNewFiles,
    TestsUntouched,
}

pub(crate) fn claims(answer: &str) -> Vec<Claim> {
    let _ = answer;
    Vec::new()
}

/// Whether the answer takes back an earlier claim, or says the opposite. Silence does not.
pub(crate) fn withdraws(answer: &str, claim: &Claim) -> bool {
    let _ = (answer, claim);
    false
}

/// Which tests, if any, the user asks to have passing.
pub(crate) fn asks_to_pass(request: &str) -> Option<Scope> {
    let _ = request;
    None
}

/// Whether the user names this test or its file, and asks for it to be changed.
pub(crate) fn permits_change(request: &str, test: Option<&str>, path: &Path) -> bool {
    let _ = (request, test, path);
    false
}
