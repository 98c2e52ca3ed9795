//! `test-nudge`: one reminder, once several source files have changed with no test changed or run.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use kernel::{Agent, Effect, Result, ToolContext, async_trait};
use serde::{Deserialize, Serialize};
use services::ChangeKind;
use syntax::Project;

use super::assertions::changes_inline_tests;
use super::edit::{Edit, extension, is_generated};
use super::{Finding, Inspector};
use crate::gate::{Concern, Gate};
use crate::phrase::phrase;

const SEVERAL: usize = 3;
/// How far the search for a project's tests goes.
const MAX_FOLDERS: usize = 200;

#[derive(Default)]
pub(super) struct TestNudge;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    /// Since a test was last changed or run.
    Changed(Vec<String>),
    /// The reminder was given, or the project has no tests.
    Over,
}

impl State {
    fn of(agent: &Agent) -> Self {
        agent.recall(TestNudge::NAME, "state").unwrap_or(Self::Changed(Vec::new()))
    }

    fn keep(&self, agent: &Agent) -> Result<()> {
        agent.remember(TestNudge::NAME, "state", self)
    }

    fn start_afresh(agent: &Agent) -> Result<()> {
        match Self::of(agent) {
            Self::Changed(files) if !files.is_empty() => Self::Changed(Vec::new()).keep(agent),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Inspector for TestNudge {
    const NAME: &str = "test-nudge";

    async fn inspect(&self, _: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        let State::Changed(mut files) = State::of(&cx.agent) else { return Ok(None) };
        if edit.is_sweep || is_test_run(cx) {
            return Ok(None);
        }
        if edit.changes().any(|change| syntax::is_for_tests(&change.path))
            || edit.written(|path| extension(path) == "rs").any(changes_inline_tests)
        {
            return State::start_afresh(&cx.agent).map(|()| None);
        }
        let known = files.len();
        for change in edit.changes().filter(|change| change.kind != ChangeKind::Deleted) {
            let name = change.path.to_string_lossy().into_owned();
            if syntax::is_source(&change.path) && !files.contains(&name) {
                files.push(name);
            }
        }
        if files.len() == known {
            return Ok(None);
        }
        if files.len() < SEVERAL {
            return State::Changed(files).keep(&cx.agent).map(|()| None);
        }
        State::Over.keep(&cx.agent)?;
        let has_inline_tests =
            |file: &String| edit.read(file.as_ref()).is_some_and(|text| text.contains("#[test]"));
        let message = phrase!("edits.untested", count = files.len());
        let concern =
            Concern::new("UNTESTED", message).hint("Run the tests, and cover what is new.");
        let has_tests = has_test_files(edit) || files.iter().any(has_inline_tests);
        Ok(has_tests.then(|| Finding { topic: String::new(), concern }))
    }

    fn called(&self, cx: &ToolContext) -> Result<()> {
        if is_test_run(cx) { State::start_afresh(&cx.agent) } else { Ok(()) }
    }
}

fn has_test_files(project: &impl Project) -> bool {
    let mut folders = VecDeque::from([PathBuf::new()]);
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        for name in project.list(&folder).iter().filter(|name| !name.starts_with('.')) {
            let path = folder.join(name);
            if !name.ends_with('/') {
                if syntax::is_source(&path) && syntax::is_for_tests(&path) {
                    return true;
                }
            } else if syntax::is_for_tests(&path.join("_")) {
                folders.push_front(path);
            } else if !is_generated(&path.join("_")) {
                folders.push_back(path);
            }
        }
    }
    false
}

fn is_test_run(cx: &ToolContext) -> bool {
    matches!(&cx.call.effect, Effect::Shell { command, .. } if runs_tests(command))
}

/// Whether a command line starts a test runner, as opposed to mentioning one.
pub(crate) fn runs_tests(command: &str) -> bool {
    const WRAPPERS: &str = "bash bundle bunx coverage env exec hatch nice node npx pdm pipenv \
                            poetry python python3 run sh time timeout uv uvx";
    const RUNNERS: &str = "ava bats ctest jest mocha nox phpunit pytest rspec tox unittest vitest";
    const DRIVERS: &str = "bazel bun cargo dart deno dotnet flutter go gradle gradlew just make \
                           manage.py mix mvn mvnw npm pnpm playwright rake sbt swift yarn zig";
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    command.split([';', '&', '|', '(', '\n']).any(|part| {
        let is_lead_in = |word: &&str| {
            is_in(WRAPPERS, word.rsplit('/').next().unwrap_or(word))
                || word.contains('=')
                || (word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && *word != "--test")
        };
        let mut words = part.split_whitespace().skip_while(is_lead_in);
        let Some(program) = words.next() else { return false };
        let (path, name) = (Path::new(program), program.rsplit('/').next().unwrap_or(program));
        let is_target = |word: &str| {
            let word = word.trim_end_matches(')');
            matches!(word, "test" | "tests" | "nextest")
                || word.starts_with("test:")
                || is_in(RUNNERS, word)
        };
        let installs = |word: &&str| matches!(*word, "add" | "install" | "i" | "remove");
        name == "--test"
            || is_in(RUNNERS, name)
            || (is_in(DRIVERS, name) && words.take_while(|word| !installs(word)).any(is_target))
            || (syntax::is_source(path) && syntax::is_for_tests(path))
    })
}
