//! Splits a line into simple commands and the marks between them, in one pass. It accepts any text.
//!
//! brush-parser's own word grammar backtracks without bound, and refuses a here-document with an
//! apostrophe inside `"$(…)"`, which is how commit messages are written. So words are read here.

use std::cell::OnceCell;
use std::mem;
use std::rc::Rc;

use super::grammar::{self, Node};
use super::{MAX_DEPTH, Mode};

pub(super) type Word = Vec<Piece>;

pub(super) enum Piece {
    Bare(String),
    Quoted(String),
    /// `$name`, or `${name…}` with what follows the name in `rest`.
    Variable {
        name: String,
        rest: Word,
        is_quoted: bool,
    },
    Output {
        of: Node,
        is_quoted: bool,
    },
    /// `<(…)` and `>(…)`.
    Process(Node),
    /// The items of `name=(…)`.
    List(Vec<Word>),
}

#[derive(Default)]
pub(super) struct Simple {
    pub(super) words: Vec<Word>,
    pub(super) redirects: Vec<Redirect>,
    pub(super) is_negated: bool,
}

pub(super) enum Redirect {
    File(Mode, Word),
    /// A here-document's text comes only after the end of its line.
    Text(Rc<OnceCell<Word>>),
}

pub(super) enum Token {
    Simple(Simple),
    Operator(&'static str),
    Keyword(&'static str),
}

const OPERATORS: [&str; 11] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")"];
const KEYWORDS: [&str; 16] = [
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case",
    "esac", "function", "{", "}",
];
const REDIRECTS: [&str; 12] =
    ["<<<", "<<-", "&>>", "<<", ">>", "&>", ">|", ">&", "<&", "<>", "<", ">"];

struct Heredoc {
    end: String,
    strips_tabs: bool,
    expands: bool,
    text: Rc<OnceCell<Word>>,
}

#[derive(Default)]
pub(super) struct Flaws {
    pub(super) is_invalid: bool,
    pub(super) is_too_deep: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Word,
    Quotes,
    Braces,
    Heredoc,
}

struct Lexer<'a> {
    rest: &'a str,
    depth: usize,
    heredocs: Vec<Heredoc>,
    flaws: &'a mut Flaws,
}

