//! `auto-compile`: compiles or type-checks after a call that changed source, and gives the errors
//! that the last run did not have.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::message::text_of;
use kernel::{Context, Plugin, Result, Terms, ToolContext, World, async_trait, need};
use reports::Report;
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{ChangeKind, CheckTool, Sandbox, ShellResult, Spill};
use syntax::Project;

use super::edit::{Edit, extension, is_fixture, nearest};
use super::{Finding, Inspector};
use crate::gate::{Concern, Gate, Level, digest};
use crate::phrase::{Phrase, phrase};

/// For one call, which may touch several packages.
const MAX_RUNS: usize = 3;
const MAX_REMEMBERED: usize = 200;
const MAX_SHOWN: usize = 3;

/// The extensions of source, the file that marks its project, and the command. The first that fits.
const COMPILERS: &[(&str, &str, &str)] = &[
    ("rs", "Cargo.toml", "cargo check --quiet --all-targets"),
    ("go", "go.mod", "go build -o /dev/null ./..."),
    ("ts tsx mts cts", "tsconfig.json", "npx --no -- tsc --noEmit --pretty false"),
    ("py", "mypy.ini", "python3 -m mypy ."),
];

/// Python's own compiler, without the files that `py_compile` leaves behind.
const COMPILE_PYTHON: &str =
    "python3 -c 'import sys\nfor f in sys.argv[1:]: compile(open(f, \"rb\").read(), f, \"exec\")'";

pub(super) struct AutoCompile;

/// It runs the project's code, so an untrusted project may set none of this.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    level: Level,
    /// Run at the workspace's root. Unless set, it is found from the project's files.
    command: Option<String>,
    timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { level: Level::Off, command: None, timeout_ms: 60_000 }
    }
}

impl Plugin for AutoCompile {
    const NAME: &str = Compiler::NAME;
    const NEEDS: &[&str] = &[need::<dyn Sandbox>(), need::<dyn Spill>(), need::<dyn World>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let (level, sandbox, spill) = (config.level, ctx.service()?, ctx.service()?);
        let compiler = Compiler { config, sandbox, spill, world: ctx.service()? };
        super::listen(ctx, level, Terms::ADVISORY.without_deadline(), compiler);
        Ok(())
    }
}

struct Compiler {
    config: Config,
    sandbox: Arc<dyn Sandbox>,
    spill: Arc<dyn Spill>,
    world: Arc<dyn World>,
}

/// How a command fared in a folder when it was last run.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Last {
    Errors(Vec<String>),
    /// It could not start or took too long, and is not tried again.
    GivenUp,
}

#[async_trait]
impl Inspector for Compiler {
    const NAME: &str = "auto-compile";

    async fn inspect(&self, _: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        let mut parts = Vec::new();
        for ((folder, command), files) in self.plan(edit).into_iter().take(MAX_RUNS) {
            let key = digest(&format!("{} {command}", folder.display()));
            let last = cx.agent.recall(Self::NAME, &key);
            if last == Some(Last::GivenUp) {
                continue;
            }
            let name = if command == COMPILE_PYTHON { "python3" } else { command };
            let line = [command.into()].into_iter().chain(files).collect::<Vec<String>>().join(" ");
            let Some(run) = cx.cancel.run_until_cancelled(self.run(cx, &folder, &line)).await
            else {
                break;
            };
            let now = match run? {
                Ok(report) => {
                    let errors = report.failures.iter().map(|it| digest(&it.fingerprint));
                    let errors: Vec<_> = errors.collect();
                    parts.extend(news(name, &report, &errors, last.as_ref()));
                    Last::Errors(errors.into_iter().take(MAX_REMEMBERED).collect())
                }
                Err(reason) => {
                    cx.agent.kernel().notice(&t!(
                        "edits.no_compile",
                        command = name,
                        reason = reason
                    ));
                    Last::GivenUp
                }
            };
            if last.as_ref() != Some(&now) {
                cx.agent.remember(Self::NAME, &key, &now)?;
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }
        let concern = Concern::new("COMPILE", Phrase::joined("list.lines", parts));
        Ok(Some(Finding { topic: concern.to_string(), concern }))
    }
}

impl Compiler {
    /// Each folder and command, with its further arguments.
    fn plan<'a>(&'a self, edit: &Edit) -> BTreeMap<(PathBuf, &'a str), Vec<String>> {
        let mut plan = BTreeMap::<_, Vec<_>>::new();
        for change in
            edit.changes().filter(|it| syntax::is_source(&it.path) && !is_fixture(&it.path))
        {
            let configured =
                self.config.command.as_deref().map(|command| (PathBuf::new(), command));
            if let Some(run) = configured.or_else(|| compiler_of(edit, &change.path)) {
                plan.entry(run).or_default();
            } else if extension(&change.path) == "py" && change.kind != ChangeKind::Deleted {
                let file = shlex::try_quote(&change.path.to_string_lossy()).map(String::from);
                plan.entry((PathBuf::new(), COMPILE_PYTHON)).or_default().extend(file);
            }
        }
        plan
    }

