//! Putting files back as they were just before a call, with that call's version kept aside.
//!
//! It is a call of its own, so that it is logged before it starts and undo knows of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::text_of;
use kernel::world::{Kind, Node, Outcome, Policy, WorldError};
use kernel::{Agent, Call, Fault, Output, Result, Tool, ToolContext, World};
use rust_i18n::t;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use services::{Change, ChangeKind, Sandbox};

use super::Strays;
use super::quarantine::Quarantine;
use crate::gate::{Concern, Gate};
use crate::tasks::place::listed;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) fn is_own(call: &Call) -> bool {
    call.name == PutBack::NAME && call.parent.is_some()
}

/// What was at a path before a change, and after it.
type Versions = (Option<Node>, Option<Node>);

impl Strays {
    /// Returns what to tell the model, as an error if it failed.
    pub(super) async fn put_back(
        self,
        gate: &Gate,
        agent: &Agent,
        cause: String,
        finding: &Concern,
    ) -> Result<Result<String, String>> {
        gate.record(agent, &finding.message, true)?;
        let arguments = json!({"paths": self.listed()});
        let tool = Arc::new(PutBack { strays: self, gate: gate.name, cause });
        let (_, outcome) = agent.call_own_tool(gate.name, tool, &arguments).await?;
        let (said, hint) = (text_of(&outcome.content), finding.hint.as_deref().unwrap_or_default());
        Ok(match outcome.error {
            Some(_) => Err(format!("{finding}, and putting it back failed. {said}")),
            None => Ok(format!("[{}: {finding}. {said} {hint}]", gate.name)),
        })
    }

    pub(super) fn restorable(&self) -> Result<HashSet<&Path>> {
        let paths = self.changes.iter().map(|it| Ok(self.versions(it)?.map(|_| &*it.path)));
        paths.filter_map(Result::transpose).collect()
    }

    /// `None` unless the content of both was kept.
    fn versions(&self, Change { path, kind }: &Change) -> Result<Option<Versions>> {
        let version = |files, absent_if| -> Result<_> {
            if *kind == absent_if {
                return Ok(Some(None));
            }
            Ok(self.snapshots.node(files, path)?.map(Some))
        };
        let old = version(&self.before, ChangeKind::Added)?;
        Ok(old.zip(version(&self.after, ChangeKind::Deleted)?))
    }

    /// The deleted files that reappear among `arrivals`, with the same content or as a new file of
    /// the same name.
    fn sources(&self, arrivals: &[(&Change, Versions)]) -> Result<Vec<(&Change, Versions)>> {
        let added = arrivals.iter().filter(|(change, _)| change.kind == ChangeKind::Added);
        let names: HashSet<_> = added.map(|(change, _)| change.path.file_name()).collect();
        let contents: HashSet<_> =
            arrivals.iter().filter_map(|(_, (_, new))| new.as_ref().map(content)).collect();
        let mut sources = Vec::new();
        for change in &self.deleted {
            if let Some((Some(old), new)) = self.versions(change)?
                && (names.contains(&change.path.file_name()) || contents.contains(content(&old)))
            {
                sources.push((change, (Some(old), new)));
            }
        }
        Ok(sources)
    }
}

fn content(node: &Node) -> &[u8] {
    match node {
        Node::File { bytes, .. } => bytes,
        Node::Link(target) => target.as_os_str().as_encoded_bytes(),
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
        let (files, strays) = (Files::of(&cx.agent)?, &self.strays);
        let place = |change: &Change| cx.agent.cwd().join(&change.path);
        let (mut wanted, mut left) = (Vec::new(), Vec::new());
        for change in &strays.changes {
            match (strays.versions(change)?, files.get(&place(change)).await) {
                (Some((old, _)), Ok(now)) if old == now => {}
                // Anything else is someone's later edit, or could not be brought back.
                (Some((old, new)), Ok(now)) if new == now => wanted.push((change, (old, new))),
                _ => left.push(&change.path),
            }
        }
        let mut moved = Vec::new();
        for (source, versions) in strays.sources(&wanted)? {
            if files.world.stat(&[place(source)]).await.pop().flatten().is_none() {
                moved.push(&source.path);
                wanted.push((source, versions));
            }
        }
        let mut said = Vec::new();
        if !wanted.is_empty() {
            let kept = wanted.iter().map(|(change, (_, new))| (place(change), new.clone()));
            let id = Quarantine::of(&cx.agent)?.keep(self.gate, &self.cause, kept.collect())?;
            let paths = listed(wanted.iter().map(|(change, _)| &change.path));
            let notice = t!("quarantine.notice", gate = self.gate, paths = paths, id = id);
            cx.agent.kernel().notice(&notice);
            let old = wanted.into_iter().map(|(change, (old, _))| (place(change), old));
            files.put_all(old.collect()).await?;
            if !moved.is_empty() {
                said.push(format!("The move of {} was undone.", listed(&moved)));
            }
            said.push("That was put back, and the command's other effects stand.".to_owned());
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
