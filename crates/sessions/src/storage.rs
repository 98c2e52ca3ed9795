//! Plugins' own values: a folder per plugin and a JSON file per key.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use kernel::{OrFault, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::create_private_folder;

/// With dots and slashes escaped, no key can name a file outside its plugin's folder.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(crate) struct Storage {
    root: PathBuf,
}

impl Storage {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(crate) fn get(&self, plugin: &str, key: &str) -> Result<Option<Value>> {
        let path = self.file(plugin, key);
        let value = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        unless_missing(value).or_fault("STORAGE", || format!("cannot read {}", path.display()))
    }

    pub(crate) fn put(&self, plugin: &str, key: &str, value: Option<&Value>) -> Result<()> {
        let path = self.file(plugin, key);
        let changed = replace(&self.folder(plugin), &path, value);
        changed.or_fault("STORAGE", || format!("cannot write {}", path.display()))
    }

    pub(crate) fn jot(&self, plugin: &str, key: &str, value: &Value) -> Result<()> {
        let (folder, path) = (self.folder(plugin), self.file(plugin, key));
        let written = create_private_folder(&folder)
            .and_then(|()| Ok(draft(&folder, value)?.persist(&path).map(drop)?));
        written.or_fault("STORAGE", || format!("cannot write {}", path.display()))
    }

    pub(crate) fn lock(&self, plugin: &str) -> Result<File> {
        let folder = self.folder(plugin);
        let opened = create_private_folder(&folder).and_then(|()| File::open(&folder));
        let locked = opened.and_then(|file| file.lock().map(|()| file));
        locked.or_fault("STORAGE", || format!("cannot lock {}", folder.display()))
    }

    pub(crate) fn keys(&self, plugin: &str) -> Result<Vec<String>> {
        let folder = self.folder(plugin);
        let entries = unless_missing(fs::read_dir(&folder))
            .or_fault("STORAGE", || format!("cannot list {}", folder.display()))?;
        let key = |entry: fs::DirEntry| {
            let name = entry.file_name();
            Some(
                percent_decode_str(name.to_str()?.strip_suffix(".json")?)
                    .decode_utf8_lossy()
                    .into_owned(),
            )
        };
        let mut keys: Vec<_> = entries.into_iter().flatten().flatten().filter_map(key).collect();
        keys.sort();
        Ok(keys)
    }

    fn folder(&self, plugin: &str) -> PathBuf {
        self.root.join(utf8_percent_encode(plugin, ESCAPED).to_string())
    }

    fn file(&self, plugin: &str, key: &str) -> PathBuf {
        self.folder(plugin).join(format!("{}.json", utf8_percent_encode(key, ESCAPED)))
    }
}

fn replace(folder: &Path, path: &Path, value: Option<&Value>) -> io::Result<()> {
    create_private_folder(folder)?;
    match value {
        Some(value) => {
            let draft = draft(folder, value)?;
            draft.as_file().sync_data()?;
            draft.persist(path)?;
        }
        None => _ = unless_missing(fs::remove_file(path))?,
    }
    File::open(folder)?.sync_all()
}

fn draft(folder: &Path, value: &Value) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(value.to_string().as_bytes()).map(|()| draft)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
