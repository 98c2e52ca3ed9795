//! Remembering what the run was not allowed to do.

use kernel::message::text_of;
use kernel::points::OnResult;
use kernel::{Agent, Output, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use services::ShellResult;

const MAX_REMEMBERED: usize = 50;
const MAX_PART_BYTES: usize = 160;

/// Refusals that come from inside a tool, after the pipeline has let the call through.
const REFUSALS: [&str; 3] = ["BLOCKED", "ESCALATION_DENIED", "FS_SANDBOX_DENIED"];

#[derive(Default)]
struct Blocked(Mutex<Vec<String>>);

/// The call that made the last refused one, and that refusal.
#[derive(Default)]
struct LastCaller(Mutex<Option<(String, String)>>);

pub(crate) fn list(agent: &Agent) -> Vec<String> {
    agent.root().local::<Blocked>().0.lock().clone()
}

pub(crate) struct Watch;

#[async_trait]
impl OnResult for Watch {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let reason = if output.was_denied && output.error.as_deref() != Some("UNKNOWN_TOOL")
            || output.error.as_deref().is_some_and(|code| REFUSALS.contains(&code))
        {
            text_of(&output.content).trim_start_matches("Error: ").to_owned()
        } else if let Some(path) =
            output.value::<ShellResult>().and_then(|shell| shell.denied.as_ref())
        {
            format!("the sandbox denied {}", path.display())
        } else {
            return Ok(());
        };
        // A call that hands on another's result was not refused itself.
        let relay = cx.agent.local::<LastCaller>();
        let last = std::mem::replace(
            &mut *relay.0.lock(),
            cx.call.parent.clone().zip(Some(reason.clone())),
        );
        if last.is_some_and(|(caller, refusal)| caller == cx.call.id && refusal == reason) {
            return Ok(());
        }
        let line = format!("{}: {}", first_line(&cx.call.subject()), first_line(&reason));
        let blocked = cx.agent.root().local::<Blocked>();
        let mut blocked = blocked.0.lock();
        if blocked.len() < MAX_REMEMBERED && !blocked.contains(&line) {
            blocked.push(line);
        }
        Ok(())
    }
}

fn first_line(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(MAX_PART_BYTES)]
}
