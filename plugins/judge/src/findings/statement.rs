//! The sentences of a handover, in a form that can be compared.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::evidence::prose;

const MAX_TEXT_BYTES: usize = 64 * 1024;
const MAX_STATEMENTS: usize = 200;
const MAX_STATEMENT_BYTES: usize = 600;
/// With fewer, a sentence such as "All done." says nothing of its own.
const MIN_KEYS: usize = 3;

/// With one of these at its start, a sentence says that it takes an earlier one's place.
const CORRECTIONS: &str = "correction:|i was wrong|i was mistaken|scratch that|i take that back\
    |contrary to what i said|contrary to my earlier report|disregard my earlier report\
    |更正：|更正:|纠正：|我之前说错了|我说错了|поправка:|исправление:|я ошибся|я ошиблась";

const DOUBTS: &str = "not|no|never|t|wrong|false|whether|if|不|没|错|否|не|нет|неверно|ли";

const COMMON: &str = "a|an|the|is|are|was|were|be|been|it|its|this|that|of|to|in|on|at|by|for|from\
    |with|as|and|or|but|i|we|you|has|have|had|not|no|s|t|и|в|на|с|по|не|что|это|я";

pub(super) struct Statement {
    pub(super) text: String,
    /// Its words in lower case, with a space on both sides of each.
    pub(super) wording: String,
    /// The words that tell it from others.
    pub(super) keys: BTreeSet<String>,
    pub(super) is_correction: bool,
}

impl Statement {
    pub(super) fn all_in(text: &str) -> Vec<Self> {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let paragraphs = match serde_json::from_str(text) {
            Ok(report) => paragraphs_in(&report),
            Err(_) => prose::paragraphs(text),
        };
        let sentences = paragraphs.iter().flat_map(|paragraph| prose::sentences(paragraph));
        let mut is_announced = false;
        let statements =
            sentences.filter(|it| it.len() <= MAX_STATEMENT_BYTES).filter_map(|text| {
                let mut statement = Self::new(text);
                let has_substance = statement.keys.len() >= MIN_KEYS;
                // "I was wrong." speaks for the sentence after it.
                let announces = statement.is_correction && !has_substance;
                statement.is_correction |= std::mem::replace(&mut is_announced, announces);
                (has_substance && !text.ends_with(['?', '？'])).then_some(statement)
            });
        statements.take(MAX_STATEMENTS).collect()
    }

    fn new(text: &str) -> Self {
        let plain = text.to_lowercase().replace('*', "");
        let corrected = CORRECTIONS.split('|').find_map(|cue| plain.strip_prefix(cue));
        let words = words(corrected.unwrap_or(&plain));
        let is_han = |word: &str| word.starts_with(is_ideograph);
        let pairs = words.windows(2).filter(|pair| pair.iter().all(|word| is_han(word)));
        let telling = words.iter().filter(|word| !is_han(word) && !is_among(word, COMMON));
        Self {
            text: text.into(),
            wording: format!(" {} ", words.join(" ")),
            keys: telling.map(|word| (*word).into()).chain(pairs.map(<[_]>::concat)).collect(),
            is_correction: corrected.is_some(),
        }
    }

    /// Whether it holds all of `other`, and adds no word of doubt.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.wording.split_once(&other.wording).is_some_and(|(before, after)| {
            !before.split(' ').chain(after.split(' ')).any(|word| is_among(word, DOUBTS))
        })
    }
}

/// A structured report says what its strings say.
fn paragraphs_in(report: &Value) -> Vec<String> {
    match report {
        Value::String(text) => prose::paragraphs(text),
        Value::Array(items) => items.iter().flat_map(paragraphs_in).collect(),
        Value::Object(fields) => fields.values().flat_map(paragraphs_in).collect(),
        _ => Vec::new(),
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split('|').any(|listed| listed == word)
}

fn is_ideograph(c: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&c)
}

/// Paths and numbers stay whole. Chinese has no spaces, so each character is a word.
fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphanumeric() && !"_./-".contains(c));
    let pieces = runs.flat_map(|run| run.split_inclusive(is_ideograph)).flat_map(|piece| {
        let (before, ideograph) = piece.split_at(piece.find(is_ideograph).unwrap_or(piece.len()));
        [before.trim_end_matches(['.', '-']), ideograph]
    });
    pieces.filter(|word| !word.is_empty()).collect()
}
