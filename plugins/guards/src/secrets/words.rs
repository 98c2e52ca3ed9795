//! Which names suggest a secret, and which values could be one.

/// Anything shorter turns up in ordinary text.
pub(super) const MIN_SECRET_BYTES: usize = 8;

/// A lone word of up to this many letters is likelier a default than a secret.
const MAX_WORD_BYTES: usize = 12;

const SECRET_ENDINGS: &str =
    "APIKEY CREDENTIAL CREDENTIALS PASSPHRASE PASSWD PASSWORD SECRET TOKEN";
const SECRET_WORDS: &str = "AUTH KEY PASS PAT PWD SALT";

/// As a name's last word, these say that the value is only about a secret.
const ABOUT: &str = "ALG ALGORITHM ARN AUDIENCE BACKEND CLASS COMMAND DIR DOMAIN EMAIL ENDPOINT ENV \
    EXPIRATION EXPIRES EXPIRY FIELD FILE FORMAT HASHER HEADER HOST ID IN ISSUER LENGTH LIFETIME \
    LIMIT METHOD MODE MODEL MS NAME PATH PATTERN POLICY PREFIX PROVIDER REGEX REGION SCOPE SECONDS \
    SOCK STRATEGY TIMEOUT TTL TYPE URI URL USER USERNAME VERSION";

/// Anywhere in a name, these say that its key is no secret.
const OPEN: &str = "CACHE FOREIGN IDEMPOTENCY PARTITION PUBLIC PUBLISHABLE ROUTING SORT";

const PLACEHOLDERS: &str = "changeit changeme dummy example fake here hidden insert placeholder \
    redacted replace replaceme sample todo your";

const COMMON: &str = "a access admin api app auth change db default dev development disabled enabled \
    false in insecure is jwt key local localhost me my mysecret mysecretpassword mysql no none not \
    null pass passwd password postgres prod production redis required root secret set sk some \
    super test testing the this token true undefined user value";

fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(super) fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret = |word: &str| {
        SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
            || is_among(SECRET_WORDS, word) && name != "PWD"
    };
    words(&name).any(is_secret)
        && !name.starts_with("GIT_CONFIG_KEY_")
        && !is_open(&name)
        && !words(&name).next_back().is_some_and(|last| is_among(ABOUT, last))
}

pub(super) fn is_open(name: &str) -> bool {
    words(name).any(|word| is_among(OPEN, word))
}

/// Whether a value that a name calls secret is short, a default, a path or a stand-in.
pub(super) fn is_ordinary(value: &str) -> bool {
    let is_common = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() - letters.len() <= 6 && (letters.is_empty() || is_among(COMMON, letters))
    };
    let is_one_word = value.len() <= MAX_WORD_BYTES
        && value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        && value.starts_with(char::is_alphabetic);
    value.len() < MIN_SECRET_BYTES
        || is_one_word
        || is_stand_in(value)
        || is_place(value)
        || words(value).all(is_common)
}

/// A reference to a value, or a note that one goes here.
pub(super) fn is_stand_in(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric())
            && !(has(name, u8::is_ascii_lowercase) && has(name, u8::is_ascii_uppercase))
    });
    is_variable
        || value.starts_with(['<', '{', '['])
        || ["${", "$(", "{{", "%(", "...", "…", "***", "xxxxx", "XXXXX", "EXAMPLE"]
            .iter()
            .any(|sign| value.contains(sign))
        || words(value).any(|word| is_among(PLACEHOLDERS, word))
}

/// A path or an address. Base64 may begin with a slash too, but its pieces are not words.
fn is_place(value: &str) -> bool {
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && (value.contains('.') || !looks_random(value));
    is_path || value.contains("://")
}

/// Whether it reads as drawn by a machine, not as words or an identifier.
pub(super) fn looks_random(value: &str) -> bool {
    randomness(value) >= 1.0 / if has(value, u8::is_ascii_digit) { 6.0 } else { 5.0 }
}

/// The share of neighbours that turn between digits, capitals and small letters.
pub(super) fn randomness(value: &str) -> f32 {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let (mut pairs, mut turns) = (0, 0);
    for pair in words(value).flat_map(|word| word.as_bytes().windows(2)) {
        // A capital that begins a word is no surprise.
        let begins_word = pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase();
        pairs += 1;
        turns += usize::from(kind(pair[0]) != kind(pair[1]) && !begins_word);
    }
    if turns < 3 { 0.0 } else { turns as f32 / pairs as f32 }
}

pub(super) fn has(text: &str, class: fn(&u8) -> bool) -> bool {
    text.as_bytes().iter().any(class)
}
