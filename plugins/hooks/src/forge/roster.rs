//! Which of Forge's hooks run at which event, and which of their notes say nothing.

use services::hook_name;

use crate::event::Event::{self, *};

/// Hooks that run in turn, until one blocks.
pub(super) struct Group {
    pub event: Event,
    /// `forge hook batch` finds the group by exactly this text.
    pub matcher: &'static str,
    pub hooks: &'static str,
}

const fn group(event: Event, matcher: &'static str, hooks: &'static str) -> Group {
    Group { event, matcher, hooks }
}

pub(super) const ROSTER: [Group; 11] = [
    group(
        SessionStart,
        "",
        "skill-scan mcp-scan init-suggest task-resume skill-trigger conventions-context",
    ),
    group(UserPromptSubmit, "", "resume-reinject skill-trigger"),
    group(
        PreToolUse,
        "Write|Edit",
        "freeze-guard task-guard assertion-check read-before-edit skill-trigger conventions-write",
    ),
    group(PreToolUse, "Bash", "bash-guard hazard-guard gate-cmd-form task-drift skill-trigger"),
    group(
        PostToolUse,
        "Write|Edit",
        "auto-compile workflow-test-guard skill-trigger test-nudge doc-lint",
    ),
    group(PostToolUse, "Bash", "file-sentinel tool-track skill-trigger"),
    group(PostToolUse, "Read|Skill|Agent|Grep|Glob", "tool-track"),
    group(PostToolUseFailure, "Bash", "failure-track"),
    group(Stop, "", "task-verify review-stop skill-trigger"),
    group(SubagentStop, "", "subagent-track"),
    group(PostCompact, "", "compact-resume conventions-context"),
];

/// The index of the group for an event, and for our name of its tool if it has one.
pub(super) fn find(event: Event, tool: Option<&str>) -> Option<usize> {
    let name = tool.map(hook_name).unwrap_or_default();
    // Forge only counts these, which is not worth a process each.
    let is_gated = !matches!(name, "Agent" | "Grep" | "Glob");
    let fits =
        |group: &Group| group.event == event && group.matcher.split('|').any(|it| it == name);
    ROSTER.iter().position(fits).filter(|_| is_gated)
}

/// How Forge's notes begin when they only report that all is well.
const RECEIPTS: [&str; 7] = [
    "[assertion-check] no weakening detected",
    "[auto-compile] no source touched",
    "[auto-compile] research-mode session",
    "[skill-scan] all skills SAFE",
    "[skill-scan] no ~/.claude/skills",
    "[mcp-scan] no .mcp.json",
    "[mcp-scan] 项目级 .mcp.json 无 config 层风险信号",
];

/// The paragraphs of `context` that are not known receipts.
pub(super) fn without_receipts(context: &str) -> Option<String> {
    let is_news =
        |note: &&str| !note.is_empty() && !RECEIPTS.iter().any(|receipt| note.starts_with(receipt));
    let notes: Vec<_> = context.trim().split("\n\n").filter(is_news).collect();
    (!notes.is_empty()).then(|| notes.join("\n\n"))
}
