//! Secrets that give themselves away by their form, or by what stands before them.
//!
//! Each search skips from one rare sign to the next, and takes time in proportion to the text.

use std::ops::Range;

use memchr::memmem::find_iter;

use self::Body::{Capitals, Dashed, Dotted, Plain};
use super::words::{MIN_SECRET_BYTES, has, is_ordinary, is_stand_in, looks_random, names_secret};
use super::{Found, fields, pem};

const MIN_TOKEN_BYTES: usize = 20;
const MAX_VALUE_BYTES: usize = 4096;
const MAX_NESTING_BYTES: usize = 128;

/// What follows a token's prefix.
#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits. It is below the real length, to catch a cut token.
    Plain(usize),
    /// Exactly this many capitals and digits.
    Capitals(usize),
    /// With `-` and `_` too, like many an identifier, so it must look random.
    Dashed,
    /// With dots too.
    Dotted,
}

/// A longer prefix comes before one that it begins with.
const TOKENS: &[(&str, &[&str], Body)] = &[
    ("age-key", &["AGE-SECRET-KEY-"], Plain(20)),
    ("anthropic-key", &["sk-ant-"], Dashed),
    ("api-key", &["sk-"], Dashed),
    ("atlassian-token", &["ATATT3"], Dashed),
    ("aws-key-id", &["AKIA", "ASIA"], Capitals(16)),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], Plain(24)),
    ("docker-token", &["dckr_pat_", "dckr_oat_"], Dashed),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghr_"], Plain(16)),
    // An app's token may be a whole JWT.
    ("github-token", &["ghs_"], Dotted),
    ("github-token", &["github_pat_"], Dashed),
    ("gitlab-token", &["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-"], Dotted),
    ("google-key", &["AIza", "GOCSPX-"], Dashed),
    ("google-token", &["ya29."], Dotted),
    ("groq-key", &["gsk_"], Plain(24)),
    ("huggingface-token", &["hf_"], Plain(30)),
    ("linear-key", &["lin_api_"], Plain(24)),
    ("npm-token", &["npm_"], Plain(30)),
    ("pypi-token", &["pypi-"], Dashed),
    ("sendgrid-key", &["SG."], Dotted),
    ("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], Plain(16)),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxr-", "xapp-"], Dashed),
    ("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], Plain(16)),
    ("supabase-key", &["sbp_", "sb_secret_"], Dashed),
    ("vault-token", &["hvs.", "hvb."], Dashed),
    ("vk-token", &["vk1.a."], Dashed),
    ("xai-key", &["xai-"], Plain(32)),
];

/// What follows one of these is a secret if it looks random.
const LEADS: [(&str, &str); 7] = [
    ("bearer-token", "Bearer"),
    ("bearer-token", "uthorization: bearer"),
    ("bearer-token", "uthorization: token"),
    ("basic-auth", "uthorization: Basic"),
    ("aws-secret-key", "aws_secret_access_key"),
    ("npm-token", ":_authToken"),
    ("slack-webhook", "hooks.slack.com/services/"),
];

/// What `Capture` and jobs put where they left output out.
const CUT: &str = " bytes omitted …]\n";

pub(super) fn find(text: &str, found: &mut Vec<Found>) {
    if text.len() < MIN_SECRET_BYTES {
        return;
    }
    let mut add = |label: &'static str, range| found.push(Found { range, label: label.into() });
    long_words(text).filter_map(|word| token(text, word)).for_each(|(label, at)| add(label, at));
    pem::key_lines(text).into_iter().for_each(|line| add("private-key", line));
    url_passwords(text).for_each(|password| add("url-password", password));
    for (label, lead) in LEADS {
        let values = after(text, lead).filter_map(|at| led_value(text, at));
        values.for_each(|value| add(label, value));
    }
    after(text, CUT).filter_map(|at| cut_token(text, at)).for_each(|end| add("cut-token", end));
    after(text, ":AA")
        .filter_map(|at| bot_token(text, at))
        .for_each(|it| add("telegram-token", it));
    found.extend(assignments(text));
    found.extend(fields::find(text));
}

