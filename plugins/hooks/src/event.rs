//! The hook events that have a point here, and the JSON that describes one to a hook.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use kernel::message::{UserMessage, text_of};
use kernel::world::Policy;
use kernel::{Agent, Effect, Output, ToolContext};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{ShellResult, hook_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStart,
    SubagentStop,
    PostCompact,
    SessionEnd,
}

/// What Claude Code calls a child that has no special role.
pub(crate) const AGENT_TYPE: &str = "general-purpose";

impl Event {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    pub fn stop_of(agent: &Agent) -> Self {
        if agent.parent().is_some() { Self::SubagentStop } else { Self::Stop }
    }

    pub fn is_about_a_tool(self) -> bool {
        matches!(
            self,
            Self::PreToolUse
                | Self::PermissionRequest
                | Self::PostToolUse
                | Self::PostToolUseFailure
        )
    }

    /// The fields that every dialect sends, then `details`.
    pub fn input(self, agent: &Agent, details: Value) -> Value {
        let mut input = json!({
            "session_id": agent.root().id(),
            "transcript_path": "",
            "cwd": agent.cwd().to_string_lossy(),
            "hook_event_name": self,
        });
        if agent.parent().is_some() {
            input = with(input, json!({"agent_id": agent.id(), "agent_type": AGENT_TYPE}));
        }
        with(input, details)
    }

    /// What a hook of this event tells the model.
    pub fn quote(self, text: &str) -> String {
        format!("From a {self} hook, not from the user:\n{text}")
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One object with the fields of both.
pub(crate) fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// What the user says in this step, if anything. A child's task comes from its parent.
pub(crate) fn prompt(agent: &Agent, incoming: &[UserMessage]) -> Option<String> {
    let said: Vec<_> = incoming.iter().filter(|it| it.is_human()).map(UserMessage::text).collect();
    (agent.parent().is_none() && !said.is_empty()).then(|| said.join("\n"))
}

pub(crate) fn permission_mode(policy: &Policy) -> &'static str {
    use kernel::world::Mode;
    match policy.mode {
        Mode::ReadOnly => "plan",
        Mode::WorkspaceWrite => "default",
        Mode::DangerFullAccess => "bypassPermissions",
    }
}

/// Arguments that Claude Code's tools have under another name: tool, ours, theirs.
const RENAMED: [(&str, &str, &str); 3] =
    [("bash", "timeoutMs", "timeout"), ("grep", "include", "glob"), ("skill", "name", "skill")];

/// The tool that one counts as. What a terminal runs is a command, or it would get past a guard.
pub(crate) fn counts_as(tool: &str) -> &str {
    if matches!(tool, "terminal_open" | "terminal_send") { "bash" } else { tool }
}

/// A call as Claude Code would describe it.
pub(crate) fn call(cx: &ToolContext) -> Value {
    let ours = counts_as(&cx.call.name);
    let theirs = hook_name(ours);
    let mut input = cx.call.arguments.clone();
    let mut details = json!({"tool_name": theirs, "tool_use_id": cx.call.id});
    // To any other tool, `path` may mean something else.
    if let Some(fields) = input.as_object_mut().filter(|_| theirs != ours) {
        for key in ["file_path", "path", "workdir"] {
            if let Some(Value::String(path)) = fields.get_mut(key) {
                *path = absolute(&cx.agent, &*path).to_string_lossy().into_owned();
            }
        }
        for (_, key, renamed) in RENAMED.into_iter().filter(|(tool, ..)| *tool == ours) {
            if let Some(value) = fields.shift_remove(key) {
                fields.insert(renamed.into(), value);
            }
        }
        let (command, workdir) = match &cx.call.effect {
            Effect::Shell { command, workdir } => (command.as_str(), workdir.as_ref()),
            _ => (":", None),
        };
        if ours != cx.call.name {
            fields.insert("command".into(), command.into());
        }
        if let Some(workdir) = workdir {
            details["cwd"] = absolute(&cx.agent, workdir).to_string_lossy().into();
        }
    }
    details["tool_input"] = input;
    details
}

/// Without `..`, since hooks compare paths as text.
fn absolute(agent: &Agent, path: impl AsRef<Path>) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in agent.resolve(path.as_ref()).components() {
        match part {
            // After a link, `..` does not lead back to where the link is.
            Component::ParentDir => {
                plain = plain.canonicalize().unwrap_or(plain);
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain
}

/// A command that exits with an error has failed, though its call has not.
pub(crate) fn has_failed(output: &Output) -> bool {
    output.error.is_some()
        || output.value::<ShellResult>().is_some_and(|it| it.exit_code != Some(0))
}

/// [`call`], with its result.
pub(crate) fn finished_call(event: Event, cx: &ToolContext, output: &Output) -> Value {
    let call = call(cx);
    if event == Event::PostToolUseFailure {
        return with(call, json!({"error": text_of(&output.content), "is_interrupt": false}));
    }
    let response = match (output.value::<ShellResult>(), cx.call.name.as_str()) {
        (Some(shell), _) => json!({
            "stdout": shell.stdout.text,
            "stderr": shell.stderr.text,
            "interrupted": shell.timed_out || shell.aborted,
            "exit_code": shell.exit_code,
        }),
        (None, "write" | "edit") => {
            json!({"filePath": call["tool_input"]["file_path"], "success": output.error.is_none()})
        }
        (None, _) => text_of(&output.content).into(),
    };
    with(call, json!({"tool_response": response}))
}
