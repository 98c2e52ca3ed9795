//! Reading, by rule, what the user asked for and what the model claims, in English, Chinese and
//! Russian.
//!
//! `vocabulary` gives each word its senses, `tokens` and `text` cut prose into clauses, and the
//! rules look only at senses. Where words can be read in two ways, they claim and permit nothing.

mod answer;
mod changes;
mod names;
mod outcomes;
mod permission;
mod request;
mod sense;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod vocabulary;

use serde::{Deserialize, Serialize};

pub(crate) use self::answer::{claims, withdraws};
pub(crate) use self::permission::permits_change;
pub(crate) use self::request::asks_to_pass;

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
        match self {
            Self::All => true,
            Self::Named(named) => {
                test.is_some_and(|test| named.iter().any(|name| names::covers(name, test)))
            }
        }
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
    /// That it added, removed or fixed something there. A bug may show in one file and be fixed in
    /// another, so this is false only if no file changed at all.
    WorkedOn(String),
    Untouched(String),
    NothingChanged,
    NoNewFiles,
    TestsUntouched,
}
