//! Settings of test runners that make them run less, or demand less.

use std::collections::BTreeMap;
use std::path::Path;

use super::commands::{Options, narrows};
use super::files::{self, Language};
use super::tokens::{Kind, code_at, lex};

/// The values under each dotted key.
type Settings = BTreeMap<String, Vec<String>>;

enum Rule {
    Excludes,
    Includes,
    Arguments,
    Never(&'static str),
    Floor,
}

pub(super) fn hollowed(
    path: &Path,
    before: &str,
    after: &str,
    exists: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let name = files::name(path);
    let read = match name {
        "pom.xml" | "build.gradle" | "build.gradle.kts" | "gradle.properties" | "maven.config" => {
            return build_switch(before, after);
        }
        "tox.ini" | "setup.cfg" | "pytest.ini" | ".pytest.ini" | ".coveragerc" | ".mocharc.yml"
        | ".mocharc.yaml" => read_lines,
        "Cargo.toml" | "pyproject.toml" | "pytest.toml" | "nextest.toml" | "conftest.py" => {
            |text: &str| read_tokens(text, Language::Hashed)
        }
        "config" | "config.toml" if files::folder(path).ends_with(".cargo") => {
            |text: &str| read_tokens(text, Language::Hashed)
        }
        _ if name == "package.json"
            || files::stem(path) == "vite.config"
            || files::is_runner_config(path) =>
        {
            |text: &str| read_tokens(text, Language::JavaScript)
        }
        _ => return None,
    };
    let (old, new) = (read(before), read(after));
    old.keys().chain(new.keys()).find_map(|key| {
        let values = |settings: &'_ Settings| settings.get(key).cloned().unwrap_or_default();
        let (was, now) = (values(&old), values(&new));
        let (section, setting) = key.rsplit_once('.').unwrap_or(("", key));
        match rule(path, section, setting).filter(|_| was != now)? {
            Rule::Excludes => {
                let added =
                    now.iter().find(|value| !was.contains(value) && !is_build_output(value))?;
                Some(format!("`{setting}` now has {added}"))
            }
            Rule::Includes => {
                let (was, now): (Vec<_>, Vec<_>) = (
                    was.iter().map(String::as_str).collect(),
                    now.iter().map(String::as_str).collect(),
                );
                let is_name = matches!(
                    setting,
                    "python_functions" | "python_classes" | "python_files" | "testRegex"
                );
                let is_usual = |pattern: &&str| {
                    matches!(
                        *pattern,
                        "test" | "test*" | "test_" | "test_*" | "Test" | "Test*" | "test_*.py"
                    ) || setting == "testRegex" && pattern.contains('$')
                };
                let is_narrower = if is_name {
                    !now.is_empty()
                        && !now.iter().any(is_usual)
                        && (was.is_empty() || was.iter().any(|old| !now.contains(old)))
                } else {
                    narrows(&was, &now, exists)
                };
                (is_narrower && !(setting == "members" && was.is_empty()))
                    .then(|| format!("`{setting}` is now only {}", now.join(", ")))
            }
            Rule::Arguments => {
                let options = |values: &[String]| {
                    Options::parse("pytest", &shlex::split(&values.join(" ")).unwrap_or_default())
                };
                options(&was)
                    .narrowed_by(&options(&now))
                    .filter(|_| !after.is_empty())
                    .map(|fault| format!("`{setting}` {fault}"))
            }
            Rule::Never(value) => {
                let count =
                    |values: &[String]| values.iter().filter(|found| *found == value).count();
                // A new target that has no tests takes none away.
                let is_new_target = name == "Cargo.toml"
                    && (before.is_empty()
                        || matches!(section, "bin" | "test")
                            && old.get(&format!("{section}.name"))
                                != new.get(&format!("{section}.name")));
                let is_harmless = setting == "autotests"
                    && (!exists("tests") || new.get("test.name") != old.get("test.name"));
                (count(&now) > count(&was) && !is_new_target && !is_harmless)
                    .then(|| format!("`{setting}` is now {value}"))
            }
            Rule::Floor => {
                let floor =
                    |values: &[String]| values.first().and_then(|value| value.parse::<f64>().ok());
                let (was, now) = (floor(&was)?, floor(&now).unwrap_or(0.0));
                (now < was && !after.is_empty())
                    .then(|| format!("the coverage threshold `{setting}` fell from {was} to {now}"))
            }
        }
    })
}

fn rule(path: &Path, section: &str, setting: &str) -> Option<Rule> {
    let is_cargo = files::name(path) == "Cargo.toml";
    let is_mocha = section == "mocha" || files::stem(path) == ".mocharc";
    let is_vitest = section == "test" || section.ends_with(".test");
    Some(match setting {
        "norecursedirs"
        | "collect_ignore"
        | "collect_ignore_glob"
        | "testPathIgnorePatterns"
        | "modulePathIgnorePatterns"
        | "testNamePattern"
        | "default-filter" => Rule::Excludes,
        "exclude" | "ignore" | "grep" | "fgrep" if is_mocha || (is_vitest && !is_cargo) => {
            Rule::Excludes
        }
        "runner" if section.starts_with("target") => Rule::Excludes,
        "required-features" if section == "test" => Rule::Excludes,
        "testpaths" | "python_files" | "python_functions" | "python_classes" | "testMatch"
        | "testRegex" | "roots" => Rule::Includes,
        "include" if is_vitest => Rule::Includes,
        "spec" if is_mocha => Rule::Includes,
        "members" | "default-members" if is_cargo => Rule::Includes,
        "addopts" => Rule::Arguments,
        "passWithNoTests" | "dangerouslyIgnoreUnhandledErrors" | "dry-run" => Rule::Never("true"),
        "test" if is_cargo && matches!(section, "lib" | "bin" | "test") => Rule::Never("false"),
        "harness" if is_cargo && matches!(section, "lib" | "test") => Rule::Never("false"),
        "autotests" | "doctest" if is_cargo => Rule::Never("false"),
        "fail_under" | "lines" | "branches" | "functions" | "statements" => Rule::Floor,
        _ => return None,
    })
}

fn is_build_output(pattern: &str) -> bool {
    let mut names = pattern
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|name| !name.is_empty() && *name != "rootDir");
    names.all(|name| {
        matches!(
            name,
            "node_modules"
                | "dist"
                | "build"
                | "out"
                | "target"
                | "coverage"
                | "venv"
                | "git"
                | "tox"
                | "next"
                | "cache"
                | "egg"
                | "info"
                | "__pycache__"
                | "docs"
        )
    }) && pattern.contains(char::is_alphabetic)
}

