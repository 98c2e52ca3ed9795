//! The files that one call changed. They are worked out once, read on demand, and bounded.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use kernel::{Effect, Result, Tool, ToolContext};
use parking_lot::Mutex;
use services::{Change, ChangeKind, CheckTool, Snapshot, Snapshots};

/// More than this is a sweep, such as a formatter's. Only a sample of it is looked at.
pub(super) const MAX_FILES: usize = 64;
const MAX_FILE_BYTES: usize = 256 << 10;
/// For one gate and one call. It starts on no further file after this.
const MAX_TIME: Duration = Duration::from_millis(200);

pub(crate) struct Edit {
    pub(super) snapshots: Arc<dyn Snapshots>,
    before: Snapshot,
    after: Snapshot,
    files: Vec<File>,
    pub(super) is_sweep: bool,
}

struct File {
    change: Change,
    old: OnceLock<Option<String>>,
    new: OnceLock<Option<String>>,
}

/// A text file that a call wrote.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    pub(crate) path: &'a Path,
    /// `None` if the file is new.
    pub(crate) old: Option<&'a str>,
    pub(crate) new: &'a str,
}

/// An agent's last call, by its id.
#[derive(Default)]
struct Latest(Mutex<(String, Option<Arc<Edit>>)>);

impl Edit {
    /// `None` if the call changed nothing, or only had git bring other work into the files.
    pub(crate) fn of(cx: &ToolContext) -> Result<Option<Arc<Self>>> {
        let latest = cx.agent.local::<Latest>();
        let mut latest = latest.0.lock();
        if latest.0 != cx.call.id {
            *latest = (cx.call.id.clone(), Self::new(cx)?.map(Arc::new));
        }
        Ok(latest.1.clone())
    }

    fn new(cx: &ToolContext) -> Result<Option<Self>> {
        if !cx.call.effect.is_external() || !is_by_model(cx) {
            return Ok(None);
        }
        let snapshots = cx.agent.kernel().service::<dyn Snapshots>()?;
        let Some((before, after)) = snapshots.around(&cx.agent, &cx.call.id) else {
            return Ok(None);
        };
        if before == after
            || matches!(&cx.call.effect, Effect::Shell { command, .. } if moves_the_tree(command))
        {
            return Ok(None);
        }
        Ok(Some(Self::between(&snapshots, before, after)?).filter(|edit| !edit.files.is_empty()))
    }

    pub(super) fn between(
        snapshots: &Arc<dyn Snapshots>,
        before: Snapshot,
        after: Snapshot,
    ) -> Result<Self> {
        let mut changes = snapshots.changes(&before, &after)?;
        changes.retain(|change| !is_generated(&change.path));
        let is_sweep = changes.len() > MAX_FILES;
        if is_sweep {
            // So many new files were unpacked or generated, not written.
            changes.retain(|change| change.kind == ChangeKind::Modified);
            changes.truncate(MAX_FILES);
        }
        let file = |change| File { change, old: OnceLock::new(), new: OnceLock::new() };
        let files = changes.into_iter().map(file).collect();
        Ok(Self { snapshots: snapshots.clone(), before, after, files, is_sweep })
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.files.iter().map(|file| &file.change)
    }

