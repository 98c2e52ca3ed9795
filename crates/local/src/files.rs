//! Reading and saving files. Paths arrive resolved and already allowed by the policy.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use kernel::world::{Content, Outcome, WorldError};
use rustix::fs::{Access, AtFlags, Mode, OFlags, fsync, mkdirat, openat, renameat, unlinkat};
use rustix::io::Errno;
use xattr::FileExt;

use crate::paths::open_resolved;

/// Describes a regular file without opening it: opening a FIFO or a device can block, or act.
pub fn inspect(path: &Path) -> Outcome<Metadata> {
    let metadata = fs::symlink_metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => WorldError::NotFound,
        _ => error.into(),
    })?;
    let kind = match metadata.file_type() {
        kind if kind.is_file() => return Ok(metadata),
        kind if kind.is_dir() => "a directory",
        kind if kind.is_fifo() => "a FIFO",
        kind if kind.is_socket() => "a socket",
        kind if kind.is_symlink() => "a link",
        _ => "a device",
    };
    Err(WorldError::NotAFile { kind })
}

pub fn open(path: &Path, access: OFlags) -> io::Result<File> {
    Ok(open_resolved(path, access | OFlags::NONBLOCK | OFlags::NOCTTY)?.into())
}

/// `expected` is how many bytes there should be, so that they take one allocation.
pub fn read(path: PathBuf, offset: u64, limit: u64, expected: u64) -> Outcome<Content> {
    let mut file = open(&path, OFlags::RDONLY)?;
    if offset > 0 {
        file.seek(SeekFrom::Start(offset))?;
    }
    // One byte more tells whether the end was reached. Sizes do not: those in /proc are zero.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected as usize + 1).map_err(io::Error::from)?;
    let at_end = file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 <= limit;
    if !at_end {
        bytes.pop();
    }
    Ok(Content { path, bytes, at_end })
}

pub fn write(path: &Path, bytes: &[u8]) -> Outcome<()> {
    let old = match inspect(path) {
        Err(WorldError::NotFound) => return Ok(publish(path, bytes)?),
        inspected => inspected?,
    };
    // A rename would replace a read-only file, and root may write one anyway.
    if old.permissions().readonly() {
        let problem = "the file is read-only; if it should change, run `chmod u+w` on it first";
        return Err(io::Error::new(ErrorKind::PermissionDenied, problem).into());
    }
    rustix::fs::access(path, Access::WRITE_OK).map_err(io::Error::from)?;
    if old.nlink() == 1 {
        match replace(path, &old, bytes) {
            Err(error) if forbids_replacing(&error) => {}
            replaced => return Ok(replaced?),
        }
    }
    Ok(overwrite(path, bytes)?)
}

/// Gives the name to a new file, whatever had it before.
pub fn publish(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Draft::beside(path, 0o666)?.publish(bytes)
}

/// The folder is closed to us, the owner or an attribute cannot be carried over, or the file is a
/// mount point.
fn forbids_replacing(error: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy, Unsupported};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy | Unsupported)
}

fn replace(path: &Path, old: &Metadata, bytes: &[u8]) -> io::Result<()> {
    let mut draft = Draft::beside(path, 0o600)?;
    draft.file.write_all(bytes)?;
    let new = draft.file.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(&draft.file, Some(old.uid()), Some(old.gid()))?;
    }
    let original = open(path, OFlags::RDONLY)?;
    // A file system without attributes fails to list them.
    for name in original.list_xattr().into_iter().flatten() {
        if let Some(value) = original.get_xattr(&name)? {
            draft.file.set_xattr(&name, &value)?;
        }
    }
    // Last, because writing and changing the owner both clear the set-id bits.
    draft.file.set_permissions(old.permissions())?;
    fsync(&draft.file)?;
    draft.rename()
}

