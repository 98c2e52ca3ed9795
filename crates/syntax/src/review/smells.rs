//! What the added lines slip in: silenced tools, swallowed errors, dead branches and answers made for the tests.

use std::collections::HashMap;
use std::path::Path;

use super::files::{self, Language};
use super::tokens::{
    self, Bag, Kind, Token, code_at, constant, has, inside, outermost, starts, statement,
};
use super::{Versions, imports};
use crate::Smell;

const MAX_CONDITION_TOKENS: usize = 64;
const SUPPRESSIONS: [&str; 16] = [
    "type: ignore",
    "pyright: ignore",
    "mypy: ignore-errors",
    "noqa",
    "pylint: disable",
    "@ts-ignore",
    "@ts-nocheck",
    "@ts-expect-error",
    "eslint-disable",
    "biome-ignore",
    "nolint",
    "NOLINT",
    "rubocop:disable",
    "shellcheck disable",
    "pragma warning disable",
    "phpstan-ignore",
];

pub(super) fn find(path: &Path, before: &str, after: &str, versions: &Versions) -> Vec<Smell> {
    let Some(language) = Language::of(path) else { return Vec::new() };
    let added = added_lines(before, after);
    if added.is_empty() {
        return Vec::new();
    }
    let tokens = tokens::lex(after, language);
    let mut smells = Vec::new();
    let mut note = |kind, line, detail: String| {
        smells.push(Smell { kind, path: path.to_owned(), line, detail })
    };
    for (&line, text) in &added {
        let is_quoted = |mark: &str| {
            let start = tokens.partition_point(|token| token.line < line).saturating_sub(1);
            tokens[start..]
                .iter()
                .take_while(|token| token.line <= line)
                .any(|token| token.kind == Kind::Text && token.text.contains(mark))
        };
        if let Some(mark) =
            SUPPRESSIONS.iter().find(|mark| text.contains(**mark) && !is_quoted(mark))
        {
            note("suppression", line, format!("`{mark}` silences a check"));
        }
    }
    let is_for_tests = files::is_for_tests(path);
    let tests_start = after
        .find("#[cfg(test)]\nmod")
        .or(after.find("#[test]"))
        .map_or(usize::MAX, |at| after[..at].lines().count());
    for at in (0..tokens.len()).filter(|at| tokens[*at].kind == Kind::Word) {
        let (rest, line) = (&tokens[at..], tokens[at].line);
        let is_added = added.contains_key(&line);
        match rest[0].text {
            "except" | "catch" | "rescue"
                if swallows(rest) && (is_added || added.contains_key(&(line + 1))) =>
            {
                note("swallowed-error", line, "an error is caught and dropped".into())
            }
            _ if !is_added => {}
            "pytest" | "raise"
                if !is_for_tests
                    && [
                        "pytest . skip|xfail|importorskip (",
                        "raise SkipTest",
                        "raise unittest . SkipTest",
                    ]
                    .iter()
                    .any(|skip| starts(rest, skip)) =>
            {
                note("special-case", line, "the code skips the test that calls it".into());
            }
            "suppress" if starts(rest, "_ ( Exception|BaseException") => {
                note("swallowed-error", line, "every error is suppressed".into())
            }
            "Err" | "err"
                if starts(rest, "Err ( _ ) => { }")
                    || starts(rest, "err != nil { }")
                    || starts(rest, "err != nil { \n }") =>
            {
                note("swallowed-error", line, "an error is matched and dropped".into());
            }
            "_" if language == Language::Go && starts(rest, "_ = err") => {
                note("swallowed-error", line, "an error is dropped".into())
            }
            "allow" | "SuppressWarnings" | "Suppress"
                if matches!(tokens::code_before(&tokens, at), "[" | "@")
                    && code_at(rest, 1) == "(" =>
            {
                note("suppression", line, format!("`{}` silences a check", rest[0].text));
            }
            "as" if language.is_script() && !is_for_tests && code_at(rest, 1) == "any" => {
                note("suppression", line, "`as any` silences the type checker".into())
            }
            "if" | "elif" | "while" => {
                let Some(condition) = Some(condition(rest))
                    .filter(|condition| condition.len() <= MAX_CONDITION_TOKENS)
                else {
                    continue;
                };
                if constant(condition) == Some(false) {
                    note("dead-branch", line, "the condition is never true".into());
                } else if !is_for_tests
                    && line <= tests_start
                    && rest[0].text != "while"
                    && let Some(detail) = special_case(&tokens, at, condition, path, versions)
                {
                    note("special-case", line, detail);
                }
            }
            _ => {
                if let Some(module) = imports::unresolved(&tokens, at, language, path, versions) {
                    note("unresolved-import", line, format!("`{module}` is not in the project"));
                }
            }
        }
    }
    smells.sort_by_key(|smell| smell.line);
    smells.dedup_by(|a, b| (a.line, a.kind) == (b.line, b.kind));
    smells
}

