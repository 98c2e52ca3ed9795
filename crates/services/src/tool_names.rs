//! Our tools' names beside those in Claude Code's and Codex's hook protocol.

/// Where several match, the first is the translation.
const NAMES: &[(&str, &str)] = &[
    ("bash", "Bash"),
    ("edit", "Edit"),
    ("edit", "MultiEdit"),
    ("glob", "Glob"),
    ("grep", "Grep"),
    ("read", "Read"),
    ("read_image", "Read"),
    ("skill", "Skill"),
    ("subagent", "Agent"),
    ("subagent", "Task"),
    ("todo_write", "TodoWrite"),
    ("web_fetch", "WebFetch"),
    ("web_search", "WebSearch"),
    ("write", "Write"),
];

/// What hooks call one of our tools. Any other keeps its name.
pub fn hook_name(ours: &str) -> &str {
    NAMES.iter().find(|(name, _)| *name == ours).map_or(ours, |(_, theirs)| theirs)
}

/// What we call a tool that a hook event names. Any other keeps its name.
pub fn own_name(theirs: &str) -> &str {
    NAMES.iter().find(|(_, name)| *name == theirs).map_or(theirs, |(ours, _)| ours)
}
