//! Secrets in the fields of JSON, YAML, code, headers and queries: `"apiKey": "…"`.
//!
//! Such names are all over ordinary code, so the name must be plain and the value long and random.

use super::Found;
use super::shapes::run;
use super::words::{is_open, is_ordinary, randomness};

const MIN_VALUE_BYTES: usize = 16;
const MAX_VALUE_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 48;

/// Stricter than elsewhere, since a bare value may be an identifier.
const MIN_RANDOMNESS: f32 = 0.25;

/// How a name ends, in lower case and without `_` and `-`.
const ENDINGS: &str = "accesskey accountkey apikey credential passphrase passwd password \
    privatekey secret secretkey token";

/// Tokens that only mark a place or a form, and that a command has to repeat.
const HARMLESS: &str = "continuation csrf cursor next page sync xsrf";

pub(super) fn find(text: &str) -> impl Iterator<Item = Found> {
    memchr::memchr2_iter(b':', b'=', text.as_bytes()).filter_map(|sign| field(text, sign))
}

fn field(text: &str, sign: usize) -> Option<Found> {
    let before = text[..sign].trim_end_matches([' ', '·']).trim_end_matches(['"', '\'', '\\']);
    let ends_like_name = before.bytes().next_back().is_some_and(|it| b"deltnyDELTNY".contains(&it));
    let after = ends_like_name.then(|| text[sign + 1..].trim_start_matches([' ', '·']))?;
    let start = text.len() - after.trim_start_matches(['"', '\'', '\\']).len();
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_+/.~!@#$%^*".contains(&byte);
    if !text.as_bytes().get(start..start + MIN_VALUE_BYTES)?.iter().all(|byte| fits(*byte)) {
        return None;
    }
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let length = before.bytes().rev().take(MAX_NAME_BYTES).take_while(in_name).count();
    let name = before[before.len() - length..].trim_start_matches('-');
    let range = is_telling(name).then(|| run(text, start, fits))?;
    let value = text[range].trim_end_matches('.');
    let range = start..start + value.len();
    let is_hex = value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    // `0x…` is a currency token's address.
    let is_secret = value.len() <= MAX_VALUE_BYTES
        && !value.starts_with("0x")
        && !text[range.end..].starts_with(['(', '[', '<'])
        && (randomness(value) >= MIN_RANDOMNESS || is_hex && randomness(value) > 0.0)
        && !is_ordinary(value);
    is_secret.then(|| Found { range, label: name.to_owned().into() })
}

fn is_telling(name: &str) -> bool {
    let plain = name.replace(['_', '-'], "").to_ascii_lowercase();
    let is_harmless = |stem: &str| HARMLESS.split(' ').any(|word| stem.ends_with(word));
    ENDINGS.split_ascii_whitespace().any(|ending| plain.ends_with(ending))
        && !plain.strip_suffix("token").is_some_and(is_harmless)
        && !is_open(name)
}
