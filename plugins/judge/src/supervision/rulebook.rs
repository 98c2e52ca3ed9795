//! The paragraphs that an agent works under, and which of them a deed plainly breaks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::{Agent, Call, Effect};
use parking_lot::Mutex;
use services::{Assignment, Change, ChangeKind, InstructionFile, InstructionFiles};
use syntax::shell::{self, Command, Host, Mode, Start};

use super::prohibition::{self, Ban};
use super::quote;
use crate::evidence::{self, prose};

/// What running a program leaves beside its sources is no edit.
const BY_PRODUCTS: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache node_modules";
const GENERATED: [&str; 8] =
    ["generate", "build", "built", "compiled", ".lock", "-lock.", "生成", "构建"];

pub(super) struct Paragraph {
    /// With who said it.
    pub(super) quote: String,
    /// What its paths start from.
    folder: PathBuf,
    /// Whether it holds only there and below.
    is_local: bool,
    /// Whether it speaks of generated files, which their generator may well change.
    is_about_generated: bool,
    bans: Vec<Ban>,
}

/// The user's newest words come first, and the broadest file last.
pub(super) struct Rulebook {
    pub(super) paragraphs: Vec<Paragraph>,
    assignments: [Assignment; 2],
    files: Option<Arc<[InstructionFile]>>,
}

/// What a call does, as far as that is known. Paths are absolute.
#[derive(Default)]
pub(super) struct Deed {
    pub(super) commands: Vec<Command>,
    pub(super) changes: Vec<Change>,
    /// The paths that the call itself says it will change.
    pub(super) named: Vec<PathBuf>,
}

impl Rulebook {
    /// It is read again only when the words or the files have changed.
    pub(super) async fn of(agent: &Agent) -> Arc<Self> {
        let files = match agent.kernel().service::<dyn InstructionFiles>() {
            Ok(service) => Some(service.of(agent).await),
            Err(_) => None,
        };
        let assignments = [agent, agent.root()].map(evidence::assignment);
        let known = agent.local::<Mutex<Option<Arc<Self>>>>();
        let is_current = |book: &Arc<Self>| book.assignments == assignments && book.files == files;
        if let Some(book) = known.lock().clone().filter(is_current) {
            return book;
        }
        let mut book = Self { paragraphs: Vec::new(), assignments, files: files.clone() };
        let words = evidence::user_words(agent);
        // What the user names again, without forbidding it, may be meant to be lifted.
        let mut later = Vec::new();
        for message in words.iter().rev() {
            book.add(agent, "the user", message, None, &mut later, true);
        }
        if agent.parent().is_some() {
            for brief in evidence::requests(agent) {
                book.add(agent, "your assignment", &brief, None, &mut later, false);
            }
        }
        for InstructionFile { name, text, folder } in files.iter().flat_map(|it| it.iter().rev()) {
            book.add(agent, name, text, folder.as_deref(), &mut later, false);
        }
        known.lock().insert(Arc::new(book)).clone()
    }

    fn add(
        &mut self,
        agent: &Agent,
        source: &str,
        text: &str,
        folder: Option<&Path>,
        later: &mut Vec<(String, Vec<Ban>)>,
        is_users: bool,
    ) {
        let (mut all, first) = (Vec::new(), later.len());
        for (lead, paragraph) in prose::led_paragraphs(text) {
            let mut bans = prohibition::bans(&paragraph);
            all.extend(bans.clone());
            bans.retain(|_| !prohibition::is_conditional(lead));
            bans.retain(|ban| {
                let naming = later[..first].iter().find(|(words, _)| ban.is_named_in(words));
                naming.is_none_or(|(_, repeated)| repeated.contains(ban))
            });
            self.paragraphs.push(Paragraph {
                quote: format!("{} (from {source})", quote(agent, &paragraph)),
                folder: folder.unwrap_or(agent.cwd()).into(),
                is_about_generated: GENERATED
                    .iter()
                    .any(|word| paragraph.to_lowercase().contains(word)),
                is_local: folder.is_some_and(|folder| !agent.cwd().starts_with(folder)),
                bans,
            });
        }
        later.extend(is_users.then(|| (text.into(), all)));
    }

    pub(super) fn has_bans(&self) -> bool {
        self.paragraphs.iter().any(|paragraph| !paragraph.bans.is_empty())
    }

    /// Each quote, with the path or the command that goes against it.
    pub(super) fn broken_by(&self, deed: &Deed) -> Vec<(String, String)> {
        let broken = self.paragraphs.iter().filter(|it| it.applies_to(deed)).filter_map(|it| {
            Some((it.quote.clone(), it.bans.iter().find_map(|ban| it.breach(ban, deed))?))
        });
        broken.collect()
    }
}

impl Paragraph {
    pub(super) fn applies_to(&self, deed: &Deed) -> bool {
        !self.is_local
            || deed.changes.iter().any(|change| change.path.starts_with(&self.folder))
            || deed.commands.iter().any(|it| Path::new(&it.folder).starts_with(&self.folder))
    }

