//! Removing from a message what differs between two runs of the same failure.
//!
//! A number goes only where its surroundings say what it is. In doubt it stays: a failure that is
//! wrongly new costs a round, and one that is wrongly old hides a bug.

use crate::text::starts_with_any;

pub(crate) fn relative(text: &str, root: &str) -> String {
    match root.trim_end_matches('/') {
        "" => text.into(),
        root => text
            .replace(&format!("file://{root}"), root)
            .replace(&format!("{root}/"), "")
            .replace(root, "."),
    }
}

pub(crate) fn normalize(line: &str, root: &str) -> String {
    let line = relative(without_timestamp(line.trim()), root);
    let is_boundary = |c: char| c.is_whitespace() || "'\"`()[]<>,=".contains(c);
    let mut text = String::with_capacity(line.len());
    for piece in line.split_inclusive(is_boundary) {
        let word = piece.trim_end_matches(is_boundary);
        push_path(word, &mut text);
        text.push_str(&piece[word.len()..]);
    }
    without_numbers(&text)
}

/// The date and time that a logger puts first.
fn without_timestamp(line: &str) -> &str {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || "[]-/:., TZ+".contains(c));
    let stamp = &line[..line.len() - rest.len()];
    let stamp = &stamp[..stamp.rfind(' ').unwrap_or(0)];
    let is_stamp = !line.starts_with(['-', '+']) && stamp.matches(':').count() >= 2;
    if is_stamp { line[stamp.len()..].trim_start() } else { line }
}

fn push_path(word: &str, text: &mut String) {
    let is_temporary =
        |part: &str| starts_with_any(part, &["tmp", ".tmp", "go-build", "pytest-of-"]);
    // A copy links its dependencies in, so their real paths are outside it.
    if let Some(at) =
        ["node_modules/", "site-packages/"].iter().find_map(|folder| word.find(folder))
    {
        text.push_str(&word[at..]);
    } else if word.trim_start_matches("file:").starts_with('/')
        && (word.split('/').any(is_temporary) || word.contains("/var/folders/"))
    {
        text.push_str("<tmp>/");
        text.extend(
            word.rsplit('/').next().filter(|name| name.contains('.') && !is_temporary(name)),
        );
    } else if let Some((binary, _hash)) = word.rsplit_once('-').filter(|_| word.contains("/deps/"))
    {
        text.push_str(binary.rsplit('/').next().unwrap_or(binary));
    } else {
        text.push_str(word);
    }
}

fn without_numbers(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit() || c == '@') {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        let length = match incidental(&text, rest) {
            Some(length) => {
                text.push('#');
                length
            }
            None => {
                let length = span(rest, |byte| byte.is_ascii_digit()).max(1);
                text.push_str(&rest[..length]);
                length
            }
        };
        rest = &rest[length..];
    }
    text + rest
}

fn span(text: &str, belongs: impl Fn(u8) -> bool) -> usize {
    text.bytes().take(64).take_while(|byte| belongs(*byte)).count()
}

/// The length of the number that `rest` starts with, if it is no value.
fn incidental(before: &str, rest: &str) -> Option<usize> {
    let follows = |ends: &[&str]| ends.iter().any(|end| before.ends_with(end));
    let hex = |text| span(text, |byte| byte.is_ascii_hexdigit());
    if let Some(hash) = rest.strip_prefix('@') {
        return (6..=8).contains(&hex(hash)).then(|| 1 + hex(hash));
    }
    if let Some(address) = rest.strip_prefix("0x") {
        return ((9..=12).contains(&hex(address)) || follows(&[" at ", " +", "pc=", "addr="]))
            .then(|| 2 + hex(address));
    }
    if before
        .strip_suffix(":[")
        .or_else(|| before.strip_suffix([':', '(']))
        .is_some_and(ends_with_source_file)
    {
        return Some(span(rest, |byte| byte.is_ascii_digit() || b":,".contains(&byte)));
    }
    let digits = span(rest, |byte| byte.is_ascii_digit());
    let is_id = follows(&[
        ", line ",
        "(line ",
        "at line ",
        "on line ",
        ": line ",
        "pid ",
        "pid=",
        "pid: ",
        "PID ",
        "goroutine ",
        "(node:",
        "ThreadId(",
        "Thread-",
    ]) || (digits >= 12 && follows(&["id='"]))
        || (digits == 5 && follows(&["127.0.0.1:", "localhost:", "[::1]:"]))
        || follows(&[".sh: "])
        || follows(&["Makefile:"])
        || (follows(&["' ("])
            && starts_with_any(&rest[digits..], &[") panicked", ") has overflowed"]))
        || (follows(&["=="]) && rest[digits..].starts_with("=="))
        || rest[digits..].starts_with(" passed");
    if is_id {
        return Some(digits);
    }
    let number = span(rest, |byte| byte.is_ascii_digit() || byte == b'.');
    let unit = rest[number..].trim_start_matches(' ').split(|c: char| !c.is_alphabetic()).next()?;
    let is_time =
        matches!(unit, "s" | "ms" | "µs" | "us" | "ns" | "sec" | "secs" | "second" | "seconds");
    (is_time
        && follows(&[
            " (",
            " [",
            " in ",
            "took ",
            "after ",
            "elapsed: ",
            "Time: ",
            "time: ",
            "time = ",
            "Duration ",
        ]))
    .then_some(number)
}

fn ends_with_source_file(text: &str) -> bool {
    let sources = "rs py js mjs cjs jsx ts mts cts tsx vue svelte go java kt scala groovy c h cc cpp cxx hpp cs swift rb php sh bats ex exs lua zig toml mk";
    let extension = &text[text.trim_end_matches(|c: char| c.is_ascii_lowercase()).len()..];
    text[..text.len() - extension.len()].ends_with('.')
        && sources.split(' ').any(|source| source == extension)
}
