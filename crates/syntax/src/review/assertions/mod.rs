//! Finds the assertions in a function, in terms that are the same for every framework.

mod demands;
mod names;

use std::collections::HashMap;

use self::names::{asserting_part, plain, strength_of};
use crate::review::files::Language;
use crate::review::tokens::{
    self, Bag, Kind, Reach, Token, code_at, code_before, has, inside, mix, split, starts,
    statement, unwrapped,
};

const MAX_CHAIN: usize = 16;
/// Longer operands are told apart by their starts.
const MAX_OPERAND_TOKENS: usize = 400;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Strength {
    /// It cannot fail.
    #[default]
    Trivial,
    /// Not null, of some type, unequal, or any error.
    Vague,
    Truthy,
    /// In a range, containing, matching, or an error of one type.
    Partial,
    Approximate,
    Exact,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Assertion {
    pub(super) strength: Strength,
    /// A digest of the expression under test.
    pub(super) subject: u64,
    /// The function that this expression calls.
    pub(super) callee: Option<String>,
    pub(super) values: Bag,
    /// The values outside the subject.
    pub(super) expected: Bag,
    pub(super) words: Bag,
    /// A digest of each operand's values and signs, in their order.
    pub(super) arrangement: u64,
    pub(super) tolerance: Option<f64>,
    pub(super) is_negated: bool,
    pub(super) expects_error: bool,
    /// It expects zero, null or an empty collection, which is much the same as expecting falsehood.
    pub(super) expects_nothing: bool,
    pub(super) is_conditional: bool,
    /// An `unwrap`: it can stand in for a weak assertion, and is not missed.
    pub(super) is_implicit: bool,
}

impl Assertion {
    /// Equal where only names differ.
    pub(super) fn shape(&self) -> u64 {
        tokens::hash((
            self.strength,
            self.arrangement,
            self.tolerance.map(f64::to_bits),
            self.is_negated,
            self.is_conditional,
            self.is_implicit,
        ))
    }

    /// A `fail()` or `panic!()` under no condition of its own.
    pub(super) fn is_bare_failure(&self) -> bool {
        self.strength == Strength::Truthy && self.subject == 0
    }

    pub(super) fn identity(&self) -> u64 {
        self.words.ids().fold(self.shape(), mix)
    }
}

type Tokens<'t, 'a> = &'t [Token<'a>];

/// Reads the assertions of one function, in order.
pub(super) struct Reader<'t, 'a> {
    tokens: Tokens<'t, 'a>,
    language: Language,
    /// Each variable's last value, and the number of statements with effects that came before it.
    variables: HashMap<&'a str, (Tokens<'t, 'a>, usize)>,
    effects: usize,
    /// Where the last assignment ends.
    assigned_until: usize,
    reach: Reach,
    pub(super) found: Vec<Assertion>,
}

/// One link of `a.b(…).c`.
struct Link<'t, 'a> {
    name: &'a str,
    at: usize,
    arguments: Option<Tokens<'t, 'a>>,
}

impl<'t, 'a> Reader<'t, 'a> {
    pub(super) fn new(tokens: Tokens<'t, 'a>, language: Language) -> Self {
        Self {
            tokens,
            language,
            variables: HashMap::new(),
            effects: 0,
            assigned_until: 0,
            reach: Reach::Always,
            found: Vec::new(),
        }
    }

    pub(super) fn value_of(&self, name: &str) -> Option<Tokens<'t, 'a>> {
        self.variables.get(name).map(|(value, _)| *value)
    }

