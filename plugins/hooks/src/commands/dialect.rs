//! Where Claude Code and Codex differ in their files, and in what they tell a hook.

use std::env;
use std::path::PathBuf;

use kernel::message::text_of;
use kernel::{Output, ToolContext};
use serde_json::{Value, json};
use services::Launch;

use crate::event::{self, Event, with};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    ClaudeCode,
    Codex,
}

pub(super) const PATCH_TOOL: &str = "apply_patch";

impl Dialect {
    pub const ALL: [Self; 2] = [Self::ClaudeCode, Self::Codex];

    pub const fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
        }
    }

    pub const fn plugin(self) -> &'static str {
        match self {
            Self::ClaudeCode => "hooks-claude-code",
            Self::Codex => "hooks-codex",
        }
    }

    pub fn user_files(self, launch: &Launch) -> Vec<PathBuf> {
        let (variable, folder, names) = match self {
            Self::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude", &["settings.json"][..]),
            Self::Codex => ("CODEX_HOME", ".codex", &["hooks.json", "config.toml"][..]),
        };
        let moved = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = moved.or_else(|| Some(launch.user_home.as_ref()?.join(folder)));
        folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
    }

    /// Relative to the project's root.
    pub fn project_files(self) -> [&'static str; 2] {
        match self {
            Self::ClaudeCode => [".claude/settings.json", ".claude/settings.local.json"],
            Self::Codex => [".codex/hooks.json", ".codex/config.toml"],
        }
    }

    pub fn has(self, event: Event) -> bool {
        self == Self::ClaudeCode || event != Event::PostToolUseFailure
    }

    pub fn call(self, cx: &ToolContext) -> Value {
        let call = event::call(cx);
        match patch(&cx.call.name, &call["tool_input"]).filter(|_| self == Self::Codex) {
            Some(patch) => {
                with(call, json!({"tool_name": PATCH_TOOL, "tool_input": {"command": patch}}))
            }
            None => call,
        }
    }

    /// Codex reports a command however it exits, and says nothing of a call that could not run.
    pub fn event_after(self, output: &Output) -> Event {
        let has_failed = match self {
            Self::ClaudeCode => event::has_failed(output),
            Self::Codex => output.error.is_some(),
        };
        if has_failed { Event::PostToolUseFailure } else { Event::PostToolUse }
    }

    pub fn finished_call(self, event: Event, cx: &ToolContext, output: &Output) -> Value {
        match self {
            Self::ClaudeCode => event::finished_call(event, cx, output),
            Self::Codex => with(self.call(cx), json!({"tool_response": text_of(&output.content)})),
        }
    }
}

/// A write or an edit in the format of Codex's `apply_patch`.
fn patch(tool: &str, input: &Value) -> Option<String> {
    let marked = |mark: char, key: &str| {
        Some(input[key].as_str()?.lines().map(|line| format!("{mark}{line}\n")).collect::<String>())
    };
    let path = input["file_path"].as_str()?;
    let body = match tool {
        "write" => format!("*** Add File: {path}\n{}", marked('+', "content")?),
        "edit" => {
            let (old, new) = (marked('-', "old_string")?, marked('+', "new_string")?);
            format!("*** Update File: {path}\n@@\n{old}{new}")
        }
        _ => return None,
    };
    Some(format!("*** Begin Patch\n{body}*** End Patch\n"))
}