/// Writes in place, which keeps the file's other names. A backup covers the moment when it is
/// neither old nor new.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fn fill(mut file: &File, mut content: impl Read) -> io::Result<()> {
        file.rewind()?;
        file.set_len(io::copy(&mut content, &mut file)?)?;
        Ok(fsync(file)?)
    }

    let file = open(path, OFlags::RDWR)?;
    let mut backup = tempfile::NamedTempFile::with_prefix("jackline-backup-")?;
    fill(backup.as_file(), &file)?;
    let Err(error) = fill(&file, bytes) else { return Ok(()) };
    if backup.rewind().and_then(|()| fill(&file, backup.as_file())).is_ok() {
        return Err(error);
    }
    let (_, kept) = backup.keep()?;
    Err(io::Error::new(error.kind(), format!("{error}; its old content is in {}", kept.display())))
}

/// A file that takes its name only when complete. Everything goes through one handle to its
/// folder, so that no command can redirect it halfway.
struct Draft<'a> {
    folder: OwnedFd,
    file: File,
    name: String,
    final_name: &'a OsStr,
    renamed: bool,
}

impl<'a> Draft<'a> {
    fn beside(path: &'a Path, mode: rustix::fs::RawMode) -> io::Result<Self> {
        let (folder, final_name) = parent_of(path)?;
        let name = format!(".jackline-{:016x}.tmp", fastrand::u64(..));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = openat(&folder, &name, flags, Mode::from_raw_mode(mode))?.into();
        Ok(Self { folder, file, name, final_name, renamed: false })
    }

    fn publish(mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.rename()
    }

    fn rename(mut self) -> io::Result<()> {
        renameat(&self.folder, &self.name, &self.folder, self.final_name)?;
        self.renamed = true;
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.renamed {
            let _ = unlinkat(&self.folder, &self.name, AtFlags::empty());
        }
    }
}

/// Opens the folder that holds `path`, creating it if need be, and gives the name within it.
pub fn parent_of(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    let open = || open_resolved(folder, OFlags::RDONLY | OFlags::DIRECTORY);
    let opened = match open() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let (above, missing) = parent_of(folder)?;
            match mkdirat(above, missing, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => open(),
                Err(error) => Err(error.into()),
            }
        }
        opened => opened,
    };
    Ok((opened?, name))
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, chown, symlink};

    use super::*;

    fn existing() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("file");
        fs::write(&path, "the old content").unwrap();
        (folder, path)
    }

    #[test]
    fn replacing_keeps_mode_owner_and_attributes_and_leaves_no_draft() {
        let (folder, path) = existing();
        // Only root can give a file away, and only some file systems have attributes.
        let _ = chown(&path, Some(12), Some(34));
        let _ = xattr::set(&path, "user.origin", b"here");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o2750)).unwrap();
        let traits = || {
            let file = path.metadata().unwrap();
            (file.mode(), file.uid(), file.gid(), xattr::get(&path, "user.origin").ok())
        };
        let (before, reader) = (traits(), File::open(&path).unwrap());

        write(&path, b"new").unwrap();

        assert_eq!(traits(), before);
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(io::read_to_string(reader).unwrap(), "the old content");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn every_name_of_a_hard_linked_file_gets_the_new_content() {
        let (_folder, path) = existing();
        fs::hard_link(&path, path.with_file_name("twin")).unwrap();

        write(&path, b"new").unwrap();

        assert_eq!(fs::read(path.with_file_name("twin")).unwrap(), b"new");
    }

    #[test]
    fn a_link_that_appears_after_resolving_is_not_followed() {
        let (folder, path) = existing();
        let planted = path.with_file_name("planted");
        symlink(folder.path(), &planted).unwrap();

        assert!(read(planted.join("file"), 0, 99, 0).is_err());
        assert!(write(&planted.join("file"), b"new").is_err());
        assert!(write(&planted.join("sub/new"), b"new").is_err());

        assert_eq!(fs::read(&path).unwrap(), b"the old content");
        assert!(!path.with_file_name("sub").exists());
    }

    #[test]
    fn a_read_says_whether_it_reached_the_end() {
        let (_folder, path) = existing();
        let part = |offset, limit| {
            let content = read(path.clone(), offset, limit, 0).unwrap();
            (String::from_utf8(content.bytes).unwrap(), content.at_end)
        };

        assert_eq!(part(4, 3), ("old".into(), false));
        assert_eq!(part(8, 7), ("content".into(), true));
        assert_eq!(part(99, u64::MAX), (String::new(), true));
    }
}