    /// Takes in whatever begins at `at`. Calls of helpers, which `is_helper` knows, are left to the caller.
    pub(super) fn read(&mut self, at: usize, is_helper: &dyn Fn(&str) -> bool) {
        let token = &self.tokens[at];
        self.reach = token.place.reach;
        match token.code() {
            "=" | ":=" => self.assign(at),
            "+=" | "-=" | "++" => self.effects += 1,
            _ if token.kind != Kind::Word
                || matches!(
                    code_before(self.tokens, at),
                    "." | "::" | "->" | "def" | "fn" | "function"
                ) => {}
            "assert"
                if self.language == Language::Python
                    || self.tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Word) =>
            {
                let operands = split(statement(&self.tokens[at + 1..]), &[","]);
                // A tuple is always true.
                if let Some(condition) =
                    operands.first().filter(|first| split(unwrapped(first), &[","]).len() == 1)
                {
                    self.condition(condition, true, 0);
                }
            }
            "raise" | "throw" if has(statement(&self.tokens[at..]), "AssertionError") => {
                self.failure(at)
            }
            _ => {
                let (chain, count) = (self.chain(at), self.found.len());
                if !chain
                    .iter()
                    .find(|link| link.arguments.is_some())
                    .is_some_and(|called| is_helper(called.name))
                {
                    self.call(&chain);
                }
                let opens_statement = at >= self.assigned_until
                    && (code_before(self.tokens, at) == ";"
                        || matches!(code_before(self.tokens, at), "{" | "await"));
                let is_keyword = matches!(token.text, "let" | "const" | "var" | "if" | "assert")
                    || matches!(code_at(self.tokens, at + 1), "=" | ":=");
                self.effects +=
                    usize::from(opens_statement && !is_keyword && self.found.len() == count);
            }
        }
    }

    fn assign(&mut self, at: usize) {
        let is_target = |token: &&Token| {
            (token.kind == Kind::Word && token.text != "if") || matches!(token.code(), "," | ":")
        };
        let start = at - self.tokens[..at].iter().rev().take(8).take_while(is_target).count();
        if start > 0
            && self.tokens[start - 1].kind != Kind::End
            && !matches!(code_before(self.tokens, start), "{" | "if")
        {
            return;
        }
        let value = statement(&self.tokens[at + 1..]);
        self.assigned_until = at + value.len();
        // What a call is given, it may change.
        let is_given = |token: &Token| {
            self.variables.get(token.code()).is_some_and(|(value, _)| value.len() > 1)
        };
        self.effects +=
            usize::from(value.iter().take(MAX_OPERAND_TOKENS).any(is_given) && has(value, "("));
        for name in self.tokens[start..at]
            .iter()
            .take_while(|token| token.code() != ":")
            .filter(|token| token.kind == Kind::Word)
        {
            self.variables.insert(name.text, (value, self.effects));
        }
    }

    fn chain(&self, mut at: usize) -> Vec<Link<'t, 'a>> {
        let (tokens, mut chain) = (self.tokens, Vec::new());
        while tokens.get(at).is_some_and(|name| name.kind == Kind::Word) && chain.len() < MAX_CHAIN
        {
            let is_macro = code_at(tokens, at + 1) == "!";
            let open = at + 1 + usize::from(is_macro);
            let is_called = code_at(tokens, open) == "("
                || (tokens.get(open).is_some_and(|open| open.span > 0)
                    && (is_macro || tokens[at].text == "expect"));
            let is_command = self.language == Language::Hashed
                && tokens
                    .get(open)
                    .is_some_and(|next| !matches!(next.kind, Kind::Mark | Kind::End));
            let is_joint =
                is_command && matches!(tokens[at].text, "to" | "not_to" | "to_not" | "should");
            let arguments = if is_called {
                Some(inside(tokens, open))
            } else {
                (is_command && !is_joint).then(|| statement(&tokens[open..]))
            };
            chain.push(Link { name: tokens[at].text, at, arguments });
            at = if is_called { open + tokens[open].span + 1 } else { open };
            match code_at(tokens, at) {
                "." | "::" | "->" => at += 1,
                _ if is_joint => {}
                _ => break,
            }
        }
        chain
    }

    fn call(&mut self, chain: &[Link<'t, 'a>]) {
        let arguments = |link: &Link<'t, 'a>| split(link.arguments.unwrap_or_default(), &[","]);
        let Some((first, last)) = chain.first().zip(chain.last()) else { return };
        let receiver =
            |link: &Link| &self.tokens[first.at..link.at.saturating_sub(1).max(first.at)];
        let is_tester = chain.len() > 1
            && first.arguments.is_none()
            && matches!(first.name, "t" | "st" | "tt" | "tb" | "b" | "assert" | "require");
        let fails = match last.name {
            "Error" | "Errorf" => {
                is_tester && chain.len() == 2 && !matches!(first.name, "assert" | "require")
            }
            "Fatal" | "Fatalf" | "Fail" | "FailNow" => is_tester,
            "panic" | "unreachable" => self.language == Language::Rust,
            "fail" => chain.len() <= 2 || chain[chain.len() - 2].name == "assert",
            _ => false,
        };
        if fails && last.arguments.is_some() {
            return self.failure(first.at);
        }
        for (index, link) in chain.iter().enumerate() {
            let rest = &chain[index + 1..];
            let is_fluent = matches!(link.name, "should" | "Should")
                || (index == 0
                    && matches!(link.name, "expect" | "Expect" | "assertThat" | "expectTypeOf"));
            if is_fluent
                && (link.arguments.is_some() || index > 0)
                && !(link.name == "assertThat" && rest.is_empty())
            {
                let subject = if index > 0 {
                    receiver(link)
                } else {
                    arguments(link).first().copied().unwrap_or_default()
                };
                let Some(matcher) =
                    rest.iter().find(|link| link.arguments.is_some()).or(rest.last())
                else {
                    return;
                };
                if matcher.arguments.is_some() || !matcher.name.starts_with("to") {
                    let is_negated = rest
                        .iter()
                        .any(|link| matches!(link.name, "not" | "not_to" | "to_not" | "NotTo"));
                    self.matcher(
                        matcher.name,
                        &[vec![subject], arguments(matcher)].concat(),
                        is_negated,
                    );
                }
                return;
            }
            if link.arguments.is_none() {
                continue;
            }
            let mut operands = arguments(link);
            if self.language == Language::Go
                && operands.first().is_some_and(|first| {
                    matches!(first, [t] if t.text == "t") || starts(first, "_ . T (")
                })
            {
                operands.remove(0);
            }
            let is_of_library = index > 0
                && matches!(
                    chain[index - 1].name,
                    "assert" | "Assert" | "require" | "Require" | "strict"
                );
            let is_of_tape = index == 1
                && is_tester
                && self.language.is_script()
                && strength_of(&plain(link.name).0).is_some();
            let matcher = match link.name {
                name if is_of_library || is_of_tape => name,
                // Imported by name from `node:assert`.
                name @ ("ok" | "equal" | "strictEqual" | "deepEqual" | "deepStrictEqual"
                | "notStrictEqual" | "throws" | "rejects")
                    if index == 0 && self.language.is_script() =>
                {
                    name
                }
                "raises" | "warns" if first.name == "pytest" || index == 0 => "raises",
                "unwrap" | "expect" | "unwrap_err" | "expect_err"
                    if self.language == Language::Rust && index > 0 =>
                {
                    let assertion = self.of(Strength::Truthy, &[receiver(link)]);
                    self.push(Assertion { is_implicit: true, ..assertion });
                    continue;
                }
                "Require" | "Assert" => continue,
                name => {
                    match asserting_part(name, index == 0 || matches!(first.name, "self" | "this"))
                    {
                        Some(matcher) => matcher,
                        None => continue,
                    }
                }
            };
            // As in `mock.assert_called_with(1)`.
            if index > 0
                && !is_of_library
                && !is_of_tape
                && (strength_of(&plain(matcher).0).is_none()
                    || link.name == "expect"
                    || operands.is_empty())
            {
                operands.insert(0, receiver(link));
            }
            self.matcher(if link.name == "expect" { "expect" } else { matcher }, &operands, false);
        }
    }

    /// A bare failure asserts the opposite of the condition that leads to it.
    fn failure(&mut self, at: usize) {
        let place = self.tokens[at].place;
        match place.guard {
            Some((start, end, reach)) if place.reach != Reach::Never => {
                self.reach = reach;
                self.condition(&self.tokens[start as usize..end as usize], false, 0);
            }
            _ => self.push(self.of(Strength::Truthy, &[])),
        }
    }

    fn push(&mut self, assertion: Assertion) {
        if self.reach != Reach::Never && assertion.strength != Strength::Trivial {
            self.found
                .push(Assertion { is_conditional: self.reach == Reach::Sometimes, ..assertion });
        }
    }
}
