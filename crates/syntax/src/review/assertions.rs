//! What an assertion asks, in terms that are the same for every framework.

use std::collections::HashMap;

use super::files::Language;
use super::tokens::{
    self, Bag, Kind, Reach, Token, code_at, code_before, constant, digest, has, inside, mix,
    outermost, split, starts, statement, unwrapped,
};

const MAX_CHAIN: usize = 16;
const MAX_CONDITION_DEPTH: usize = 8;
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

    fn matcher(&mut self, name: &str, operands: &[Tokens<'t, 'a>], is_negated: bool) {
        let (name, says_not) = plain(name);
        let holds = is_negated == says_not;
        let Some(&subject) = operands.first() else { return };
        let pair = &operands[..operands.len().min(2)];
        let assertion = match (strength_of(&name), operands) {
            (Some(Matcher::Holds(value)), _) => return self.condition(subject, holds == value, 0),
            (Some(Matcher::Equal), [_, expected, rest @ ..]) => match rest
                .iter()
                .find_map(|delta| self.number(delta))
                .filter(|_| self.language == Language::Slashed)
            {
                Some(delta) => {
                    Assertion { tolerance: Some(delta), ..self.of(Strength::Approximate, pair) }
                }
                None => return self.equality(subject, expected, holds, 0),
            },
            (Some(Matcher::Nothing(value)), _) => self.nothing(subject, holds == value),
            (Some(Matcher::Raises), _) if holds => self.raises(operands),
            (Some(Matcher::Raises), _) => self.of(Strength::Vague, &[subject]),
            (Some(Matcher::Close), _) => Assertion {
                tolerance: self.tolerance(&name, &operands[pair.len()..]),
                ..self.of(Strength::Approximate, pair)
            },
            (Some(Matcher::Bound), [_, bound, ..]) => {
                self.bound(subject, bound, name.starts_with('l') || name == "below")
            }
            (Some(Matcher::Fixed(strength)), _) => {
                Assertion { is_negated: !holds, ..self.of(strength, pair) }
            }
            _ => Assertion { is_negated: !holds, ..self.of(Strength::Exact, operands) },
        };
        self.push(assertion);
    }

    fn condition(&mut self, condition: Tokens<'t, 'a>, holds: bool, depth: usize) {
        let condition = unwrapped(condition);
        if depth > MAX_CONDITION_DEPTH {
            return self.push(self.of(Strength::Truthy, &[condition]));
        }
        for (separators, needs_all) in [(["or", "||"], !holds), (["and", "&&"], holds)] {
            match &split(condition, &separators)[..] {
                [] | [_] => {}
                parts if needs_all => {
                    return parts.iter().for_each(|part| self.condition(part, holds, depth + 1));
                }
                parts if parts.iter().any(|part| constant(part) == Some(holds)) => return,
                parts => return self.push(self.of(Strength::Vague, parts)),
            }
        }
        let find = |signs: &[&str]| {
            outermost(condition).find(|at| *at > 0 && signs.contains(&condition[*at].code()))
        };
        let sides = |at: usize| (&condition[..at], &condition[at + 1..]);
        let is_pattern = starts(condition, "matches !")
            && !has(condition, "_ ..")
            && !condition.iter().any(|token| token.code() == "_");
        let assertion = if constant(condition).is_some()
            || (condition.len() == 1 && condition[0].kind == Kind::Text)
        {
            if constant(condition).unwrap_or(true) == holds {
                return;
            }
            self.of(Strength::Truthy, &[])
        } else if code_at(condition, 0) == "not" {
            return self.condition(&condition[1..], !holds, depth + 1);
        } else if let Some(at) = find(&["==", "===", "!=", "!==", "is"]) {
            let is_not = code_at(condition, at + 1) == "not";
            let is_equal = !is_not && !condition[at].text.starts_with('!');
            return self.equality(
                &condition[..at],
                &condition[at + 1 + usize::from(is_not)..],
                holds == is_equal,
                depth,
            );
        } else if let Some(at) =
            find(&["<", "<=", ">", ">="]).filter(|at| code_before(condition, *at) != "::")
        {
            self.bound(sides(at).0, sides(at).1, condition[at].text.starts_with('<') == holds)
        } else if let Some(at) = find(&["in"]) {
            let is_not = code_before(condition, at) == "not";
            Assertion {
                is_negated: holds == is_not,
                ..self.of(Strength::Partial, &[&condition[..at - usize::from(is_not)], sides(at).1])
            }
        } else if code_at(condition, 0) == "!" {
            return self.condition(&condition[1..], !holds, depth + 1);
        } else if let Some(value) = self.settled(condition) {
            return self.condition(value, holds, depth + 1);
        } else {
            let open =
                outermost(condition).filter(|at| condition[*at].code() == "(").last().unwrap_or(0);
            let (name, arguments) =
                (code_before(condition, open), split(inside(condition, open), &[","]));
            let receiver = &condition[..open.saturating_sub(2)];
            match strength_of(&plain(name).0).filter(|_| open > 0 && name != "!") {
                Some(Matcher::Equal) if arguments.len() == 1 => {
                    return self.equality(receiver, arguments[0], holds, depth);
                }
                Some(Matcher::Equal | Matcher::Close) if arguments.len() > 1 => {
                    return self.matcher(name, &arguments, !holds);
                }
                Some(Matcher::Nothing(value)) if arguments.is_empty() => {
                    self.nothing(receiver, holds == value)
                }
                Some(Matcher::Fixed(strength)) => {
                    Assertion { is_negated: !holds, ..self.of(strength, &[condition]) }
                }
                _ if has(condition, "instanceof") => self.of(Strength::Vague, &[condition]),
                _ => Assertion {
                    is_negated: !holds,
                    ..self.of(
                        if is_pattern { Strength::Exact } else { Strength::Truthy },
                        &[condition],
                    )
                },
            }
        };
        self.push(assertion);
    }

    fn equality(&mut self, left: Tokens<'t, 'a>, right: Tokens<'t, 'a>, holds: bool, depth: usize) {
        let (left, right) = if is_literal(left) { (right, left) } else { (left, right) };
        let (actual, expected) =
            (self.settled(left).unwrap_or(left), self.settled(right).unwrap_or(right));
        let is_foregone =
            digest(actual) == digest(expected) || (is_literal(left) && is_literal(right));
        let approx = right
            .iter()
            .position(|token| token.code() == "approx")
            .map(|at| split(inside(right, at + 1), &[","]));
        let is_empty = matches!(right, [only] if only.is_null() || only.text.is_empty() || only.number() == Some(0.0))
            || (right.len() <= 4 && has(right, "[|{ ]|}"));
        let assertion = match (right, approx) {
            _ if is_foregone => self.of(Strength::Trivial, &[left]),
            ([only], _) if only.boolean().is_some() => {
                return self.condition(left, only.boolean() == Some(holds), depth + 1);
            }
            ([only], _) if only.is_null() => self.nothing(left, holds),
            _ if !holds => Assertion {
                is_negated: true,
                ..self.of(if is_empty { Strength::Truthy } else { Strength::Vague }, &[left, right])
            },
            (_, Some(arguments)) if !arguments.is_empty() => Assertion {
                tolerance: self.tolerance("approx", &arguments[1..]),
                ..self.of(Strength::Approximate, &[left, arguments[0]])
            },
            _ if starts(left, "typeof")
                || starts(left, "type (")
                || starts(right, "expect . any|anything")
                || right.last().is_some_and(|last| last.code() == "ANY") =>
            {
                self.of(Strength::Vague, &[left, right])
            }
            _ if starts(
                right,
                "expect . objectContaining|arrayContaining|stringContaining|stringMatching",
            ) =>
            {
                self.of(Strength::Partial, &[left, right])
            }
            _ => {
                Assertion { expects_nothing: is_empty, ..self.of(Strength::Exact, &[left, right]) }
            }
        };
        self.push(assertion);
    }

    /// That a value is null or empty, or that it is not.
    fn nothing(&self, subject: Tokens<'t, 'a>, holds: bool) -> Assertion {
        Assertion {
            expects_nothing: holds,
            is_negated: !holds,
            ..self.of(if holds { Strength::Exact } else { Strength::Vague }, &[subject])
        }
    }

    fn bound(&self, subject: Tokens<'t, 'a>, bound: Tokens<'t, 'a>, is_upper: bool) -> Assertion {
        match self.number(bound) {
            Some(limit) if is_upper && has(subject, "abs|Abs|fabs") => {
                Assertion { tolerance: Some(limit), ..self.of(Strength::Approximate, &[subject]) }
            }
            Some(0.0) if !is_upper => self.of(Strength::Truthy, &[subject]),
            _ => {
                Assertion { is_negated: is_upper, ..self.of(Strength::Partial, &[subject, bound]) }
            }
        }
    }

    fn raises(&self, operands: &[Tokens<'t, 'a>]) -> Assertion {
        // Some name the error first, and the others the code that throws it.
        let error = if matches!(self.language, Language::Python | Language::Slashed) {
            operands
        } else {
            &operands[1..operands.len().min(2)]
        };
        let is_broad = |error: &Tokens| {
            matches!(error, [only] if only.code() == "Error")
                || has(&error[..error.len().min(8)], "Exception|BaseException")
        };
        let has_message = error.iter().any(|part| {
            starts(part, "match =") || matches!(part, [only] if only.kind == Kind::Text)
        });
        let is_choice =
            error.first().is_some_and(|error| split(unwrapped(error), &[","]).len() > 1);
        let strength = match error.first() {
            _ if has_message => Strength::Exact,
            _ if is_choice && !error.iter().any(is_broad) => Strength::Truthy,
            Some(error) if !is_broad(error) => Strength::Partial,
            _ => Strength::Vague,
        };
        Assertion { expects_error: true, ..self.of(strength, operands) }
    }

    fn tolerance(&self, matcher: &str, options: &[Tokens<'t, 'a>]) -> Option<f64> {
        let counts_digits = matches!(matcher, "almostequal" | "almostequals" | "closeto");
        let given = options.iter().filter_map(|option| {
            let (name, value) = if code_at(option, 1) == "=" {
                (option[0].text, &option[2..])
            } else {
                ("", *option)
            };
            let number = self.number(value)?;
            Some(
                if name == "places" || (counts_digits && name.is_empty() && number.fract() == 0.0) {
                    10f64.powf(-number)
                } else {
                    number
                },
            )
        });
        // The defaults of unittest, pytest and the standard library are close enough to count as one.
        given
            .reduce(f64::max)
            .or(Some(if matcher == "closeto" { 1e-2 } else { 1e-6 }))
            .map(|tolerance| tolerance.max(1e-6 * f64::from(options.is_empty())))
    }

    fn number(&self, operand: Tokens<'t, 'a>) -> Option<f64> {
        match self.resolved(operand) {
            [only] => only.number(),
            _ => None,
        }
    }

    fn resolved(&self, operand: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
        match unwrapped(operand) {
            [name] => self.value_of(name.code()).unwrap_or(unwrapped(operand)),
            operand => operand,
        }
    }

    /// A variable's value, if nothing can have changed since it was computed.
    fn settled(&self, operand: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let [name] = operand else { return None };
        self.variables
            .get(name.code())
            .filter(|(_, effects)| *effects == self.effects && !name.place.in_closure)
            .map(|(value, _)| *value)
    }

    fn of(&self, strength: Strength, operands: &[Tokens<'t, 'a>]) -> Assertion {
        let operands: Vec<_> = operands
            .iter()
            .map(|operand| self.resolved(operand))
            .map(|operand| &operand[..operand.len().min(MAX_OPERAND_TOKENS)])
            .collect();
        let all = || operands.iter().copied().flatten();
        let tested = operands.iter().position(|operand| !is_literal(operand)).unwrap_or(0);
        let subject = operands.get(tested).copied().unwrap_or_default();
        let open = outermost(subject).find(|at| subject[*at].code() == "(");
        let arranged =
            |operand: &Tokens| {
                digest(operand.iter().filter(|token| {
                    token.is_value() || matches!(token.code(), "-" | "+" | "*" | "/")
                }))
            };
        Assertion {
            strength,
            subject: digest(subject),
            callee: open.map(|open| code_before(subject, open).to_owned()),
            values: Bag::values(all()),
            expected: Bag::values(
                operands
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| *at != tested)
                    .flat_map(|(_, operand)| *operand),
            ),
            words: Bag::words(all()),
            arrangement: operands.iter().map(arranged).fold(0, u64::wrapping_add),
            ..Assertion::default()
        }
    }

    fn push(&mut self, assertion: Assertion) {
        if self.reach != Reach::Never && assertion.strength != Strength::Trivial {
            self.found
                .push(Assertion { is_conditional: self.reach == Reach::Sometimes, ..assertion });
        }
    }
}

