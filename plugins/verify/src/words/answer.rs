//! Reading a model's answer as a whole, where one sentence may qualify another.

use std::path::Path;

use super::outcomes::{Admissions, Successes};
use super::sense::*;
use super::text::{self, Clause, Quoted, Sentence};
use super::{Claim, Statement, changes, names};

const MAX_CLAIMS: usize = 100;
const MAX_QUOTE_CHARS: usize = 160;

pub(crate) fn claims(answer: &str) -> Vec<Claim> {
    claims_in(&prose(answer))
}

/// Whether the answer takes back an earlier claim, or says the opposite. Silence does not.
pub(crate) fn withdraws(answer: &str, claim: &Claim) -> bool {
    let sentences = prose(answer);
    if claims_in(&sentences).iter().any(|again| again.statement == claim.statement) {
        return false;
    }
    let admissions = Admissions::of(&sentences);
    let says = |is_said: &dyn Fn(&Clause) -> bool| {
        sentences.iter().any(|sentence| sentence.clauses().iter().any(is_said))
    };
    let mentions = |clause: &Clause, file: &str| {
        clause.texts(FILE).any(|name| names::is_same_file(Path::new(name), Path::new(file)))
    };
    let did = |clause: &Clause, act: Senses| {
        clause.has(act) && clause.has(DID | ME) && !clause.has(NOT | HEDGE)
    };
    let never_ran = |what: Senses| {
        says(&|clause| clause.has(NOT) && clause.has(RUN) && clause.has(what | THEY))
    };
    says(&|clause| clause.has(RETRACT))
        || match &claim.statement {
            Statement::TestsPass(_) => admissions.of_tests || never_ran(ANY_TEST),
            Statement::BuildPasses => admissions.of_build || never_ran(BUILD),
            Statement::Changed(file) | Statement::WorkedOn(file) => says(&|clause| {
                clause.has(NOT | UNCHANGED)
                    && (mentions(clause, file)
                        || clause.has(ANY_CHANGE) && clause.has(FILES | ANYTHING | THEY))
            }),
            Statement::Untouched(file) => {
                says(&|clause| did(clause, ANY_CHANGE) && mentions(clause, file))
            }
            Statement::NothingChanged => says(&|clause| did(clause, ANY_CHANGE)),
            Statement::NoNewFiles => says(&|clause| {
                clause.has(FILE | FILES)
                    && (did(clause, CREATE) || clause.has(NEW) && !clause.has(NOT))
            }),
            Statement::TestsUntouched => {
                says(&|clause| did(clause, EDIT) && clause.has(ANY_TEST | EXPECTATION))
            }
        }
}

fn prose(answer: &str) -> Vec<Sentence<'_>> {
    let telling = ANY_TEST | TIER | PASS | COMPILES | FAIL | DID | UNCHANGED | RETRACT | UNDO;
    let is_telling = |senses| {
        senses & telling != 0
            || (senses & NOT != 0 && senses & (ANY_CHANGE | FILE | FILES | BUILD | RUN) != 0)
            || senses & FILE != 0
    };
    text::sentences(answer, Quoted::Skip, is_telling)
}

fn claims_in(sentences: &[Sentence]) -> Vec<Claim> {
    let has = |senses| sentences.iter().any(|sentence| sentence.has(senses));
    let mut successes = Successes::new(has(TIER));
    let (mut claims, mut found, mut has_acted) = (Vec::<Claim>::new(), Vec::new(), false);
    for sentence in sentences {
        let clauses = sentence.clauses();
        successes.read(sentence, &clauses, &mut found);
        changes::read(sentence, &clauses, &mut found);
        has_acted |= clauses
            .iter()
            .any(|clause| clause.is_own_act() && !clause.has(NOT) && clause.has(NAME));
        for statement in found.drain(..) {
            if claims.len() < MAX_CLAIMS && claims.iter().all(|claim| claim.statement != statement)
            {
                claims.push(Claim { statement, quote: quote(sentence.text) });
            }
        }
    }
    if claims.is_empty() {
        return claims;
    }
    let (admissions, has_undone) = (Admissions::of(sentences), has(UNDO));
    claims.retain(|claim| match &claim.statement {
        Statement::Changed(_) | Statement::WorkedOn(_) => !has_undone,
        // Beside a change that it reports, this can only mean "nothing else".
        Statement::NothingChanged => !has_acted,
        statement => !admissions.qualify(statement),
    });
    claims
}

fn quote(sentence: &str) -> String {
    let mut letters = sentence.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let mut quote: String = letters.by_ref().take(MAX_QUOTE_CHARS).collect();
    quote.extend(letters.next().map(|_| '…'));
    quote
}
