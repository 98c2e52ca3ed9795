//! Source without its comments and layout: the form in which all languages are compared.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::files::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Number,
    /// A string, without its quotes.
    Text,
    Mark,
    /// The end of a statement.
    End,
}

/// Whether a failure at some place would fail the test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    #[default]
    Always,
    Sometimes,
    Never,
}

/// What the syntax tree says about a token's surroundings.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) reach: Reach,
    /// The tokens of the innermost `if` condition, and the reach of that `if`.
    pub(super) guard: Option<(u32, u32, Reach)>,
    pub(super) in_closure: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    /// Equal for tokens that differ only in spelling, such as `'a'` and `"a"`, or `1_000` and `1000`.
    pub(super) id: u64,
    pub(super) line: usize,
    /// For an opening bracket, how far on its partner is.
    pub(super) span: usize,
    pub(super) place: Place,
}

impl<'a> Token<'a> {
    pub(super) fn new(source: &'a str, kind: Kind, line: usize, place: Place) -> Self {
        let text = if kind == Kind::Text { unquoted(source) } else { source };
        let mut token = Self { text, kind, id: 0, line, span: 0, place };
        let spelling = text.bytes().filter(|byte| !matches!(byte, b'\\' | b'\r'));
        let fnv = || {
            spelling.fold(0xcbf2_9ce4_8422_2325 ^ kind as u64, |id, byte| {
                (id ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
            })
        };
        token.id = token.number().map_or_else(fnv, f64::to_bits);
        token
    }

    /// The text, unless this is a string, whose contents are no code.
    pub(super) fn code(&self) -> &'a str {
        if self.kind == Kind::Text { "\"" } else { self.text }
    }

    pub(super) fn number(&self) -> Option<f64> {
        (self.kind == Kind::Number)
            .then(|| self.text.replace('_', "").split(['i', 'u', 'f']).next()?.parse().ok())?
    }

    pub(super) fn is_value(&self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Text) || self.boolean().is_some() || self.is_null()
    }

    pub(super) fn boolean(&self) -> Option<bool> {
        match self.code() {
            "true" | "True" => Some(true),
            "false" | "False" => Some(false),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.code(), "None" | "null" | "nil" | "undefined" | "nullptr")
    }

    /// Whether formatters leave it alone.
    pub(super) fn is_significant(&self) -> bool {
        self.kind != Kind::End && !matches!(self.code(), "," | "(" | ")" | "{" | "}")
    }
}

fn unquoted(source: &str) -> &str {
    let Some(open) = source.find(['"', '\'', '`']).filter(|_| !source.starts_with('/')) else {
        return source;
    };
    let quoted = source[open..].trim_end_matches('#');
    let quotes = if quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"))
    {
        3
    } else {
        1
    };
    quoted.get(quotes..quoted.len().saturating_sub(quotes)).unwrap_or_default()
}

pub(super) fn kind_of(text: &str) -> Kind {
    match text.chars().next() {
        Some(';') => Kind::End,
        Some(first) if first.is_ascii_digit() => Kind::Number,
        Some(first) if is_word_part(first) => Kind::Word,
        _ => Kind::Mark,
    }
}

