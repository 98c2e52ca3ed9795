//! What a person sees while the run goes on.

use kernel::{Agent, Delivery, Event};
use serde_json::Value;
use services::{WorkflowLog, WorkflowPhase};

const MAX_LINE_CHARS: usize = 160;

/// The argument that says most about a call, by preference.
const TELLING_ARGUMENTS: [&str; 7] =
    ["command", "pattern", "file_path", "job_id", "name", "description", "objective"];

pub(crate) fn line(agent: &Agent, event: &Event) -> Option<String> {
    let line = match event {
        // A reply without calls is the answer, which goes to stdout.
        Event::Assistant(said) if said.message.calls().next().is_some() => {
            Some(said.message.text().trim().to_owned()).filter(|text| !text.is_empty())?
        }
        Event::Queued(queued)
            if queued.delivery == Delivery::Steer && !queued.message.is_human() =>
        {
            format!(
                "↩ {}",
                queued.message.text().trim().replace("\n\n", "\n").replace('\n', "\n  ")
            )
        }
        Event::ToolCall(call) => {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            let telling = TELLING_ARGUMENTS.iter().find_map(|name| arguments[name].as_str());
            format!("● {} {}", call.name, one_line(telling.unwrap_or_default()))
        }
        Event::ToolResult(result) => {
            let text = result.text();
            let trouble = match result.error {
                Some(_) => text.lines().next()?,
                None => text
                    .lines()
                    .next_back()
                    .filter(|last| last.starts_with('[') && last.ends_with(']'))?,
            };
            format!("  {}", one_line(trouble))
        }
        Event::Other(_) => match event.read::<WorkflowPhase>() {
            Some(phase) => format!("▸ {}", one_line(&phase.title)),
            None => format!("  {}", one_line(&event.read::<WorkflowLog>()?.message)),
        },
        _ => return None,
    };
    let depth = agent.ancestors().count();
    Some(format!("{}{line}", "│ ".repeat(depth)))
}

pub(crate) fn one_line(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}
