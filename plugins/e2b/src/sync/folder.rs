//! Reading and writing under a folder that nothing else writes in. No link is followed.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use kernel::world::Node;

use super::rules::is_plain;

/// `None` for a folder, too.
pub(super) fn get(root: &Path, path: &Path) -> io::Result<Option<Node>> {
    let is_folder = |it: &Path| root.join(it).symlink_metadata().is_ok_and(|it| it.is_dir());
    if !path.ancestors().skip(1).all(is_folder) {
        return Ok(None);
    }
    let path = root.join(path);
    match path.symlink_metadata() {
        Ok(it) if it.is_symlink() => Ok(Some(Node::Link(fs::read_link(path)?))),
        Ok(it) if it.is_file() => {
            Ok(Some(Node::File { bytes: fs::read(path)?, mode: it.permissions().mode() & 0o777 }))
        }
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(None),
    }
}

/// It fails if anything but a folder is above `path`. Emptied folders go.
pub(super) fn put(root: &Path, path: &Path, node: Option<&Node>) -> io::Result<()> {
    if !is_plain(path) {
        return Err(ErrorKind::InvalidFilename.into());
    }
    let above: Vec<_> =
        path.ancestors().skip(1).filter(|it| *it != "").map(|it| root.join(it)).collect();
    for folder in above.iter().rev() {
        if !folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            fs::create_dir(folder)?;
        }
    }
    let path = root.join(path);
    if path.symlink_metadata().is_ok() {
        fs::remove_file(&path)?;
    }
    match node {
        Some(Node::Link(target)) => symlink(target, path),
        Some(Node::File { bytes, mode }) => {
            fs::write(&path, bytes)?;
            fs::set_permissions(path, Permissions::from_mode(mode & 0o777 | 0o400))
        }
        None => {
            let _ = above.iter().try_for_each(fs::remove_dir);
            Ok(())
        }
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_or_read_through_a_link_or_outside() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("root");
        fs::create_dir(&root).unwrap();
        fs::write(outer.path().join("mine"), "mine").unwrap();
        put(&root, "up".as_ref(), Some(&Node::Link("..".into()))).unwrap();
        put(&root, "alias".as_ref(), Some(&Node::Link("../mine".into()))).unwrap();
        let file = Node::File { bytes: b"theirs".into(), mode: 0o644 };
        let absolute = outer.path().join("mine");

        for path in
            ["up/mine", "../mine", "a/../../mine", ".GIT/config", absolute.to_str().unwrap()]
        {
            assert!(put(&root, path.as_ref(), Some(&file)).is_err(), "{path}");
            assert!(put(&root, path.as_ref(), None).is_err(), "{path}");
        }
        put(&root, "alias".as_ref(), Some(&file)).unwrap();

        assert_eq!(get(&root, "up/mine".as_ref()).unwrap(), None);
        assert_eq!(fs::read(absolute).unwrap(), b"mine");
    }
}