pub(super) fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Reads any text, well-formed or not. A line break outside round and square brackets ends a statement.
pub(super) fn lex(source: &str, language: Language) -> Vec<Token<'_>> {
    let has_hash_comments = matches!(language, Language::Python | Language::Hashed);
    let (mut tokens, mut brackets) = (Vec::<Token>::new(), Vec::new());
    let (mut rest, mut line) = (source, 1);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let to_line_end = || rest.find('\n').unwrap_or(rest.len());
        let (length, kind) = match first {
            '\n' => {
                let goes_on = matches!(brackets.last(), Some('(' | '['))
                    || rest[1..].trim_start_matches([' ', '\t']).starts_with('.');
                (
                    1,
                    (!goes_on && tokens.last().is_some_and(|last| last.kind != Kind::End))
                        .then_some(Kind::End),
                )
            }
            _ if first.is_whitespace() => (first.len_utf8(), None),
            '#' if has_hash_comments => (to_line_end(), None),
            '/' if !has_hash_comments && rest.starts_with("//") => (to_line_end(), None),
            '/' if !has_hash_comments && rest.starts_with("/*") => (through("*/", 2), None),
            '"' | '\'' if rest.starts_with("\"\"\"") || rest.starts_with("'''") => {
                (through(&rest[..3], 3), Some(Kind::Text))
            }
            'r' if language == Language::Rust && rest.starts_with("r#\"") => {
                (through("\"#", 3), Some(Kind::Text))
            }
            '\'' if language == Language::Rust
                && rest.chars().nth(2) != Some('\'')
                && !rest.starts_with("'\\") =>
            {
                (1, Some(Kind::Mark))
            }
            '"' | '\'' | '`' => {
                (string_length(rest, first == '`' || language == Language::Rust), Some(Kind::Text))
            }
            '0'..='9' => (number_length(rest), Some(Kind::Number)),
            _ if is_word_part(first) => {
                (rest.find(|c| !is_word_part(c)).unwrap_or(rest.len()), Some(Kind::Word))
            }
            ';' => (1, Some(Kind::End)),
            '=' | '!' | '<' | '>' | '&' | '|' | ':' | '-' => {
                let long =
                    ["===", "!==", "==", "!=", "<=", ">=", "&&", "||", "::", ":=", "=>", "->"]
                        .iter()
                        .find(|mark| rest.starts_with(**mark));
                (long.map_or(1, |mark| mark.len()), Some(Kind::Mark))
            }
            _ => (first.len_utf8(), Some(Kind::Mark)),
        };
        match first {
            '(' | '[' | '{' => brackets.push(first),
            ')' | ']' | '}' => drop(brackets.pop()),
            _ => {}
        }
        let (text, after) = rest.split_at(length);
        tokens.extend(kind.map(|kind| Token::new(text, kind, line, Place::default())));
        line += text.bytes().filter(|byte| *byte == b'\n').count();
        rest = after;
    }
    pair_brackets(&mut tokens);
    tokens
}

fn string_length(text: &str, spans_lines: bool) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\\' => at += 2,
            b'\n' if !spans_lines => return at,
            _ if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        b'-' => bytes[at - 1] == b'e',
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (1..bytes.len()).find(|at| !belongs(*at)).unwrap_or(bytes.len())
}

pub(super) fn pair_brackets(tokens: &mut [Token]) {
    let mut open = Vec::new();
    for at in 0..tokens.len() {
        match tokens[at].code() {
            "(" | "[" | "{" => open.push(at),
            ")" | "]" | "}" => {
                if let Some(start) = open.pop() {
                    tokens[start].span = at - start;
                }
            }
            _ => {}
        }
    }
}

/// The code at a position, and nothing past either end.
pub(super) fn code_at<'a>(tokens: &[Token<'a>], at: usize) -> &'a str {
    tokens.get(at).map_or("", Token::code)
}

pub(super) fn code_before<'a>(tokens: &[Token<'a>], at: usize) -> &'a str {
    code_at(tokens, at.wrapping_sub(1))
}

/// Whether the tokens begin as a pattern such as `sys|os . exit ( _ )` does, where `_` is any token.
pub(super) fn starts(tokens: &[Token], pattern: &str) -> bool {
    let mut tokens = tokens.iter();
    let fits = |part: &[u8], token: &Token| {
        part == b"_"
            || part.split(|byte| *byte == b'|').any(|choice| choice == token.code().as_bytes())
    };
    pattern
        .as_bytes()
        .split(|byte| *byte == b' ')
        .all(|part| tokens.next().is_some_and(|token| fits(part, token)))
}

pub(super) fn has(tokens: &[Token], pattern: &str) -> bool {
    (0..tokens.len()).any(|at| starts(&tokens[at..], pattern))
}

/// The positions that lie outside all brackets, and those of the outermost opening ones.
pub(super) fn outermost<'t>(tokens: &'t [Token]) -> impl Iterator<Item = usize> + 't {
    std::iter::successors(Some(0), |at| Some(at + tokens.get(*at)?.span + 1))
        .take_while(|at| *at < tokens.len())
}

/// What the bracket at `at` encloses.
pub(super) fn inside<'t, 'a>(tokens: &'t [Token<'a>], at: usize) -> &'t [Token<'a>] {
    tokens.get(at).and_then(|open| tokens.get(at + 1..at + open.span)).unwrap_or_default()
}

