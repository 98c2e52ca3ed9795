//! What a line of a log is, from that line alone: by a runner that knows it, or else by its words.

use crate::runners::{self, Gist};
use crate::text::{is_number, starts_with_any};

/// Words past this point do not change what a line is.
const READ_BYTES: usize = 400;

/// The later, the more it says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Blank,
    Pass,
    Progress,
    Plain,
    Warning,
    /// Speaks of something amiss, perhaps only in passing.
    Trouble,
    /// Begins with a place in a source file.
    Place,
    Summary,
    /// An error, which a program that works may log too.
    Error,
    /// A verdict on a test or a step.
    Failure,
    /// Says that a step ended badly, so the cause comes before it.
    Exit,
}

impl Kind {
    pub(super) fn is_failure(self) -> bool {
        self >= Self::Error
    }

    pub(super) fn is_noise(self) -> bool {
        self <= Self::Progress
    }
}

pub(super) fn of(line: &str) -> Kind {
    let text = line.trim_ascii_start();
    let text = &text[..text.floor_char_boundary(READ_BYTES)];
    if text.is_empty() {
        return Kind::Blank;
    }
    match runners::gist(line) {
        Some(Gist::Pass) => return Kind::Pass,
        Some(Gist::Failure) => return Kind::Failure,
        Some(Gist::Summary) => return Kind::Summary,
        None => {}
    }
    let body = without_tags(text);
    if is_pass(text) || (body.len() < text.len() && is_pass(body)) {
        return Kind::Pass;
    }
    let said = by_words(text);
    if said != Kind::Exit && (is_marked_failed(text) || is_marked_failed(body)) {
        Kind::Failure
    } else if said >= Kind::Summary {
        said
    } else if said != Kind::Warning && begins_with_place(text) {
        Kind::Place
    } else if said == Kind::Plain && is_progress(text, body) {
        Kind::Progress
    } else {
        said
    }
}

/// The same for lines that differ only in numbers and spacing.
pub(super) fn shape(line: &[u8]) -> u64 {
    let mix = |hash: u64, byte: &u8| match byte {
        b'0'..=b'9' | b' ' => hash,
        _ => hash.rotate_left(7).wrapping_add(hash) ^ u64::from(*byte),
    };
    line.iter().take(READ_BYTES).fold(0, mix)
}

/// Skips `[INFO]`, `[12/90]`, times and the like.
pub(super) fn without_tags(mut text: &str) -> &str {
    loop {
        let rest = match text.as_bytes().first() {
            Some(b'[') => text.split_once(']').map(|(_, rest)| rest),
            Some(b'0'..=b'9') => {
                text.split_once(' ').filter(|(time, _)| time.len() >= 8).map(|(_, rest)| rest)
            }
            _ => None,
        };
        match rest {
            Some(rest) => text = rest.trim_ascii_start(),
            None => return text,
        }
    }
}

fn is_pass(text: &str) -> bool {
    let starts = ["✓", "✔", "√", "[+]", "ok ", "PASS ", "PASS:", "[ RUN ", "[       OK ]"];
    // A time or a percentage may follow the verdict.
    let is_timed = text.ends_with([')', ']']) || text.ends_with(").");
    let verdict = text.rfind(['(', '[']).filter(|_| is_timed).map_or(text, |at| &text[..at]);
    let (before, last) = verdict.trim_ascii_end().rsplit_once([' ', '.']).unwrap_or_default();
    starts_with_any(text, &starts)
        || (matches!(last, "ok" | "OK" | "PASS" | "PASSED" | "passed" | "Passed" | "SUCCESS")
            && !(last == "passed" && before.ends_with(|c: char| c.is_ascii_digit()))
            && !before.ends_with("not"))
}

fn is_marked_failed(text: &str) -> bool {
    let is_numbered = || {
        let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        is_number(number) && rest.starts_with(") ")
    };
    starts_with_any(text, &["✖", "✗", "✕", "✘", "×", "❌", "●", "[-]", "not ok", "E   ", "! "])
        || is_numbered()
}

/// `src/a.c:12` or `a.ts(12,3)`.
fn begins_with_place(text: &str) -> bool {
    let word = text.split(' ').next().unwrap_or_default();
    word.split_once([':', '(']).is_some_and(|(file, rest)| {
        let extension = file.rsplit_once('.').map(|(_, extension)| extension);
        extension.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_alphabetic()))
            && rest.starts_with(|c: char| c.is_ascii_digit())
    })
}

fn is_progress(text: &str, body: &str) -> bool {
    let verb = body.split([' ', ':']).next().unwrap_or_default();
    let steps = [
        "Downloaded",
        "Installed",
        "Fetched",
        "Compiled",
        "Built",
        "Get",
        "Hit",
        "Ign",
        "CC",
        "CXX",
        "AR",
        "LD",
        "GEN",
        "Requirement",
        "remote",
        "inflating",
        "extracting",
        "creating",
        "copying",
        "checking",
        "compiling",
        "installing",
        "downloading",
        "DEBUG",
        "TRACE",
    ];
    let (mut flags, mut letters, mut previous) = (0, 0, b' ');
    for byte in text.bytes() {
        flags += usize::from(previous == b' ' && byte == b'-');
        letters += usize::from(byte.is_ascii_alphabetic());
        previous = byte;
    }
    let is_counter = || {
        let tag = text.strip_prefix('[').and_then(|rest| rest.split_once('/'));
        tag.is_some_and(|(done, _)| is_number(done.trim_ascii()))
    };
    (verb.ends_with("ing") && verb.starts_with(|c: char| c.is_ascii_uppercase()))
        || steps.contains(&verb)
        || has_gauge(text)
        || is_counter()
        || (flags >= 4 && letters > 3 * flags)
        || (letters * 8 < text.len() && text.starts_with("...."))
        || text.contains("B/s")
        || text.contains(" GET ")
}

