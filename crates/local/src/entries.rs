//! Describing and replacing the entries of folders, without following a final link.

use std::fs::{self, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use kernel::world::{Kind, Node, Stat};
use rustix::fs::{AtFlags, OFlags, renameat, symlinkat, unlinkat};
use rustix::io::Errno;

use crate::files::{self, parent_of};

pub fn stat(path: &Path) -> Option<Stat> {
    let metadata = path.symlink_metadata().ok()?;
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File { mode: metadata.mode() & 0o777 },
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => Kind::Link(fs::read_link(path).ok()?),
        _ => Kind::Other,
    };
    let mut version = DefaultHasher::new();
    (metadata.ino(), metadata.size(), metadata.ctime(), metadata.ctime_nsec()).hash(&mut version);
    Some(Stat { kind, version: version.finish(), is_settled: is_settled(&metadata) })
}

/// File systems tell the time in ticks, and some in whole seconds.
fn is_settled(metadata: &Metadata) -> bool {
    let tick = Duration::from_millis(if metadata.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
    UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > tick)
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}

/// The folders above `path` have their links resolved.
pub fn put(path: &Path, node: Option<&Node>) -> io::Result<()> {
    match (replace(path, node), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::PermissionDenied => {
            let mode = folder.metadata()?.mode();
            fs::set_permissions(folder, Permissions::from_mode(mode | 0o700))?;
            replace(path, node)
        }
        (outcome, _) => outcome,
    }
}

fn replace(path: &Path, node: Option<&Node>) -> io::Result<()> {
    let (folder, name) = parent_of(path)?;
    if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        let aside = format!("{}.displaced-{:08x}", name.display(), fastrand::u32(..));
        renameat(&folder, name, &folder, aside)?;
    }
    if let Some(Node::File { bytes, mode }) = node {
        files::publish(path, bytes)?;
        return files::open(path, OFlags::RDONLY)?.set_permissions(Permissions::from_mode(*mode));
    }
    match unlinkat(&folder, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(error) => return Err(error.into()),
    }
    if let Some(Node::Link(target)) = node {
        symlinkat(target, &folder, name)?;
    }
    Ok(())
}
