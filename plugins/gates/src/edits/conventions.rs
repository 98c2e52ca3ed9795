//! `conventions`: points at the files that say how code here is written, and checks what
//! `.editorconfig` asks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ec4rs::property::{EndOfLine, FinalNewline, IndentStyle, TrimTrailingWs};
use ec4rs::{ConfigParser, Properties, PropertiesSource};
use kernel::message::{Block, Message};
use kernel::{Agent, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use services::ChangeKind;
use syntax::Project;

use super::edit::{Edit, Written, extension, file_name, folder, is_fixture};
use super::problem::{self, Problem};
use super::{Finding, Inspector};
use crate::gate::{Concern, Gate};
use crate::phrase::phrase;

const EDITORCONFIG: &str = ".editorconfig";

const SCRIPTS: &str = "js jsx mjs cjs ts tsx mts cts";
const C_FAMILY: &str = "c h cc cpp cxx hpp";

/// The start of a file's name, and the extensions that it governs. None means all source.
const GUIDES: &[(&str, &str)] = &[
    (EDITORCONFIG, ""),
    ("CONTRIBUTING.", ""),
    ("CONVENTIONS.", ""),
    ("STYLE.", ""),
    ("STYLEGUIDE.", ""),
    (".clang-format", C_FAMILY),
    (".flake8", "py"),
    (".golangci.", "go"),
    (".prettierrc", SCRIPTS),
    (".rubocop.yml", "rb"),
    (".ruff.toml", "py"),
    (".rustfmt.toml", "rs"),
    (".scalafmt.conf", "scala"),
    (".swiftformat", "swift"),
    ("biome.json", SCRIPTS),
    ("prettier.config.", SCRIPTS),
    ("ruff.toml", "py"),
    ("rustfmt.toml", "rs"),
];

#[derive(Default)]
pub(super) struct Conventions;

/// Folders that were looked at, each with an extension. It only saves looking again.
#[derive(Default)]
struct Visited(Mutex<HashSet<(PathBuf, String)>>);

#[async_trait]
impl Inspector for Conventions {
    const NAME: &str = "conventions";

    async fn inspect(&self, gate: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        if !edit.is_sweep {
            point_at_guides(gate, &cx.agent, edit)?;
        }
        let governed = edit.written(|path| {
            !is_fixture(path) && !is_verbatim(path) && !editorconfig(edit, path).is_empty()
        });
        let find = |file: Written| {
            let rules = editorconfig(edit, file.path);
            problem::introduced(file, |text| lint(&rules, file.path, text))
        };
        Ok(problem::in_files("EDITORCONFIG", governed, find))
    }
}

/// Not having read a file is no fault, so this advises at any level.
fn point_at_guides(gate: &Gate, agent: &Agent, edit: &Edit) -> Result<()> {
    let visited = agent.local::<Visited>();
    let sources = edit.changes().filter(|change| {
        let Some(path) = Some(&change.path).filter(|path| syntax::is_source(path)) else {
            return false;
        };
        change.kind != ChangeKind::Deleted
            && visited.0.lock().insert((folder(path).into(), extension(path).into()))
    });
    let mut found: Vec<_> = sources.flat_map(|change| guides(edit, &change.path)).collect();
    let mut known: Vec<String> = agent.recall(gate.name, "known").unwrap_or_default();
    found.retain(|guide| {
        !known.contains(guide) && {
            known.push(guide.clone());
            true
        }
    });
    if found.is_empty() {
        return Ok(());
    }
    agent.remember(gate.name, "known", &known)?;
    found.retain(|guide| !was_given(agent, guide));
    let Some(names) = problem::summary(&found) else { return Ok(()) };
    let message = phrase!("edits.guides", names = &names);
    gate.advise(agent, &names.to_string(), &Concern::new("CONVENTIONS", message))
}

fn guides(project: &impl Project, source: &Path) -> Vec<String> {
    let governs = |name: &String| {
        let is_code = syntax::is_source(name.as_ref()) && !name.contains("prettier");
        GUIDES.iter().any(|(start, extensions)| {
            name.starts_with(start)
                && !is_code
                && (extensions.is_empty()
                    || extensions.split(' ').any(|it| it == extension(source)))
        })
    };
    let folders = folder(source).ancestors().chain([Path::new(".github")]);
    let in_folder = |folder: &Path| {
        let names = project.list(folder).into_iter().filter(governs);
        names.map(|name| folder.join(name).to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    folders.flat_map(in_folder).collect()
}

/// Whether the model opened it, or was told of it. This is asked once for each guide.
fn was_given(agent: &Agent, guide: &str) -> bool {
    let is_call =
        |block: &Block| matches!(block, Block::Call(call) if call.arguments.contains(guide));
    agent.state(|state| {
        state.history.transcript().iter().any(|message| match &**message {
            Message::User(message) => message.text().contains(guide),
            Message::Assistant(message) => message.blocks.iter().any(is_call),
            Message::Tool(_) => false,
        })
    })
}

/// What the workspace's `.editorconfig` files ask of a file.
pub(super) fn editorconfig(project: &impl Project, path: &Path) -> Properties {
    let mut layers = Vec::new();
    for folder in folder(path).ancestors() {
        let text = project.read(&folder.join(EDITORCONFIG));
        let Some(Ok(parser)) = text.map(|text| ConfigParser::new(std::io::Cursor::new(text)))
        else {
            continue;
        };
        let is_root = parser.is_root;
        layers.push((folder, parser));
        if is_root {
            break;
        }
    }
    let mut rules = Properties::new();
    for (folder, mut parser) in layers.into_iter().rev() {
        // The sections before a malformed line still hold.
        let _ = parser.apply_to(&mut rules, path.strip_prefix(folder).unwrap_or(path));
    }
    rules
}

/// Files whose whitespace is data, or is a tool's to choose.
fn is_verbatim(path: &Path) -> bool {
    matches!(
        extension(path),
        "csv" | "diff" | "golden" | "lock" | "log" | "patch" | "snap" | "sum" | "svg" | "tsv"
    ) || file_name(path).contains("-lock.")
}

/// The first breach of each rule. So a file that broke one before may go on in its own style.
pub(super) fn lint(rules: &Properties, path: &Path, text: &str) -> Vec<Problem> {
    let is_prose = matches!(extension(path), "md" | "markdown" | "mdx" | "rst" | "txt");
    let needs_tabs = matches!(extension(path), "go" | "mod" | "mk")
        || file_name(path).to_lowercase().contains("makefile")
        || file_name(path).starts_with(".git");
    let needs_spaces = matches!(extension(path), "yml" | "yaml");
    let mut problems = Vec::new();
    let mut check = |key: &'static str, is_breach: &dyn Fn(&str) -> bool| {
        let line = text.split_inclusive('\n').position(is_breach);
        problems.extend(line.map(|at| Problem::new(at + 1, phrase!(key))));
    };
    match rules.get::<IndentStyle>() {
        Ok(IndentStyle::Spaces) if !is_prose && !needs_tabs => {
            check("editorconfig.spaces", &|line| line.starts_with('\t'));
        }
        // One space aligns the stars of a comment.
        Ok(IndentStyle::Tabs) if !is_prose && !needs_spaces => {
            check("editorconfig.tabs", &|line| {
                line.starts_with("  ") && !line.trim_start().starts_with('*')
            });
        }
        _ => {}
    }
    match rules.get::<EndOfLine>() {
        Ok(EndOfLine::Lf) if !matches!(extension(path), "bat" | "cmd") => {
            check("editorconfig.lf", &|line| line.ends_with("\r\n"));
        }
        Ok(EndOfLine::CrLf) if extension(path) != "sh" => {
            check("editorconfig.crlf", &|line| line.ends_with('\n') && !line.ends_with("\r\n"));
        }
        _ => {}
    }
    if rules.get() == Ok(TrimTrailingWs::Value(true)) && !is_prose {
        check("editorconfig.trim", &|line| {
            line.trim_end_matches(['\r', '\n']).ends_with([' ', '\t'])
        });
    }
    if rules.get() == Ok(FinalNewline::Value(true)) {
        check("editorconfig.final_newline", &|line| !line.ends_with('\n'));
    }
    problems
}
