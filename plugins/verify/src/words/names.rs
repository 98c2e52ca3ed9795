//! Telling names of files, tests and commands by their shape, and matching them with a runner's.

use std::path::Path;

use super::sense::*;

const EXTENSIONS: &str = "py pyi rs js jsx mjs cjs ts tsx mts go java kt rb php c h cc cpp hpp cs swift scala sh bash sql md rst txt toml yaml yml \
    json ini cfg conf xml html css scss vue svelte lock csv proto gradle mod lua ex exs dart tf ipynb";
const BARE_FILES: [&str; 9] = [
    "Makefile",
    "Dockerfile",
    "Justfile",
    "justfile",
    "Gemfile",
    "LICENSE",
    ".gitignore",
    ".dockerignore",
    ".env",
];
/// Products and members that are spelt like files.
const LOOK_ALIKES: [&str; 13] = [
    "Node.js",
    "node.js",
    "Next.js",
    "Vue.js",
    "React.js",
    "Express.js",
    "Nuxt.js",
    "Three.js",
    "Chart.js",
    "D3.js",
    "res.json",
    "response.json",
    "resp.json",
];
const RECEIVERS: [&str; 4] = ["self.", "this.", "ctx.", "obj."];
const LAUNCHERS: [&str; 23] = [
    "cargo",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "npx",
    "node",
    "go",
    "make",
    "just",
    "python",
    "python3",
    "uv",
    "poetry",
    "mvn",
    "gradle",
    "./gradlew",
    "dotnet",
    "run",
    "discover",
    "./...",
    ".",
    "tests/",
];
const RUNNERS: [&str; 9] =
    ["test", "tests", "pytest", "unittest", "jest", "vitest", "nextest", "tox", "--test"];
const BUILDERS: [&str; 4] = ["build", "check", "compile", "tsc"];
const NARROWING_FLAGS: [&str; 8] =
    ["--lib", "--doc", "--bins", "--lf", "--ignore", "--deselect", "--skip", "-short"];

/// The senses of an identifier, a path or a code span, and the part of it that is the name.
pub(super) fn classify(text: &str) -> (Senses, &str) {
    if let Some(command) = command(text) {
        return command;
    }
    let is_test = !text.contains(' ') && is_test(text);
    (NAME | if is_file(text) { FILE } else { 0 } | if is_test { TEST_NAME } else { 0 }, text)
}

/// A command that builds or runs tests. One that is narrowed stands for what it names.
fn command(text: &str) -> Option<(Senses, &str)> {
    let words = text.split(' ');
    let first = words.clone().next()?;
    let is_program = LAUNCHERS.contains(&first)
        || (RUNNERS.contains(&first) && first != "test")
        || first == "tsc";
    if !is_program {
        return None;
    }
    if !words.clone().any(|word| RUNNERS.contains(&word)) && text != "make check" {
        return words.clone().any(|word| BUILDERS.contains(&word)).then_some((BUILD, text));
    }
    let narrows = |word: &&str| match word.starts_with('-') {
        true => NARROWING_FLAGS.iter().any(|flag| word.starts_with(flag)),
        false => !LAUNCHERS.contains(word) && !RUNNERS.contains(word) && *word != "check",
    };
    let mut narrowing = words.filter(narrows);
    Some(match (narrowing.next(), narrowing.next()) {
        (None, _) => (TESTS, text),
        (Some(name), None) if !name.starts_with('-') => {
            (NAME | TEST_NAME | if is_file(name) { FILE } else { 0 }, name)
        }
        _ => (NAME | TIER, text),
    })
}

pub(super) fn is_file(text: &str) -> bool {
    let base = text.rsplit('/').next().unwrap_or(text);
    let has_extension = || {
        let Some((stem, extension)) = base.rsplit_once('.') else { return false };
        !stem.is_empty() && EXTENSIONS.split(' ').any(|known| known == extension)
    };
    (BARE_FILES.contains(&base) || has_extension())
        && text.chars().all(|c| c.is_alphanumeric() || "._-/~".contains(c))
        && !LOOK_ALIKES.contains(&text)
        && !RECEIVERS.iter().any(|receiver| text.starts_with(receiver))
        && !text.starts_with("www.")
}

fn is_test(text: &str) -> bool {
    let is_marked = |part: &str| {
        matches!(part, "test" | "tests" | "spec")
            || part.ends_with("Test")
            || part.ends_with("Tests")
            || ["Test", "test"].iter().any(|prefix| {
                part.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
            })
    };
    !text.contains("://") && text.split(['_', '.', '/', ':', '-']).any(is_marked)
}

/// The file that a name starts with, if any, and the rest.
pub(super) fn split(name: &str) -> (Option<&Path>, &str) {
    let (head, rest) =
        name.split_once("::").or_else(|| name.split_once(" > ")).unwrap_or((name, ""));
    if is_file(head) {
        (Some(Path::new(head.trim_start_matches("./"))), rest)
    } else {
        (None, name)
    }
}

pub(super) fn segments(name: &str) -> impl Iterator<Item = &str> {
    name.split([':', '.', '/', '>', '›', '(', ')', '[', ']'])
        .map(str::trim)
        .filter(|segment| !segment.is_empty())
}

pub(super) fn is_same_file(one: &Path, other: &Path) -> bool {
    one.ends_with(other) || other.ends_with(one)
}

/// Whether `name` is the test that a runner calls `test`, or a file, module or suite that holds it.
pub(super) fn covers(name: &str, test: &str) -> bool {
    let has = |wanted: &str| {
        segments(test)
            .any(|segment| segment == wanted || segment.strip_prefix("test_") == Some(wanted))
    };
    let (file, rest) = split(name);
    let is_in_file = match (file, split(test).0) {
        (None, _) => segments(rest).next().is_some(),
        (Some(named), Some(actual)) => is_same_file(named, actual),
        // The runner gives no file, but may give its module.
        (Some(named), None) => {
            !rest.is_empty() || named.file_stem().and_then(|stem| stem.to_str()).is_some_and(has)
        }
    };
    is_in_file && segments(rest).all(has)
}
