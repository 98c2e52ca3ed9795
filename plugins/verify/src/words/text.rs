//! Cutting Markdown into sentences and clauses.

use super::Scope;
use super::sense::*;
use super::tokens::{Token, read_sentence};

/// The rules look back and ahead within a sentence, so one with more tokens is not read.
const LONGEST_SENTENCE: usize = 200;

pub(super) struct Sentence<'a> {
    pub(super) text: &'a str,
    pub(super) senses: Senses,
    /// For a list item or a table row, the senses of the heading or the line that introduces it.
    pub(super) lead: Senses,
    /// The senses of all the prose before it.
    pub(super) earlier: Senses,
    /// In a code block or a block quotation.
    pub(super) is_quoted: bool,
    tokens: Vec<Token<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Clause<'a> {
    /// The senses of the marks and conjunctions before it.
    pub(super) opener: Senses,
    pub(super) tokens: &'a [Token<'a>],
    senses: Senses,
}

/// What to do with code blocks and block quotations.
#[derive(PartialEq, Eq)]
pub(super) enum Quoted {
    Read,
    Skip,
}

/// The sentences that `is_wanted` picks by their senses and their lead.
pub(super) fn sentences(
    text: &str,
    quoted: Quoted,
    is_wanted: impl Fn(Senses) -> bool,
) -> Vec<Sentence<'_>> {
    let (mut found, mut tokens) = (Vec::new(), Vec::new());
    let (mut is_fenced, mut heading, mut earlier) = (false, 0, 0);
    for line in unwrapped_lines(text) {
        let trimmed = line.trim();
        if is_fence(trimmed) {
            is_fenced = !is_fenced;
            continue;
        }
        let item = list_item(trimmed);
        let is_quoted =
            is_fenced || trimmed.starts_with('>') || (item.is_none() && line.starts_with("    "));
        if is_quoted && quoted == Quoted::Skip {
            continue;
        }
        let (mut rest, mut senses) = (item.unwrap_or(trimmed), 0);
        let lead = if rest.starts_with("[ ]") { HEDGE } else { item.map_or(0, |_| heading) };
        rest = rest.trim_start_matches("[x]");
        while !rest.is_empty() {
            tokens.clear();
            let (text, after) = rest.split_at(read_sentence(rest, &mut tokens));
            senses = union(&tokens);
            if is_wanted(senses | lead) && tokens.len() <= LONGEST_SENTENCE {
                found.push(Sentence {
                    text: text.trim(),
                    senses,
                    lead,
                    earlier,
                    is_quoted,
                    tokens: tokens.clone(),
                });
            }
            earlier |= if is_quoted { 0 } else { senses };
            rest = after;
        }
        if item.is_none() && !is_quoted && !trimmed.is_empty() {
            heading = if trimmed.starts_with('#') || trimmed.ends_with([':', '：', '*']) {
                senses
            } else {
                0
            };
        }
    }
    found
}

fn is_fence(line: &str) -> bool {
    line.starts_with("~~~")
        || line.strip_prefix("```").is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
}

/// Lines, with those that were broken in mid-sentence joined.
fn unwrapped_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut lines = text.split_inclusive('\n');
        let mut last = lines.next()?;
        let mut length = last.len();
        for next in lines {
            let is_open = last.trim_end().ends_with(|end: char| end.is_alphabetic() || end == ',')
                && !last.trim_start().starts_with(['`', '~', '#']);
            if !is_open || !next.starts_with(char::is_lowercase) {
                break;
            }
            (last, length) = (next, length + next.len());
        }
        let line;
        (line, text) = text.split_at(length);
        Some(line)
    })
}

fn list_item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[&str] = if unnumbered.len() < line.len() {
        &[". ", ") ", "、"]
    } else {
        &["- ", "* ", "+ ", "• ", "|"]
    };
    markers.iter().find_map(|marker| unnumbered.strip_prefix(marker)).map(str::trim_start)
}

fn union(tokens: &[Token]) -> Senses {
    tokens.iter().fold(0, |senses, token| senses | token.senses)
}

impl Sentence<'_> {
    pub(super) fn has(&self, senses: Senses) -> bool {
        self.senses & senses != 0
    }

    pub(super) fn is_question(&self) -> bool {
        self.text.ends_with(['?', '？'])
    }

    pub(super) fn clauses(&self) -> Vec<Clause<'_>> {
        let (mut clauses, mut opener) = (Vec::new(), 0);
        for run in self.tokens.chunk_by(|one, next| one.is(OPENS_CLAUSE) == next.is(OPENS_CLAUSE)) {
            match union(run) {
                senses if senses & OPENS_CLAUSE != 0 => opener = senses,
                senses => clauses.push(Clause { opener, tokens: run, senses }),
            }
        }
        clauses
    }
}

impl<'a> Clause<'a> {
    pub(super) fn has(&self, senses: Senses) -> bool {
        (self.senses | self.opener) & senses != 0
    }

