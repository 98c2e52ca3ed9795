//! How much a matcher or a condition asks of its operands.

use super::names::{Matcher, plain, strength_of};
use super::{Assertion, MAX_OPERAND_TOKENS, Reader, Strength, Tokens};
use crate::review::files::Language;
use crate::review::tokens::{
    Bag, Kind, Token, code_at, code_before, constant, digest, has, inside, outermost, split,
    starts, unwrapped,
};

const MAX_CONDITION_DEPTH: usize = 8;

impl<'t, 'a> Reader<'t, 'a> {
    pub(super) fn matcher(&mut self, name: &str, operands: &[Tokens<'t, 'a>], is_negated: bool) {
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

    pub(super) fn condition(&mut self, condition: Tokens<'t, 'a>, holds: bool, depth: usize) {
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

    pub(super) fn of(&self, strength: Strength, operands: &[Tokens<'t, 'a>]) -> Assertion {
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
}

fn is_literal(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.kind != Kind::Word || token.is_value())
}
