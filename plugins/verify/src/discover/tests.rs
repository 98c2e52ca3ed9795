use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use syntax::Project;

use super::{Check, find, may_be_check};

type Files<'a> = &'a [(&'a str, &'a str)];

struct Memory<'a>(Files<'a>);

impl Project for Memory<'_> {
    fn read(&self, path: &Path) -> Option<String> {
        self.0.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| (*text).into())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let inside = self.0.iter().filter_map(|(name, _)| {
            Path::new(name).strip_prefix(folder).ok()?.to_str()?.split_inclusive('/').next()
        });
        inside.map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn checks(files: Files, changed: &[&str]) -> Vec<Check> {
    let changed: Vec<_> = changed.iter().map(PathBuf::from).collect();
    find(&Memory(files), &changed, &|path| Memory(files).read(path).is_some())
}

#[track_caller]
fn assert_finds(files: Files, changed: &[&str], expected: &[&str]) {
    assert_eq!(
        checks(files, changed).iter().map(Check::shown).collect::<Vec<_>>(),
        expected,
        "{files:?}"
    );
}

const CARGO: &str = "cargo test --no-fail-fast";
const PYTEST: &str = "python3 -B -m pytest -p no:cacheprovider --continue-on-collection-errors";
const UNITTEST: &str = "python3 -B -m unittest discover";
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;
const PLAIN_TEST: &str = "def test_a():\n    pass\n";
const CLASS_TEST: &str = "import unittest\nclass A(unittest.TestCase): pass\n";