fn after<'a>(text: &'a str, sign: &'static str) -> impl Iterator<Item = usize> + 'a {
    find_iter(text.as_bytes(), sign).map(move |at| at + sign.len())
}

/// The bytes from `start` on that `fit`. Every class here ends at the edge of a character.
pub(super) fn run(text: &str, start: usize, fits: impl Fn(u8) -> bool) -> Range<usize> {
    let bytes = text.as_bytes()[start..].iter().take(MAX_VALUE_BYTES);
    start..text.floor_char_boundary(start + bytes.take_while(|byte| fits(**byte)).count())
}

fn is_dashed(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_dotted(byte: u8) -> bool {
    is_dashed(byte) || byte == b'.'
}

/// Looks a token's length ahead and then back, so it never reads most of an ordinary text.
fn long_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut start) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let window = |start| bytes.get(start..start + MIN_TOKEN_BYTES);
        while let Some(gap) = window(start)?.iter().rposition(|byte| !is_dotted(*byte)) {
            start += gap + 1;
        }
        let word =
            start..start + bytes[start..].iter().take_while(|byte| is_dotted(**byte)).count();
        start = word.end;
        Some(word)
    })
}

fn token(text: &str, word: Range<usize>) -> Option<(&'static str, Range<usize>)> {
    let skipped = escape_length(&text[..word.start], &text[word.clone()]);
    // The sign of a line in a diff.
    let candidate = text[word.start + skipped..word.end].trim_start_matches(['-', '_', '.']);
    let start = word.end - candidate.len();
    let candidate = candidate.trim_end_matches('.');
    if candidate.starts_with("eyJ") && candidate.contains(".eyJ") {
        return Some(("jwt", start..start + candidate.len()));
    }
    let first = *candidate.as_bytes().first()?;
    let (label, prefix, body) = TOKENS.iter().find_map(|(label, prefixes, body)| {
        let begins =
            |prefix: &&&str| prefix.as_bytes()[0] == first && candidate.starts_with(**prefix);
        Some((*label, prefixes.iter().find(begins)?, *body))
    })?;
    let range = run(
        candidate,
        prefix.len(),
        match body {
            Plain(_) | Capitals(_) => |byte: u8| byte.is_ascii_alphanumeric(),
            Dashed => is_dashed,
            Dotted => is_dotted,
        },
    );
    let rest = &candidate[range.clone()];
    let fits = match body {
        Plain(least) => rest.len() >= least,
        Capitals(count) => rest.len() == count && !has(rest, u8::is_ascii_lowercase),
        Dashed | Dotted => rest.len() >= 16 && (looks_drawn(rest) || has_both_cases(rest)),
    };
    (fits && !is_stand_in(rest)).then(|| (label, start..start + range.end))
}

/// How much of `word` is the end of an escape: `\n`, `%3D`, or a terminal's colour.
fn escape_length(before: &str, word: &str) -> usize {
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
    if before.trim_end_matches(is_parameter).ends_with("\x1b[") {
        word.find(|c| !is_parameter(c)).map_or(0, |at| at + 1)
    } else if before.ends_with('%') && word.bytes().take(2).all(|byte| byte.is_ascii_hexdigit()) {
        2
    } else {
        usize::from(before.ends_with('\\'))
    }
}

/// What follows a bot's number, in `123456789:AA…`.
fn bot_token(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at - "AA".len();
    let digits = text[..start - 1].bytes().rev().take(8).take_while(u8::is_ascii_digit).count();
    let range = (digits == 8).then(|| run(text, start, is_dashed))?;
    (range.len() == 35 && looks_random(&text[range.clone()])).then_some(range)
}

/// For text that something else already makes suspect.
fn looks_drawn(text: &str) -> bool {
    let is_long = |piece: &str| piece.len() >= 20 && has(piece, u8::is_ascii_digit);
    looks_random(text) || text.split(['-', '_', '.']).any(is_long)
}

