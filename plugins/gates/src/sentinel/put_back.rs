//! Putting files back as they were just before a call, with that call's version kept aside.
//!
//! It is a call of its own, so that it is logged before it starts and undo knows of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::{Part, text_of};
use kernel::points::Review;
use kernel::world::{Kind, Node, Outcome, Policy, WorldError};
use kernel::{Agent, Call, Fault, Output, Result, Tool, ToolContext, World};
use rust_i18n::t;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use services::{Change, ChangeKind, Sandbox, Snapshot};

use super::Strays;
use super::quarantine::Quarantine;
use crate::gate::{Gate, Level};
use crate::tasks::place::listed;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) fn is_own(call: &Call) -> bool {
    call.name == PutBack::NAME && call.parent.is_some()
}

impl Strays {
    /// Advises, or puts the files back and adds a note to the call's output.
    pub(crate) async fn settle(
        self,
        gate: &Gate,
        cx: &ToolContext,
        finding: &Fault,
        output: &mut Output,
    ) -> Result<Review> {
        let paths = self.listed();
        if gate.level != Level::Block {
            return gate.after(&cx.agent, &paths, finding);
        }
        gate.record(&cx.agent, &finding.message, true)?;
        let tool = Arc::new(PutBack { strays: self, gate: gate.name, cause: cx.call.subject() });
        let (_, outcome) =
            cx.agent.call_own_tool(gate.name, tool, &json!({"paths": paths})).await?;
        let (said, hint) = (text_of(&outcome.content), finding.hint.as_deref().unwrap_or_default());
        if outcome.error.is_some() {
            return Ok(Review::Block(format!("{finding}, and putting it back failed. {said}")));
        }
        let note = format!("[{}: {finding}. {said} {hint}]", gate.name);
        match output.content.last_mut() {
            Some(Part::Text(text)) => *text = format!("{}\n{note}", text.trim_end()),
            _ => output.content.push(Part::Text(note)),
        }
        Ok(Review::Accept)
    }
}

struct PutBack {
    strays: Strays,
    gate: &'static str,
    cause: String,
}

/// The log shows the paths, but the tool has them already.
#[derive(Deserialize, JsonSchema)]
struct PutBackArgs {}

impl Tool for PutBack {
    const NAME: &str = "put_back";
    const DESCRIPTION: &str = "Put back files that a call should not have changed.";
    type Args = PutBackArgs;

    async fn call(&self, cx: &ToolContext, _: PutBackArgs) -> Result<Output> {
        let (files, Strays { before, after, changes, .. }) = (Files::of(&cx.agent)?, &self.strays);
        let (mut wanted, mut left) = (Vec::new(), Vec::new());
        for change in changes {
            let old = self.version(before, change, ChangeKind::Added)?;
            let new = self.version(after, change, ChangeKind::Deleted)?;
            match (old, new, files.get(&cx.agent.cwd().join(&change.path)).await) {
                (Some(old), _, Ok(now)) if old == now => {}
                // Anything else is someone's later edit, or could not be brought back.
                (Some(old), Some(new), Ok(now)) if new == now => wanted.push((change, old, new)),
                _ => left.push(&change.path),
            }
        }
        let mut said = Vec::new();
        if !wanted.is_empty() {
            let kept =
                wanted.iter().map(|(it, _, new)| (cx.agent.cwd().join(&it.path), new.clone()));
            let id = Quarantine::of(&cx.agent)?.keep(self.gate, &self.cause, kept.collect())?;
            let paths = listed(wanted.iter().map(|(change, ..)| &change.path));
            let notice = t!("quarantine.notice", gate = self.gate, paths = paths, id = id);
            cx.agent.kernel().notice(&notice);
            let old = wanted.into_iter().map(|(it, old, _)| (cx.agent.cwd().join(&it.path), old));
            files.put_all(old.collect()).await?;
            said.push("That was put back, and the call's other effects stand.".to_owned());
        }
        if !left.is_empty() {
            cx.agent.kernel().notice(&t!(
                "quarantine.left",
                gate = self.gate,
                paths = listed(&left)
            ));
            said.push(format!("{} could not be put back: tell the user.", listed(&left)));
        }
        Ok(Output::text(if said.is_empty() { "That was put back.".into() } else { said.join(" ") }))
    }
}

impl PutBack {
    /// `None` if its content was not kept, and `Some(None)` if there was no file.
    fn version(
        &self,
        files: &Snapshot,
        change: &Change,
        absent_if: ChangeKind,
    ) -> Result<Option<Option<Node>>> {
        if change.kind == absent_if {
            return Ok(Some(None));
        }
        Ok(self.strays.snapshots.node(files, &change.path)?.map(Some))
    }
}

/// An absolute path, and what is or should be there.
pub(super) type Version = (PathBuf, Option<Node>);

/// The workspace's files, under an agent's policy.
pub(super) struct Files {
    world: Arc<dyn World>,
    policy: Policy,
}

impl Files {
    pub(super) fn of(agent: &Agent) -> Result<Self> {
        let policy = agent.kernel().service::<dyn Sandbox>()?.policy(agent);
        Ok(Self { world: agent.kernel().service()?, policy })
    }

    /// A folder counts as no file.
    pub(super) async fn get(&self, path: &Path) -> Outcome<Option<Node>> {
        match self.world.stat(&[path.into()]).await.pop().flatten().map(|stat| stat.kind) {
            None | Some(Kind::Folder) => Ok(None),
            Some(Kind::Link(target)) => Ok(Some(Node::Link(target))),
            Some(Kind::Other) => Err(WorldError::NotAFile { kind: "a special file" }),
            Some(Kind::File { mode }) => {
                let content = self.world.read(&self.policy, path, 0, MAX_FILE_BYTES).await?;
                if !content.at_end {
                    return Err(std::io::Error::from(std::io::ErrorKind::FileTooLarge).into());
                }
                Ok(Some(Node::File { bytes: content.bytes, mode }))
            }
        }
    }

    /// One failure does not keep the rest from being put.
    pub(super) async fn put_all(&self, mut versions: Vec<Version>) -> Result<()> {
        // What goes may be in the way of what comes.
        versions.sort_by_key(|(_, node)| node.is_some());
        let mut outcome = Ok(());
        for (path, node) in versions {
            if let Err(error) = self.world.put(&self.policy, &path, node.as_ref()).await {
                let message = format!("cannot write {}: {error}", path.display());
                outcome = outcome.and(Err(Fault::new("PUT_BACK", message)));
            }
        }
        outcome
    }
}
