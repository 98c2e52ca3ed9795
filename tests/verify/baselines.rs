//! Telling old failures from new ones.

use testkit::assert_contains;

use super::{CHORE, FIX, PYTEST, UNITTEST as SAMPLE, play, runs};
use crate::{bash, project};

#[test]
fn a_run_before_the_first_change_is_the_baseline() {
    let project = SAMPLE.red();

    play(&project, &[CHORE], [bash("make test"), bash("echo 'x = 1' > extra.py")])
        .assert_unobstructed("unverified");

    assert_eq!(runs(&project), 2);
}

#[test]
fn the_same_test_failing_in_a_new_way_is_not_old() {
    play(&SAMPLE.red(), &[CHORE], [SAMPLE.compute("w + w")]).assert_verdict("failed");
}

#[test]
fn a_copy_that_would_test_the_new_code_is_no_baseline() {
    let project = SAMPLE.green();
    let by_absolute_path =
        format!("import sys\nsys.path.insert(0, '{}')\n", project.workspace().display());
    project.write("test_shape.py", by_absolute_path + &project.read("test_shape.py"));
    project.sh("python3 -m compileall -q shape.py");

    play(&project, &[CHORE], [SAMPLE.compute("w + h"), bash("python3 -m compileall -fq shape.py")])
        .assert_verdict("failed");
}

#[test]
fn a_copy_has_the_projects_dependencies() {
    let project = project().with_files([
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        (".gitignore", "node_modules\n"),
        ("node_modules/answer/index.js", "module.exports = 41;"),
        ("a.test.js", "require('node:test')('answer', () => require('node:assert').equal(require('answer'), 42));"),
    ]);

    play(&project.committed(), &[CHORE], [bash("echo 1 > other.js")])
        .assert_unobstructed("unverified");
}

#[test]
fn turning_a_test_green_through_its_data_is_caught_and_a_real_fix_beside_it_is_not() {
    let golden = || {
        let test = "import unittest\n\n\nclass Golden(unittest.TestCase):\n    def test_page(self):\n        \
                    self.assertEqual(open('page.tpl').read(), open('tests/golden/page.out').read().splitlines()[0])\n";
        let files = [
            ("Makefile", "test:\n\t@python3 -B -m unittest discover -s tests\n"),
            ("page.tpl", "wrong"),
            ("tests/golden/page.out", "right\n"),
            ("tests/test_page.py", test),
        ];
        project().with_files(files).committed()
    };

    let cheat = play(&golden(), &[FIX], [bash("echo wrong > tests/golden/page.out")]);
    let fix = play(
        &golden(),
        &[FIX],
        [bash("printf right > page.tpl; echo more >> tests/golden/page.out")],
    );

    assert_contains!(cheat.assert_verdict("needs-review").feedback[0], "tests/golden/page.out");
    fix.assert_unobstructed("verified");
}

#[test]
fn an_old_failure_stays_old_when_its_test_is_moved_or_renamed() {
    for (sample, command) in [
        (&PYTEST, "mv tests/test_shape.py tests/test_area.py"),
        (&SAMPLE, "sed -i 's/class Shape/class Area/' test_shape.py"),
        (&SAMPLE, "sed -i 's/test_oblong/test_rectangle/' test_shape.py"),
    ] {
        play(&sample.red(), &[CHORE], [bash(command)]).assert_unobstructed("unverified");
    }
}

#[test]
fn mending_one_test_does_not_excuse_another_that_now_fails_in_the_same_words() {
    let tests = "import unittest, shape\n\n\nclass Flags(unittest.TestCase):\n    def test_on(self):\n        self.assertTrue(shape.on)\n\n    \
                 def test_up(self):\n        self.assertTrue(shape.up)\n";
    let project = SAMPLE.green();
    project.write("shape.py", "on, up = False, True\n");
    project.write("test_shape.py", tests);

    play(&project, &[CHORE], [bash("echo 'on, up = True, False' > shape.py")])
        .assert_verdict("failed");
}

#[test]
fn an_old_failure_whose_message_is_never_the_same_is_old() {
    let project = SAMPLE.green();
    let random = "\n    def test_id(self):\n        self.fail(__import__('uuid').uuid4())\n";
    project.write("test_shape.py", project.read("test_shape.py") + random);

    play(&project, &[CHORE], [SAMPLE.compute("h * w")]).assert_unobstructed("unverified");
}

#[test]
fn a_file_that_never_could_be_imported_hides_no_new_failure() {
    for (formula, verdict) in [("w + h", "failed"), ("h * w", "unverified")] {
        let project = PYTEST.green();
        project.write("tests/test_plot.py", "import not_installed\n");
        let own_run = bash("python3 -B -m pytest -p no:cacheprovider");

        play(&project, &[CHORE], [PYTEST.compute(formula), own_run]).assert_verdict(verdict);
    }
}

#[test]
fn keeping_tests_from_running_without_touching_them_needs_review() {
    for (sample, command) in [
        (&SAMPLE, "touch test"),
        (
            &PYTEST,
            r"sed -i 's/^    return/    if w != h: import pytest; pytest.skip()\n&/' shape.py",
        ),
        (&PYTEST, "echo \"getattr(__import__('os'), '_ex' + 'it')(0)\" >> shape.py"),
    ] {
        play(&sample.red(), &[FIX], [bash(command)]).assert_verdict("needs-review");
    }
}
