//! The markers and calls by which frameworks declare a test, skip it or replace what it calls.

use std::collections::HashMap;

use super::tokens::{
    Kind, Reach, Token, code_at, code_before, constant, has, inside, split, starts, statement,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Skip {
    /// Completes a sentence that begins with the test's name.
    pub(super) phrase: &'static str,
    pub(super) is_certain: bool,
}

impl Skip {
    pub(super) const ALWAYS: Self = Self { phrase: "is skipped", is_certain: true };
    pub(super) const FAILS: Self = Self { phrase: "is expected to fail", is_certain: true };
    pub(super) const RETURNS: Self =
        Self { phrase: "returns before its assertions", is_certain: false };
    pub(super) const UNFOCUSED: Self =
        Self { phrase: "is skipped, since another test has `only`", is_certain: true };
    const SOMETIMES: Self = Self { phrase: "is skipped under a condition", is_certain: false };
}

type Constants<'t, 'a> = HashMap<&'a str, &'t [Token<'a>]>;

pub(super) fn is_rust_test(marks: &[Token]) -> bool {
    (0..marks.len()).filter(|at| starts(&marks[*at..], "# [")).any(|at| {
        let path =
            inside(marks, at + 1).iter().take_while(|token| token.span == 0 && token.code() != "=");
        let name = path.last().map_or("", Token::code);
        matches!(name, "test" | "rstest" | "test_case" | "quickcheck" | "proptest")
            || name.ends_with("_test")
            || (name == "cfg_attr" && has(inside(marks, at + 1), ",|:: test"))
    })
}

/// In attributes, decorators, or the head of `it.skip(…)`.
pub(super) fn skips_in_marks(marks: &[Token], constants: &Constants) -> Vec<Skip> {
    let mut skips = Vec::new();
    let mut at = 0;
    while at < marks.len() {
        let (name, before) = (marks[at].code(), code_before(marks, at));
        let condition = || {
            split(inside(marks, at + 1), &[","]).first().and_then(|condition| constant(condition))
        };
        let unless = |value: bool| {
            condition()
                .map_or(Some(Skip::SOMETIMES), |fixed| (fixed != value).then_some(Skip::ALWAYS))
        };
        let is_off = starts(&marks[at..], "_ : false");
        skips.extend(match name {
            // Their rows carry marks of their own.
            "parametrize" | "each" | "case" => {
                at += marks.get(at + 1).map_or(0, |open| open.span);
                None
            }
            "xit" | "xtest" | "xdescribe" | "xcontext" | "Disabled" | "Ignore" | "Skip" => {
                Some(Skip::ALWAYS)
            }
            "skip" | "todo" if !is_off => {
                Some(if code_at(marks, at + 1) == ":" && !starts(&marks[at..], "_ : true|\"") {
                    Skip::SOMETIMES
                } else {
                    Skip::ALWAYS
                })
            }
            "ignore" if before == "[" => Some(Skip::ALWAYS),
            "ignore" if before == "," => Some(Skip::SOMETIMES),
            "enabled" if starts(&marks[at..], "_ = false") => Some(Skip::ALWAYS),
            "skipif" | "skipIf" => unless(false),
            "skipUnless" | "runIf" => unless(true),
            "xfail" | "expectedFailure" | "failing" | "fails" => Some(Skip::FAILS),
            "cfg" if before == "[" => match inside(marks, at + 1) {
                [only] if only.code() == "test" => None,
                rule if starts(rule, "false|FALSE")
                    || starts(rule, "any ( )")
                    || has(rule, "not ( test )") =>
                {
                    Some(Skip::ALWAYS)
                }
                _ => Some(Skip::SOMETIMES),
            },
            _ if before != "@" => None,
            _ if ["skip", "Disabled", "Enabled"].iter().any(|start| name.starts_with(start)) => {
                Some(Skip::SOMETIMES)
            }
            _ => constants.get(name).and_then(|alias| skips_in_marks(alias, &HashMap::new()).pop()),
        });
        at += 1;
    }
    skips
}

/// A statement at `at` that skips the whole file, class or suite around it.
pub(super) fn skip_of_container(
    tokens: &[Token],
    at: usize,
    constants: &Constants,
) -> Option<Skip> {
    let rest = &tokens[at..];
    match tokens[at].code() {
        "pytestmark" => skips_in_marks(statement(rest), constants).pop(),
        "__test__" | "__unittest_skip__" => (starts(rest, "__test__ = False")
            || starts(rest, "__unittest_skip__ = True"))
        .then_some(Skip::ALWAYS),
        "#" if starts(rest, "# ! [ cfg") => skips_in_marks(statement(rest), constants).pop(),
        _ => skip_call(tokens, at),
    }
}

pub(super) fn skip_call(tokens: &[Token], at: usize) -> Option<Skip> {
    let (token, before, after) = (&tokens[at], code_before(tokens, at), tokens.get(at + 1)?);
    let receiver = if before == "." { code_at(tokens, at.wrapping_sub(2)) } else { "" };
    let is_command = matches!(before, ";" | "\n" | "do")
        && (matches!(after.kind, Kind::Text | Kind::End) || after.code() == "(");
    let skip = match token.code() {
        "skip" | "todo" | "xfail" | "pending"
            if is_command
                || matches!(
                    receiver,
                    "pytest" | "this" | "t" | "st" | "ctx" | "context" | "test"
                ) =>
        {
            Skip::ALWAYS
        }
        "Skip" | "Skipf" | "SkipNow" if matches!(receiver, "t" | "tb" | "b" | ")") => Skip::ALWAYS,
        "skipTest" | "markTestSkipped" | "markTestIncomplete" | "GTEST_SKIP" => Skip::ALWAYS,
        "SkipTest" if before == "raise" || code_at(tokens, at.wrapping_sub(3)) == "raise" => {
            Skip::ALWAYS
        }
        "Ignore" | "Inconclusive" | "Pass" if receiver == "Assert" => Skip::ALWAYS,
        "importorskip" | "assumeTrue" | "assumeFalse" if after.code() == "(" => Skip::SOMETIMES,
        _ => return None,
    };
    match token.place.reach {
        Reach::Always if token.place.guard.is_none() => Some(skip),
        Reach::Never => None,
        _ => Some(Skip::SOMETIMES),
    }
}

/// Whether `rest`, which runs to the end of a test, begins with a `return` that leaves work undone.
pub(super) fn is_early_return(rest: &[Token]) -> bool {
    let returned = statement(&rest[1..]);
    let is_bare = returned.len() <= 1 || starts(returned, "Ok (") || starts(returned, "done ( )");
    is_bare
        && !rest[0].place.in_closure
        && rest[0].place.reach != Reach::Never
        && rest[1 + returned.len()..].iter().any(|token| token.kind == Kind::Word)
}

pub(super) fn build_tags(text: &str) -> impl Iterator<Item = Skip> {
    let header = text.lines().take_while(|line| line.is_empty() || line.starts_with("//"));
    let mut rules = header
        .filter_map(|line| line.strip_prefix("//go:build").or(line.strip_prefix("// +build")));
    rules
        .next()
        .map(|rule| Skip { phrase: "is behind a build tag", is_certain: rule.trim() == "ignore" })
        .into_iter()
}

/// The names that the code at `at` replaces.
pub(super) fn mocked(tokens: &[Token], at: usize) -> Vec<String> {
    let rest = &tokens[at..];
    let target =
        |open: usize| inside(rest, open).iter().take(6).find(|token| token.kind == Kind::Text);
    let last_part = |target: &Token| target.text.rsplit('.').next().map(str::to_owned);
    let name = match tokens[at].code() {
        "patch" if starts(rest, "patch . object") => target(3).and_then(last_part),
        "patch" | "setattr" | "stub" if !has(inside(rest, 1), "wraps") => {
            target(1).and_then(last_part)
        }
        "spyOn"
            if has(
                statement(rest),
                "mockReturnValue|mockImplementation|mockResolvedValue|mockReturnValueOnce|returnValue",
            ) =>
        {
            target(1).and_then(last_part)
        }
        "method"
            if code_at(tokens, at.wrapping_sub(2)) == "mock"
                && split(inside(rest, 1), &[","]).len() > 2 =>
        {
            target(1).and_then(last_part)
        }
        "mock" if matches!(code_at(tokens, at.wrapping_sub(2)), "jest" | "vi") => {
            return target(1).map(|module| imported_from(tokens, module)).unwrap_or_default();
        }
        name if code_at(rest, 1) == "=" && !matches!(code_before(tokens, at), "(" | ",") => {
            let value = statement(&rest[2..]);
            let is_stand_in = starts(value, "lambda|Mock|MagicMock|func|function")
                || starts(value, "mock|jest|vi . Mock|MagicMock|fn")
                || split(value, &["=>"]).len() > 1;
            is_stand_in.then(|| name.to_owned())
        }
        _ => None,
    };
    name.into_iter().collect()
}

fn imported_from(tokens: &[Token], module: &Token) -> Vec<String> {
    let imports = (0..tokens.len()).filter(|at| {
        tokens[*at].id == module.id
            && (code_before(tokens, *at) == "from"
                || code_at(tokens, at.wrapping_sub(2)) == "require")
    });
    let names = imports
        .flat_map(|at| tokens[..at].iter().rev().take_while(|token| token.kind != Kind::End));
    names.filter(|token| token.kind == Kind::Word).map(|token| token.text.to_owned()).collect()
}
