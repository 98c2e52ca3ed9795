//! What a host says on stdin, and what its tool calls would do.

use std::path::{Path, PathBuf};

use kernel::{Effect, Fault, Output, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use services::{ShellResult, Stream};

use crate::CODE;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct HookEvent {
    pub(crate) hook_event_name: String,
    pub(crate) session_id: Option<String>,
    pub(crate) cwd: Option<PathBuf>,
    /// Only Codex sends it.
    pub(crate) turn_id: Option<Value>,
    pub(crate) permission_mode: Option<String>,
    /// Set inside one of the host's subagents.
    pub(crate) agent_id: Option<String>,
    pub(crate) agent_type: Option<String>,
    pub(crate) source: Option<String>,
    pub(crate) prompt: Option<String>,
    pub(crate) last_assistant_message: Option<String>,
    pub(crate) tool_name: String,
    pub(crate) tool_input: Value,
    pub(crate) tool_use_id: Option<Value>,
    tool_response: Value,
    error: Option<Value>,
}

impl HookEvent {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let problem = match serde_json::from_str::<Self>(&encoding_rs::UTF_8.decode(bytes).0) {
            Ok(event) if !event.hook_event_name.is_empty() => return Ok(event),
            Ok(_) => "it has no `hook_event_name`".to_owned(),
            Err(error) => error.to_string(),
        };
        // Hosts run the call after any other exit code than that of wrong usage.
        let is_before_call = bytes.windows(12).any(|word| word == b"\"PreToolUse\"");
        Err(Fault::new(
            if is_before_call { "USAGE" } else { CODE },
            format!("stdin is not a hook event: {problem}"),
        )
        .hint("A host runs this command. `jackline hook install HOST` sets that up."))
    }

    /// What ties a call's two events together.
    pub(crate) fn call_key(&self) -> String {
        let by_content = || format!("{} {}", self.tool_name, self.tool_input);
        self.tool_use_id.as_ref().map_or_else(by_content, Value::to_string)
    }

    pub(crate) fn tool(&self) -> &str {
        match self.tool_name.as_str() {
            "shell" | "local_shell" | "exec_command" | "shell_command" => "bash",
            "apply_patch" | "NotebookEdit" | "str_replace_editor" => "edit",
            name => services::own_name(name),
        }
    }

    /// One for each file of a patch, else just one.
    pub(crate) fn effects(&self) -> Vec<Effect> {
        let text = |names: &[&str]| names.iter().find_map(|name| self.tool_input[name].as_str());
        let cwd = self.cwd.as_deref().unwrap_or(Path::new(""));
        let write = |path: &str| Effect::Write { path: cwd.join(path.trim()) };
        // Tools that we do not know, such as monitors, run a `command` in a shell too.
        let is_other_shell = self.tool() == self.tool_name
            && !matches!(self.tool(), "edit" | "write")
            && text(&["command"]).is_some();
        let effects = match self.tool() {
            tool if tool == "bash" || is_other_shell => {
                let words = self.tool_input["command"]
                    .as_array()
                    .map(|words| words.iter().filter_map(Value::as_str));
                let command = text(&["command", "cmd"])
                    .map(String::from)
                    .or_else(|| shlex::try_join(words?).ok());
                let workdir = Some(cwd.join(text(&["workdir"]).unwrap_or_default()));
                Vec::from_iter(command.map(|command| Effect::Shell { command, workdir }))
            }
            "edit" | "write" if self.tool_name == "apply_patch" => {
                let patch = text(&["command", "input", "patch"])
                    .or(self.tool_input.as_str())
                    .unwrap_or_default();
                let headers =
                    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
                patch
                    .lines()
                    .filter_map(|line| headers.iter().find_map(|header| line.strip_prefix(header)))
                    .map(write)
                    .collect()
            }
            "edit" | "write" if self.tool_input["command"] != "view" => {
                Vec::from_iter(text(&["file_path", "notebook_path", "path"]).map(write))
            }
            "edit" | "read" | "read_image" | "grep" | "glob" | "web_fetch" | "web_search" => {
                vec![Effect::Read]
            }
            // A subagent's own calls are reported one by one.
            "subagent" | "skill" | "todo_write" | "update_plan" | "AskUserQuestion"
            | "ExitPlanMode" => vec![Effect::Session],
            _ => Vec::new(),
        };
        if effects.is_empty() { vec![Effect::Unknown] } else { effects }
    }

    /// What our own tool would have been given, for one of [`Self::effects`].
    pub(crate) fn arguments(&self, effect: &Effect) -> Value {
        match effect {
            Effect::Write { path } if self.tool_name == "apply_patch" => {
                json!({"file_path": path.to_string_lossy()})
            }
            _ if self.tool_input.is_object() => self.tool_input.clone(),
            _ => json!({}),
        }
    }

    /// The result as our own tool would have given it, as far as the host tells.
    pub(crate) fn output(&self) -> Output {
        let as_text =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let stream = |text: &str| Stream { text: text.into(), ..Stream::default() };
        let is_shell = self.tool() == "bash";
        if let Some(error) = self.error.as_ref().map(as_text) {
            let exit_code = error
                .strip_prefix("Exit code ")
                .and_then(|rest| rest.lines().next()?.trim().parse().ok());
            if !is_shell || exit_code.is_none() {
                return Fault::new("HOST", error).into();
            }
            return Output::text(&error).with_value(ShellResult {
                exit_code,
                stdout: stream(&error),
                ..ShellResult::default()
            });
        }
        // Only Claude Code answers in this shape, and it reports a failed command as an error.
        let response = &self.tool_response;
        let has_ended = response["interrupted"] == false && response["backgroundTaskId"].is_null();
        match (response["stdout"].as_str(), response["stderr"].as_str()) {
            (Some(stdout), Some(stderr)) if is_shell && has_ended => {
                let result = ShellResult {
                    exit_code: Some(0),
                    stdout: stream(stdout),
                    stderr: stream(stderr),
                    ..ShellResult::default()
                };
                Output::text(format!("{stdout}{stderr}")).with_value(result)
            }
            _ => Output::text(as_text(response)),
        }
    }
}