/// The parts between outermost separators, without empty ones.
pub(super) fn split<'t, 'a>(tokens: &'t [Token<'a>], separators: &[&str]) -> Vec<&'t [Token<'a>]> {
    let ends = outermost(tokens)
        .filter(|at| separators.contains(&tokens[*at].code()))
        .chain([tokens.len()]);
    let mut start = 0;
    let parts = ends.map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end]);
    parts.filter(|part| part.iter().any(|token| token.kind != Kind::End)).collect()
}

/// Up to the end of the statement or the enclosing bracket.
pub(super) fn statement<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    const MAX_PARTS: usize = 256;
    let is_end =
        |at: &usize| tokens[*at].kind == Kind::End || matches!(tokens[*at].code(), ")" | "]" | "}");
    let end = outermost(tokens).enumerate().find(|(count, at)| *count == MAX_PARTS || is_end(at));
    &tokens[..end.map_or(tokens.len(), |(_, at)| at)]
}

pub(super) fn unwrapped<'t, 'a>(mut tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    while code_at(tokens, 0) == "("
        && code_at(tokens, tokens.len() - 1) == ")"
        && [0, tokens.len() - 1].contains(&tokens[0].span)
        && is_one_group(tokens)
    {
        tokens = &tokens[1..tokens.len() - 1];
    }
    tokens
}

/// Brackets are not yet paired while a tree is being read.
fn is_one_group(tokens: &[Token]) -> bool {
    tokens[0].span > 0 || !tokens[1..].iter().any(|token| token.code() == "(")
}

/// The value of a condition that has only one.
pub(super) fn constant(condition: &[Token]) -> Option<bool> {
    match unwrapped(condition) {
        [only] => only
            .boolean()
            .or(only.number().map(|number| number != 0.0))
            .or(only.is_null().then_some(false)),
        [not, value] if matches!(not.code(), "!" | "not") => value.boolean().map(|value| !value),
        [a, sign, b] if a.is_value() && b.is_value() && matches!(sign.code(), "==" | "===") => {
            Some(a.id == b.id)
        }
        [value, and, ..] | [.., and, value]
            if value.boolean() == Some(false) && matches!(and.code(), "&&" | "and") =>
        {
            (!condition.iter().any(|token| matches!(token.code(), "||" | "or"))).then_some(false)
        }
        _ => None,
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Equal for code that differs only in layout.
pub(super) fn digest<'t, 'a: 't>(tokens: impl IntoIterator<Item = &'t Token<'a>>) -> u64 {
    tokens
        .into_iter()
        .filter(|token| token.is_significant())
        .fold(0, |digest, token| mix(digest, token.id))
}

pub(super) fn mix(digest: u64, id: u64) -> u64 {
    (digest.rotate_left(23) ^ id ^ (id >> 32)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Token ids with their counts, in no order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Bag(Vec<u64>);

impl FromIterator<u64> for Bag {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut ids: Vec<_> = ids.into_iter().collect();
        ids.sort_unstable();
        Self(ids)
    }
}

impl Bag {
    pub(super) fn values<'t, 'a: 't>(tokens: impl IntoIterator<Item = &'t Token<'a>>) -> Self {
        tokens.into_iter().filter(|token| token.is_value()).map(|token| token.id).collect()
    }

    pub(super) fn words<'t, 'a: 't>(tokens: impl IntoIterator<Item = &'t Token<'a>>) -> Self {
        tokens
            .into_iter()
            .filter(|token| token.kind == Kind::Word && !token.is_value())
            .map(|token| token.id)
            .collect()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter().copied()
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, id: u64) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    pub(super) fn with(&self, other: &Self) -> Self {
        self.ids().chain(other.ids()).collect()
    }

    pub(super) fn shared(&self, other: &Self) -> usize {
        let (few, many) =
            if self.len() < other.len() { (&self.0, &other.0) } else { (&other.0, &self.0) };
        let count = |id: u64| {
            many.partition_point(|other| *other <= id) - many.partition_point(|other| *other < id)
        };
        few.chunk_by(|a, b| a == b).map(|run| run.len().min(count(run[0]))).sum()
    }

    pub(super) fn holds(&self, other: &Self) -> bool {
        self.shared(other) == other.len()
    }

    /// In percent.
    pub(super) fn likeness(&self, other: &Self) -> usize {
        200 * self.shared(other) / (self.len() + other.len()).max(1)
    }
}
