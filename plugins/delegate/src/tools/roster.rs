//! The children that a model has started by name, and how their reports reach it.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{SessionStart, Start};
use kernel::{Agent, CancellationToken, Result, ToolContext, async_trait};
use serde::{Deserialize, Serialize};
use services::{Handover, HandoverForm, Report, Window};

use crate::children::{Children, label_of};

const SPACE: &str = "subagents";
const MAX_NEWS_BYTES: usize = 32_000;
const MAX_LISTED_FILES: usize = 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    pub(super) label: String,
    /// Whether its report is still to come.
    is_due: bool,
}

pub(super) fn members(parent: &Agent) -> Vec<(String, Member)> {
    parent.state(|state| {
        let stored = state.values.get(SPACE).into_iter().flatten();
        stored.filter_map(|(id, it)| Some((id.clone(), Member::deserialize(it).ok()?))).collect()
    })
}

pub(super) fn member(parent: &Agent, id: &str) -> Option<Member> {
    parent.recall(SPACE, id)
}

fn note(parent: &Agent, id: &str, label: &str, is_due: bool) -> Result<()> {
    parent.remember(SPACE, id, &Member { label: label.into(), is_due })
}

pub(super) async fn run_now(
    children: &Children,
    parent: &Agent,
    child: Agent,
    cancel: &CancellationToken,
) -> Result<Report> {
    let noted = note(parent, child.id(), &label_of(&child), true);
    let report = children.see_through(child, cancel).await;
    let value = report.value.as_ref().map(ToString::to_string);
    let text = value.as_ref().unwrap_or(&report.text);
    Handover { from: &report.id, to: parent, form: HandoverForm::Report, text }.announce();
    noted.and_then(|()| note(parent, &report.id, &report.label, false)).map(|()| report)
}

/// The parent's turn lasts until it has heard the report.
pub(super) fn run_in_background(children: Arc<Children>, cx: &ToolContext, child: Agent) {
    let (parent, cancel, hold) = (cx.agent.clone(), cx.cancel.clone(), cx.agent.hold());
    tokio::spawn(async move {
        let _hold = hold;
        let report = run_now(&children, &parent, child, &cancel).await?;
        let Report { id, label, trouble, .. } = &report;
        let state = if trouble.is_some() { "did not finish" } else { "has finished" };
        let mut account = account(&report);
        let kept = account.floor_char_boundary(Window::bound(&parent, MAX_NEWS_BYTES));
        if kept < account.len() {
            account.replace_range(kept.., "\n[The rest is cut. Ask it for what you need.]");
        }
        let news = UserMessage::news(SPACE, format!("Subagent {id} ({label}) {state}.\n{account}"));
        if cancel.is_cancelled() { parent.inject(news) } else { parent.steer(news) }
    });
}

/// What the harness saw, then what the child says.
pub(super) fn account(Report { text, value, trouble, merged, .. }: &Report) -> String {
    let mut lines: Vec<String> = trouble.iter().map(|why| format!("[{why}]")).collect();
    if !merged.is_empty() {
        let mut files: Vec<_> =
            merged.iter().take(MAX_LISTED_FILES).map(ToString::to_string).collect();
        files.extend((merged.len() > MAX_LISTED_FILES).then(|| format!("{} in all", merged.len())));
        lines.push(format!("[merged from its worktree: {}]", files.join(", ")));
    }
    lines.push(match value {
        Some(value) => value.to_string(),
        None if text.is_empty() => "(it said nothing)".into(),
        None => text.clone(),
    });
    lines.join("\n")
}

/// Tells a resumed parent which reports will never come.
pub(super) struct Roll;

#[async_trait]
impl SessionStart for Roll {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        for (id, Member { label, .. }) in members(agent).into_iter().filter(|(_, it)| it.is_due) {
            let news = format!(
                "Subagent {id} ({label}) was cut off with the last run. Its history is kept, and \
                 send_message makes it go on."
            );
            agent.inject(UserMessage::news(SPACE, news))?;
            note(agent, &id, &label, false)?;
        }
        Ok(())
    }
}
