//! Bringing changes that were made elsewhere into a folder that may have changed too.

mod three_way;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Kind, Node, Policy, WorldError};
use kernel::{Fault, OrFault, Result, World};

pub use crate::three_way::Conflict;

const CODE: &str = "LANDING";
const MAX_BYTES: u64 = 256 << 20;

/// One path that differs. It is relative, and has only plain names in it.
pub struct Edit {
    pub path: PathBuf,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

pub struct Destination {
    pub world: Arc<dyn World>,
    pub policy: Policy,
    /// With links resolved.
    pub root: PathBuf,
    /// Whether it is on this machine. Only there are emptied folders removed.
    pub is_here: bool,
}

impl Destination {
    /// `edit`, made anew to the file as it is here once `removed` is gone. `None` if that has it.
    pub async fn rebase(
        &self,
        Edit { path, old: base, new: theirs }: &Edit,
        removed: &BTreeSet<&Path>,
    ) -> Result<Result<Option<Edit>, Conflict>> {
        Ok(self.ours(path, removed).await?.and_then(|old| {
            let new = three_way::join(base.as_ref(), old.as_ref(), theirs.as_ref())?;
            Ok((new != old).then(|| Edit { path: path.clone(), old, new }))
        }))
    }

    /// What is at `path`, once `removed` is gone. No link is followed on the way.
    async fn ours(
        &self,
        path: &Path,
        removed: &BTreeSet<&Path>,
    ) -> Result<Result<Option<Node>, Conflict>> {
        let above: Vec<_> = path.ancestors().skip(1).filter(|name| *name != "").collect();
        for name in above.into_iter().rev() {
            match self.sure_kind(name).await? {
                Some(Kind::Folder) => {}
                Some(_) if !removed.contains(name) => return Ok(Err(Conflict)),
                _ => return Ok(Ok(None)),
            }
        }
        let is_emptied = || removed.iter().any(|name| *name != path && name.starts_with(path));
        Ok(match self.sure_kind(path).await? {
            None => Ok(None),
            Some(Kind::Folder) if is_emptied() => Ok(None),
            Some(Kind::Folder | Kind::Other) => Err(Conflict),
            Some(Kind::Link(target)) => Ok(Some(Node::Link(target))),
            Some(Kind::File { mode }) => {
                let file = self.world.read(&self.policy, &self.root.join(path), 0, MAX_BYTES).await;
                let file = file.or_fault(CODE, || format!("cannot read {}", path.display()))?;
                file.at_end.then_some(Some(Node::File { bytes: file.bytes, mode })).ok_or(Conflict)
            }
        })
    }

    /// A remote world that fails also says that nothing is there, so a read has to agree.
    async fn sure_kind(&self, path: &Path) -> Result<Option<Kind>> {
        let kind = self.kind(path).await;
        if kind.is_some() || self.is_here {
            return Ok(kind);
        }
        match self.world.read(&self.policy, &self.root.join(path), 0, 0).await {
            Err(WorldError::NotFound) => Ok(None),
            _ => self.kind(path).await.map(Some).ok_or_else(|| {
                Fault::new(CODE, format!("cannot tell what is at {}", path.display()))
            }),
        }
    }

    async fn kind(&self, path: &Path) -> Option<Kind> {
        Some(self.world.stat(&[self.root.join(path)]).await.pop()??.kind)
    }

    /// A folder goes with its last file, unless it `is_kept`.
    pub async fn put(
        &self,
        path: &Path,
        node: Option<&Node>,
        is_kept: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let attempt = || format!("cannot write {}", path.display());
        if self.is_here && self.kind(path).await == Some(Kind::Folder) {
            std::fs::remove_dir(self.root.join(path)).or_fault(CODE, attempt)?;
        }
        self.world.put(&self.policy, &self.root.join(path), node).await.or_fault(CODE, attempt)?;
        for name in path
            .ancestors()
            .skip(1)
            .take_while(|name| self.is_here && *name != "" && !is_kept(name))
        {
            let _ = std::fs::remove_dir(self.root.join(name));
        }
        Ok(())
    }
}