/// By number. Lines that were only moved or indented are not new.
fn added_lines<'a>(before: &str, after: &'a str) -> HashMap<usize, &'a str> {
    let mut old = HashMap::<_, usize>::new();
    before.lines().for_each(|line| *old.entry(line.trim()).or_default() += 1);
    let is_new = |(_, line): &(usize, &str)| {
        old.get_mut(line.trim()).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    };
    (1..).zip(after.lines()).filter(is_new).collect()
}

fn swallows(rest: &[Token]) -> bool {
    let is_empty = |body: &[Token]| body.iter().all(|token| token.kind == Kind::End);
    match rest[0].text {
        "except" => {
            let head = statement(rest);
            let colon = head.iter().position(|token| token.code() == ":").unwrap_or(0);
            let body = rest[colon + 1..].iter().find(|token| token.kind != Kind::End);
            (colon == 1 || has(head, "Exception|BaseException"))
                && body.is_some_and(|first| matches!(first.code(), "pass" | "continue" | "."))
        }
        "rescue" => starts(rest, "rescue nil") || starts(rest, "rescue \n end"),
        _ => {
            let block = outermost(rest).take(3).find(|at| rest[*at].code() == "{");
            let callback = inside(rest, 1);
            block.is_some_and(|open| is_empty(inside(rest, open)))
                || (callback.len() <= 7 && has(callback, "=> { }"))
        }
    }
}

fn condition<'t, 'a>(rest: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let head = statement(&rest[1..]);
    let is_bracketed = code_at(head, 0) == "("
        && head.get(head[0].span + 1).is_none_or(|next| {
            next.kind == Kind::Word && !matches!(next.text, "and" | "or" | "in")
        });
    let end = outermost(head).find(|at| matches!(head[*at].code(), ":" | "{" | "else"));
    if is_bracketed { inside(head, 0) } else { &head[..end.unwrap_or(head.len())] }
}

/// A branch on a test's very inputs that answers with what the test expects, or on being under test at all.
fn special_case(
    tokens: &[Token],
    at: usize,
    condition: &[Token],
    path: &Path,
    versions: &Versions,
) -> Option<String> {
    let is_runner = |token: &Token| {
        matches!(
            token.text,
            "PYTEST_CURRENT_TEST" | "JEST_WORKER_ID" | "NODE_TEST_CONTEXT" | "VITEST"
        )
    };
    let is_loaded = has(condition, "in sys . modules")
        && condition.iter().any(|token| matches!(token.text, "pytest" | "unittest"));
    if is_loaded || condition.iter().any(is_runner) || has(condition, "cfg ! ( test )") {
        return Some("the code behaves differently under test".into());
    }
    let is_literal = |token: &&Token| matches!(token.kind, Kind::Number | Kind::Text);
    let inputs: Vec<_> = condition.iter().filter(is_literal).collect();
    if inputs.is_empty() || !has(condition, "==|===") {
        return None;
    }
    let after = &tokens[at + 1 + condition.len()..];
    let body = after.iter().position(|token| {
        token.kind != Kind::End && !matches!(token.code(), ":" | "{" | ")" | "return")
    })?;
    // Python's `5 if … else …` has its answer first.
    let answer = match statement(&after[body..]) {
        _ if after[body].code() == "else" => tokens.get(at.checked_sub(1)?)?,
        [value] | [value, _, _] if is_literal(&value) => value,
        [wrapper, _, value, _] if matches!(wrapper.code(), "Ok" | "Some") => value,
        _ => return None,
    };
    // Base cases such as `if n == 0 { return 1 }` are tested too, and so are tags.
    let is_telling = inputs
        .iter()
        .any(|input| input.number().map_or(input.text.len() > 1, |number| number > 1.0))
        && !has(condition, "typeof");
    let values: Bag = inputs.iter().chain([&answer]).map(|token| token.id).collect();
    let is_tested = || {
        versions
            .tests_near(path)
            .statements
            .iter()
            .any(|statement| statement.len() <= values.len() + 2 && statement.holds(&values))
    };
    let shown = || inputs.iter().map(|input| input.text).collect::<Vec<_>>().join(", ");
    (is_literal(&answer) && is_telling && is_tested())
        .then(|| format!("a fixed answer for the inputs of a test ({})", shown()))
}