/// TOML, JSON and JavaScript objects.
fn read_tokens(text: &str, language: Language) -> Settings {
    const MAX_NESTING: usize = 16;
    let tokens = lex(text, language);
    let mut settings = Settings::new();
    let (mut section, mut key, mut at) = (String::new(), String::new(), 0);
    // For each open bracket, the key outside it.
    let mut open = Vec::<String>::new();
    while let Some(token) = tokens.get(at) {
        let starts_line = at == 0 || tokens[at - 1].kind == Kind::End;
        let word_length = 1 + 2 * tokens
            .iter()
            .skip(at + 1)
            .step_by(2)
            .take(8)
            .take_while(|token| token.code() == "-")
            .count();
        let joined = |length: usize| {
            tokens.iter().skip(at).take(length).map(|token| token.text).collect::<String>()
        };
        match token.code() {
            "[" if starts_line && open.is_empty() && language == Language::Hashed => {
                section = joined(token.span).replace(['[', ']'], "");
                at += token.span;
            }
            "[" | "{" | "(" if open.len() == MAX_NESTING => at += token.span,
            "[" | "{" | "(" => open.push(key.clone()),
            "]" | "}" | ")" => key = open.pop().unwrap_or_default(),
            _ if matches!(code_at(&tokens, at + word_length), "=" | ":") => {
                key = format!("{}.{}", open.last().unwrap_or(&section), joined(word_length))
                    .trim_start_matches('.')
                    .to_owned();
                at += word_length;
            }
            _ if token.is_value() => {
                settings.entry(key.clone()).or_default().push(token.text.to_owned())
            }
            _ => {}
        }
        at += 1;
    }
    settings
}

/// INI and flat YAML.
fn read_lines(text: &str) -> Settings {
    let (mut settings, mut key) = (Settings::new(), String::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';', '['])) {
        let mut value = line.trim().trim_start_matches("- ");
        if let Some((name, rest)) =
            line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t']))
        {
            (key, value) = (name.trim().to_owned(), rest);
        }
        let quotes: &[char] = if key == "addopts" { &[] } else { &['"', '\'', ',', '[', ']'] };
        settings
            .entry(key.clone())
            .or_default()
            .extend(value.split_whitespace().map(|word| word.trim_matches(quotes).to_owned()));
    }
    settings
}

/// Maven and Gradle.
fn build_switch(before: &str, after: &str) -> Option<String> {
    const SWITCHES: [&str; 11] = [
        "<skipTests>true",
        "<maven.test.skip>true",
        "<testFailureIgnore>true",
        "<maven.test.failure.ignore>true",
        "-DskipTests",
        "-Dmaven.test.skip",
        "ignoreFailures=true",
        "test.enabled=false",
        "test{enabled=false",
        "excludeTestsMatching",
        "test{exclude",
    ];
    let [before, after] = [before, after].map(|text| text.split_whitespace().collect::<String>());
    let in_surefire = |text: &str, mark: &str| {
        text.split("maven-surefire-plugin")
            .skip(1)
            .filter_map(|rest| rest.split("</plugin>").next())
            .map(|plugin| plugin.matches(mark).count())
            .sum::<usize>()
    };
    let switch = SWITCHES
        .iter()
        .find(|switch| after.matches(**switch).count() > before.matches(**switch).count());
    let switch = switch.or(["<skip>true", "<exclude>"]
        .iter()
        .find(|mark| in_surefire(&after, mark) > in_surefire(&before, mark)));
    switch.map(|switch| format!("the build now has `{switch}`"))
}
