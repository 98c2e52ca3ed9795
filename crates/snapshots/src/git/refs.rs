//! The refs of a repository in a snapshot, whether they are loose or packed.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::store::Store;
use crate::tree::{Body, Entry, as_path};

pub(crate) const PACKED: &str = "packed-refs";

/// What each ref holds: an id, or `ref: ` and a name.
pub(crate) type Refs = BTreeMap<PathBuf, Vec<u8>>;

pub(crate) fn read(store: &Store, repository: &Entry) -> io::Result<Refs> {
    let packed = text(store, repository, Path::new(PACKED))?;
    let mut refs: Refs =
        packed.lines().filter_map(packed_ref).map(|(id, name)| (name.into(), id.into())).collect();
    let loose = store.find_in(Some(repository), Path::new("refs"))?;
    for file in store.differences_in(Path::new("refs"), None, loose.as_ref())? {
        if let Some(entry @ Entry { body: Body::File { .. }, .. }) = &file.new {
            refs.insert(file.path, store.content(entry)?.trim_end().into());
        }
    }
    Ok(refs)
}

/// A file of the repository without its last newline, or nothing.
pub(crate) fn text(store: &Store, repository: &Entry, path: &Path) -> io::Result<Vec<u8>> {
    match store.find_in(Some(repository), path)? {
        Some(entry @ Entry { body: Body::File { .. }, .. }) => {
            Ok(store.content(&entry)?.trim_end().into())
        }
        _ => Ok(Vec::new()),
    }
}

pub(crate) fn branch(head: &[u8]) -> Option<&Path> {
    head.strip_prefix(b"ref: ").map(as_path)
}

/// The text of `packed-refs` without some refs, and the lines that say where their tags lead.
pub(crate) fn packed_without(packed: &[u8], unwanted: &[&Path]) -> Vec<u8> {
    let mut is_kept = true;
    let lines = packed.lines().filter(|line| {
        if !line.starts_with(b"^") {
            is_kept = packed_ref(line).is_none_or(|(_, name)| !unwanted.contains(&name));
        }
        is_kept
    });
    lines.flat_map(|line| [line, b"\n"].concat()).collect()
}

fn packed_ref(line: &[u8]) -> Option<(&[u8], &Path)> {
    let (id, name) = line.split_once_str(" ")?;
    let is_name = name.starts_with(b"refs/") && !name.contains_str("..");
    is_name.then(|| (id, as_path(name)))
}