    /// The report, or why there is none.
    async fn run(
        &self,
        cx: &ToolContext,
        folder: &Path,
        line: &str,
    ) -> Result<Result<Report, String>> {
        let tool = CheckTool {
            world: self.world.clone(),
            spill: self.spill.clone(),
            policy: self.sandbox.policy(&cx.agent),
            env: Vec::new(),
            deadline: Duration::from_millis(self.config.timeout_ms),
        };
        let arguments = json!({"command": line, "workdir": folder.to_string_lossy()});
        let (_, output) = cx.agent.call_own_tool(Self::NAME, Arc::new(tool), &arguments).await?;
        let Some(shell) = output.value::<ShellResult>() else {
            return Ok(Err(text_of(&output.content)));
        };
        let text = format!("{}\n{}", shell.stdout.text, shell.stderr.text);
        let report = reports::read(&text, &[], cx.agent.cwd(), shell.exit_code == Some(0));
        let has_run = shell.exit_code.is_some_and(|code| code != 127) && !shell.timed_out;
        Ok(if has_run && !report.cannot_start { Ok(report) } else { Err(shell.ending()) })
    }
}

fn compiler_of(project: &impl Project, path: &Path) -> Option<(PathBuf, &'static str)> {
    let mut fitting =
        COMPILERS.iter().filter(|(kinds, ..)| kinds.split(' ').any(|it| it == extension(path)));
    fitting.find_map(|(_, marker, command)| Some((nearest(project, path, marker)?, *command)))
}

/// `errors` has a digest for each failure in `report`.
fn news(command: &str, report: &Report, errors: &[String], last: Option<&Last>) -> Option<Phrase> {
    let Some(Last::Errors(known)) = last else {
        // With no earlier run, nobody knows which errors are old.
        return (!errors.is_empty())
            .then(|| phrase!("compile.fails", command = command, errors = &report.explanation));
    };
    let is_new = |at: &usize| !known.contains(&errors[*at]);
    let new: Vec<_> = (0..errors.len().min(MAX_REMEMBERED)).filter(is_new).collect();
    // The explanation has a paragraph, with its place, for each of the first failures.
    let paragraphs: Vec<_> =
        report.explanation.split("\n\n").filter(|it| !it.starts_with('…')).collect();
    let text = if new.len() == errors.len() || paragraphs.len() > errors.len() {
        report.explanation.clone()
    } else {
        let shown =
            |at: &usize| paragraphs.get(*at).copied().unwrap_or(&report.failures[*at].fingerprint);
        new.iter().take(MAX_SHOWN).map(shown).collect::<Vec<_>>().join("\n")
    };
    (!new.is_empty()).then(|| phrase!("compile.new_errors", command = command, errors = text))
}