    pub(super) fn opens_with(&self, senses: Senses) -> bool {
        self.opener & senses != 0
    }

    /// Whether it holds nothing but these senses and filler. The rules are precise because of this:
    /// a word that they do not know may be a hedge or a limit.
    pub(super) fn is_only(&self, senses: Senses) -> bool {
        self.tokens.iter().all(|token| token.is(senses | FILLER))
    }

    pub(super) fn find(&self, senses: Senses) -> Option<usize> {
        self.tokens.iter().position(|token| token.is(senses))
    }

    pub(super) fn before(&self, at: usize) -> Self {
        self.part(&self.tokens[..at])
    }

    pub(super) fn after(&self, at: usize) -> Self {
        Self { opener: 0, ..self.part(&self.tokens[at + 1..]) }
    }

    pub(super) fn until(&self, senses: Senses) -> Self {
        self.find(senses).map_or(*self, |at| self.before(at))
    }

    fn part(&self, tokens: &'a [Token<'a>]) -> Self {
        Self { opener: self.opener, tokens, senses: union(tokens) }
    }

    pub(super) fn texts(&self, senses: Senses) -> impl Iterator<Item = &'a str> + use<'a> {
        self.tokens.iter().filter(move |token| token.is(senses)).map(|token| token.text)
    }

    /// The tests that it names. A file beside a test only says where that test is.
    pub(super) fn named_tests(&self) -> Option<Scope> {
        let is_beside_test = |at: usize| {
            self.tokens[at.saturating_sub(1)..].iter().take(3).any(|token| token.is(TESTS))
        };
        let is_test = |(at, token): &(usize, &Token)| {
            token.is(TEST_NAME) || (token.is(NAME) && !token.is(FILE) && is_beside_test(*at))
        };
        let (files, tests): (Vec<&Token>, Vec<_>) = self
            .tokens
            .iter()
            .enumerate()
            .filter(is_test)
            .map(|(_, token)| token)
            .partition(|token| token.is(FILE));
        let names = if tests.is_empty() { files } else { tests };
        (!names.is_empty())
            .then(|| Scope::Named(names.iter().map(|token| token.text.to_owned()).collect()))
    }

    /// Whether it says that something fails or does not pass.
    pub(super) fn tells_of_failure(&self) -> bool {
        match self.find(FAIL) {
            Some(at) => !self.before(at).has(NOT),
            None => self.has(NOT) && self.has(PASS | COMPILES),
        }
    }

    /// Whether it starts with the speaker's own finished act.
    pub(super) fn is_own_act(&self) -> bool {
        self.find(ANY_CHANGE).is_some_and(|at| {
            self.tokens[at].is(DID)
                && self.before(at).is_only(ME | MARK | PART)
                && !self.opens_with(NOT | IF)
        })
    }
}

/// The clauses after `clauses[at]` that only go on with its list of things.
pub(super) fn rest_of_list<'a>(
    clauses: &'a [Clause<'a>],
    at: usize,
    things: Senses,
) -> impl Iterator<Item = &'a Clause<'a>> {
    clauses[at + 1..]
        .iter()
        .take_while(move |next| next.opener & !(AND | PAUSE) == 0 && next.is_only(things))
}

/// Whether `clauses[at]` is stated as a fact of the present: no question, condition, hope or hearsay.
pub(super) fn is_asserted(sentence: &Sentence, clauses: &[Clause], at: usize) -> bool {
    const DOUBT: Senses = IF | HEDGE | PAST | OTHERS;
    let doubt = if clauses[at].has(NOW) { DOUBT & !PAST } else { DOUBT };
    let start = clauses[..=at].iter().rposition(|clause| clause.opens_with(BUT)).unwrap_or(0);
    let mut earlier = clauses[start..at].iter().skip_while(|clause| {
        clause.is_own_act() || (clauses[start].is_own_act() && clause.opens_with(LINK))
    });
    // "With `--flag`" is a condition too.
    let is_setting = |clause: &Clause| {
        clause.opener & !PAUSE == LINK
            && clause.has(NAME)
            && clause.is_only(NAME)
            && !clause.has(TEST_NAME | FILE)
    };
    let is_conditional = clauses.get(at + 1).is_some_and(|next| {
        is_setting(next)
            || (clauses[at].has(PASS)
                && next.opens_with(BUT)
                && next.has(PART | UNDO | TIER)
                && !next.has(NOT | FILE | FILES))
            || next.opens_with(IF)
            || (next.has(doubt) && next.is_only(doubt | ANY_CHANGE | ME))
            || (next.opener == LINK && next.has(OTHERS | PAST))
    });
    !sentence.is_question()
        && sentence.lead & doubt == 0
        && !clauses[at].opens_with(IF)
        && !is_conditional
        && !earlier.any(|clause| {
            clause.has(doubt)
                || is_setting(clause)
                || (clause.has(NOT) && clauses[at].opener & !PAUSE == LINK)
        })
}
