//! The call that writes a worktree's changes into its owner's files: all of them or none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Kind, Node, Policy};
use kernel::{Call, Effect, Fault, OrFault, Output, Result, Tool, ToolContext, World};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use services::{Change, ChangeKind};

use super::CODE;
use super::baseline::Edit;
use super::git::MAX_BYTES;
use super::three_way::{self, Conflict};

const MAX_NAMED: usize = 20;

/// The model is never offered it. Its value is the [`Change`]s that it made.
pub(super) struct Landing {
    pub(super) world: Arc<dyn World>,
    pub(super) policy: Policy,
    /// The owner's directory, with links resolved.
    pub(super) root: PathBuf,
    pub(super) edits: Vec<Edit>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    worktree: PathBuf,
}

impl Tool for Landing {
    const NAME: &str = "merge_worktree";
    const DESCRIPTION: &str = "Bring a worktree's changes into the workspace.";
    type Args = Args;

    async fn call(&self, cx: &ToolContext, Args { worktree }: Args) -> Result<Output> {
        for Edit { path, .. } in &self.edits {
            authorize(cx, path).await?;
        }
        // Only now, since a question may have taken long.
        let mut steps = self.plan().await?;
        let changes: Vec<_> = steps.iter().map(change).collect();
        let is_kept =
            |name: &Path| worktree.join(name).symlink_metadata().is_ok_and(|it| it.is_dir());
        // Removals make way for the rest.
        steps.sort_by_key(|step| step.new.is_some());
        for (index, Edit { path, new, .. }) in steps.iter().enumerate() {
            if let Err(fault) = self.put(path, new.as_ref(), is_kept).await {
                return Err(self.take_back(&steps[..index], fault).await);
            }
        }
        Ok(Output::text(format!("merged {} files", changes.len())).with_value(changes))
    }
}

/// Gates judge each file as if a file tool wrote it, so one refusal keeps back all.
async fn authorize(cx: &ToolContext, path: &Path) -> Result<()> {
    let call = Call {
        effect: Effect::Write { path: path.into() },
        arguments: json!({"file_path": path.to_string_lossy()}),
        ..Call::clone(&cx.call)
    };
    ToolContext { call: Arc::new(call), ..cx.clone() }.authorize().await
}

impl Landing {
    /// The edits to the owner's files as they are now.
    async fn plan(&self) -> Result<Vec<Edit>> {
        let removed = self.edits.iter().filter(|edit| edit.new.is_none());
        let removed: BTreeSet<_> = removed.map(|edit| &*edit.path).collect();
        let (mut steps, mut conflicts) = (Vec::new(), Vec::new());
        for Edit { path, old: base, new: theirs } in &self.edits {
            let joined = self.ours(path, &removed).await?.and_then(|ours| {
                Ok((three_way::join(base.as_ref(), ours.as_ref(), theirs.as_ref())?, ours))
            });
            match joined {
                Ok((new, old)) if new == old => {}
                Ok((new, old)) => steps.push(Edit { path: path.clone(), old, new }),
                Err(Conflict) => conflicts.push(path.to_string_lossy()),
            }
        }
        if conflicts.is_empty() {
            return Ok(steps);
        }
        let more = conflicts.split_off(conflicts.len().min(MAX_NAMED)).len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let message = format!("its changes conflict with yours in {}{more}", conflicts.join(", "));
        Err(Fault::new("MERGE_CONFLICT", message))
    }

    /// What the owner has at `path`, once `removed` is gone. No link is followed on the way.
    async fn ours(
        &self,
        path: &Path,
        removed: &BTreeSet<&Path>,
    ) -> Result<Result<Option<Node>, Conflict>> {
        let above: Vec<_> = path.ancestors().skip(1).filter(|name| *name != "").collect();
        for name in above.into_iter().rev() {
            match self.kind(name).await {
                Some(Kind::Folder) => {}
                Some(_) if !removed.contains(name) => return Ok(Err(Conflict)),
                _ => return Ok(Ok(None)),
            }
        }
        let is_emptied = || removed.iter().any(|name| *name != path && name.starts_with(path));
        Ok(match self.kind(path).await {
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

    async fn kind(&self, path: &Path) -> Option<Kind> {
        Some(self.world.stat(&[self.root.join(path)]).await.pop()??.kind)
    }

    /// A folder goes with its last file, unless it `is_kept`.
    async fn put(
        &self,
        path: &Path,
        node: Option<&Node>,
        is_kept: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let attempt = || format!("cannot write {}", path.display());
        if self.kind(path).await == Some(Kind::Folder) {
            std::fs::remove_dir(self.root.join(path)).or_fault(CODE, attempt)?;
        }
        self.world.put(&self.policy, &self.root.join(path), node).await.or_fault(CODE, attempt)?;
        for name in path.ancestors().skip(1).take_while(|name| *name != "" && !is_kept(name)) {
            let _ = std::fs::remove_dir(self.root.join(name));
        }
        Ok(())
    }

    async fn take_back(&self, done: &[Edit], mut fault: Fault) -> Fault {
        for Edit { path, old, .. } in done.iter().rev() {
            if let Err(stuck) = self.put(path, old.as_ref(), |_| false).await {
                fault.message += &format!("; one change stays, which undo can take back: {stuck}");
            }
        }
        fault
    }
}

fn change(Edit { path, old, new }: &Edit) -> Change {
    let kind = match (old, new) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    Change { path: path.clone(), kind }
}
