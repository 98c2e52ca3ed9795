//! The checks of a Python project. Its virtual environment is used as it is: nothing is installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Check;
use super::toolchains::{Package, Toolchain, toml_name, without_comments};
use super::tree::{Tree, is_test_folder, quoted};

const MANIFESTS: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "Pipfile",
    "manage.py",
    "requirements.txt",
];
const MAX_TEST_FILES_READ: usize = 40;

pub(super) fn package(tree: &Tree, folder: &Path) -> Option<Package> {
    let has_manifest = |folder: &Path| {
        !is_test_folder(folder) && MANIFESTS.iter().any(|name| tree.has(folder, name))
    };
    let is_declared = has_manifest(folder);
    let is_inner = || {
        is_test_folder(folder)
            || tree.has(folder, "__init__.py")
            || folder.ancestors().any(has_manifest)
    };
    if !is_declared && folder != Path::new("") && is_inner() {
        return None;
    }
    // Without a manifest only the layout says which tests are this folder's.
    let is_own = |inner: &Path| {
        !has_manifest(inner)
            && (is_declared || is_test_folder(inner) || tree.has(inner, "__init__.py"))
    };
    let folders = tree.walk(folder, is_own).folders;
    let files_in = |inner: &PathBuf| {
        tree.names(inner)
            .iter()
            .filter(|name| is_test_file(name))
            .map(|name| (inner.clone(), name.clone()))
            .collect::<Vec<_>>()
    };
    let tests: Vec<_> = folders.iter().flat_map(files_in).collect();
    if !is_declared && tests.is_empty() {
        return None;
    }

    let names = tree.names(folder);
    let settings = names.iter().filter(|name| {
        MANIFESTS.contains(&name.as_str())
            || (name.starts_with("requirements") && name.ends_with(".txt"))
    });
    let manifest = without_comments(
        &settings.filter_map(|name| tree.read(folder, name)).collect::<Vec<_>>().join("\n"),
    );
    let is_configured = tree.has(folder, "pytest.ini")
        || ["[tool.pytest", "[tool:pytest]", "[pytest]"]
            .iter()
            .any(|table| manifest.contains(table));
    let is_suggested = || {
        manifest.contains("pytest")
            || folders.iter().any(|inner| tree.has(inner, "conftest.py"))
            || tests
                .iter()
                .take(MAX_TEST_FILES_READ)
                .any(|(inner, name)| tree.read(inner, name).is_some_and(|text| needs_pytest(&text)))
    };
    let runs = if is_configured || (!tests.is_empty() && is_suggested()) {
        vec![pytest(&manifest)]
    } else if tree.has(folder, "manage.py") {
        vec!["manage.py test --noinput".into()]
    } else {
        unittest(tree, folder, &tests)
    };
    let checks = runs.iter().map(|arguments| check(tree, folder, arguments)).collect();
    Some(Package {
        name: toml_name(&manifest, &["[project]", "[tool.poetry]"]),
        ..Package::new(Toolchain::Python, folder, manifest, checks)
    })
}

fn is_test_file(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| {
        stem.starts_with("test_") || stem.ends_with("_test") || stem == "test" || stem == "tests"
    })
}

fn needs_pytest(test: &str) -> bool {
    let is_plain = |line: &str| {
        line.starts_with("def test")
            || line.starts_with("async def test")
            || (line.starts_with("class Test") && !line.contains('('))
    };
    test.contains("import pytest")
        || test.contains("from pytest")
        || (test.lines().any(is_plain) && !test.contains("TestCase"))
}

/// Left to itself, pytest runs no test at all if one file cannot be imported.
fn pytest(settings: &str) -> String {
    let needs_cache =
        ["cache_dir", "--ff", "--lf", "--nf", "--sw", "-first", "--last-failed", "--cache"]
            .iter()
            .any(|option| settings.contains(option));
    format!(
        "-m pytest {} --continue-on-collection-errors",
        if needs_cache { "-o cache_dir=\"$(mktemp -d)\"" } else { "-p no:cacheprovider" }
    )
}

/// Discovery enters only packages, so each other folder with tests needs a run of its own.
fn unittest(tree: &Tree, folder: &Path, tests: &[(PathBuf, String)]) -> Vec<String> {
    let run = |(inner, name): &(PathBuf, String)| {
        let start = inner
            .ancestors()
            .find(|above| *above == folder || !tree.has(above, "__init__.py"))
            .unwrap_or(folder);
        let start = start.strip_prefix(folder).unwrap_or(start).to_string_lossy();
        let start =
            if start.is_empty() { String::new() } else { format!(" -s {}", quoted(&start)) };
        format!(
            "-m unittest discover{start}{}",
            if name.starts_with("test") { "" } else { " -p '*_test.py'" }
        )
    };
    tests.iter().map(run).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Through the interpreter, as an environment's scripts hold absolute paths. With `-B`, as a cached
/// module hides an edit of the same size in the same second.
fn check(tree: &Tree, folder: &Path, arguments: &str) -> Check {
    let environment = tree.nearest(folder, &[".venv/bin/python", "venv/bin/python"]);
    let command = format!(
        "{} -B {arguments}",
        environment.as_deref().unwrap_or(Path::new("python3")).display()
    );
    let source = folder.join("src");
    let is_uninstalled =
        environment.is_none() && tree.has(folder, "src/") && !tree.has(&source, "__init__.py");
    let check = if is_uninstalled {
        Check::new(folder, format!("PYTHONPATH=src {command}")).or(command)
    } else {
        Check::new(folder, command)
    };
    if arguments.starts_with("-m pytest") { check.or("pytest") } else { check }
}
