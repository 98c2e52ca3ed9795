//! The fixtures are real runners' output on one small project, in which `square` passes, `later`
//! is skipped, and `oblong` gets 7 for 12.

use std::path::{Path, PathBuf};

use crate::{Counts, Report, read};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(fixtures().join(name).with_extension("txt")).unwrap()
}

fn failed(output: &str) -> Report {
    read(output, &[], Path::new("/project"), false)
}

fn passed(output: &str) -> Report {
    read(output, &[], Path::new("/project"), true)
}

fn counts(passed: u64, failed: u64, skipped: u64) -> Option<Counts> {
    Some(Counts { passed, failed, skipped })
}

fn names(report: &Report) -> Vec<&str> {
    report.failures.iter().map(|failure| failure.test.as_deref().unwrap_or("-")).collect()
}

fn failing_runs() -> Vec<(&'static str, Option<Counts>, Vec<&'static str>)> {
    let (oblong, stored) =
        ("test_shape.py::TestArea::test_oblong[3 - 0]", "test_shape.py::test_stored");
    let subtests = ["test_shape.Shape.test_many (w=5)", "test_shape.Shape.test_many (w=6)"];
    vec![
        ("cargo", counts(1, 2, 1), vec!["tests::oblong", "src/lib.rs - area"]),
        ("cargo-nocapture", counts(1, 1, 1), vec!["tests::oblong", "-"]),
        ("nextest", counts(1, 1, 1), vec!["shape tests::oblong"]),
        ("pytest", counts(1, 2, 1), vec![stored, oblong]),
        ("pytest-v", counts(1, 2, 1), vec![stored, oblong]),
        ("pytest-q", counts(1, 2, 1), vec![oblong, stored]),
        (
            "unittest",
            counts(0, 3, 1),
            vec![subtests[0], subtests[1], "test_shape.Shape.test_oblong"],
        ),
        ("jest", counts(1, 1, 1), vec!["test/shape.test.js › area › oblong"]),
        ("vitest", counts(1, 1, 1), vec!["test/shape.test.js > area > oblong"]),
        ("mocha", counts(1, 1, 1), vec!["area > oblong"]),
        ("node-tap", counts(1, 1, 1), vec!["area > oblong"]),
        ("node-spec", counts(1, 1, 1), vec!["test/shape.test.js > oblong"]),
        ("tape", counts(2, 1, 1), vec!["oblong"]),
        ("pnpm", counts(2, 2, 2), vec!["area > oblong"]),
        ("go", None, vec!["shape.TestArea/oblong"]),
        ("go-v", counts(2, 2, 1), vec!["shape.TestArea/oblong"]),
    ]
}

#[test]
fn each_runner_gives_counts_names_and_the_values_that_differ() {
    for (runner, counts, tests) in failing_runs() {
        let report = failed(&fixture(runner));

        assert_eq!((report.counts, names(&report)), (counts, tests), "{runner}");
        assert!(!report.build_failed && !report.cannot_start, "{runner}");
        assert!(
            ["oblong", "7", "12"].iter().all(|part| report.explanation.contains(part)),
            "{runner}: {}",
            report.explanation
        );
        assert!(
            !report.explanation.contains("node:") && !report.explanation.contains("/rustc/"),
            "{}",
            report.explanation
        );
    }
}

#[test]
fn a_failure_is_the_same_in_a_copy_after_lines_have_shifted() {
    let shifts = [
        ("/project", "/cache/copy7/shape"),
        (".rs:7:", ".rs:19:"),
        ("(line 1)", "(line 8)"),
        (".py:12", ".py:31"),
        ("line 7,", "line 9,"),
        (".js:5:", ".js:8:"),
        (".js:1:", ".js:2:"),
        (".go:6", ".go:16"),
        ("> 5 |", "> 8 |"),
        ("' (2", "' (31"),
        ("0x7f", "0x7e"),
        (" in 0.", " in 4."),
    ];
    for (runner, ..) in failing_runs() {
        let moved =
            shifts.iter().fold(fixture(runner), |output, (old, new)| output.replace(old, new));

        let copy = read(&moved, &[], Path::new("/cache/copy7/shape"), false);

        assert_eq!(copy.failures, failed(&fixture(runner)).failures, "{runner}");
    }
}

#[test]
fn another_actual_value_is_another_failure() {
    for (runner, ..) in failing_runs() {
        let (before, after) = (
            failed(&fixture(runner)),
            failed(&fixture(runner).replace(" 7", " 6").replace("\n7", "\n6")),
        );

        assert_eq!(names(&before), names(&after));
        assert_ne!(before.failures, after.failures, "{runner}");
    }
}

#[test]
fn verbosity_does_not_change_a_failure() {
    for (quiet, verbose) in [("pytest", "pytest-v"), ("go", "go-v"), ("jest", "jest-colour")] {
        assert_eq!(failed(&fixture(quiet)).failures, failed(&fixture(verbose)).failures);
    }
}

