//! Telling old failures from new ones.

use testkit::assert_contains;

use super::{CHORE, FIX, UNITTEST as SAMPLE, play, runs};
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