#[test]
fn each_toolchain_has_its_check() {
    let projects: [(Files, &str); 13] = [
        (&[("Cargo.toml", "[package]")], CARGO),
        (&[("package.json", JEST)], "npm test"),
        (&[("package.json", JEST), ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[("package.json", JEST), ("bun.lock", "")], "bun run test"),
        (
            &[
                (
                    "package.json",
                    r#"{"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}"#,
                ),
                ("package-lock.json", ""),
            ],
            "yarn test",
        ),
        (&[("a.test.js", "require('node:test')")], "node --test"),
        (&[("go.mod", "module a")], "go test ./..."),
        (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
        (&[("build.gradle.kts", "")], "gradle test --continue --console=plain"),
        (&[("Makefile", "check: all\n\t./run\n")], "make check"),
        (&[("justfile", "test filter='':\n    ./run {{filter}}\n")], "just test"),
        (&[("run_tests.sh", "./run")], "bash run_tests.sh"),
        (
            &[("manage.py", ""), ("shop/tests.py", CLASS_TEST)],
            "python3 -B manage.py test --noinput",
        ),
    ];
    for (files, command) in projects {
        assert_finds(files, &[], &[command]);
        assert_finds(files, &["data/prices.csv"], &[command]);
        assert!(may_be_check(command));
    }
    assert_finds(&[("notes.py", "")], &["notes.py"], &[]);
}

#[test]
fn python_gets_pytest_only_where_something_suggests_it() {
    assert_finds(&[("tests/test_a.py", PLAIN_TEST)], &["a.py"], &[PYTEST]);
    assert_finds(
        &[("requirements-dev.txt", "pytest"), ("test_a.py", CLASS_TEST)],
        &["a.py"],
        &[PYTEST],
    );
    assert_finds(
        &[("pyproject.toml", "# no pytest"), ("test_a.py", CLASS_TEST)],
        &["a.py"],
        &[UNITTEST],
    );
    assert_finds(
        &[("tests/__init__.py", ""), ("tests/test_a.py", CLASS_TEST)],
        &["tests/test_a.py"],
        &[UNITTEST],
    );
    assert_finds(
        &[("tests/test_a.py", CLASS_TEST)],
        &["tests/test_a.py"],
        &[&format!("{UNITTEST} -s tests")],
    );
    assert_finds(&[("a_test.py", CLASS_TEST)], &[], &[&format!("{UNITTEST} -p '*_test.py'")]);
    assert_finds(
        &[("pytest.ini", ""), ("src/a/__init__.py", "")],
        &[],
        &[&format!("PYTHONPATH=src {PYTEST}")],
    );
}

#[test]
fn python_runs_in_the_nearest_virtual_environment() {
    let files = [(".venv/bin/python", ""), ("api/pyproject.toml", "[tool.pytest.ini_options]")];

    assert_finds(
        &files,
        &["api/a.py"],
        &[
            "cd api && ../.venv/bin/python -B -m pytest -p no:cacheprovider --continue-on-collection-errors",
        ],
    );
}

#[test]
fn no_watch_mode_is_chosen() {
    let scripts: [(&str, &[&str]); 7] = [
        (r#""test": "jest --watchAll --coverage""#, &["npx --no -- jest --coverage"]),
        (r#""test": "vitest watch""#, &["npx --no -- vitest run"]),
        (r#""test": "npm run dev", "dev": "mocha -w", "test:ci": "mocha""#, &["npm run test:ci"]),
        (r#""test": "react-scripts test""#, &["CI=true npm test"]),
        (r#""test": "ng test""#, &["npm test -- --watch=false"]),
        (r#""test": "jest --watchAll=false""#, &["npm test"]),
        (r#""test": "nodemon --exec mocha""#, &[]),
    ];
    for (scripts, expected) in scripts {
        assert_finds(
            &[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))],
            &[],
            expected,
        );
    }
}

#[test]
fn a_project_without_tests_gets_its_build() {
    let placeholder =
        r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1", "build": "tsc"}}"#;

    assert_finds(&[("package.json", placeholder)], &["a.ts"], &["npm run build"]);
    assert_finds(
        &[("package.json", "{}"), ("tsconfig.json", ""), ("node_modules/.bin/tsc", "")],
        &[],
        &["node_modules/.bin/tsc --noEmit"],
    );
    assert_finds(&[("Makefile", "app: a.c\n\tcc a.c\n"), ("a.c", "")], &["a.c"], &["make"]);
}

#[test]
fn an_explicit_target_wins_unless_it_does_more_or_something_else() {
    let makefiles: [(&str, &[&str]); 8] = [
        (
            "\u{feff}test: # all of them\r\n\t@echo deploy later; cargo test\r\ndeploy:\r\n\tdocker push\r\n",
            &["make test"],
        ),
        ("lint test:\n\t./run tests/deploy\n", &["make test"]),
        ("test: up\n\tcargo test\nup:\n\tdocker compose up\n", &[CARGO]),
        ("RUN := docker run\ntest:\n\t$(RUN) cargo test\n", &[CARGO]),
        ("test:\n\tcargo test && $(MAKE) ship\nship:\n\t./deploy.sh\n", &[CARGO]),
        ("test := 1\n.PHONY: test\n# test:\n", &[CARGO]),
        ("check:\n\tcargo clippy\n", &[CARGO]),
        ("test:\n\tpytest\n", &[CARGO]),
    ];
    for (makefile, expected) in makefiles {
        assert_finds(
            &[("Cargo.toml", "[package]"), ("Makefile", makefile)],
            &["src/lib.rs"],
            expected,
        );
    }
}

#[test]
fn a_manifest_is_read_as_it_was_saved_and_a_broken_one_keeps_its_check() {
    for manifest in [
        "\u{feff}{\r\n\"scripts\": {\"test\": \"jest\"}}",
        "{// tests\n\"scripts\": {\"test\": \"jest\",}",
        "",
    ] {
        assert_finds(&[("package.json", manifest)], &[], &["npm test"]);
    }
    assert_finds(&[("Cargo.toml", "[package\n# [workspace]\nname =")], &[], &[CARGO]);
}

#[test]
fn a_cargo_member_is_tested_alone_unless_others_use_it() {
    let files = [
        ("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nexclude = [\"fuzz\"]\n"),
        ("crates/core/Cargo.toml", "[package]\r\nname = \"core\" # shared\r\n"),
        (
            "crates/cli/Cargo.toml",
            "[package]\nname = \"cli\"\n[dependencies]\ncore = { path = \"../core\" }\n",
        ),
        ("crates/cli/tests/fixtures/app/Cargo.toml", "[package]"),
        ("fuzz/Cargo.toml", "[package]\nname = \"fuzz\"\n"),
    ];
    let (whole, cli) = (format!("{CARGO} --workspace"), format!("cd crates/cli && {CARGO}"));

    assert_finds(
        &files,
        &["crates/cli/src/main.rs", "crates/cli/tests/fixtures/app/src/lib.rs"],
        &[&cli],
    );
    assert_finds(&files, &["crates/cli/src/main.rs", "crates/core/src/lib.rs"], &[&whole]);
    assert_finds(&files, &[], &[&whole, &format!("cd fuzz && {CARGO}")]);
}

#[test]
fn a_node_member_brings_its_users_or_the_root_that_runs_them() {
    let mut files = [
        ("package.json", "{}"),
        ("pnpm-lock.yaml", ""),
        ("packages/types/package.json", r#"{"name": "@a/types"}"#),
        (
            "packages/ui/package.json",
            r#"{"name": "@a/ui", "dependencies": {"@a/types": "*"}, "scripts": {"test": "jest"}}"#,
        ),
        (
            "packages/web/package.json",
            r#"{"name": "@a/web", "dependencies": {"@a/ui": "*"}, "scripts": {"test": "jest"}}"#,
        ),
    ];
    let (ui, web) = ("cd packages/ui && pnpm test", "cd packages/web && pnpm test");

    assert_finds(&files, &["packages/web/a.js"], &[web]);
    assert_finds(&files, &["packages/types/a.ts"], &[ui, web]);
    files[0].1 = r#"{"scripts": {"test": "pnpm -r test"}}"#;
    assert_finds(&files, &["packages/web/a.js"], &[web]);
    assert_finds(&files, &["packages/ui/a.js"], &["pnpm test"]);
}

#[test]
fn a_maven_module_is_tested_from_its_root() {
    let files = [("pom.xml", "<module>api</module>"), ("api/pom.xml", "")];

    assert_finds(&files, &["api/src/main/java/com/example/A.java"], &["mvn -B test"]);
}

#[test]
fn a_polyglot_project_gets_each_check_that_a_change_concerns() {
    let files = [
        ("Cargo.toml", ""),
        ("package.json", JEST),
        ("api/tests/test_a.py", PLAIN_TEST),
        ("vendor/x/go.mod", ""),
    ];
    let api = format!("cd api && {PYTEST}");

    assert_finds(&files, &["src/lib.rs"], &[CARGO]);
    assert_finds(&files, &["a.js", "api/a.py"], &["npm test", &api]);
    assert_finds(&files, &["schema.sql"], &[CARGO, "npm test"]);
    assert_finds(&files, &[], &[CARGO, "npm test", &api]);
}

#[test]
fn a_workspace_inside_a_package_gets_its_check_but_none_from_outside_the_repository() {
    assert_finds(&[("../.git", ""), ("../Cargo.toml", "")], &["lib.rs"], &[CARGO]);
    assert_finds(
        &[("../.git", ""), ("../package.json", ""), ("../yarn.lock", "")],
        &["a.js"],
        &["CI=true yarn test"],
    );
    assert_finds(&[(".git", ""), ("../package.json", "")], &["a.js"], &[]);
}

#[test]
fn an_endless_tree_is_not_walked_whole() {
    struct Endless(Cell<usize>);
    impl Project for Endless {
        fn read(&self, _: &Path) -> Option<String> {
            None
        }

        fn list(&self, _: &Path) -> Vec<String> {
            self.0.update(|listed| listed + 1);
            (0..20).map(|number| format!("d{number}/")).collect()
        }
    }
    let tree = Endless(Cell::new(0));

    assert_eq!(find(&tree, &[], &|_| false), []);
    assert!(tree.0.get() < 20_000, "{}", tree.0.get());
}

#[track_caller]
fn assert_runs(files: Files, accepted: &[&str], refused: &[&str]) {
    let check = &checks(files, &[])[0];
    for line in accepted {
        assert!(may_be_check(line) && check.is_run_by(line, Path::new("")), "{line}");
    }
    for line in refused {
        assert!(!check.is_run_by(line, Path::new("")), "{line}");
    }
}

#[test]
fn a_check_is_run_by_its_other_spellings_and_by_nothing_less() {
    assert_runs(
        &[("Cargo.toml", "")],
        &["cargo test", "cargo test -q --all 2>&1", "cd . && cargo t --color never -- --nocapture"],
        &[
            "cargo test a",
            "cargo test -p a",
            "cargo test --no-run",
            "cargo test | tail",
            "cargo test || true",
            "cargo test; true",
            "cargo test &",
        ],
    );
    assert_runs(
        &[("pytest.ini", "")],
        &["pytest", "python -m pytest -q --tb=short", ".venv/bin/pytest -v", "uv run pytest ."],
        &[
            "pytest a.py",
            "pytest -k a",
            "pytest -p evil",
            "pytest --co",
            "A=1 pytest",
            "! pytest",
            "./pytest",
            "pytest\ntrue",
            "cd a && pytest",
        ],
    );
    assert_runs(
        &[("test_a.py", CLASS_TEST)],
        &["python -m unittest -v"],
        &["python -m unittest test_a", "python -m unittest discover -s a"],
    );
    assert_runs(
        &[("package.json", JEST)],
        &["npm run test", "npm t", "npx jest --verbose"],
        &["npm test -v", "npx jest -v", "npm test -- a"],
    );
    assert_runs(
        &[("package.json", r#"{"scripts": {"pretest": "tsc", "test": "jest"}}"#)],
        &["npm test"],
        &["npx jest"],
    );
    assert_runs(
        &[("Makefile", "test:\n\t@pytest tests\n")],
        &["make -s test", "python3 -m pytest tests/"],
        &["make -n test", "make test A=1"],
    );
    assert_runs(&[("Makefile", "test: lint\n\tpytest\n")], &["make test"], &["pytest"]);
    assert_runs(
        &[("go.mod", "")],
        &["go test -v -count=1 ./..."],
        &["go test", "go test -run A ./..."],
    );
}

#[test]
fn a_check_is_run_only_in_its_folder() {
    let check = &checks(&[("web app/package.json", JEST)], &[])[0];
    let runs = |line, folder| check.is_run_by(line, Path::new(folder));

    assert!(
        runs("npm test", "web app")
            && runs("cd './web app/' && npm test", "")
            && runs("cd '../web app' && npm test", "api")
    );
    assert!(
        !runs("npm test", "")
            && !runs("cd '/web app' && npm test", "")
            && !runs("cd '../web app' && npm test", "")
    );
}