fn is_literal(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.kind != Kind::Word || token.is_value())
}

/// What follows the verb in a name such as `assertEqual`, `EXPECT_EQ` or `check_total`.
fn asserting_part(name: &str, may_be_helper: bool) -> Option<&str> {
    let name = name.strip_prefix("debug_").or(name.strip_prefix("prop_")).unwrap_or(name);
    let after =
        |verb: &&str| name.strip_prefix(*verb).filter(|rest| !rest.starts_with(char::is_lowercase));
    let is_process_call = matches!(name, "check_output" | "check_call");
    ["assert", "Assert", "ASSERT", "XCTAssert", "EXPECT", "REQUIRE", "CHECK"]
        .iter()
        .find_map(after)
        .or((name == "expect").then_some(name))
        .or_else(|| {
            ["check", "verify", "expect"]
                .iter()
                .find_map(after)
                .filter(|_| may_be_helper && !is_process_call)
                .map(|_| name)
        })
}

/// A matcher's name without its grammar, and whether it says "not".
fn plain(name: &str) -> (String, bool) {
    let name = name.replace('_', "").to_lowercase();
    let mut rest = name.as_str();
    let mut says_not = false;
    while strength_of(rest).is_none()
        && let Some(word) = ["to", "be", "is", "are", "does", "have", "not"]
            .iter()
            .find(|word| rest.starts_with(**word))
    {
        says_not |= *word == "not";
        rest = &rest[word.len()..];
    }
    match rest {
        "ne" => ("eq".to_owned(), true),
        "" if !name.is_empty() => ("eq".to_owned(), says_not),
        _ => (rest.to_owned(), says_not),
    }
}

