//! The call that writes a worktree's changes into its owner's files: all of them or none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::{Call, Effect, Fault, Output, Result, Tool, ToolContext};
use landing::{Conflict, Destination, Edit};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use services::{Change, ChangeKind};

const MAX_NAMED: usize = 20;

/// The model is never offered it. Its value is the [`Change`]s that it made.
pub(super) struct Landing {
    pub(super) destination: Destination,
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
            if let Err(fault) = self.destination.put(path, new.as_ref(), is_kept).await {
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
        for edit in &self.edits {
            match self.destination.rebase(edit, &removed).await? {
                Ok(step) => steps.extend(step),
                Err(Conflict) => conflicts.push(edit.path.to_string_lossy()),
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

    async fn take_back(&self, done: &[Edit], mut fault: Fault) -> Fault {
        for Edit { path, old, .. } in done.iter().rev() {
            if let Err(stuck) = self.destination.put(path, old.as_ref(), |_| false).await {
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