pub(super) fn parse(line: &str, depth: usize, flaws: &mut Flaws) -> Node {
    Lexer { rest: line, depth, heredocs: Vec::new(), flaws }.script(false)
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    fn take_until(&mut self, stop: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(stop).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_char(&mut self) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.chars().next().map_or(0, char::len_utf8));
        self.rest = rest;
        taken
    }

    /// Takes text up to an unescaped `end`, and drops the `end`.
    fn take_escaped(&mut self, end: char) -> &'a str {
        let mut is_escaped = false;
        let text = self.take_until(|c| {
            let is_end = c == end && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        });
        self.take_char();
        text
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_until(|c| c == '\n');
        }
    }

    fn nested<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            (self.flaws.is_too_deep, self.rest) = (true, "");
            return T::default();
        }
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        read
    }

    /// Reads to the end, or in a substitution to its `)`.
    fn script(&mut self, is_substitution: bool) -> Node {
        let (mut tokens, mut simple) = (Vec::new(), Simple::default());
        let (mut parentheses, mut cases, mut in_test) = (0_usize, 0_usize, false);
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                self.flaws.is_invalid |= is_substitution;
                break;
            }
            let is_process = self.rest.starts_with("<(") || self.rest.starts_with(">(");
            if in_test && self.eat_any(&["&&", "||", "|", "(", ")", "<", ">"]).is_some() {
                continue;
            }
            if simple.words.is_empty() && self.arithmetic_length().is_some() {
                simple.words.extend([vec![Piece::Bare(":".into())], self.arithmetic()]);
                continue;
            }
            if !is_process && self.redirect(&mut simple.redirects) {
                continue;
            }
            let operator = if self.eat("\n") { Some("\n") } else { self.eat_any(&OPERATORS) };
            if let Some(operator) = operator {
                match operator {
                    "\n" => self.read_heredocs(),
                    "(" => parentheses += 1,
                    ")" if parentheses > 0 => parentheses -= 1,
                    ")" if is_substitution && cases == 0 => break,
                    _ => {}
                }
                in_test = false;
                end_simple(&mut tokens, &mut simple);
                tokens.push(Token::Operator(operator));
                continue;
            }
            let word = self.word();
            let bare = if let [Piece::Bare(text)] = &word[..] { text.as_str() } else { "" };
            let after =
                if let Some(Token::Keyword(keyword)) = tokens.last() { *keyword } else { "" };
            let is_first = simple.words.is_empty() && !matches!(after, "for" | "case" | "function");
            if is_first && let Some(keyword) = KEYWORDS.into_iter().find(|it| *it == bare) {
                cases =
                    (cases + usize::from(bare == "case")).saturating_sub((bare == "esac").into());
                end_simple(&mut tokens, &mut simple);
                tokens.push(Token::Keyword(if keyword == "select" { "for" } else { keyword }));
            } else if after == "case" && bare == "in" && simple.words.len() == 1 {
                end_simple(&mut tokens, &mut simple);
                tokens.push(Token::Keyword("in"));
            } else if is_first && bare == "!" {
                simple.is_negated = true;
            } else {
                in_test = (in_test || is_first && bare == "[[") && bare != "]]";
                simple.words.push(word);
                if after == "function" {
                    end_simple(&mut tokens, &mut simple);
                }
            }
        }
        end_simple(&mut tokens, &mut simple);
        grammar::arrange(tokens, self.depth, self.flaws)
    }

    /// `None` unless a `((` here soon closes with `))`, and so is not two subshells.
    fn arithmetic_length(&self) -> Option<usize> {
        let inside = self.rest.strip_prefix("((")?;
        let mut open = 1;
        let end = inside.bytes().take(256).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        })?;
        inside[end..].starts_with("))").then_some(end + 4)
    }

    /// The substitutions in an arithmetic expression still run.
    fn arithmetic(&mut self) -> Word {
        let (expression, rest) = self.rest.split_at(self.arithmetic_length().unwrap_or(0));
        self.rest = rest;
        self.text(expression)
    }

    /// Reads `text` as the body of a here-document.
    fn text(&mut self, text: &'a str) -> Word {
        let rest = mem::replace(&mut self.rest, text);
        let waiting = mem::take(&mut self.heredocs);
        let word = self.nested(|lexer| lexer.pieces(Within::Heredoc));
        (self.rest, self.heredocs) = (rest, waiting);
        word
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> bool {
        let before = self.rest;
        self.take_until(|c| !c.is_ascii_digit());
        let Some(operator) = self.eat_any(&REDIRECTS) else {
            self.rest = before;
            return false;
        };
        self.skip_blanks();
        let mut word = self.word();
        let is_descriptor = matches!(&word[..], [Piece::Bare(text)]
            if text.chars().all(|c| c.is_ascii_digit() || c == '-'));
        redirects.push(match operator {
            "<<<" => {
                word.push(Piece::Quoted("\n".into()));
                Redirect::Text(Rc::new(word.into()))
            }
            "<<" | "<<-" => {
                let end = word.iter().map(|piece| match piece {
                    Piece::Bare(text) | Piece::Quoted(text) => text.as_str(),
                    _ => "",
                });
                let text = Rc::<OnceCell<Word>>::default();
                self.heredocs.push(Heredoc {
                    end: end.collect(),
                    strips_tabs: operator == "<<-",
                    expands: matches!(word[..], [Piece::Bare(_)]),
                    text: text.clone(),
                });
                Redirect::Text(text)
            }
            ">&" | "<&" if is_descriptor => return true,
            "<" | "<&" => Redirect::File(Mode::Read, word),
            ">>" | "&>>" | "<>" => Redirect::File(Mode::Append, word),
            _ => Redirect::File(Mode::Truncate, word),
        });
        true
    }

    fn read_heredocs(&mut self) {
        for Heredoc { end, strips_tabs, expands, text } in mem::take(&mut self.heredocs) {
            let (all, mut length) = (self.rest, 0);
            while !self.rest.is_empty() {
                let from = self.rest;
                let line = self.take_until(|c| c == '\n');
                let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
                // Within a substitution, bash lets the `)` share the last line.
                if self.depth > 0 && line.strip_prefix(&end).is_some_and(|it| it.starts_with(')')) {
                    self.rest =
                        &from.trim_start_matches('\t')[end.trim_start_matches('\t').len()..];
                    break;
                }
                self.eat("\n");
                if line == end {
                    break;
                }
                length = all.len() - self.rest.len();
            }
            let body = &all[..length];
            let word = if expands { self.text(body) } else { vec![Piece::Quoted(body.into())] };
            text.get_or_init(|| word);
        }
    }

    fn word(&mut self) -> Word {
        if self.eat("<(") || self.eat(">(") {
            return vec![Piece::Process(self.nested(|lexer| lexer.script(true)))];
        }
        self.pieces(Within::Word)
    }

    fn pieces(&mut self, within: Within) -> Word {
        let is_quoted = matches!(within, Within::Quotes | Within::Heredoc);
        let is_special = |c: char| {
            matches!(c, '$' | '`' | '\\')
                || match within {
                    Within::Word => " \t\n;&|<>()'\"".contains(c),
                    Within::Quotes => c == '"',
                    Within::Braces => matches!(c, '}' | '\'' | '"'),
                    Within::Heredoc => false,
                }
        };
        let mut word = Word::new();
        loop {
            let text = self.take_until(is_special);
            if !text.is_empty() {
                word.push(if is_quoted { Piece::Quoted } else { Piece::Bare }(text.into()));
            }
            if self.eat("\\") {
                word.extend(match self.take_char() {
                    "\n" => None,
                    kept if is_quoted && !kept.starts_with(is_special) => {
                        Some(Piece::Quoted(format!("\\{kept}")))
                    }
                    escaped => Some(Piece::Quoted(escaped.into())),
                });
            } else if self.eat("`") {
                let inner = self.take_escaped('`').replace("\\`", "`").replace("\\$", "$");
                let of = self.nested(|lexer| parse(&inner, lexer.depth, lexer.flaws));
                word.push(Piece::Output { of, is_quoted });
            } else if self.eat("$") {
                word.push(self.dollar(is_quoted));
            } else if !is_quoted && self.eat("'") {
                word.push(Piece::Quoted(self.take_until(|c| c == '\'').into()));
                self.flaws.is_invalid |= !self.eat("'");
            } else if !is_quoted && self.eat("\"") {
                word.push(Piece::Quoted(String::new()));
                word.extend(self.pieces(Within::Quotes));
                self.flaws.is_invalid |= !self.eat("\"");
            } else if text.ends_with('=') && self.eat("(") {
                word.push(Piece::List(self.nested(Self::list)));
            } else if text.ends_with(['!', '@', '*', '+', '?']) && self.eat("(") {
                // An extended glob is widened to a star.
                self.take_escaped(')');
                word.pop();
                word.push(Piece::Bare(format!("{}*", &text[..text.len() - 1])));
            } else {
                return word;
            }
        }
    }

    fn list(&mut self) -> Vec<Word> {
        let mut items = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest.is_empty() || self.eat(")") {
                return items;
            }
            match self.word() {
                item if item.is_empty() => drop(self.take_char()),
                item => items.push(item),
            }
        }
    }

    fn dollar(&mut self, is_quoted: bool) -> Piece {
        let variable = |name: &str, rest| Piece::Variable { name: name.into(), rest, is_quoted };
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        if self.arithmetic_length().is_some() {
            variable("#", self.arithmetic())
        } else if self.eat("(") {
            Piece::Output { of: self.nested(|lexer| lexer.script(true)), is_quoted }
        } else if self.eat("{") {
            let name = self.eat_any(&["@", "*", "#", "!"]);
            let name = name.unwrap_or_else(|| self.take_until(ends_name));
            let rest = self.nested(|lexer| lexer.pieces(Within::Braces));
            self.eat("}");
            variable(name, rest)
        } else if !is_quoted && self.eat("'") {
            Piece::Quoted(unescape(self.take_escaped('\'')))
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || "@*#?$!-".contains(c)) {
            variable(self.take_char(), Word::new())
        } else {
            match self.take_until(ends_name) {
                "" => Piece::Quoted("$".into()),
                name => variable(name, Word::new()),
            }
        }
    }
}

fn end_simple(tokens: &mut Vec<Token>, simple: &mut Simple) {
    if !simple.words.is_empty() || !simple.redirects.is_empty() {
        tokens.push(Token::Simple(mem::take(simple)));
    }
}

/// Resolves the backslash escapes that C, `printf` and most languages share.
pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => plain.push(c),
            Some('n' | '0') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some(mark @ ('\\' | '\'' | '"')) => plain.push(mark),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}
