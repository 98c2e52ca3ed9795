//! The message that stands in for what a compaction removes: the model's summary, a line for each
//! step that it does not cover, and what the harness itself knows.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::message::{Message, ToolCall, ToolResult, UserMessage};
use kernel::{Agent, Effect, Result};
use services::{Recap, Spill, bytes_of};

use super::NAME;
use super::layout::{Layout, is_reply};
use super::summary::Summary;
use crate::clip::{abridged, one_line};

const PREFACE: &str = "The conversation was shortened to fit. The user's messages are kept as \
    they were written, and still hold. These notes stand for the rest: they are a record, not the \
    user's words. Do not redo what is done.";
const OPEN: &str = "<compacted-summary>";
const CLOSE: &str = "</compacted-summary>";

const MAX_CHANGED_FILES: usize = 100;
const MAX_FILES_OF_WORDS: usize = 4;
const EXCERPT_BYTES: usize = 140;

/// The part of the notes' room that a summary may take.
pub(super) fn summary_share(layout: &Layout) -> u64 {
    layout.notes * 3 / 4
}

pub(super) fn write(
    agent: &Agent,
    layout: &Layout,
    summary: Option<Summary>,
    spill: &Arc<dyn Spill>,
) -> Result<UserMessage> {
    let bytes = bytes_of(layout.notes);
    let recaps = agent.kernel().all::<dyn Recap>();
    let facts = (recaps.iter().filter_map(|plugin| plugin.recap(agent)))
        .chain(changed_files(agent, &layout.messages)?)
        .map(|fact| abridged(&fact, (bytes / 8).max(400)));
    let facts: Vec<_> = facts.chain(omitted_words(agent, layout, spill)?).collect();
    let Summary { text, covers } = summary.unwrap_or_else(|| Summary {
        text: abridged(&earlier_summary(agent).unwrap_or_default(), bytes / 2),
        covers: 0,
    });
    let uncovered = layout.messages.get(covers..layout.cut).unwrap_or_default();
    let lines = digest(uncovered, (bytes * 3 / 4).saturating_sub(text.len()).max(bytes / 8));
    let record = format!("{text}\n{lines}").replace(CLOSE, "");
    let notes = format!("{PREFACE}\n{OPEN}\n{}\n{CLOSE}\n{}", record.trim(), facts.join("\n"));
    Ok(UserMessage::news(NAME, notes.trim_end()))
}

fn earlier_summary(agent: &Agent) -> Option<String> {
    let notes = agent.state(|state| Some(state.history.latest_news(NAME)?.text()))?;
    Some(notes.split_once(OPEN)?.1.split_once(CLOSE)?.0.trim().into())
}

/// Each call with its result.
pub(super) fn exchanges(
    messages: &[Arc<Message>],
) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
    steps(messages).flat_map(|step| {
        let reply = match &*step[0] {
            Message::Assistant(reply) => Some(reply),
            Message::User(_) | Message::Tool(_) => None,
        };
        step.iter().filter_map(move |message| match &**message {
            Message::Tool(result) => {
                Some((reply?.calls().find(|call| call.id == result.call_id)?, result))
            }
            Message::User(_) | Message::Assistant(_) => None,
        })
    })
}

/// Each reply with what follows it.
fn steps(messages: &[Arc<Message>]) -> impl DoubleEndedIterator<Item = &[Arc<Message>]> {
    messages.chunk_by(|_, next| !is_reply(next))
}

/// The newest steps that fit in `bytes`, a line for each thing said or done.
fn digest(messages: &[Arc<Message>], bytes: usize) -> String {
    let excerpt = |text: &str| one_line(&abridged(text, EXCERPT_BYTES));
    let lines = steps(messages).rev().flat_map(|step| {
        let said = match &*step[0] {
            Message::Assistant(reply) if reply.calls().next().is_none() => {
                Some(format!("You finished a turn: {}\n", excerpt(&reply.text())))
            }
            Message::Assistant(reply) if !reply.text().trim().is_empty() => {
                Some(format!("You said: {}\n", excerpt(&reply.text())))
            }
            _ => None,
        };
        let done = exchanges(step).map(|(call, result)| {
            format!("{} {} → {}\n", call.name, excerpt(&call.arguments), excerpt(&result.text()))
        });
        said.into_iter().chain(done).collect::<Vec<_>>().into_iter().rev()
    });
    let mut sum = 0;
    let fitting = lines.take_while(|line| {
        sum += line.len();
        sum <= bytes
    });
    fitting.collect::<Vec<_>>().into_iter().rev().collect()
}

fn changed_files(agent: &Agent, messages: &[Arc<Message>]) -> Result<Option<String>> {
    let written = exchanges(messages).filter(|(_, result)| result.error.is_none());
    let written = written.filter_map(|(call, _)| {
        let arguments = serde_json::from_str(&call.arguments).ok()?;
        let (Effect::Write { path }, _) = agent.tool(&call.name).ok()?.bind(&arguments).ok()?
        else {
            return None;
        };
        let path = agent.resolve(&path);
        Some(path.strip_prefix(agent.cwd()).map(PathBuf::from).unwrap_or(path))
    });
    let files = extend_list(agent, "changed", written, MAX_CHANGED_FILES)?;
    Ok(files.map(|files| format!("Files you wrote or edited, latest last: {files}")))
}

fn omitted_words(agent: &Agent, layout: &Layout, spill: &Arc<dyn Spill>) -> Result<Option<String>> {
    let words = layout.omitted_words().collect::<Vec<_>>().join("\n\n---\n\n");
    let mut file = (!words.is_empty()).then(|| spill.create()).transpose()?;
    file.iter_mut().for_each(|file| file.write(words.as_bytes()));
    let path = file.map(|file| file.path().to_owned());
    let files = extend_list(agent, "omitted", path, MAX_FILES_OF_WORDS)?;
    Ok(files.map(|files| format!("Older messages from the user that no longer fit: {files}")))
}

/// Adds to a list that the session keeps, and shows its newest `most` entries.
fn extend_list(
    agent: &Agent,
    key: &str,
    paths: impl IntoIterator<Item = PathBuf>,
    most: usize,
) -> Result<Option<String>> {
    let known: Vec<String> = agent.recall(NAME, key).unwrap_or_default();
    let mut list = known.clone();
    for path in paths {
        let path = path.to_string_lossy();
        list.retain(|earlier| *earlier != path);
        list.push(path.into());
        list.drain(..list.len().saturating_sub(most));
    }
    if list != known {
        agent.remember(NAME, key, &list)?;
    }
    Ok((!list.is_empty()).then(|| list.join(", ")))
}
