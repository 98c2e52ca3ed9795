//! Matching a command's arguments against one rule. `docs/hazards.md` describes the notation.
//!
//! A pattern is matched as it is written, so there is nothing to compile.

use std::borrow::Cow;

pub(super) fn matches(pattern: &str, arguments: &[String]) -> bool {
    let is_operand = |term: &&str| !term.starts_with(['-', '~', '!']);
    let terms = || pattern.split_ascii_whitespace();
    has_operands(terms().filter(is_operand), arguments)
        && terms().filter(|term| !is_operand(term)).all(|term| match term.strip_prefix('!') {
            Some(unwanted) => !is_present(unwanted, arguments),
            None => is_present(term, arguments),
        })
}

/// Turns `-ofoo` into `-o=foo` for each of `letters`, so that a value is not read as more options.
pub(super) fn part_values(arguments: &mut Cow<'_, [String]>, letters: &str) {
    for index in 0..arguments.len() {
        let cluster = arguments[index].strip_prefix('-').filter(|it| !it.starts_with('-'));
        if let Some(at) = cluster.and_then(|it| it.find(|c| letters.contains(c)))
            && at + 2 < arguments[index].len()
        {
            arguments.to_mut()[index].insert(at + 2, '=');
        }
    }
}

/// Whether the operands start with `terms`. A word after an option may be that option's value or
/// an operand, so both readings are followed at once.
fn has_operands<'a>(terms: impl Iterator<Item = &'a str>, arguments: &[String]) -> bool {
    let is_option = |at: usize| arguments[at].starts_with('-');
    let may_be_value = |at: usize| at > 0 && is_option(at - 1) && !arguments[at - 1].contains('=');
    // Whether the terms so far can end just before each argument.
    let mut ends = vec![false; arguments.len() + 1];
    ends[0] = true;
    for term in terms {
        let (mut is_next, mut has_matched, mut is_alive) = (false, false, false);
        for (at, end) in ends.iter_mut().enumerate() {
            is_next |= *end;
            *end = if term == ".." { is_next } else { has_matched };
            is_alive |= *end;
            if let Some(argument) = arguments.get(at).filter(|_| term != "..") {
                has_matched = is_next && !is_option(at) && fits_any(term, argument);
                is_next &= is_option(at) || may_be_value(at);
            }
        }
        if !is_alive {
            return false;
        }
    }
    true
}

fn is_present(term: &str, arguments: &[String]) -> bool {
    match term.strip_prefix('~') {
        Some(choices) => arguments.iter().any(|argument| fits_any(choices, argument)),
        None => term.split('|').any(|option| has_option(option, arguments)),
    }
}

fn has_option(option: &str, arguments: &[String]) -> bool {
    let (name, wanted) =
        option.split_once('=').map_or((option, None), |(name, it)| (name, Some(it)));
    let letter = name.strip_prefix('-').filter(|letter| letter.len() == 1);
    arguments.iter().enumerate().any(|(at, argument)| {
        let attached = match (argument.strip_prefix(name), letter) {
            (Some(rest), _) if rest.is_empty() || rest.starts_with('=') => rest,
            (_, Some(letter)) if !argument.starts_with("--") => {
                match argument.strip_prefix('-').and_then(|cluster| cluster.split_once(letter)) {
                    Some((before, rest)) if before.bytes().all(|it| it.is_ascii_alphabetic()) => {
                        rest
                    }
                    _ => return false,
                }
            }
            _ => return false,
        };
        let next = arguments.get(at + 1).map_or("", String::as_str);
        match wanted {
            Some(wanted) if attached.is_empty() => fits(wanted, next),
            Some(wanted) => fits(wanted, attached.trim_start_matches('=')),
            None => attached != "=false",
        }
    })
}

fn fits_any(choices: &str, text: &str) -> bool {
    choices.split('|').any(|choice| fits(choice, text))
}

/// `*` is any text and `?` any one byte. Case is ignored.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut next, mut at, mut star) = (0, 0, None);
    while at < text.len() {
        match (pattern.get(next), star) {
            (Some(b'*'), _) => (next, star) = (next + 1, Some((next + 1, at))),
            (Some(byte), _) if *byte == b'?' || byte.eq_ignore_ascii_case(&text[at]) => {
                (next, at) = (next + 1, at + 1);
            }
            (_, Some((after, from))) => {
                (next, at, star) = (after, from + 1, Some((after, from + 1)))
            }
            (_, None) => return false,
        }
    }
    pattern[next..].iter().all(|byte| *byte == b'*')
}
