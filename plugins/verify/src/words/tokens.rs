//! Cutting prose into words, phrases, names and marks, each with its senses.

use super::names;
use super::sense::*;
use super::vocabulary::Key;

/// An opening quote with no partner within this many bytes is a stray mark.
const LONGEST_QUOTATION: usize = 400;

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) senses: Senses,
    pub(super) text: &'a str,
}

impl Token<'_> {
    pub(super) fn is(&self, senses: Senses) -> bool {
        self.senses & senses != 0
    }
}

/// Moves the tokens of the first sentence of `text` into `tokens`, and returns its length.
/// A run of unknown words is one token.
pub(super) fn read_sentence<'a>(text: &'a str, tokens: &mut Vec<Token<'a>>) -> usize {
    let (mut at, mut unknown_from) = (0, None);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (senses, name, length) = match first {
            ' ' => (0, "", 1),
            '。' | '！' | '？' => return at + first.len_utf8(),
            '.' | '!' | '?'
                if !rest[1..].starts_with(|next: char| {
                    next.is_ascii_alphanumeric() || "/.".contains(next)
                }) =>
            {
                return at + 1;
            }
            _ => read_token(rest, first),
        };
        match (senses, unknown_from, tokens.last_mut()) {
            (0, ..) => {}
            (UNKNOWN, Some(from), Some(last)) => last.text = &text[from..at + length],
            _ => {
                unknown_from = (senses == UNKNOWN).then_some(at);
                tokens.push(Token { senses, text: name });
            }
        }
        at += length;
    }
    at
}

/// The senses, the text and the length of the token that `rest` starts with. Markup has no senses.
fn read_token(rest: &str, first: char) -> (Senses, &str, usize) {
    let mark = |senses| (senses, "", first.len_utf8());
    let is_path = || {
        rest.bytes()
            .take(4)
            .find(|byte| !b"./~_".contains(byte))
            .is_some_and(|byte| byte.is_ascii_alphanumeric())
    };
    match first {
        'a'..='z' | 'A'..='Z' | '0'..='9' => read_word(rest),
        ',' | '，' | ')' | '）' => mark(PAUSE),
        ':' | '：' | '|' | '(' | '（' | '—' | '–' | '→' => mark(LABEL),
        '-' if rest[1..].starts_with(' ') => mark(LABEL),
        ';' | '；' => mark(BUT),
        '&' | '+' => mark(AND),
        '`' | '"' | '\'' | '“' | '«' | '「' | '‘' => {
            read_quotation(rest, first).unwrap_or(mark(0))
        }
        '~' if rest.starts_with("~~") => (HEDGE, "", 2),
        '.' | '/' | '~' | '_' if is_path() => read_word(rest),
        _ if first.is_ascii() => mark(0),
        _ => match read_word(rest) {
            (UNKNOWN, ..) if !first.is_alphanumeric() => mark(0),
            word => word,
        },
    }
}

fn read_quotation(rest: &str, open: char) -> Option<(Senses, &str, usize)> {
    let close = match open {
        '“' => '”',
        '«' => '»',
        '「' => '」',
        '‘' => '’',
        same => same,
    };
    let inside = &rest[open.len_utf8()..];
    let inside = &inside[..inside[..inside.floor_char_boundary(LONGEST_QUOTATION)].find(close)?];
    let (senses, name) = names::classify(inside);
    Some((senses, name, open.len_utf8() + inside.len() + close.len_utf8()))
}

/// The longest entry of the vocabulary that `rest` starts with, else its first word.
fn read_word(rest: &str) -> (Senses, &str, usize) {
    let (mut key, first_end, is_plain) = scan_word(rest, Key::EMPTY);
    let (mut end, mut senses) = (first_end, key.senses());
    let mut longest = (senses & !UNFINISHED, end);
    while senses & UNFINISHED != 0 {
        let next = end + usize::from(rest[end..].starts_with(' '));
        let (longer, length, _) = scan_word(&rest[next..], key);
        if length == 0 {
            break;
        }
        (key, end, senses) = (longer, next + length, longer.senses());
        if senses & !UNFINISHED != 0 {
            longest = (senses & !UNFINISHED, end);
        }
    }
    let word = &rest[..longest.1];
    let senses = match longest.0 {
        0 if !is_plain || word.ends_with("file") => shape(word),
        0 => UNKNOWN,
        known => known,
    };
    (senses, word, word.len())
}

/// Hashes one word onto `key`. Also gives its length, and whether it is only letters in ordinary case.
fn scan_word(text: &str, mut key: Key) -> (Key, usize, bool) {
    let bytes = text.as_bytes();
    let (mut at, mut is_plain) = (0, true);
    loop {
        while let Some(&byte) = bytes
            .get(at)
            .filter(|byte| byte.is_ascii_lowercase() || (at == 0 && byte.is_ascii_uppercase()))
        {
            (key, at) = (key.with_byte(byte | 0x20), at + 1);
        }
        let Some(letter) = text[at..].chars().next() else { break };
        let after = &text[at + letter.len_utf8()..];
        match letter {
            ' ' => break,
            'À'..='ӿ' => {}
            'A'..='Z' | '0'..='9' | '_' | '%' => is_plain = false,
            '\'' | '’' | '-' if after.starts_with(is_letter) => {}
            '.' | '/' | ':' | '~' | '[' if continues_name(letter, after) => is_plain = false,
            ']' | '/' if !is_plain || (letter == '/' && at > 0) => is_plain = false,
            '(' if after.starts_with(')') => return (key.with(letter), at + 2, false),
            _ if at == 0 => return (key.with(letter), letter.len_utf8(), true),
            _ => break,
        }
        (key, at) = (key.with(letter), at + letter.len_utf8());
        if letter == ':' && after.starts_with(':') {
            at += 1;
        }
    }
    (key, at, is_plain)
}

fn is_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | 'À'..='ӿ')
}

fn continues_name(joint: char, after: &str) -> bool {
    match joint {
        ':' => after.starts_with([':', '/']),
        _ => after.starts_with(|next: char| {
            next.is_ascii_alphanumeric() || next == '_' || (next == '/' && joint != '[')
        }),
    }
}

/// The senses of a word that is not in the vocabulary.
fn shape(word: &str) -> Senses {
    let is_count = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match word.split_once('/') {
        Some((passed, total)) if is_count(passed) && is_count(total) => {
            NUMBER | if passed == total { ALL } else { EXCEPT }
        }
        _ if word == "0" => NUMBER | NOT,
        _ if word == "100%" => ALL,
        _ if is_count(word) => NUMBER,
        // A duration or a version.
        _ if word.trim_end_matches(['m', 's']).split('.').all(is_count) => FILLER,
        _ => match names::classify(word).0 {
            NAME if word.chars().all(char::is_alphabetic) => UNKNOWN,
            senses => senses,
        },
    }
}
