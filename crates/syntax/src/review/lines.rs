//! Finding tests by lines and indentation, where there is no syntax tree.

use super::files::Language;
use super::tokens::{self, Kind, Token, code_at, has, starts};
use super::tree::{Definition, Form, Source};

const MAX_NESTING: usize = 32;
/// A line's start says all that is needed of it.
const HEAD_TOKENS: usize = 24;

pub(super) fn read(text: &str, language: Language) -> Source<'_> {
    let tokens = tokens::lex(text, language);
    let indents: Vec<_> =
        text.split('\n').map(|line| line.len() - line.trim_start().len()).collect();
    let mut definitions = Vec::<Definition>::new();
    let mut open = Vec::<(usize, usize)>::new();
    let (mut next, mut marks_start) = (0, None);
    for line in tokens.chunk_by(|a, b| a.line == b.line) {
        let (start, indent) = (next, indents[line[0].line - 1]);
        next += line.len();
        let goes_on = line[0].kind == Kind::End || starts(line, "{|)");
        while let Some((_, closed)) = open.pop_if(|(depth, _)| indent <= *depth && !goes_on) {
            definitions[closed].tokens.end = start;
        }
        let marks = marks_length(line);
        let first = *marks_start.get_or_insert(start);
        let head = &line[marks..line.len().min(marks + HEAD_TOKENS)];
        if head.iter().all(|token| token.kind == Kind::End) {
            continue;
        }
        marks_start = None;
        let Some((form, name)) = defined_by(head, &tokens[first..start + marks], language)
            .filter(|_| open.len() < MAX_NESTING)
        else {
            continue;
        };
        let body = head
            .iter()
            .position(|token| matches!(token.code(), "{" | "do" | "=>"))
            .unwrap_or(head.len());
        let is_call = head.iter().take(5).any(|token| token.kind == Kind::Text);
        let (marks_end, body_start) =
            (start + marks + if is_call { body } else { 0 }, start + marks + body);
        let parent = open.last().map(|(_, parent)| *parent);
        open.push((indent, definitions.len()));
        definitions.push(Definition {
            form,
            name,
            parent,
            tokens: first..tokens.len(),
            marks_end,
            body_start,
        });
    }
    Source { language, tokens, definitions }
}

/// How many tokens of annotations begin the line.
fn marks_length(line: &[Token]) -> usize {
    let mut at = 0;
    while at < line.len() {
        at += match line[at].code() {
            "@" if line.get(at + 2).is_none_or(|title| title.kind != Kind::Text) => {
                let name = 2 + 2 * line
                    .iter()
                    .skip(at + 2)
                    .step_by(2)
                    .take_while(|token| token.code() == ".")
                    .count();
                name + line
                    .get(at + name)
                    .filter(|open| open.code() == "(")
                    .map_or(0, |open| open.span + 1)
            }
            "#" | "[" => line[at].span + 1,
            _ => break,
        };
    }
    at.min(line.len())
}

fn defined_by(head: &[Token], marks: &[Token], language: Language) -> Option<(Form, String)> {
    let title = || {
        head.iter()
            .take(6)
            .find(|token| token.kind == Kind::Text)
            .map(|token| token.text.to_owned())
    };
    let after = |keywords: &str| {
        (0..head.len().min(5))
            .find(|at| starts(&head[*at..], keywords) && code_at(head, at + 1) != "(")
            .map(|at| code_at(head, at + 1))
    };
    if starts(head, "it|xit|fit|test|xtest|specify|scenario|TEST_CASE|SCENARIO")
        || starts(head, "@ test")
    {
        return Some((Form::Case, title()?));
    }
    if starts(head, "describe|xdescribe|context|xcontext|suite|RSpec") {
        return Some((Form::Group, title().unwrap_or_default()));
    }
    if starts(head, "TEST|TEST_F|TEST_P|TYPED_TEST ( _ ,") {
        return Some((Form::Case, code_at(head, 4).to_owned()));
    }
    if let Some(name) = after("class|mod|module") {
        return Some((Form::Group, name.to_owned()));
    }
    let open = head.iter().position(|token| token.code() == "(").filter(|open| *open > 0);
    let is_typed = |open: &usize| {
        *open > 1
            && head[..*open].iter().all(|token| token.kind == Kind::Word)
            && !starts(head, "return|new|throw|else|await|assert|raise")
    };
    let declared = open.filter(|open| {
        (language == Language::Slashed && is_typed(open)) || starts(head, "_ ( ) {")
    });
    let name = after("def|fn|func|fun|function").or(declared.map(|open| head[open - 1].text))?;
    let is_test = has(
        marks,
        "Test|test|ParameterizedTest|RepeatedTest|Fact|Theory|TestMethod|TestCase|rstest",
    ) || name.starts_with("test");
    let has_own_rules = matches!(language, Language::Rust | Language::Python | Language::Go);
    let name = if name == "\"" { title()? } else { name.to_owned() };
    Some((if is_test && !has_own_rules { Form::Case } else { Form::Function }, name))
}
