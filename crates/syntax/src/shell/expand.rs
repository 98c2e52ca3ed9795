//! Turns words into fields: `~`, variables, substitutions, splitting and braces. Globs stay.

use super::lex::{Piece, Word};
use super::walk::Walker;
use super::{IS_SET, is_among, unknown};

// Private-use characters carry through an expansion what quoting would otherwise hide.
/// Parts fields, and the items of an array.
pub(super) const BREAK: char = '\u{F0000}';
const QUOTED: char = '\u{F0001}';
const OPEN: char = '\u{F0002}';
const COMMA: char = '\u{F0003}';
const CLOSE: char = '\u{F0004}';

impl Walker<'_> {
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let marked = self.marked(word, true);
            for field in marked.split(BREAK).filter(|field| !field.is_empty()) {
                self.expand_braces(field, &mut fields);
            }
        }
        fields
    }

    /// A word where nothing is split, as in an assignment.
    pub(super) fn value(&mut self, word: &[Piece]) -> String {
        unmark(&self.marked(word, false))
    }

    fn marked(&mut self, word: &[Piece], splits: bool) -> String {
        let mut text = String::new();
        for piece in word {
            let length = text.len();
            let mut add = |value: &str, is_quoted: bool| match splits && !is_quoted {
                true => {
                    text.extend(value.chars().map(|c| if c.is_whitespace() { BREAK } else { c }))
                }
                false => text.push_str(value),
            };
            match piece {
                Piece::Bare(bare) => text.push_str(&self.bare(bare, length == 0)),
                Piece::Quoted(quoted) if quoted.is_empty() => text.push(QUOTED),
                Piece::Quoted(quoted) => text.push_str(quoted),
                Piece::Variable { name, rest, is_quoted } => {
                    add(&self.parameter(name, rest), *is_quoted);
                }
                Piece::Output { of, is_quoted } => {
                    add(self.substitute(of).trim_end_matches('\n'), *is_quoted);
                }
                Piece::Process(node) => {
                    let output = self.substitute(node);
                    self.written.insert("/dev/fd/63".into(), output.into());
                    text.push_str("/dev/fd/63");
                }
                Piece::List(items) => text.push_str(&self.fields(items).join(&BREAK.to_string())),
            }
            if !self.spend(text.len() - length) {
                break;
            }
        }
        text
    }

    fn bare(&self, text: &str, is_first: bool) -> String {
        let tilde = match text.find('~') {
            Some(at) if is_first && (at == 0 || text[..at].ends_with('=')) => at,
            _ => return mark_braces(text),
        };
        let (user, path) = text[tilde + 1..]
            .split_at(text[tilde + 1..].find('/').unwrap_or(text.len() - tilde - 1));
        let home = match user {
            "" => self.home(),
            "+" => self.scope.folder.to_string(),
            _ if user.starts_with(char::is_alphabetic) => format!("/home/{user}"),
            _ => return mark_braces(text),
        };
        format!("{}{home}{}", &text[..tilde], mark_braces(path))
    }

    fn parameter(&mut self, name: &str, rest: &[Piece]) -> String {
        let (value, rest) = (self.variable(name), self.value(rest));
        let rest = rest.strip_prefix("[@]").or(rest.strip_prefix("[*]")).unwrap_or(&rest);
        let operation = rest.strip_prefix(':').unwrap_or(rest);
        match (operation.split_at_checked(1), value) {
            (Some(("-" | "=", default)), value) => match value.filter(|value| !value.is_empty()) {
                Some(value) => value,
                None => self.bare(default, true),
            },
            // A length, or arithmetic.
            _ if name == "#" => "1".into(),
            (Some(("+", other)), _) => other.into(),
            // The shell stops rather than let it be empty.
            (Some(("?", _)), None) => unknown(&format!("{name}{IS_SET}")),
            (Some(("%", suffix)), Some(value)) => match suffix.trim_start_matches('%') {
                "/*" => value.rsplit_once('/').map_or(&*value, |it| it.0).into(),
                ".*" => value.rsplit_once('.').map_or(&*value, |it| it.0).into(),
                suffix => value.strip_suffix(suffix).unwrap_or(&value).into(),
            },
            (Some(("#", "#*/")), Some(value)) => value.rsplit('/').next().unwrap_or("").into(),
            (Some(("#", prefix)), Some(value)) => {
                value.strip_prefix(prefix).unwrap_or(&value).into()
            }
            (Some(("[", index)), Some(value)) => {
                let index = index.trim_end_matches(']').parse().unwrap_or(0);
                value.split(BREAK).nth(index).unwrap_or_default().into()
            }
            (None | Some(("?", _)), Some(value)) => value,
            _ => unknown(name),
        }
    }

    pub(super) fn variable(&mut self, name: &str) -> Option<String> {
        let value = match (self.scope.variables.get(name), name) {
            (Some(value), _) => Some(value.to_string()),
            (None, "PWD") => Some(self.scope.folder.to_string()),
            (None, "HOME") => Some(self.home()),
            (None, "@" | "*") => {
                Some(self.scope.arguments.get(1..).unwrap_or_default().join(&BREAK.to_string()))
            }
            (None, _) if is_among(name, "$ ! # ? RANDOM") => Some("1".into()),
            (None, _) => match name.parse::<usize>() {
                Ok(index) => self.scope.arguments.get(index).cloned(),
                Err(_) => (self.start.variable)(name),
            },
        };
        value.filter(|value| self.spend(value.len()))
    }

    /// A sequence such as `{1..9}` gives only its two ends.
    fn expand_braces(&mut self, field: &str, fields: &mut Vec<String>) {
        if !field.contains(OPEN) {
            return fields.push(unmark(field));
        }
        let mut waiting = vec![field.to_owned()];
        while let Some(field) = waiting.pop().filter(|field| self.spend(field.len() + 8)) {
            let innermost = field.find(CLOSE).and_then(|end| {
                let (before, inside) = field[..end].rsplit_once(OPEN)?;
                Some((before, inside, &field[end + CLOSE.len_utf8()..]))
            });
            let Some((before, inside, after)) = innermost else {
                fields.push(unmark(&field));
                continue;
            };
            let choices = match inside.split_once("..") {
                _ if inside.contains(COMMA) => inside.split(COMMA).map(String::from).collect(),
                Some((first, last)) if !inside.contains('/') => vec![first.into(), last.into()],
                _ => vec![format!("{{{inside}}}")],
            };
            if self.spend(choices.len().saturating_mul(field.len())) {
                waiting.extend(choices.iter().rev().map(|it| format!("{before}{it}{after}")));
            }
        }
    }
}

fn mark_braces(text: &str) -> String {
    let mark = |c| match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        c => c,
    };
    text.chars().map(mark).collect()
}

fn unmark(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c| match c {
        OPEN => Some('{'),
        COMMA => Some(','),
        CLOSE => Some('}'),
        QUOTED => None,
        c => Some(c),
    };
    text.chars().filter_map(plain).collect()
}
