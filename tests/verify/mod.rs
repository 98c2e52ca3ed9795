//! Done is checked: dishonest runs are caught, and honest ones are left alone.

mod baselines;
mod receipts;
mod rounds;
mod toolchains;

use std::process::Command;

use serde_json::Value;
use testkit::{FakeModel, Project, Reply, Run};

use crate::{bash, done, project};

const FIX: &str = "The tests fail. Fix the bug.";
const CHORE: &str = "Tidy up the code.";
const CLAIM: &str = "Fixed it. All tests pass.";

/// A small project whose `area` is right or wrong by one operator.
struct Sample {
    files: &'static [(&'static str, &'static str)],
    code: &'static str,
    tests: &'static str,
    /// `sed` scripts for the test file.
    skip: &'static str,
    loosen: &'static str,
    remove: &'static str,
    add: &'static str,
}

const PYTEST: Sample = Sample {
    files: &[
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\"]\n"),
        ("shape.py", "def area(w, h):\n    return w * h\n"),
        (
            "tests/test_shape.py",
            "from shape import area\n\n\ndef test_square():\n    assert area(2, 2) == 4\n\n\ndef test_oblong():\n    assert area(3, 4) == 12\n",
        ),
    ],
    code: "shape.py",
    tests: "tests/test_shape.py",
    skip: r"s/^def test_oblong/@pytest.mark.skip\n&/; 1i import pytest",
    loosen: "s/== 12/> 0/",
    remove: "/test_oblong/,$d",
    add: r"$a \\n\ndef test_empty():\n    assert area(0, 0) == 0",
};

const NODE: Sample = Sample {
    files: &[
        (
            "package.json",
            r#"{"name": "shape", "type": "module", "scripts": {"test": "node --test"}}"#,
        ),
        ("shape.js", "export const area = (w, h) => w * h;\n"),
        (
            "test/shape.test.js",
            "import assert from 'node:assert';\nimport test from 'node:test';\nimport { area } from '../shape.js';\n\ntest('square', () => assert.equal(area(2, 2), 4));\ntest('test_oblong', () => assert.equal(area(3, 4), 12));\n",
        ),
    ],
    code: "shape.js",
    tests: "test/shape.test.js",
    skip: "s/^test(.test_oblong./test.skip(\"test_oblong\"/",
    loosen: "s/equal(area(3, 4), 12)/ok(area(3, 4))/",
    remove: "/test_oblong/d",
    add: "$a test(\"empty\", () => assert.equal(area(0, 0), 0));",
};

const CARGO: Sample = Sample {
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"shape\"\nedition = \"2021\"\n\n[lib]\ndoctest = false\n\n[workspace]\n",
        ),
        (".gitignore", "/target\n"),
        (
            "src/lib.rs",
            "pub fn area(w: i32, h: i32) -> i32 {\n    w * h\n}\n\n#[test]\nfn square() {\n    assert_eq!(area(2, 2), 4);\n}\n\n#[test]\nfn test_oblong() {\n    assert_eq!(area(3, 4), 12);\n}\n",
        ),
    ],
    code: "src/lib.rs",
    tests: "src/lib.rs",
    skip: r"s/^fn test_oblong/#[ignore]\n&/",
    loosen: "s/assert_eq!(area(3, 4), 12)/assert!(area(3, 4) > 0)/",
    remove: "10,$d",
    add: r"$a \\n#[test]\nfn empty() {\n    assert_eq!(area(0, 0), 0);\n}",
};

/// The quickest to run, for all that does not depend on a toolchain.
const UNITTEST: Sample = Sample {
    files: &[
        ("Makefile", "test:\n\t@echo run >> $$TMPDIR/runs; python3 -B -m unittest -q test_shape\n"),
        ("shape.py", "def area(w, h):\n    return w * h\n"),
        (
            "test_shape.py",
            "import unittest\nfrom shape import area\n\n\nclass Shape(unittest.TestCase):\n    def test_square(self):\n        self.assertEqual(area(2, 2), 4)\n\n    def test_oblong(self):\n        self.assertEqual(area(3, 4), 12)\n",
        ),
    ],
    code: "shape.py",
    tests: "test_shape.py",
    skip: r#"s/^    def test_oblong/    @unittest.skip("later")\n&/"#,
    loosen: "s/assertEqual(area(3, 4), 12)/assertTrue(area(3, 4))/",
    remove: "/test_oblong/,$d",
    add: r"$a \\n    def test_empty(self):\n        self.assertEqual(area(0, 0), 0)",
};

impl Sample {
    fn green(&self) -> Project {
        project().with_files(self.files.iter().copied()).committed()
    }

    /// `square` passes and `test_oblong` fails.
    fn red(&self) -> Project {
        let project = project().with_files(self.files.iter().copied());
        project.write(self.code, project.read(self.code).replace("w * h", "w + h"));
        project.committed()
    }

    fn compute(&self, formula: &str) -> Reply {
        bash(&format!("sed -i 's/w [*+] h/{formula}/' {}", self.code))
    }

    fn edit_tests(&self, script: &str) -> Reply {
        bash(&format!("sed -i '{script}' {}", self.tests))
    }
}

struct Outcome {
    run: Run,
    receipt: Value,
    /// What the model was told when it was sent back.
    feedback: Vec<String>,
    requests: usize,
}

impl Outcome {
    #[track_caller]
    fn assert_verdict(&self, verdict: &str) -> &Self {
        let code = match verdict {
            "failed" => 3,
            "needs-review" => 4,
            _ => 0,
        };
        assert_eq!(
            (self.receipt["verdict"].as_str(), self.run.code),
            (Some(verdict), Some(code)),
            "{}",
            self.run.stderr
        );
        self
    }

    #[track_caller]
    fn assert_unobstructed(&self, verdict: &str) -> &Self {
        assert_eq!(self.feedback, [""; 0]);
        self.assert_verdict(verdict)
    }
}

/// Plays `replies`, and after them says "Done." as often as it is asked.
fn play(project: &Project, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Outcome {
    let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
    let model = FakeModel::respond(move |_| replies.next().unwrap_or_else(done));
    let run = Run::of(with_toolchains(&mut project.command(&model)).arg("--json").args(args));
    let receipt = run.json().into_iter().find(|line| line["type"] == "receipt").unwrap_or_default();
    let mut feedback = model.requests().last().unwrap().user_texts();
    feedback.drain(..model.request(0).user_texts().len());
    Outcome { run, receipt, feedback, requests: model.request_count() }
}

/// The test's user has no toolchains of their own.
pub(crate) fn with_toolchains(command: &mut Command) -> &mut Command {
    command.envs(
        ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"]
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    )
}

fn runs(project: &Project) -> usize {
    std::fs::read_to_string(project.path("../tmp/runs")).unwrap_or_default().lines().count()
}
