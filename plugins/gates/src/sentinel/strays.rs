//! What a call changed that it should not have, leaving out by-products.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kernel::{Agent, Effect, Result, Tool, ToolContext};
use parking_lot::Mutex;
use services::{Change, ChangeKind, CheckTool, Checks, Snapshot, Snapshots};
use syntax::shell::{self, Command, Mode, Start, is_among};

use super::put_back;
use crate::tasks::active;
use crate::tasks::place::listed;

/// Nobody writes these by hand.
const GENERATED: [&str; 9] =
    [".a", ".class", ".coverage", ".log", ".o", ".pyc", ".so", ".tsbuildinfo", ".eslintcache"];

const ONLY_READ: &str =
    ": [ cat cd date diff echo false grep head ls printf ps pwd sleep stat tail test true wc";

pub(crate) struct Strays {
    pub(super) snapshots: Arc<dyn Snapshots>,
    pub(super) before: Snapshot,
    pub(super) after: Snapshot,
    pub(super) changes: Vec<Change>,
    /// What was deleted within bounds. It may have been moved out of them.
    pub(super) deleted: Vec<Change>,
}

/// Ignored files that commands made in this session. They may go on changing them.
#[derive(Default)]
struct Made(Mutex<HashSet<PathBuf>>);

impl Strays {
    /// The changes of a call that has just ended, to absolute paths that are `off_limits`.
    pub(crate) fn of(cx: &ToolContext, off_limits: impl Fn(&Path) -> bool) -> Result<Option<Self>> {
        let agent = &cx.agent;
        let snapshots = agent.kernel().service::<dyn Snapshots>().ok();
        let Some(snapshots) = snapshots.filter(|_| !put_back::is_own(&cx.call)) else {
            return Ok(None);
        };
        let Some((before, after)) = snapshots.around(agent, &cx.call.id) else { return Ok(None) };
        let strays = Self::between(agent, snapshots, &before, &after, off_limits)?;
        if strays.is_none() || cannot_write(cx) || is_check(cx, &before)? {
            return Ok(None);
        }
        Ok(strays)
    }

    pub(super) fn between(
        agent: &Agent,
        snapshots: Arc<dyn Snapshots>,
        before: &Snapshot,
        after: &Snapshot,
        off_limits: impl Fn(&Path) -> bool,
    ) -> Result<Option<Self>> {
        if before == after {
            return Ok(None);
        }
        let (mut changes, mut deleted): (Vec<_>, Vec<_>) = (snapshots.changes(before, after)?)
            .into_iter()
            .partition(|change| off_limits(&agent.cwd().join(&change.path)));
        deleted.retain(|change| change.kind == ChangeKind::Deleted);
        let mut rules = IgnoreRules { snapshots: &*snapshots, files: before, read: HashMap::new() };
        changes.retain(|change| !(rules.ignore(&change.path) && is_by_product(agent, change)));
        let (before, after) = (before.clone(), after.clone());
        Ok((!changes.is_empty()).then_some(Self { snapshots, before, after, changes, deleted }))
    }

    pub(crate) fn listed(&self) -> String {
        listed(self.changes.iter().map(|change| &change.path))
    }
}

/// For an ignored file. One that was there before, such as `.env`, may well be the user's.
fn is_by_product(agent: &Agent, Change { path, kind }: &Change) -> bool {
    let made = agent.local::<Made>();
    let mut made = made.0.lock();
    if *kind == ChangeKind::Added {
        made.insert(path.clone());
    }
    made.contains(path) || GENERATED.iter().any(|end| path.to_string_lossy().ends_with(end))
}

/// What changes while such a command runs is someone else's doing.
pub(super) fn cannot_write(cx: &ToolContext) -> bool {
    matches!(&cx.call.effect, Effect::Shell { command, .. } if only_reads(command))
}

pub(super) fn only_reads(line: &str) -> bool {
    // Where it runs makes no difference to that.
    let line =
        shell::analyse(line, Start { folder: "/", home: None, root: "/", variable: &|_| None });
    !(line.is_guessed || line.is_cut_short || line.commands.is_empty())
        && line.commands.iter().all(is_reader)
}

pub(super) fn is_reader(command: &Command) -> bool {
    is_among(command.program(), ONLY_READ)
        && command.redirections.iter().all(|it| it.mode == Mode::Read || it.path == "/dev/null")
}

fn is_check(cx: &ToolContext, files: &Snapshot) -> Result<bool> {
    let (Effect::Shell { command, workdir }, Ok(checks)) =
        (&cx.call.effect, cx.agent.kernel().service::<dyn Checks>())
    else {
        return Ok(false);
    };
    // The harness may run a part of the project's checks, which reads otherwise than the whole.
    if cx.call.name == CheckTool::NAME
        && cx.call.parent.is_some()
        && !active(&cx.agent)?.is_some_and(|task| task.has_models_command(command))
    {
        return Ok(true);
    }
    let folder = cx.agent.resolve(workdir.as_deref().unwrap_or(Path::new("")));
    checks.is_check(
        &cx.agent,
        files,
        command,
        folder.strip_prefix(cx.agent.cwd()).unwrap_or(&folder),
    )
}

/// The `.gitignore` files from before the call, so that it cannot excuse itself.
struct IgnoreRules<'a> {
    snapshots: &'a dyn Snapshots,
    files: &'a Snapshot,
    read: HashMap<PathBuf, Gitignore>,
}

impl IgnoreRules<'_> {
    fn ignore(&mut self, path: &Path) -> bool {
        let (snapshots, files) = (self.snapshots, self.files);
        let mut verdicts = path.ancestors().skip(1).filter_map(|folder| {
            let rules = self.read.entry(folder.into()).or_insert_with(|| {
                let bytes = snapshots.read(files, &folder.join(".gitignore"));
                parse(&String::from_utf8_lossy(&bytes.ok().flatten().unwrap_or_default()))
            });
            let found = rules.matched_path_or_any_parents(path.strip_prefix(folder).ok()?, false);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdicts.next().unwrap_or(false)
    }
}

fn parse(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new("");
    for line in text.lines() {
        // Git skips a line that it cannot read, too.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
