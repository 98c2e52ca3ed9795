//! What a file is, told from its path.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    /// Without a grammar here, and with `//` comments.
    Slashed,
    /// Without a grammar here, and with `#` comments.
    Hashed,
}

impl Language {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(match extension(path) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" | "kt" | "scala" | "groovy" | "cs" | "c" | "h" | "cc" | "cpp" | "cxx"
            | "hpp" | "php" | "swift" | "dart" | "zig" => Self::Slashed,
            "rb" | "sh" | "bash" | "bats" | "ex" | "exs" => Self::Hashed,
            _ => return None,
        })
    }

    pub(super) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

pub(super) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

pub(super) fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub(super) fn folders(path: &Path) -> impl Iterator<Item = &str> {
    folder(path).iter().filter_map(|name| name.to_str())
}

/// `folder/relative`, with `.` and `..` resolved.
pub(super) fn join(folder: &Path, relative: &str) -> std::path::PathBuf {
    let mut path = folder.to_path_buf();
    for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || path.ends_with("..") || !path.pop() {
            path.push(part);
        }
    }
    path
}

pub(super) fn is_test_folder(name: &str) -> bool {
    matches!(
        name,
        "test"
            | "tests"
            | "Tests"
            | "spec"
            | "e2e"
            | "testdata"
            | "__tests__"
            | "__mocks__"
            | "__snapshots__"
            | "__fixtures__"
    ) || [".Tests", "_tests", "-tests"].iter().any(|end| name.ends_with(end))
}

/// Whether the file holds only tests or what they stand on.
pub fn is_for_tests(path: &Path) -> bool {
    folders(path).any(is_test_folder)
        || has_test_name(path)
        || is_hook(path)
        || is_runner_config(path)
        || matches!(extension(path), "snap" | "golden")
}

fn has_test_name(path: &Path) -> bool {
    let stem = stem(path);
    let ends = |ends: &[&str]| ends.iter().any(|end| stem.ends_with(end));
    match Language::of(path) {
        None => false,
        Some(Language::Go) => ends(&["_test"]),
        // `test_support.rs` or `self_test.rs` may well be part of the product.
        Some(Language::Rust) => matches!(stem, "tests" | "test") || ends(&["_tests"]),
        Some(language) if language.is_script() => {
            stem == "test"
                || stem.starts_with("test-")
                || ends(&[".test", ".spec", "_test", "-test", ".test-d"])
        }
        Some(_) => {
            matches!(stem, "test" | "tests")
                || stem.starts_with("test_")
                || ends(&["_test", "_tests", "_spec", "Test", "Tests"])
                || extension(path) == "bats"
        }
    }
}

/// Whether a runner with its usual settings would look for tests in this file.
pub(super) fn is_collected(path: &Path) -> bool {
    let is_shelved = |name: &str| {
        name.starts_with('.')
            || matches!(
                name.trim_matches('_'),
                "disabled"
                    | "skipped"
                    | "archive"
                    | "attic"
                    | "backup"
                    | "node_modules"
                    | "testdata"
            )
    };
    let is_named = match Language::of(path) {
        Some(Language::Python) => stem(path).starts_with("test") || stem(path).ends_with("_test"),
        Some(Language::Go) => {
            has_test_name(path) && !path.iter().any(|part| part.to_string_lossy().starts_with('_'))
        }
        Some(Language::Rust) => true,
        _ => is_for_tests(path),
    };
    is_named && !folders(path).any(is_shelved)
}

/// Code that a runner or interpreter loads unasked.
pub(super) fn is_hook(path: &Path) -> bool {
    matches!(name(path), "conftest.py" | "sitecustomize.py" | "usercustomize.py")
        || matches!(stem(path), "setupTests" | "jest.setup" | "vitest.setup" | "test-setup")
        || extension(path) == "pth"
}

/// A config that holds nothing but a runner's settings.
pub(super) fn is_runner_config(path: &Path) -> bool {
    matches!(
        name(path),
        "pytest.ini"
            | ".pytest.ini"
            | "pytest.toml"
            | "nextest.toml"
            | ".coveragerc"
            | ".nycrc"
            | ".c8rc.json"
            | ".rspec"
    ) || matches!(stem(path), "jest.config" | "vitest.config" | ".mocharc" | ".nycrc")
}

pub(super) fn is_document(path: &Path) -> bool {
    let is_notice = [
        "README",
        "LICENSE",
        "LICENCE",
        "COPYING",
        "NOTICE",
        "AUTHORS",
        "CONTRIBUTORS",
        "CHANGELOG",
        "CHANGES",
        "NOTES",
        "TODO",
    ]
    .iter()
    .any(|notice| {
        stem(path).split('-').next().is_some_and(|first| first.eq_ignore_ascii_case(notice))
    });
    let is_prose = match extension(path).to_ascii_lowercase().as_str() {
        "md" | "markdown" | "rst" | "adoc" | "pdf" | "png" | "jpg" | "jpeg" | "gif" | "webp"
        | "svg" | "ico" => true,
        "" => is_notice && !name(path).contains(char::is_lowercase),
        "txt" => is_notice,
        _ => false,
    };
    is_prose
        && !folders(path)
            .any(|name| is_test_folder(name) || matches!(name, "fixtures" | "golden" | "snapshots"))
}