    /// The text files that are `wanted` and have new content, for as long as there is time.
    pub(crate) fn written(
        &self,
        wanted: impl Fn(&Path) -> bool,
    ) -> impl Iterator<Item = Written<'_>> {
        let started = Instant::now();
        let files = self.files.iter().filter(move |file| wanted(&file.change.path));
        files.take_while(move |_| started.elapsed() < MAX_TIME).filter_map(|file| {
            let new = self.new_text(file)?;
            let was_moved = |from: &File| {
                from.change.kind == ChangeKind::Deleted && self.old_text(from) == Some(new)
            };
            let old = match file.change.kind {
                ChangeKind::Added if self.files.iter().any(was_moved) => return None,
                ChangeKind::Added => None,
                _ => Some(self.old_text(file).filter(|old| *old != new)?),
            };
            Some(Written { path: &file.change.path, old, new })
        })
    }

    /// Deleted files too. What is too large or is not text is empty on both sides.
    pub(super) fn both_sides(&self) -> Vec<syntax::FileChange> {
        let sides = |file: &File| {
            let (Change { path, kind }, old, new) =
                (&file.change, self.old_text(file), self.new_text(file));
            let (existed, exists) = (*kind != ChangeKind::Added, *kind != ChangeKind::Deleted);
            let is_read = old.is_some() == existed && new.is_some() == exists;
            let text = |text: Option<&str>| text.filter(|_| is_read).unwrap_or_default().into();
            let (before, after) = (existed.then(|| text(old)), exists.then(|| text(new)));
            syntax::FileChange { path: path.clone(), before, after }
        };
        self.files.iter().map(sides).collect()
    }

    fn old_text<'a>(&self, file: &'a File) -> Option<&'a str> {
        file.old.get_or_init(|| self.text(&self.before, &file.change.path)).as_deref()
    }

    fn new_text<'a>(&self, file: &'a File) -> Option<&'a str> {
        file.new.get_or_init(|| self.text(&self.after, &file.change.path)).as_deref()
    }

    fn text(&self, snapshot: &Snapshot, path: &Path) -> Option<String> {
        let bytes = self.snapshots.read(snapshot, path).ok()??;
        if bytes.len() > MAX_FILE_BYTES || bytes.contains(&0) {
            return None;
        }
        Some(str::from_utf8(&bytes).ok()?.trim_start_matches('\u{feff}').into())
    }
}

/// The project after the call.
impl syntax::Project for Edit {
    fn read(&self, path: &Path) -> Option<String> {
        self.text(&self.after, path)
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        self.snapshots.list(&self.after, folder).unwrap_or_default()
    }
}

/// What the harness runs itself, such as a check, is not held against the model.
pub(crate) fn is_by_model(cx: &ToolContext) -> bool {
    cx.call.name != CheckTool::NAME
}

/// Whether a command has git put other commits' files in place. Nobody wrote those just now.
pub(super) fn moves_the_tree(command: &str) -> bool {
    command.split([';', '&', '|', '\n']).any(|part| {
        let mut words = part.split_whitespace();
        if words.next() != Some("git") {
            return false;
        }
        let words: Vec<_> = words.collect();
        let mut rest = &words[..];
        while let ["-C" | "-c", _, others @ ..] | ["--no-pager", others @ ..] = rest {
            rest = others;
        }
        match rest {
            ["checkout" | "switch", "-b" | "-c", _] | ["stash", "list" | "show", ..] => false,
            [verb, ..] => {
                "bisect checkout cherry-pick clone merge pull rebase reset restore revert stash \
                 submodule switch worktree"
                    .split(' ')
                    .any(|known| known == *verb)
            }
            [] => false,
        }
    })
}

pub(super) fn is_generated(path: &Path) -> bool {
    const FOLDERS: &[&str] =
        &["node_modules", "vendor", "third_party", "target", "dist", ".venv", "__pycache__"];
    is_under(path, FOLDERS) || file_name(path).contains(".min.")
}

/// Test data is often malformed on purpose.
pub(super) fn is_fixture(path: &Path) -> bool {
    const FOLDERS: &[&str] =
        &["fixtures", "fixture", "__fixtures__", "testdata", "test_data", "test-data", "corpus"];
    let is_telling = |word: &str| matches!(word, "invalid" | "malformed" | "broken" | "bad");
    is_under(path, FOLDERS)
        || (syntax::is_for_tests(path)
            && path.to_string_lossy().split(['/', '.', '-', '_']).any(is_telling))
}

pub(super) fn is_under(path: &Path, names: &[&str]) -> bool {
    folder(path).iter().any(|part| names.iter().any(|name| part == *name))
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

/// The nearest folder at or above a file's that holds `name`.
pub(super) fn nearest(project: &impl syntax::Project, path: &Path, name: &str) -> Option<PathBuf> {
    let holds = |folder: &&Path| project.list(folder).iter().any(|entry| entry == name);
    folder(path).ancestors().find(holds).map(Path::to_owned)
}