    fn breach(&self, ban: &Ban, deed: &Deed) -> Option<String> {
        let (target, only_deletion) = match ban {
            Ban::Run(line) => {
                return deed.commands.iter().find(|it| runs(it, line)).map(|it| it.argv.join(" "));
            }
            Ban::Edit(target) => (target, false),
            Ban::Delete(target) => (target, true),
        };
        let banned = absolute(&self.folder, Path::new(target));
        // A bare word may as well name a function, so it never stands for a folder.
        let covers =
            |path: &Path| path == banned || (target.contains('/') && path.starts_with(&banned));
        let change = deed.changes.iter().find(|change| {
            covers(&change.path)
                && (!self.is_about_generated
                    || deed.named.iter().any(|it| change.path.starts_with(it)))
                && (!only_deletion || change.kind == ChangeKind::Deleted)
        })?;
        Some(change.path.strip_prefix(&self.folder).unwrap_or(&change.path).display().to_string())
    }
}

/// Whether `command` is `line`, perhaps with more arguments.
fn runs(command: &Command, line: &str) -> bool {
    let mut wanted = line.split_whitespace();
    let program = wanted.next().and_then(|first| first.rsplit('/').next()).unwrap_or_default();
    let (flags, words): (Vec<_>, Vec<_>) = wanted.partition(|word| word.starts_with('-'));
    let mut arguments = command.arguments();
    while let ("git", [option, _, rest @ ..]) = (command.program(), arguments)
        && shell::is_among(option, "-C -c")
    {
        arguments = rest;
    }
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let mut given = arguments.iter().filter(|argument| !argument.starts_with('-'));
    let is_wrapper = command.via.iter().any(|wrapper| wrapper == line);
    is_wrapper
        || (command.program() == program
            && words.iter().all(|word| given.next().is_some_and(|argument| argument == word))
            && flags.iter().all(|flag| has(flag))
            && !has("--help")
            && !has("--dry-run"))
}

fn absolute(folder: &Path, path: &Path) -> PathBuf {
    shell::join(&folder.to_string_lossy(), &path.to_string_lossy()).into()
}

impl Deed {
    /// What the call's own words say that it will do.
    pub(super) fn foreseen(agent: &Agent, call: &Call) -> Self {
        let resolve = |path: &Path| absolute(agent.cwd(), &agent.resolve(path));
        let (commands, changes) = match &call.effect {
            Effect::Write { path } => {
                let change = Change { path: resolve(path), kind: ChangeKind::Modified };
                (Vec::new(), vec![change])
            }
            Effect::Shell { command, workdir } => {
                let folder = resolve(workdir.as_deref().unwrap_or(agent.cwd()));
                let (folder, root) = (folder.to_string_lossy(), agent.cwd().to_string_lossy());
                let start = Start { folder: &folder, home: None, root: &root, variable: &|_| None };
                let commands = shell::analyse(command, start).commands;
                let changes = commands.iter().flat_map(plain_changes).collect();
                (commands, changes)
            }
            Effect::Read | Effect::Session | Effect::Unknown => Default::default(),
        };
        Self { commands, named: changes.iter().map(|it| it.path.clone()).collect(), changes }
    }

    /// `changes` are as snapshots give them.
    pub(super) fn with_changes(self, agent: &Agent, mut changes: Vec<Change>) -> Self {
        changes.retain(|change| !is_by_product(&change.path));
        changes.iter_mut().for_each(|change| change.path = agent.cwd().join(&change.path));
        Self { changes, ..self }
    }
}

fn is_by_product(path: &Path) -> bool {
    path.iter().any(|name| shell::is_among(&name.to_string_lossy(), BY_PRODUCTS))
}

fn plain_changes(command: &Command) -> Vec<Change> {
    let operands = command.arguments().iter().filter(|argument| !argument.starts_with('-'));
    let in_place = command.arguments().iter().any(|argument| argument.starts_with("-i"));
    let named: Vec<_> = match command.program() {
        "rm" => operands.map(|path| (path, ChangeKind::Deleted)).collect(),
        "tee" | "touch" => operands.map(|path| (path, ChangeKind::Modified)).collect(),
        "cp" | "mv" => operands.rev().take(1).map(|path| (path, ChangeKind::Modified)).collect(),
        "sed" if in_place => operands.skip(1).map(|path| (path, ChangeKind::Modified)).collect(),
        _ => Vec::new(),
    };
    let redirected = command.redirections.iter().filter(|it| it.mode != Mode::Read);
    (named.into_iter().chain(redirected.map(|it| (&it.path, ChangeKind::Modified))))
        .map(|(path, kind)| Change { path: command.resolve(path).into(), kind })
        .filter(|change| command.host == Host::Local && !is_by_product(&change.path))
        .collect()
}
