//! What a project sets, and whether the user has trusted exactly that.
//!
//! The record is a digest for each file, kept in the home. Callers use the text that was checked,
//! and never read the files again.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kernel::{Fault, OrFault, Result};
use serde::{Deserialize, Serialize};
use services::{Launch, PROJECT_FILES, project_root};
use tempfile::NamedTempFile;

use crate::env_file::{self, ENV_FILE};
use crate::{CODE, scripts, text};

const FOLDER: &str = "trust";

pub struct Project {
    pub root: PathBuf,
    /// The text of each of the project's config files that exists.
    pub files: BTreeMap<PathBuf, String>,
    /// The endpoints that `env_file` sets, by variable.
    pub endpoints: BTreeMap<String, String>,
    pub env_file: PathBuf,
    record: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Trusted,
    /// It was trusted, with other content.
    Changed,
    Unknown,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    root: PathBuf,
    digests: BTreeMap<PathBuf, String>,
}

impl Project {
    pub fn read(launch: &Launch) -> Result<Self> {
        let root = project_root(&launch.workspace).to_owned();
        let mut files = BTreeMap::new();
        for path in Self::paths(launch, &root) {
            match text::read(&path) {
                Ok(text) => _ = files.insert(path, text),
                Err(error) if is_absent(&error) => {}
                Err(error) => {
                    let message = format!("cannot read {}: {error}", path.display());
                    return Err(broken(Fault::new(CODE, message)));
                }
            }
        }
        let env_file = launch.workspace.join(ENV_FILE);
        let endpoints = env_file::endpoints(&text::read(&env_file).unwrap_or_default());
        Ok(Self { record: Record::path(launch, &root), root, files, endpoints, env_file })
    }

    /// Whether exactly this text was trusted at `path`. It is for a file that a plugin reads
    /// itself, whose changes void nothing else.
    pub fn trusts(launch: &Launch, path: &Path, text: &str) -> bool {
        Record::read(&Record::path(launch, project_root(&launch.workspace)))
            .is_some_and(|record| record.holds_text(path, text))
    }

    /// Where the project's files would be. Those of the home are not a project's.
    pub(crate) fn paths(launch: &Launch, root: &Path) -> impl Iterator<Item = PathBuf> {
        let is_project = launch.user_home.as_deref() != Some(root);
        let paths = PROJECT_FILES.iter().map(move |name| root.join(name));
        paths.filter(move |path| is_project && !path.starts_with(&launch.home))
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.endpoints.is_empty()
    }

    pub fn standing(&self) -> Standing {
        match Record::read(&self.record) {
            None => Standing::Unknown,
            Some(record) if self.digests().all(|(path, now)| record.holds(&path, &now)) => {
                Standing::Trusted
            }
            Some(_) => Standing::Changed,
        }
    }

    /// What was trusted in the `.env` of the project's other folders stays so.
    pub fn trust(&self) -> Result<()> {
        let mut digests = Record::read(&self.record).unwrap_or_default().digests;
        digests.retain(|path, _| path.ends_with(ENV_FILE) && *path != self.env_file);
        digests.extend(self.digests());
        (Record { root: self.root.clone(), digests }.write(&self.record))
            .or_fault(CODE, || format!("cannot write {}", self.record.display()))
    }

    /// Returns whether there was any trust to take back. It works whatever state the files are in.
    pub fn revoke(launch: &Launch) -> Result<bool> {
        let root = project_root(&launch.workspace);
        let Some((path, _)) = records(launch).find(|(_, record)| record.root == root) else {
            return Ok(false);
        };
        fs::remove_file(&path).or_fault(CODE, || format!("cannot remove {}", path.display()))?;
        Ok(true)
    }

    /// The root of every project that was trusted, and whether that still holds.
    pub fn all_trusted(launch: &Launch) -> BTreeMap<PathBuf, Standing> {
        let standing = |root: &Path| {
            let project = Self::read(&Launch { workspace: root.into(), ..launch.clone() });
            project.map_or(Standing::Changed, |project| project.standing())
        };
        let judged = |record: Record| {
            let mut plugins = record.digests.keys().filter(|path| scripts::is_script(path));
            let holds = plugins
                .all(|path| text::read(path).is_ok_and(|text| record.holds_text(path, &text)));
            (record.root.clone(), if holds { standing(&record.root) } else { Standing::Changed })
        };
        records(launch).map(|(_, record)| judged(record)).collect()
    }

    fn digests(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let digest = |path: &PathBuf, text: &str| {
            (path.clone(), blake3::hash(text.as_bytes()).to_hex().to_string())
        };
        let endpoints: String =
            self.endpoints.iter().map(|(name, url)| format!("{name}={url}\n")).collect();
        let endpoints = (!endpoints.is_empty()).then(|| digest(&self.env_file, &endpoints));
        self.files.iter().map(move |(path, text)| digest(path, text)).chain(endpoints)
    }
}

impl Record {
    fn path(launch: &Launch, root: &Path) -> PathBuf {
        let name = format!("{}.json", &blake3::hash(root.as_os_str().as_bytes()).to_hex()[..32]);
        launch.home.join(FOLDER).join(name)
    }

    /// A damaged record trusts nothing.
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn holds(&self, path: &Path, digest: &str) -> bool {
        self.digests.get(path).is_some_and(|trusted| trusted == digest)
    }

    fn holds_text(&self, path: &Path, text: &str) -> bool {
        self.holds(path, &blake3::hash(text.as_bytes()).to_hex())
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let draft = NamedTempFile::new_in(folder)?;
        fs::write(&draft, serde_json::to_vec(self)?)?;
        Ok(draft.persist(path).map(drop)?)
    }
}

fn records(launch: &Launch) -> impl Iterator<Item = (PathBuf, Record)> {
    let entries = fs::read_dir(launch.home.join(FOLDER)).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.path(), Record::read(&entry.path())?)))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The user may never have heard of a file that came with a clone.
pub(crate) fn broken(fault: Fault) -> Fault {
    let whose = "That file is the project's own config for Jackline. Correct it, or move it away.";
    let hint = fault.hint.as_ref().map_or_else(|| whose.into(), |hint| format!("{hint} {whose}"));
    fault.hint(hint)
}
