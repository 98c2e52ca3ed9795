use std::path::Path;

use syntax::Project;

use super::edit::{Written, moves_the_tree};
use super::problem::Problem;
use super::{conventions, markdown, parse, runs_tests, workflow};

struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Project for Files<'_> {
    fn read(&self, path: &Path) -> Option<String> {
        self.0.iter().find(|(name, _)| path == *name).map(|(_, text)| (*text).into())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let inside =
            self.0.iter().filter_map(|(name, _)| Path::new(name).strip_prefix(folder).ok());
        inside.map(|path| path.to_string_lossy().into()).collect()
    }
}

fn shown(problems: Vec<Problem>) -> Vec<String> {
    problems.into_iter().map(|Problem { line, text }| format!("{line} {text}")).collect()
}

fn error_line(name: &str, old: Option<&str>, new: &str) -> Option<usize> {
    parse::new_error(Written { path: name.as_ref(), old, new }).map(|problem| problem.line)
}

#[test]
fn broken_data_is_found_at_its_line() {
    for (name, text) in [
        ("package.json", "{\"a\": 1,\n}"),
        ("package.json", "{\n// why\n}"),
        ("tsconfig.json", "{\n\"a\": 1 \"b\": 2}"),
        ("a.toml", "a = 1\na = 2\n"),
        ("a.yml", "a: 1\nb: c: d\n"),
        ("a.yml", "a: \"{{ b }}\"\na: 2\n"),
    ] {
        assert_eq!(error_line(name, None, text), Some(2), "{text}");
    }
}

#[test]
fn dialects_templates_and_old_errors_are_not_syntax_errors() {
    for (name, old, new) in [
        ("tsconfig.app.json", None, "{\n// why\n\"a\": [1,],}"),
        ("own.json", Some("// why\n{}"), "// why\n{\"a\": 1}"),
        ("rows.json", None, "{\"a\": 1}\n{\"a\": 2}\n"),
        ("empty.json", None, ""),
        ("a.json", None, "{\"port\": {{port}}}"),
        ("a.yml", None, "a: !Ref b\n---\nc: &d {e: 1}\nf:\n  <<: *d\n"),
        ("chart/templates/a.yaml", None, "{{ if .On }}\na: 1\n{{ end }}\n"),
        ("a.py", None, "{% if tests %}\nimport pytest\n{% endif %}\n"),
        ("a.toml", Some("a = \n"), "a = \nb = 1\n"),
    ] {
        assert_eq!(error_line(name, old, new), None, "{new}");
    }
}

#[test]
fn deep_nesting_is_an_error_and_no_crash() {
    for (name, start) in [("a.json", ""), ("a.jsonc", ""), ("a.yml", ""), ("a.toml", "a = ")] {
        let text = format!("{start}{}", "[".repeat(20_000));
        assert_eq!(error_line(name, None, &text), Some(1), "{name}");
    }
}

#[test]
fn a_workflows_faults_are_named_by_job_and_line() {
    let text = "jobs:\n  a:\n    needs: [b, c]\n    steps:\n      - name: idle\n      - {run: x, uses: y}\n      \
                - run: |\n          ls\n          echo ${{ github.event.issue.title }}\n  b:\n    uses: ./b.yml\n";
    assert_eq!(
        shown(workflow::lint(text)),
        [
            "1 it has no `on`, so nothing starts it",
            "2 job `a` has neither `runs-on` nor `uses`",
            "3 job `a` needs `c`, which is not a job",
            "5 job `a` has a step with neither `run` nor `uses`",
            "6 job `a` has a step with both `run` and `uses`",
            "9 job `a` puts `github.event.issue.title`, which an outsider writes, into a script. Pass it in `env`",
        ]
    );
}

#[test]
fn a_sound_workflow_has_no_faults() {
    let text = "on: push\njobs:\n  a: &job\n    runs-on: linux\n    steps:\n      - &step {uses: x}\n      - *step\n      \
                - env: {TITLE: '${{ github.event.issue.title }}'}\n        \
                run: echo ${{ github.event.number }} ${{ contains(github.head_ref, 'x') }}\n  b: *job\n";
    assert_eq!(workflow::lint(text), []);
}

const DOCS: Files =
    Files(&[("docs/my guide.md", "# Set `it` up!\n<a id=\"own\"></a>\n"), ("a.rs", "")]);

#[test]
fn markdown_faults_come_with_rule_and_line() {
    let text = "# A\n### B\n[x](gone.md) [y](#c)\n[z](my%20guide.md#other)\n\nTODO\n\n```sh\nls\n";
    assert_eq!(
        shown(markdown::lint(&DOCS, "docs/a.md".as_ref(), text)),
        [
            "2 heading-level: level 3 follows level 1",
            "3 broken-link: there is no `gone.md`",
            "3 broken-anchor: no heading fits `#c`",
            "4 broken-anchor: no heading fits `my%20guide.md#other`",
            "6 placeholder: `TODO` stands for a paragraph",
            "8 unclosed-fence: this code block never ends",
        ]
    );
}

#[test]
fn sound_markdown_has_no_faults() {
    let text = "---\n# meta\na: b\n---\n## 安装 & use\n## Twice\n## Twice\n\
                [a](#安装--use) [b](#twice-1) [c](<my guide.md#set-it-up>) [d](my%20guide.md#own) [e](../a.rs#L3)\n\
                [f](https://example.com/a.md) [g](/site/a.md) [h](../../issues) [i](next) <me@example.com> `[j](k.md)`\n\n\
                TODO comments are welcome.\n\n````md\n```\n#### [l](m.md)\n<<<<<<< ours\n```\n````\n\n- item\n  ```\n  x\n  ```\n\n> ~~~\n> y\n> ~~~\n";
    assert_eq!(markdown::lint(&DOCS, "docs/a.md".as_ref(), text), []);
}

#[test]
fn the_nearest_editorconfig_wins_and_makefiles_keep_their_tabs() {
    let files = Files(&[
        (".editorconfig", "root = true\n[*]\nindent_style = space\nend_of_line = lf\n"),
        ("web/.editorconfig", "[*.js]\nindent_style = tab\n"),
    ]);
    let lint = |name: &str, text| {
        shown(conventions::lint(
            &conventions::editorconfig(&files, name.as_ref()),
            name.as_ref(),
            text,
        ))
    };
    assert_eq!(lint("a.js", "a\n\tb\n"), ["2 .editorconfig asks for spaces, not tabs"]);
    assert_eq!(
        lint("web/src/a.js", "/**\n * a\n */\n\tb\r\n"),
        ["4 .editorconfig asks for LF line endings"]
    );
    assert_eq!(lint("Makefile", "a:\n\tb\n"), [""; 0]);
}

#[test]
fn running_tests_is_told_from_mentioning_them() {
    for command in [
        "cd a && CI=1 npm run test:unit",
        "timeout 60 python3 -m pytest -q | tail",
        "cargo +nightly nextest run",
        "node --test",
        "./gradlew test",
        "python3 tests/test_a.py",
    ] {
        assert!(runs_tests(command), "{command}");
    }
    for command in [
        "cat tests/test_a.py",
        "pip install pytest",
        "npm install jest",
        "test -f a",
        "cargo build",
    ] {
        assert!(!runs_tests(command), "{command}");
    }
}

#[test]
fn only_git_commands_that_replace_files_count_as_moving_the_tree() {
    assert!(moves_the_tree("git fetch && git -C app checkout main"));
    assert!(!moves_the_tree("git checkout -b fix && sed -i s/a/b/ c.py"));
    assert!(!moves_the_tree("echo git merge > notes.md; git commit -m checkout"));
}