fn has_both_cases(text: &str) -> bool {
    has(text, u8::is_ascii_lowercase) && has(text, u8::is_ascii_uppercase)
}

/// The passwords in `scheme://user:password@host`, and tokens that stand in the user's place.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    after(text, "://").filter_map(|start| {
        let authority = run(text, start, |byte| byte > b' ' && !b"/\"'`<>\\".contains(&byte));
        let login = text[authority].rsplit_once('@')?.0;
        let Some((user, password)) = login.split_once(':') else {
            let is_token = login.len() >= 40 && login.bytes().all(is_dashed) && looks_random(login);
            return is_token.then(|| start..start + login.len());
        };
        let start = start + user.len() + 1;
        // Here the place alone says that it is a password, so a short one counts too.
        let is_short_secret = password.len() < MIN_SECRET_BYTES
            && has(password, u8::is_ascii_digit)
            && has(password, u8::is_ascii_alphabetic)
            && !is_stand_in(password);
        let is_secret = is_short_secret || !is_ordinary(password);
        let is_port = password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('?');
        (is_secret && !is_port && !user.contains(['?', '#', ',']))
            .then(|| start..start + password.len())
    })
}

fn led_value(text: &str, at: usize) -> Option<Range<usize>> {
    // A failed edit shows spaces as dots.
    let start = text.len() - text[at..].trim_start_matches([' ', '·', '=', '"', '\'']).len();
    if start == at && !text[..at].ends_with('/') {
        return None;
    }
    let value = run(text, start, |byte| is_dotted(byte) || b"+/~".contains(&byte));
    let secret = text[value].trim_end_matches('.');
    (secret.len() >= 12 && looks_drawn(secret) && !is_stand_in(secret))
        .then(|| start..start + secret.len())
}

/// The end of a token whose prefix was left out. A hash has only one case, and is spared.
fn cut_token(text: &str, at: usize) -> Option<Range<usize>> {
    let range = run(text, at, is_dashed);
    let word = &text[range.clone()];
    (word.len() >= 12 && has_both_cases(word) && looks_random(word)).then_some(range)
}

/// `SOME_TOKEN=value`, as a `.env` or `printenv` has it. Code has spaces there, or an expression.
fn assignments(text: &str) -> impl Iterator<Item = Found> {
    let mut judged = 0;
    memchr::memchr_iter(b'=', text.as_bytes()).filter_map(move |equals| {
        let (name, range) = (equals >= judged).then(|| assignment(text, equals))??;
        // Looking again at every `=` inside a long value would take quadratic time.
        if range.len() > MAX_NESTING_BYTES {
            judged = range.end;
        }
        is_literal_secret(&text[range.clone()])
            .then(|| Found { range, label: name.to_owned().into() })
    })
}

fn assignment(text: &str, equals: usize) -> Option<(&str, Range<usize>)> {
    let before = text.as_bytes()[..equals].iter().rev();
    let length = before
        .take_while(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || **byte == b'_')
        .count();
    let name = &text[equals - length..equals];
    if length < 3 || !names_secret(name) {
        return None;
    }
    let range = match *text.as_bytes().get(equals + 1)? {
        quote @ (b'"' | b'\'') => run(text, equals + 2, |byte| byte > b' ' && byte != quote),
        _ => run(text, equals + 1, |byte| byte.is_ascii_graphic() && !b"\"'`;,\\".contains(&byte)),
    };
    Some((name, range))
}

fn is_literal_secret(value: &str) -> bool {
    let is_name = |part: &str| {
        part.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
            || !has(part, u8::is_ascii_lowercase) && part.contains('_')
    };
    let is_code = value.contains(['(', ')', '[', ']', '{', '}']) || value.split('.').all(is_name);
    !is_ordinary(value)
        && (looks_random(value) && !value.contains(['(', '['])
            || !is_code && has(value, u8::is_ascii_digit) && has(value, u8::is_ascii_alphabetic))
}