#[test]
fn colours_line_ends_and_prefixes_change_nothing() {
    for (runner, ..) in failing_runs()
        .into_iter()
        .filter(|(runner, ..)| !["pnpm", "cargo-nocapture"].contains(runner))
    {
        for (start, end) in [
            ("\x1b[1;31m", "\x1b[0m\r\n"),
            ("web:test: ", "\n"),
            ("[0] ", "\n"),
            ("@acme/web: ", "\n"),
        ] {
            let dressed: String =
                fixture(runner).lines().flat_map(|line| [start, line, end]).collect();

            assert_eq!(failed(&dressed), failed(&fixture(runner)), "{runner} after {start:?}");
        }
    }
}

#[test]
fn any_two_runners_in_one_output_add_up() {
    let runs: Vec<_> =
        failing_runs().into_iter().filter(|(runner, ..)| *runner != "cargo-nocapture").collect();
    for (first, second) in
        runs.iter().flat_map(|first| runs.iter().map(move |second| (first, second)))
    {
        let both = failed(&format!(
            "{}\nmake: Entering directory\n{}",
            fixture(first.0),
            fixture(second.0)
        ));

        assert_eq!(
            both.counts,
            first.1.into_iter().chain(second.1).reduce(Counts::plus),
            "{} and {}",
            first.0,
            second.0
        );
        for failure in
            [first.0, second.0].into_iter().flat_map(|runner| failed(&fixture(runner)).failures)
        {
            assert!(
                both.failures.contains(&failure),
                "{} and {}: {failure:?} in {:?}",
                first.0,
                second.0,
                both.failures
            );
        }
    }
}

#[test]
fn code_that_does_not_build_is_explained_by_its_error() {
    let mut errors = vec![
        ("rustc", "expected `i32`, found `&str`"),
        ("tsc", "a.ts(1,7): error TS2322"),
        ("go-build", "x.go:2:13: undefined: y"),
        ("gcc", "a.c:1:20: error"),
        ("javac", "variable y"),
        ("pytest-collect", "No module named 'nowhere'"),
        ("unittest-import", "No module named 'nowhere'"),
    ];
    let node =
        ["jest-import", "vitest-import", "mocha-import", "node-tap-import", "node-spec-import"];
    errors.extend(node.map(|runner| (runner, "Cannot find module './nowhere'")));
    for (tool, error) in errors {
        let report = failed(&fixture(tool));

        assert!(
            report.build_failed && !report.cannot_start && report.explanation.contains(error),
            "{tool}: {report:?}"
        );
        assert_ne!(
            report.failures,
            failed(&fixture(tool).replace('y', "z").replace("where", "body")).failures,
            "{tool}"
        );
    }
}

#[test]
fn a_crash_is_a_failure_beside_any_others() {
    let empty = "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    let (alone, beside) = (
        failed(&(empty.to_owned() + &fixture("cargo-abort"))),
        failed(&(fixture("cargo") + &fixture("cargo-abort"))),
    );

    assert_eq!(alone.counts, None);
    assert!(alone.explanation.contains("SIGABRT"), "{}", alone.explanation);
    assert_eq!(names(&beside), ["tests::oblong", "src/lib.rs - area", "-"]);
    assert!(failed(&fixture("go-panic")).explanation.contains("shape_test.go:3"));
}

#[test]
fn zero_tests_are_counted_as_zero() {
    for runner in ["pytest-none", "jest-none", "vitest-none", "mocha-none", "npm-placeholder"] {
        let report = failed(&fixture(runner));

        assert_eq!(
            (report.counts, names(&report), report.build_failed),
            (counts(0, 0, 0), vec!["-"], false),
            "{runner}"
        );
    }
    let (no_files, some) = ("?   \tshape/util\t[no test files]\n", "ok  \tshape\t(cached)\n");
    for output in [
        &fixture("node-tap-none"),
        &fixture("node-spec-none"),
        no_files,
        "Ran 0 tests in 0.000s\n\nOK\n",
    ] {
        assert_eq!(passed(output).counts, counts(0, 0, 0), "{output}");
    }
    assert_eq!(passed(&[no_files, some].concat()).counts, None);
}

#[test]
fn zero_tests_do_not_excuse_what_fails_after_them() {
    assert_eq!(failed(&(fixture("node-tap-none") + "lint: 3 problems\n")).counts, None);
}

#[test]
fn what_passing_tests_print_is_no_failure() {
    for (runner, ..) in failing_runs() {
        let report = passed(&format!("FAILED\n{}\nRan 2 tests in 0.001s\n\nOK\n", fixture(runner)));

        assert_eq!(
            (report.counts.map(|counts| counts.failed), report.failures),
            (Some(0), vec![]),
            "{runner}"
        );
    }
    assert_eq!(
        passed("FAILED a.py::b\nnot ok 1\nerror[E0308]: mismatched types\n"),
        Report::default()
    );
}

