//! Putting rules to the model: within a budget, and only those that history does not yet show.
//!
//! Each file is one part of a message, and its first line names it.

use std::collections::BTreeMap;

use kernel::Agent;
use kernel::message::{Message, Part, Source, UserMessage};

use super::NAME;
use super::load::Rules;

const PREFACE: &str = "Standing instructions from the user and the project. Follow them. A file \
    holds for its own folder and below, the deeper one wins, and the user's messages win over all. \
    A new copy of a file replaces the earlier one.";
const OPEN: &str = "<instructions from=";
const CLOSE: &str = "</instructions>";
const WITHDRAWN: &str = "(These no longer apply.)";

/// The parts to show, in the order of `rules`, and the names of the files that were cut. The budget
/// goes first to the `near` folders that lead to the working one, and the narrowest first.
pub(super) fn within(rules: &[Rules], near: usize, budget: usize) -> (Vec<String>, Vec<&str>) {
    let mut order: Vec<_> = (0..rules.len()).collect();
    order.sort_by_key(|index| {
        let folder = rules[*index].folder;
        (folder.is_some_and(|folder| folder >= near), std::cmp::Reverse(folder))
    });
    let (mut parts, mut cut, mut left) = (vec![String::new(); rules.len()], Vec::new(), budget);
    for index in order {
        let Rules { name, text, .. } = &rules[index];
        let heading = format!("{OPEN}{name:?}>");
        parts[index] = if text.len() <= left {
            part(&heading, text)
        } else {
            cut.push(name.as_str());
            let start = &text[..text.floor_char_boundary(left)];
            let lines = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
            part(&heading, &format!("{lines}\n[Cut for length. Read the rest when it matters.]"))
        };
        left = left.saturating_sub(text.len());
    }
    (parts, cut)
}

fn part(heading: &str, text: &str) -> String {
    format!("{heading}\n{text}\n{CLOSE}")
}

fn heading(part: &str) -> Option<&str> {
    part.lines().next().filter(|line| line.starts_with(OPEN))
}

/// What has to be said for history to show `parts`, and no other rules.
pub(super) fn missing(agent: &Agent, parts: &[String]) -> Option<UserMessage> {
    let source = Source::Plugin(NAME.into());
    let transcript = agent.state(|state| state.history.transcript().clone());
    let said = transcript.iter().flat_map(|message| match &**message {
        Message::User(news) if news.source == source => &news.content[..],
        _ => &[],
    });
    let said = said.filter_map(|part| match part {
        Part::Text(text) => Some((heading(text)?, text)),
        Part::Image(_) => None,
    });
    let mut latest = BTreeMap::new();
    latest.extend(said);
    let mut news = Vec::new();
    for part in parts {
        if heading(part).and_then(|heading| latest.remove(heading)) != Some(part) {
            news.push(part.clone());
        }
    }
    for (heading, said) in latest {
        news.extend(Some(part(heading, WITHDRAWN)).filter(|withdrawn| withdrawn != said));
    }
    let has_news = !news.is_empty();
    let content = [PREFACE.to_owned()].into_iter().chain(news).map(Part::Text);
    has_news.then(|| UserMessage { source, content: content.collect() })
}
