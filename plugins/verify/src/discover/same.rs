//! Telling whether a command line is a check, whole and with its exit code.
//!
//! Both are brought to one spelling and compared. What is not known to be harmless stays in that
//! spelling, and so makes them differ.

use std::path::{Component, Path, PathBuf};

use super::Check;

pub(super) fn runs(check: &Check, line: &str, folder: &Path) -> bool {
    let line = line.trim();
    if line == check.command && folder == check.folder {
        return true;
    }
    let (step, line) = leading_cd(line).unwrap_or((PathBuf::new(), line));
    let line = line.strip_suffix("2>&1").filter(|line| line.ends_with(' ')).unwrap_or(line).trim();
    if resolved(&folder.join(step)).as_ref() != Some(&check.folder) {
        return false;
    }
    let is_known = |line: Vec<String>| {
        std::iter::once(&check.command)
            .chain(&check.equivalents)
            .any(|known| spelling(known).as_ref() == Some(&line))
    };
    line == check.command || spelling(line).is_some_and(is_known)
}

/// Splits `cd DIR && rest`.
pub(crate) fn leading_cd(line: &str) -> Option<(PathBuf, &str)> {
    let (first, rest) = line.split_once("&&")?;
    match &words(first)?[..] {
        [cd, folder] if cd == "cd" => Some((folder.into(), rest.trim_start())),
        _ => None,
    }
}

/// `None` if it leaves the workspace.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut folder, part| match part {
        Component::Normal(name) => Some(folder.join(name)),
        Component::CurDir => Some(folder),
        Component::ParentDir => folder.pop().then_some(folder),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

/// The words of one plain command: no pipe, list, redirection or expansion.
pub(super) fn words(line: &str) -> Option<Vec<String>> {
    if line.contains(['|', '&', ';', '<', '>', '`', '$', '(', ')', '\n']) {
        None
    } else {
        shlex::split(line)
    }
}

fn spelling(line: &str) -> Option<Vec<String>> {
    let words = words(line)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (variables, command) =
        words.split_at(words.iter().take_while(|word| word.contains('=')).count());
    let (program, arguments) = program(command)?;
    let mut kept = Vec::new();
    let mut rest = arguments;
    while let [first, others @ ..] = rest {
        rest = match (program, *first, others) {
            ("pytest", "-p", ["no:cacheprovider", others @ ..]) => others,
            ("pytest", "--tb" | "--color", [_, others @ ..])
            | ("cargo", "--color", [_, others @ ..]) => others,
            ("unittest", "-t" | "-s", [".", others @ ..]) => others,
            _ if is_harmless(program, first) => others,
            _ => {
                kept.push(if (program, *first) == ("cargo", "--all") {
                    "--workspace"
                } else {
                    first
                });
                others
            }
        };
    }
    let arguments = match (program, kept.strip_suffix(&["--"]).unwrap_or(&kept)) {
        ("npm", ["t"]) | ("cargo", ["t"]) => &["test"],
        ("npm", ["run" | "run-script", script @ ..]) | ("unittest", ["discover", script @ ..])
            if script.first().is_none_or(|first| program == "npm" || first.starts_with('-')) =>
        {
            script
        }
        ("mvn" | "gradle", ["clean", goals @ ..]) => goals,
        ("vitest", ["run"]) | ("pytest", ["."]) => &[],
        (_, arguments) => arguments,
    };
    Some(
        variables
            .iter()
            .chain([&program])
            .chain(arguments)
            .map(|word| word.trim_end_matches('/').into())
            .collect(),
    )
}

/// The program by its usual name, past whatever launches it, and its arguments.
fn program<'a>(command: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    let (first, arguments) = command.split_first()?;
    let local = first.trim_start_matches("../").trim_start_matches("./");
    let name = [".venv/bin/", "venv/bin/", "node_modules/.bin/"]
        .iter()
        .find_map(|folder| local.strip_prefix(folder))
        .unwrap_or(first);
    match (name, arguments) {
        ("uv" | "poetry", ["run", rest @ ..])
        | ("pnpm", ["exec", rest @ ..])
        | ("npx", ["--no", "--", rest @ ..] | rest) => program(rest),
        ("python" | "python3", _) => match &arguments
            [arguments.iter().take_while(|flag| matches!(**flag, "-B" | "-u")).count()..]
        {
            ["-m", module @ ("pytest" | "unittest"), rest @ ..] => Some((module, rest)),
            rest => Some(("python", rest)),
        },
        ("pnpm" | "yarn", _) | ("bun", ["run", ..]) => Some(("npm", arguments)),
        ("./mvnw", _) => Some(("mvn", arguments)),
        ("./gradlew", _) => Some(("gradle", arguments)),
        _ => Some((name, arguments)),
    }
}

/// By program, as `-v` makes npm, make or Jest print its version and succeed.
fn is_harmless(program: &str, flag: &str) -> bool {
    let flags = match program {
        "cargo" => {
            "-v -vv -q --verbose --quiet --no-fail-fast --nocapture --no-capture --show-output --offline --locked"
        }
        "pytest" => {
            "-v -vv -vvv -q -qq -s -ra -rA -rf --verbose --quiet --no-header --disable-warnings --continue-on-collection-errors"
        }
        "unittest" => "-v -q -b --verbose --quiet --buffer",
        "python" => "--noinput",
        "go" => "-v -count=1",
        "npm" => "-s --silent --verbose",
        "make" => "-s --silent --no-print-directory",
        "jest" | "vitest" | "mocha" => "--verbose --silent --run --reporter=verbose --reporter=dot",
        "node" => "--test-reporter=spec --test-reporter=tap",
        "mvn" => "-B -q -ntp --batch-mode --quiet --no-transfer-progress",
        "gradle" => "-q -i --quiet --info --continue --console=plain --no-daemon",
        _ => return false,
    };
    flags.split(' ').any(|harmless| harmless == flag)
        || matches!(flag, "--color" | "--colors" | "--no-color" | "--no-colors")
        || flag.starts_with("--color=")
        || (program == "pytest" && flag.starts_with("--tb="))
}