#[test]
fn a_hidden_exit_code_does_not_hide_failures() {
    assert_eq!(passed(&fixture("pytest")), failed(&fixture("pytest")));
}

#[test]
fn a_run_that_a_failing_test_quotes_is_not_counted() {
    for (runner, printed) in
        [("cargo", "1 failed, 2 passed in 0.1s"), ("pytest", "Ran 9 tests in 0.1s\n=")]
    {
        let quoting = fixture(runner).replacen(
            printed,
            &(fixture(runner) + &printed[printed.len() - 1..]),
            1,
        );

        assert_eq!(failed(&quoting).counts, failed(&fixture(runner)).counts, "{runner}");
    }
}

#[test]
fn a_missing_runner_or_target_cannot_start() {
    for output in [
        &fixture("pytest-missing"),
        &fixture("make-missing"),
        &fixture("npm-missing"),
        "sh: 1: jest: not found\n",
    ] {
        assert!(failed(output).cannot_start, "{output}");
    }
    for output in [
        "make: *** No rule to make target 'a.c', needed by 'a'.  Stop.",
        "t.sh: line 1: jq: command not found\n2 wrong",
    ] {
        assert!(!failed(output).cannot_start, "{output}");
    }
}

#[test]
fn unknown_output_is_one_failure_that_keeps_only_its_values() {
    let failures =
        |line: &str| failed(&format!("{line}\nmake: *** [Makefile:4: test] Error 1\n")).failures;
    let same = [
        ("no /tmp/tmpab12/out.txt", "no /var/x/tmp/.tmpZ9/out.txt"),
        ("<Shape at 0x7f12> and Shape@1b6d3586", "<Shape at 0x7f99> and Shape@4554617c"),
        ("2026-03-04 12:00:01,123 wrong", "2026-03-05 09:10:11,004 wrong"),
        ("pid 12 failed after 1.5s", "pid 345 failed after 20s"),
        ("ok 1\n3 passed, 1 failed", "ok 1\nok 2\n4 passed, 1 failed"),
        ("in /project/node_modules/a/b.js:3", "in /elsewhere/node_modules/a/b.js:3"),
    ];
    let different = [
        ("got 7", "got 6"),
        ("want 5s, got 7s", "want 5s, got 6s"),
        ("got 0xff", "got 0xfe"),
        ("got 12:00:01", "got 12:00:02"),
    ];

    assert_eq!(
        failures("got 7")
            .iter()
            .map(|failure| (&failure.test, &*failure.fingerprint))
            .collect::<Vec<_>>(),
        [(&None, "got 7")]
    );
    same.iter().for_each(|(one, other)| assert_eq!(failures(one), failures(other)));
    different.iter().for_each(|(one, other)| assert_ne!(failures(one), failures(other)));
}

#[test]
fn junit_files_stand_in_for_output_and_are_not_counted_twice() {
    let xml = [std::fs::read_to_string(fixtures().join("junit.xml")).unwrap()];
    let with_xml = |output: &str| read(output, &xml, Path::new("/project"), false);

    let report = with_xml("BUILD FAILED");

    assert_eq!(report.counts, counts(1, 2, 1));
    assert_eq!(
        names(&report),
        ["test_shape.TestArea.test_oblong[3 - 0]", "test_shape.test_stored"]
    );
    assert!(report.explanation.contains("assert 7 == 12"));
    assert_eq!(with_xml(&fixture("pytest")), failed(&fixture("pytest")));
}

#[test]
fn the_explanation_of_many_long_failures_is_short() {
    let failure = |number| {
        format!("not ok {number} - case {number}\n{}", format!("# {}\n", "é".repeat(90)).repeat(30))
    };

    let report = failed(&("1..500\n".to_owned() + &(1..=500).map(failure).collect::<String>()));

    assert_eq!(report.failures.len(), 500);
    assert!(
        report.explanation.len() < 3100 && report.explanation.ends_with("494 more"),
        "{}",
        report.explanation
    );
}

#[test]
fn any_input_gives_a_report() {
    let mut paths: Vec<_> =
        std::fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let texts: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let scraps = [
        "é",
        "\x1b",
        "\x1b[",
        "\r",
        "\n",
        "@",
        "0x",
        "[",
        " ",
        "18446744073709551615",
        "\0",
        "</",
        "a test: ",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..1000 {
        let mut input = String::new();
        for _ in 0..random.usize(..12) {
            let text = &texts[random.usize(..texts.len())];
            let start = text
                .floor_char_boundary(random.usize(..text.len()) * usize::from(random.u8(..4) > 0));
            input += &text[start..text.floor_char_boundary(start + random.usize(..900))];
            input += scraps[random.usize(..scraps.len())];
        }

        let report = read(
            &input,
            std::slice::from_ref(&input),
            Path::new(["", "/", "/project"][random.usize(..3)]),
            false,
        );

        assert!(!report.failures.is_empty() && report.explanation.len() < 3100, "{input}");
    }
}
