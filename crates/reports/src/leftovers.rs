//! Making the most of the lines that no runner knew.

use std::borrow::Cow;

use crate::stream::split_prefix;
use crate::tally::{Case, Role};
use crate::text::{contains_any, is_foreign, is_frame, starts_with_any};

const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 6;
const LAST_LINES: usize = 40;

/// What make, npm or cargo adds round a command, whatever became of it.
pub(crate) fn is_wrapper(line: &str) -> bool {
    let make = [
        "make: ***",
        "make: Entering",
        "make: Leaving",
        "make[",
        "error: Recipe `",
        "error: recipe `",
    ];
    let node = [
        "npm error",
        "npm ERR!",
        "npm notice",
        " ELIFECYCLE",
        "[ELIFECYCLE]",
        "\u{2009}ELIFECYCLE",
        "error Command failed",
        "info Visit",
        "Node.js v",
    ];
    let cargo = [
        "   Compiling ",
        "    Finished ",
        "     Running ",
        "    Blocking ",
        "  Downloaded ",
        " Downloading ",
        "error: could not compile",
    ];
    [&make[..], &node, &cargo].iter().any(|starts| starts_with_any(line, starts))
}

fn is_success(line: &str) -> bool {
    starts_with_any(line.trim_start(), &["ok ", "PASS", "✓", "✔", "[       OK ]", "[ RUN      ]"])
        || [" ok", " OK", " PASSED"].iter().any(|end| line.ends_with(end))
}

fn is_telling(line: &str) -> bool {
    let words = [
        "error",
        "fail",
        "panic",
        "assert",
        "expect",
        "exception",
        "fatal",
        "abort",
        "fault",
        "not ok",
        "mismatch",
        "signal",
    ];
    contains_any(&line.to_ascii_lowercase(), &words)
}

/// A nameless failure: the lines round those that speak of one, and the last lines.
pub(crate) fn failure(lines: &[Cow<str>]) -> Case {
    let mut own: Vec<&str> =
        lines.iter().map(|line| &**line).filter(|line| !is_wrapper(line)).collect();
    own.retain(|line| {
        !(is_success(line) || is_frame(line.trim_start_matches('#')) && is_foreign(line))
    });
    if own.is_empty() {
        own = lines.iter().map(|line| &**line).collect();
    }
    let mut roles = vec![None; own.len()];
    let has_telling = own.iter().any(|line| is_telling(line));
    roles[own.len().saturating_sub(LAST_LINES)..].fill(Some(if has_telling {
        Role::Context
    } else {
        Role::Message
    }));
    for at in (0..own.len()).filter(|at| is_telling(own[*at])) {
        roles[at.saturating_sub(LINES_BEFORE)..own.len().min(at + LINES_AFTER + 1)]
            .fill(Some(Role::Message));
    }
    let lines = roles.into_iter().zip(own).filter_map(|(role, line)| {
        Some((if is_frame(line) { role?.max(Role::Place) } else { role? }, line.into()))
    });
    Case { name: None, lines: lines.collect(), failed: true }
}

/// The script that `npm init` writes.
pub(crate) fn is_placeholder(lines: &[Cow<str>]) -> bool {
    lines.iter().any(|line| {
        split_prefix(line).map_or(&**line, |(_, rest)| rest) == "Error: no test specified"
    })
}

/// Whether the runner, or the script or target that names it, is missing or cannot get going.
pub(crate) fn cannot_start(lines: &[Cow<str>]) -> bool {
    let missing = [
        ": No module named pytest",
        "Missing script: ",
        "missing script: ",
        "ERR_PNPM_NO_SCRIPT",
        "Command \"test\" not found",
        "Couldn't find a script named",
        "error: Script not found",
        "npm error enoent Could not read package.json",
        "Error: EACCES: permission denied, mkdir '/",
        "npx canceled due to missing packages",
        "error: no such command: ",
        "error: could not find `Cargo.toml`",
        "rustup could not choose a version",
        "` as a dependency of package `",
        "does not contain main module",
        "go.mod file not found",
        "/MAVEN/PluginResolutionException",
        "does not contain recipe",
        "no makefile found",
        "] Error 127",
    ];
    let is_missing = |line: &str| {
        contains_any(line, &missing)
            || (line.contains("No rule to make target") && !line.contains("needed by"))
            || (line.starts_with("error: failed to")
                && contains_any(line, &["/.cargo-lock", "create directory `"]))
    };
    // A script that misses a command and goes on did start.
    let last = lines.iter().rfind(|line| !is_wrapper(line));
    lines.iter().rev().take(LAST_LINES).any(|line| is_missing(line))
        || last.is_some_and(|line| {
            line.contains("sh: ")
                && (line.ends_with(": not found") || line.ends_with(": command not found"))
        })
}
