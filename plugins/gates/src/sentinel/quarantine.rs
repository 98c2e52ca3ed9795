//! Versions of files that were put aside, in the home.
//!
//! Each lot is a numbered folder with a file per version, which is on disk before the workspace
//! is touched. A lot without its label was cut short, and is ignored.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel::event::now;
use kernel::world::Node;
use kernel::{Agent, OrFault, Result};
use rust_i18n::t;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::Launch;

use super::put_back::{Files, Version};
use crate::status::when;
use crate::tasks::place::{Place, landing, listed};
use crate::tasks::task::refusal;

const CODE: &str = "QUARANTINE";
const LABEL: &str = "label.json";
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

pub struct Quarantine<'a> {
    agent: &'a Agent,
    folder: PathBuf,
    root: PathBuf,
}

/// The versions that were put aside together.
#[derive(Serialize, Deserialize)]
pub struct Lot {
    id: u64,
    time: u64,
    gate: String,
    cause: String,
    /// The content of each is in the file named by its index.
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Relative to the project. Unlike a path, it can be stored when it is not UTF-8.
    path: OsString,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
enum Shape {
    File { mode: u32 },
    Link(OsString),
    Deleted,
}

impl<'a> Quarantine<'a> {
    pub fn of(agent: &'a Agent) -> Result<Self> {
        let Place { root, key } = Place::of(agent);
        let folder = agent.kernel().service::<Launch>()?.home.join("quarantine").join(key);
        Ok(Self { agent, folder, root })
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Lot> {
        self.ids().into_iter().filter_map(|id| self.lot(id)).collect()
    }

    /// Brings back a lot, or those of its files that are under `paths`. What they replace becomes
    /// a new lot. Returns what to tell the person, and that lot's id.
    pub async fn restore(&self, id: u64, paths: &[PathBuf]) -> Result<(String, u64)> {
        let lot = self.lot(id).ok_or_else(|| refusal(t!("quarantine.unknown", id = id)))?;
        let paths: Vec<_> = paths.iter().map(|path| landing(self.agent, path)).collect();
        let (files, mut wanted, mut present) = (Files::of(self.agent)?, Vec::new(), Vec::new());
        for (index, Entry { path, shape }) in lot.entries.into_iter().enumerate() {
            let path = self.root.join(path);
            if !paths.is_empty() && !paths.iter().any(|chosen| path.starts_with(chosen)) {
                continue;
            }
            let attempt = || format!("cannot restore {}", path.display());
            let node = match shape {
                Shape::File { mode } => {
                    let bytes = fs::read(self.folder.join(format!("{id}/{index}")));
                    Some(Node::File { bytes: bytes.or_fault(CODE, attempt)?, mode })
                }
                Shape::Link(target) => Some(Node::Link(target.into())),
                Shape::Deleted => None,
            };
            present.push((path.clone(), files.get(&path).await.or_fault(CODE, attempt)?));
            wanted.push((path, node));
        }
        if wanted.is_empty() {
            return Err(refusal(t!("quarantine.no_such_file", id = id)));
        }
        let shown = listed(wanted.iter().map(|(path, _)| self.inside(path)));
        let replaced =
            self.keep("restore", &format!("jackline quarantine restore {id}"), present)?;
        files.put_all(wanted).await?;
        Ok((t!("quarantine.restored", paths = shown, id = replaced).into(), replaced))
    }

    /// Returns the new lot's id.
    pub(super) fn keep(&self, gate: &str, cause: &str, versions: Vec<Version>) -> Result<u64> {
        let attempt = || format!("cannot keep files in {}", self.folder.display());
        let (id, folder) = self.claim().or_fault(CODE, attempt)?;
        let mut entries = Vec::new();
        for (index, (path, node)) in versions.into_iter().enumerate() {
            let shape = match node {
                Some(Node::File { bytes, mode }) => {
                    write(&folder.join(index.to_string()), &bytes).or_fault(CODE, attempt)?;
                    Shape::File { mode }
                }
                Some(Node::Link(target)) => Shape::Link(target.into()),
                None => Shape::Deleted,
            };
            entries.push(Entry { path: self.inside(&path).into(), shape });
        }
        let cause = self.agent.kernel().redact(cause).unwrap_or_else(|| cause.into());
        let label = json!(Lot { id, time: now(), gate: gate.into(), cause, entries }).to_string();
        write(&folder.join(LABEL), label.as_bytes())
            .and_then(|()| File::open(&folder)?.sync_all())
            .or_fault(CODE, attempt)?;
        self.expire();
        Ok(id)
    }

    /// Making the folder settles which of two processes gets a number.
    fn claim(&self) -> io::Result<(u64, PathBuf)> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        loop {
            let id = self.ids().last().map_or(1, |last| last + 1);
            let folder = self.folder.join(id.to_string());
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| (id, folder)),
            }
        }
    }

    fn expire(&self) {
        let is_old = |folder: &PathBuf| {
            let changed = folder.metadata().and_then(|metadata| metadata.modified());
            changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
        };
        let folders = self.ids().into_iter().map(|id| self.folder.join(id.to_string()));
        folders.take_while(is_old).for_each(|folder| drop(fs::remove_dir_all(folder)));
    }

    fn ids(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut ids: Vec<u64> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    fn lot(&self, id: u64) -> Option<Lot> {
        serde_json::from_slice(&fs::read(self.folder.join(id.to_string()).join(LABEL)).ok()?).ok()
    }

    fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

impl Lot {
    pub fn table(lots: &[Self]) -> String {
        let lines: Vec<_> = lots.iter().map(Self::text).collect();
        if lines.is_empty() { t!("quarantine.empty").into() } else { lines.join("\n") }
    }

    fn text(&self) -> String {
        let cause = self.cause.lines().next().unwrap_or_default();
        let head = format!("{}  {}  {}: {cause}", self.id, when(self.time), self.gate);
        self.entries.iter().fold(head, |text, Entry { path, shape }| match shape {
            Shape::Deleted => {
                format!("{text}\n  {}", t!("quarantine.deleted", path = path.display()))
            }
            Shape::File { .. } | Shape::Link(_) => format!("{text}\n  {}", path.display()),
        })
    }

    pub fn to_json(&self) -> Value {
        let file = |Entry { path, shape }: &Entry| json!({"path": path.to_string_lossy(), "deleted": matches!(shape, Shape::Deleted)});
        let Self { id, time, gate, cause, entries } = self;
        let files: Vec<_> = entries.iter().map(file).collect();
        json!({"id": id, "time": time, "gate": gate, "cause": cause, "files": files})
    }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(bytes)?;
    file.sync_data()
}
