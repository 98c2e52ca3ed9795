//! What a judge is shown of an agent's work: the request, the diff, and the calls with their endings.
//!
//! Each is kept and bounded on its own, and none is cut from history. So the evidence is as good
//! at step 1,000, after a compaction and after a resume as it is at step 1.

pub(crate) mod calls;
pub(crate) mod prose;

use std::path::Path;
use std::sync::Arc;

use kernel::message::Message;
use kernel::{Agent, OrFault, Result};
use serde_json::{Value, json};
use services::{Agents, Assignment, BoundedDiff, Checks, Goal, Snapshots, Work};

const MAX_MESSAGES: usize = 20;
const MAX_REQUEST_BYTES: usize = 10 * 1024;
const MAX_DIFF_BYTES: usize = 18 * 1024;
const MAX_LIST_BYTES: usize = 2 * 1024;

/// The user's own words for the work under way, oldest first. For a child it is its brief, and
/// for a goal that was set by a command, its objective. For authority, see [`user_words`].
pub(crate) fn requests(agent: &Agent) -> Vec<String> {
    assignment(agent).requests
}

/// The root's latest human messages and its task, oldest first. It walks the history.
pub(crate) fn user_words(agent: &Agent) -> Vec<String> {
    let root = agent.root();
    let mut said = root.state(|state| {
        let said = state.history.transcript().iter().rev().filter_map(|message| match &**message {
            Message::User(user) if user.is_human() => Some(user.text()),
            _ => None,
        });
        said.take(MAX_MESSAGES).collect::<Vec<_>>()
    });
    said.reverse();
    // Compaction drops what no longer fits, and the checks keep the start of it.
    let mut lost = examined(root).unwrap_or_default().requests;
    lost.retain(|kept| !said.iter().any(|words| words.starts_with(kept)));
    [lost, said].concat()
}

/// [`requests`], with the turn in which the work on them began.
pub(crate) fn assignment(agent: &Agent) -> Assignment {
    if agent.parent().is_some() {
        let brief = agent.kernel().service::<dyn Agents>().ok().and_then(|it| it.brief(agent));
        return Assignment { since: 0, requests: brief.map(|it| it.prompt).into_iter().collect() };
    }
    let mut assignment =
        examined(agent).unwrap_or_else(|| Assignment { since: 0, requests: user_words(agent) });
    if assignment.requests.is_empty() {
        assignment.requests.extend(Goal::of(agent).map(|goal| goal.objective));
    }
    assignment
}

fn examined(agent: &Agent) -> Option<Assignment> {
    Some(agent.kernel().service::<dyn Checks>().ok()?.assignment(agent))
}

/// The work at one moment.
pub(crate) struct Evidence {
    agent: Agent,
    request: Vec<String>,
    calls: Vec<String>,
    files: Option<(Arc<dyn Snapshots>, Work)>,
}

impl Evidence {
    /// It may take a snapshot, so none of the agent's tools should be at work on files.
    pub(crate) async fn gather(agent: &Agent, assignment: &Assignment) -> Result<Self> {
        let files = match agent.kernel().service::<dyn Snapshots>() {
            Ok(snapshots) if snapshots.has_changes(agent, assignment.since)? => {
                let work = snapshots.work(agent, assignment.since).await?;
                Some((snapshots, work))
            }
            _ => None,
        };
        let request = shown_request(agent, &assignment.requests);
        Ok(Self { agent: agent.clone(), request, calls: calls::latest(agent), files })
    }

    /// An object of under 40 KB, for an inquiry's state. This is the slow part.
    pub(crate) async fn into_state(self) -> Result<Value> {
        let compare = move || {
            let Some((snapshots, work)) = self.files else { return Ok(Default::default()) };
            let changes = snapshots.changes(&work.start, &work.now)?;
            BoundedDiff::of(&*snapshots, &work, MAX_DIFF_BYTES, |path| !is_private(path))
                .map(|diff| (changes, diff))
        };
        let compared = tokio::task::spawn_blocking(compare).await;
        let (changes, diff) =
            compared.or_fault("EVIDENCE", || "cannot write the diff".into())??;
        Ok(json!({
            "request": self.request,
            "changedFiles": listed(&self.agent, &changes),
            "diff": diff.text,
            "notInDiff": listed(&self.agent, diff.left_out.iter().map(|path| path.display())),
            "latestCalls": self.calls,
        }))
    }
}

/// Every message gets a share of the room, and a short one leaves its rest to the longer.
pub(crate) fn shown_request(agent: &Agent, requests: &[String]) -> Vec<String> {
    let mut sizes: Vec<_> = requests.iter().map(String::len).collect();
    sizes.sort_unstable();
    let (mut room, mut share) = (MAX_REQUEST_BYTES, MAX_REQUEST_BYTES);
    for (index, size) in sizes.iter().enumerate() {
        share = room / (sizes.len() - index);
        room -= share.min(*size);
    }
    requests.iter().map(|request| excerpt(agent, request, share)).collect()
}

/// A line for each, within a bound.
pub(crate) fn listed(agent: &Agent, items: impl IntoIterator<Item = impl ToString>) -> String {
    let lines: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    excerpt(agent, &lines.join("\n"), MAX_LIST_BYTES)
}

/// About `most` bytes, from the start and the end. Secrets are masked first: half of one is no
/// longer recognised.
pub(crate) fn excerpt(agent: &Agent, text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    let masked = agent.kernel().redact(text);
    let text = masked.as_deref().unwrap_or(text);
    let head = text.floor_char_boundary(most * 2 / 3);
    let tail = text.ceil_char_boundary(text.len().saturating_sub(most / 3)).max(head);
    format!("{} […] {}", &text[..head], &text[tail..])
}

/// Such a file is named, but never shown.
pub(crate) fn is_private(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || [".env", ".pem", ".key"].iter().any(|end| name.ends_with(end))
}
