//! A diff that fits in a request to a model.

use std::path::{Path, PathBuf};

use kernel::{Fault, Result};

use crate::{Change, Snapshots, Work};

const MAX_FILE_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BoundedDiff {
    /// Whole patches, one for each file that fits.
    pub text: String,
    /// The files that do not fit, or are not text.
    pub left_out: Vec<PathBuf>,
    /// Of the whole change, with what was left out.
    pub digest: String,
}

impl BoundedDiff {
    /// At most `room` bytes, of the files that are `wanted`. It reads them, so it may block.
    pub fn of(
        snapshots: &dyn Snapshots,
        work: &Work,
        room: usize,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let (mut diff, mut whole) = (Self::default(), blake3::Hasher::new());
        let changes = snapshots.changes(&work.start, &work.now)?;
        for Change { path, .. } in changes.into_iter().filter(|it| wanted(&it.path)) {
            let text = |files| {
                let bytes = snapshots.read(files, &path)?.unwrap_or_default();
                Ok::<_, Fault>(String::from_utf8_lossy(&bytes).into_owned())
            };
            let (old, new, name) = (text(&work.start)?, text(&work.now)?, path.display());
            for part in [&name.to_string(), &old, &new] {
                whole.update(blake3::hash(part.as_bytes()).as_bytes());
            }
            let can_show = |text: &str| text.len() <= MAX_FILE_BYTES && !text.contains('\0');
            let patch = (can_show(&old) && can_show(&new) && diff.text.len() < room).then(|| {
                let mut options = diffy::DiffOptions::new();
                options.set_original_filename(format!("a/{name}"));
                options.set_modified_filename(format!("b/{name}"));
                options.create_patch(&old, &new).to_string()
            });
            match patch.filter(|patch| diff.text.len() + patch.len() <= room) {
                Some(patch) => diff.text += &patch,
                None => diff.left_out.push(path),
            }
        }
        Ok(Self { digest: whole.finalize().to_hex()[..16].into(), ..diff })
    }
}