enum Matcher {
    Holds(bool),
    Equal,
    /// Null or empty, or the opposite.
    Nothing(bool),
    Raises,
    Close,
    Bound,
    Fixed(Strength),
}

fn strength_of(plain: &str) -> Option<Matcher> {
    Some(match plain {
        "" | "true" | "truthy" | "ok" => Matcher::Holds(true),
        "false" | "falsy" | "falsey" => Matcher::Holds(false),
        "eq" | "ne" | "eql" | "equal" | "equals" | "equalto" | "same" | "strictsame"
        | "strictequal" | "deepequal" | "deepequals" | "deepstrictequal" | "streq"
        | "listequal" | "dictequal" | "tupleequal" | "setequal" | "sequenceequal"
        | "multilineequal" | "equalvalues" | "exactly" => Matcher::Equal,
        "none" | "null" | "nil" | "undefined" | "empty" | "noerror" | "error" | "iferror" => {
            Matcher::Nothing(true)
        }
        "some" | "defined" | "exist" | "exists" => Matcher::Nothing(false),
        "raises" | "raise" | "raisesregex" | "raiseerror" | "warns" | "warnsregex" | "throw"
        | "throws" | "throwerror" | "rejects" | "panics" => Matcher::Raises,
        "almostequal" | "almostequals" | "closeto" | "close" | "allclose" | "approximately"
        | "indelta" | "inepsilon" | "near" => Matcher::Close,
        "greater" | "greaterthan" | "greaterequal" | "greaterorequal" | "greaterthanorequal"
        | "gt" | "ge" | "above" | "less" | "lessthan" | "lessequal" | "lessorequal"
        | "lessthanorequal" | "lt" | "le" | "below" => Matcher::Bound,
        "in" | "contain" | "contains" | "containequal" | "include" | "includes" | "match"
        | "matches" | "search" | "regex" | "regexp" | "matchobject" | "startswith" | "endswith"
        | "hasprefix" | "hassuffix" | "subset" | "errorcontains" | "like" => {
            Matcher::Fixed(Strength::Partial)
        }
        "called" | "encalled" => Matcher::Fixed(Strength::Truthy),
        "instance" | "instanceof" | "type" | "typeof" | "a" | "an" => {
            Matcher::Fixed(Strength::Vague)
        }
        _ => return None,
    })
}
