//! A folder in Jackline's home for the sandbox's side of changes that did not come back.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kernel::world::Node;

use super::folder;

pub(super) struct Kept {
    /// It is made with its first file.
    pub(super) folder: PathBuf,
}

impl Kept {
    pub(super) fn new(home: &Path) -> Self {
        Self { folder: home.join("kept").join(&crate::nonce()[..12]) }
    }

    /// Nothing here can be run or followed.
    pub(super) fn save(&self, path: &Path, node: Node) -> io::Result<()> {
        let bytes = match node {
            Node::Link(to) => format!("a link to {}\n", to.display()).into_bytes(),
            Node::File { bytes, .. } => bytes,
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        folder::put(&self.folder, path, Some(&Node::File { bytes, mode: 0o600 }))
    }
}
