//! The calls in a short program in Python, JavaScript, Ruby, Perl, PHP or a language like them.
//!
//! It tells strings and comments from code, and pairs brackets. It knows no grammar beyond that.

use std::ops::Range;

use super::lex::unescape;

/// How many tokens of a receiver, an argument list or a value are looked at.
const MAX_TOKENS: usize = 48;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Text(String),
    Mark(char),
}

/// A call, such as `db.users.deleteMany({})`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call<'a> {
    pub name: &'a str,
    /// The names before it: `db`, `users`.
    pub receiver: Vec<&'a str>,
    /// Whether its first argument is absent or `{}`.
    pub is_unfiltered: bool,
    /// Its first argument, if that starts with a string.
    pub text: Option<String>,
}

/// A method counts as called even without parentheses, as in Ruby.
pub fn calls(code: &str) -> Vec<Call<'_>> {
    let code = Code::read(code);
    let call = |(at, name)| {
        let arguments = code.arguments(at);
        let first = arguments.first().map_or(&[][..], |first| &code.tokens[first.clone()]);
        let receiver = code.tokens[code.receiver(at)].iter();
        Call {
            name,
            receiver: receiver.filter_map(Token::name).collect(),
            is_unfiltered: matches!(first, [] | [Token::Mark('{'), Token::Mark('}')]),
            text: first.iter().take(3).find_map(Token::text).map(String::from),
        }
    };
    let is_call = |(at, _): &(usize, _)| code.is(at + 1, '(') || code.is(at.wrapping_sub(1), '.');
    code.names().filter(is_call).map(call).collect()
}

impl<'a> Token<'a> {
    pub(super) fn name(&self) -> Option<&'a str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// 1 for an opening bracket, -1 for a closing one.
    fn nesting(&self) -> i32 {
        match self {
            Self::Mark('(' | '[' | '{') => 1,
            Self::Mark(')' | ']' | '}') => -1,
            _ => 0,
        }
    }
}

pub(super) struct Code<'a> {
    pub(super) tokens: Vec<Token<'a>>,
}

impl<'a> Code<'a> {
    pub(super) fn read(mut rest: &'a str) -> Self {
        let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let mut tokens = Vec::new();
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            if first == '#' || rest.starts_with("//") {
                length = rest.find('\n').unwrap_or(rest.len());
            } else if is_name(first) {
                length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                let is_prefix =
                    length == 1 && "frb".contains(first) && rest[1..].starts_with(['\'', '"']);
                tokens.extend((!is_prefix).then(|| Token::Name(&rest[..length])));
            } else if matches!(first, '\'' | '"' | '`') {
                let is_triple = rest.starts_with("'''") || rest.starts_with("\"\"\"");
                let (quote, body) = rest.split_at(if is_triple { 3 } else { 1 });
                let mut is_escaped = false;
                let end = body.char_indices().find(|&(at, c)| {
                    let is_end = !is_escaped && body[at..].starts_with(quote);
                    is_escaped = c == '\\' && !is_escaped;
                    is_end
                });
                let end = end.map_or(body.len(), |(at, _)| at);
                tokens.push(Token::Text(unescape(&body[..end])));
                length = rest.len().min(end + 2 * quote.len());
            } else if rest.starts_with("::") || rest.starts_with("->") {
                tokens.push(Token::Mark('.'));
                length = 2;
            } else if first == '\n' || !first.is_whitespace() {
                tokens.push(Token::Mark(first));
            }
            rest = &rest[length..];
        }
        Self { tokens }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.tokens.iter().enumerate().filter_map(|(at, token)| Some((at, token.name()?)))
    }

    pub(super) fn is(&self, at: usize, mark: char) -> bool {
        self.tokens.get(at) == Some(&Token::Mark(mark))
    }

    /// The expression that starts at `from`.
    pub(super) fn expression(&self, from: usize) -> Range<usize> {
        let from = from.min(self.tokens.len());
        let mut depth = 0;
        let inside = self.tokens[from..].iter().take(MAX_TOKENS).take_while(|token| {
            depth += token.nesting();
            let is_end = matches!(
                token,
                Token::Mark(',' | ';' | '\n' | ':') | Token::Name("for" | "if" | "or")
            );
            depth > 0 || depth == 0 && !is_end
        });
        from..from + inside.count()
    }

    /// The first few arguments of the name at `at`, with or without parentheses.
    pub(super) fn arguments(&self, at: usize) -> Vec<Range<usize>> {
        let mut from = match self.tokens.get(at + 1) {
            Some(Token::Mark('(')) => at + 2 + usize::from(self.is(at + 2, '\n')),
            Some(Token::Text(_) | Token::Name(_)) => at + 1,
            _ => return Vec::new(),
        };
        let mut arguments = Vec::new();
        while arguments.len() < 4 {
            let argument = self.expression(from);
            from = argument.end + 1;
            arguments.push(argument);
            if !self.is(from - 1, ',') {
                break;
            }
        }
        arguments
    }

    /// What stands before the `.` of the name at `at`.
    pub(super) fn receiver(&self, at: usize) -> Range<usize> {
        let Some(dot) = at.checked_sub(1).filter(|dot| self.is(*dot, '.')) else { return at..at };
        let (mut depth, mut follows_name) = (0, false);
        let inside = self.tokens[..dot].iter().rev().take(MAX_TOKENS).take_while(|token| {
            let is_name = token.name().is_some();
            let is_link = is_name && !follows_name || **token == Token::Mark('.');
            let was_inside = depth < 0;
            depth += token.nesting();
            follows_name = is_name;
            depth < 0 || depth == 0 && (was_inside || is_link)
        });
        dot - inside.count()..dot
    }
}
