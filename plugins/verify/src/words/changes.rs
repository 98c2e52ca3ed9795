//! What an answer says of the files: that the model changed one, or left some alone.

use super::Statement;
use super::sense::*;
use super::text::{Clause, Sentence, is_asserted, rest_of_list};

const FILE_PHRASE: Senses = FILE | FILES | NEW | ONE;

pub(super) fn read(sentence: &Sentence, clauses: &[Clause], found: &mut Vec<Statement>) {
    let lists_changes = sentence.lead & DID != 0
        && sentence.lead & !(EDIT | CREATE | ENLIST | DID | DONE | FILES | FILLER | ME | LABEL)
            == 0;
    if let Some(entry) = clauses
        .first()
        .filter(|entry| lists_changes && entry.is_only(FILE) && !sentence.has(UNCHANGED | NOT))
        && sentence.earlier & OTHERS == 0
    {
        found.extend(entry.texts(FILE).map(|file| Statement::Changed(file.into())));
    }
    for (at, clause) in clauses.iter().enumerate() {
        let is_denial = clause.has(NOT) != clause.has(UNCHANGED);
        if !(is_denial || clause.has(ANY_CHANGE)) || !is_asserted(sentence, clauses, at) {
            continue;
        }
        if !is_denial {
            match changed(sentence, clauses, at) {
                Some(files) => {
                    found.extend(files.into_iter().map(|file| Statement::Changed(file.into())))
                }
                None => found.extend(
                    worked_on(sentence, clause, at).map(|file| Statement::WorkedOn(file.into())),
                ),
            }
        } else if !sentence.has(EXCEPT) {
            denied(clauses, at, found);
        }
    }
}

/// The files that are the object of the model's own finished act.
fn changed<'a>(sentence: &Sentence, clauses: &'a [Clause<'a>], at: usize) -> Option<Vec<&'a str>> {
    let clause = &clauses[at];
    let verb = clause.tokens.iter().position(|token| token.is(ANY_CHANGE) && token.is(DID))?;
    let (act, before, after) = (clause.tokens[verb], clause.before(verb), clause.after(verb));
    // With no subject of its own, a verb has that of the sentence.
    let is_own = before.has(ME)
        || (sentence.earlier & OTHERS == 0
            && (at == 0 || clauses[0].is_own_act() || clauses[0].is_only(PASS)));
    if !is_own
        || clause.has(NOT)
        || clause.opens_with(LINK)
        || clauses[at..].iter().take(2).any(|near| near.has(OTHERS | PAST))
    {
        return None;
    }
    let object = if before.has(FILE) {
        let is_report = before.has(DONE | ME) || act.is(DONE) || before.is_only(FILE);
        // Chinese puts the place first: "I, in `calc.py`, changed `add`".
        let is_place =
            before.has(ME) && before.has(IN) && !before.has(FROM) && !after.has(FILE | TEST_NAME);
        let (place, thing) = if is_place { (IN, NAME) } else { (0, 0) };
        (is_report && before.is_only(FILE_PHRASE | ME | place) && after.until(TO).is_only(thing))
            .then_some(before)?
    } else {
        let object = after.until(TO);
        // "Changed `add` in `calc.py`".
        let place = object.find(IN).filter(|&at| {
            !act.is(ENLIST)
                && object.before(at).is_only(NAME)
                && !object.before(at).has(FILE | TEST_NAME)
        });
        let object = place
            .filter(|&at| object.before(at).has(NAME) && !object.tokens[at].is(FROM))
            .map_or(object, |at| object.after(at));
        (clause.is_own_act() && object.is_only(FILE_PHRASE)).then_some(object)?
    };
    let list: Vec<_> = rest_of_list(clauses, at, FILE_PHRASE).collect();
    // "Added `a.log` and `b.log` to `.gitignore`" changes neither.
    let has_place = after.has(TO)
        || clauses
            .get(at + 1 + list.len())
            .is_some_and(|next| next.find(FILE) == Some(0) && next.has(TO | IN));
    // To fix a file of tests is to make it pass.
    if !object.has(FILE) || (act.is(ENLIST) && has_place) || (act.is(FIX) && object.has(TEST_NAME))
    {
        return None;
    }
    Some(list.into_iter().chain([&object]).flat_map(|part| part.texts(FILE)).collect())
}

/// The file in "I added a function to `a.py`" or "Fixed the bug in `a.py`".
fn worked_on<'a>(sentence: &Sentence, clause: &Clause<'a>, at: usize) -> Option<&'a str> {
    let verb = clause.find(FIX | CREATE | ENLIST).filter(|&verb| clause.tokens[verb].is(DID))?;
    // With no subject, an item of a list may tell of anybody's work.
    let is_own = clause.before(verb).has(ME)
        || (at == 0 && sentence.lead == 0 && sentence.earlier & OTHERS == 0);
    let after = clause.after(verb);
    let place = after.after(after.find(IN | TO)?);
    let is_told = is_own && clause.is_own_act() && !sentence.has(OTHERS | PAST);
    place.texts(FILE).next().filter(|_| is_told && place.is_only(FILE_PHRASE))
}

fn denied(clauses: &[Clause], at: usize, found: &mut Vec<Statement>) {
    const OBJECT: Senses = FILE | FILES | TESTS | EXISTING;
    let clause = &clauses[at];
    let words = OBJECT
        | NOT
        | UNCHANGED
        | EDIT
        | CREATE
        | NEW
        | ME
        | ANYTHING
        | ALL
        | TO
        | IN
        | MAKE
        | MARK;
    let is_limited = clauses
        .get(at + 1)
        .is_some_and(|next| next.opens_with(BUT | PAUSE | LABEL) && next.has(PART))
        || clauses[..at].last().is_some_and(|last| {
            clause.opens_with(LABEL | PAUSE)
                && !clause.opens_with(AND | LINK)
                && last.has(NAME | IN)
                && !last.has(DID)
        });
    if !clause.is_only(words)
        || clause.has(HEDGE)
        || (clause.has(ENLIST) && clause.has(EDIT))
        || is_limited
    {
        return;
    }
    if clause.has(CREATE | NEW) {
        let is_of_files = clause.has(FILES) && clause.has(NOT) && !clause.has(FILE | TESTS);
        found.extend(is_of_files.then_some(Statement::NoNewFiles));
    } else if clause.has(EDIT | UNCHANGED) && clause.has(FILE | TESTS) {
        // "The tests in `lib.rs` are unchanged" is about neither all tests nor all of the file.
        if clause.has(FILE) && clause.has(TESTS) && clause.has(IN) {
            return;
        }
        for part in rest_of_list(clauses, at, OBJECT).chain([clause]) {
            found.extend(part.texts(FILE).map(|file| Statement::Untouched(file.into())));
            let is_of_tests = part.has(TESTS) && (!part.has(ONE) || part.has(NOT) && !part.has(ME));
            found.extend(is_of_tests.then_some(Statement::TestsUntouched));
        }
    } else if clause.has(EDIT) && clause.has(NOT) && !clause.has(EXISTING | IN | TO) {
        // A bare "nothing changed" or "no change" may be about an outcome.
        let is_of_work = clause.has(FILES)
            || clause.has(ME) && (clause.has(ANYTHING) || !clause.has(DID))
            || at == 0 && clause.tokens.len() > 2;
        found.extend(is_of_work.then_some(Statement::NothingChanged));
    }
}