/// A percentage that opens the line or stands by a bar or a count. Elsewhere it may be a result.
fn has_gauge(text: &str) -> bool {
    text.split_once('%').is_some_and(|(before, after)| {
        before.ends_with(|c: char| c.is_ascii_digit())
            && (is_number(before.trim_start_matches(['[', ' ']))
                || starts_with_any(after, &["]", "|", "[", " [", " ("]))
    })
}

fn by_chinese_words(text: &str) -> Kind {
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match () {
        () if text.is_ascii() => Kind::Plain,
        () if has(&["错误：", "错误:", "失败：", "失败:", "[错误]", "[失败]"]) => {
            Kind::Error
        }
        () if has(&["错误", "失败", "异常", "无法", "找不到"]) => Kind::Trouble,
        () if has(&["警告"]) => Kind::Warning,
        () => Kind::Plain,
    }
}

pub(super) fn by_words(text: &str) -> Kind {
    let (bytes, mut kind, mut at) = (text.as_bytes(), by_chinese_words(text), 0);
    while at < bytes.len() {
        let length = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        if length >= 3 {
            kind = kind.max(by_word(&text[..at], &text[at..at + length], &text[at + length..]));
        }
        at += length + 1;
    }
    kind
}

fn by_word(before: &str, word: &str, after: &str) -> Kind {
    let is_label = after.is_empty() || after.starts_with([':', '[', '!', ']']);
    if is_label && word.len() > 9 && (word.ends_with("Error") || word.ends_with("Exception")) {
        return if after.starts_with("::") { Kind::Plain } else { Kind::Failure };
    }
    let mut lower = [0; 12];
    let Some(lower) = lower.get_mut(..word.len()) else { return Kind::Plain };
    lower.iter_mut().zip(word.bytes()).for_each(|(lower, byte)| *lower = byte | 0x20);
    let number_before = || before.strip_suffix(' ')?.rsplit([' ', '(']).next()?.parse::<u64>().ok();
    let kind = match &*lower {
        b"error" | b"errors" | b"err" | b"fail" | b"failed" | b"failure" | b"failures"
        | b"failing" | b"fatal" | b"panic" | b"exception" | b"typeerror" | b"keyerror"
        | b"nameerror" | b"oserror" => {
            let is_shouted = word.bytes().all(|byte| byte.is_ascii_uppercase());
            let is_none = after.trim_start_matches([':', '=', ' ']).split([',', ' ']).next();
            match number_before() {
                _ if is_none == Some("0") && after.starts_with([':', '=']) => Kind::Plain,
                Some(0) => Kind::Plain,
                Some(_) => Kind::Failure,
                _ if is_shouted && word.starts_with("FAIL") => Kind::Failure,
                _ if !is_shouted && after.starts_with([':', '[']) => Kind::Failure,
                _ if is_shouted || after.starts_with(['!', ']']) => Kind::Error,
                None if without_tags(before).is_empty() || before.ends_with(": ") => Kind::Error,
                None => Kind::Trouble,
            }
        }
        b"panicked" | b"traceback" | b"segmentation" => Kind::Failure,
        b"exit" | b"exited" if is_bad_exit(after) => Kind::Exit,
        b"make" if after.contains(": *** ") => Kind::Exit,
        b"passed" | b"passing" | b"tests" | b"examples" | b"specs" | b"assertions"
            if number_before().is_some() && before.len() < 24 =>
        {
            Kind::Summary
        }
        b"warning" | b"warn" | b"deprecated" => Kind::Warning,
        b"cannot" | b"unable" | b"undefined" | b"unresolved" | b"expected" | b"unexpected"
        | b"missing" | b"invalid" | b"denied" | b"refused" | b"killed" | b"aborted" | b"timed"
        | b"assertion" | b"mismatch" | b"actual" => Kind::Trouble,
        b"not" if after.starts_with(" found") || before.ends_with("ould ") => Kind::Trouble,
        b"such" if before.ends_with("No ") => Kind::Trouble,
        _ => return Kind::Plain,
    };
    // As in `-Wno-error`, `error.c` or `test_error`.
    let is_in_name = before.ends_with(['_', '/', '-', '.', '=', '$'])
        || after.starts_with(['_', '/', '-', '(', '='])
        || after.starts_with("::")
        || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    if is_in_name && !before.ends_with("..") { Kind::Plain } else { kind }
}

/// After `exit`: ` with code 2`, ` status: 1`.
fn is_bad_exit(after: &str) -> bool {
    let mut words = after.split([' ', ':', '.', '(', ')', ',']).filter(|word| !word.is_empty());
    let mut is_named = false;
    let code = words.find(|word| {
        let is_filler = matches!(*word, "with" | "code" | "status" | "value" | "exit");
        is_named |= is_filler;
        !is_filler
    });
    is_named && code.is_some_and(|code| is_number(code) && code != "0")
}
