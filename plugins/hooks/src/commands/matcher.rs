//! Which occurrences of an event a hook is for: its group's `matcher`, and its own `if`.

use fancy_regex::Regex;
use serde_json::Value;
use services::{hook_name, own_name};

use super::dialect::{Dialect, PATCH_TOOL};
use crate::event::counts_as;

#[derive(Clone)]
pub(super) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

/// What matchers are tried on.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    /// The event has no use for a matcher.
    None,
    Word(&'a str),
    /// By our name for it.
    Tool(&'a str),
}

impl Matcher {
    pub fn new(dialect: Dialect, text: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        if text.is_empty() || text == "*" {
            Ok(Self::All)
        } else if dialect == Dialect::ClaudeCode && text.chars().all(is_plain) {
            Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().into()).collect()))
        } else {
            Regex::new(text).map(Self::Pattern).map_err(|error| error.to_string())
        }
    }

    pub fn matches(&self, dialect: Dialect, subject: Subject<'_>) -> bool {
        self.names(dialect, subject)
            || matches!(subject, Subject::Tool(ours)
                if counts_as(ours) != ours && self.names(dialect, Subject::Tool(counts_as(ours))))
    }

    fn names(&self, dialect: Dialect, subject: Subject<'_>) -> bool {
        match (self, subject) {
            (Self::All, _) | (_, Subject::None) => true,
            (Self::Names(names), Subject::Word(word)) => names.iter().any(|name| name == word),
            (Self::Names(names), Subject::Tool(ours)) => names.iter().any(|it| means(it, ours)),
            (Self::Pattern(pattern), Subject::Word(word)) => finds(pattern, word),
            (Self::Pattern(pattern), Subject::Tool(ours)) => {
                let is_patch = dialect == Dialect::Codex && matches!(ours, "edit" | "write");
                let names: &[&str] =
                    if is_patch { &[PATCH_TOOL, "Edit", "Write"] } else { &[hook_name(ours)] };
                // Otherwise `^(?!Read)` would match `read`, and `write` would match `todo_write`.
                let by_our_name = || {
                    !pattern.as_str().contains("(?!")
                        && pattern.find(ours).is_ok_and(|it| it.is_some_and(|it| it.start() == 0))
                };
                names.iter().any(|name| finds(pattern, name)) || by_our_name()
            }
        }
    }
}

fn means(name: &str, ours: &str) -> bool {
    name == hook_name(ours) || own_name(name) == ours
}

/// A pattern that gives up counts as a match: the hook may be a guard.
fn finds(pattern: &Regex, text: &str) -> bool {
    pattern.is_match(text).unwrap_or(true)
}

/// A permission rule such as `Bash(git push *)` or `Edit(*.ts)`. In doubt, it holds.
#[derive(Clone)]
pub(super) struct Condition {
    tool: String,
    argument: Option<(&'static str, Regex)>,
}

impl Condition {
    pub fn new(rule: &str) -> Self {
        let parts = rule.trim().strip_suffix(')').and_then(|rule| rule.split_once('('));
        let (tool, wanted) = parts.unwrap_or((rule.trim(), "*"));
        let wildcards = |text: &str| {
            let literals = text.split('*').map(|literal| fancy_regex::escape(literal).into_owned());
            literals.collect::<Vec<_>>().join(".*")
        };
        let argument = match own_name(tool) {
            "bash" => {
                let (words, end) = match wanted.strip_suffix(":*").or(wanted.strip_suffix(" *")) {
                    Some(prefix) => (prefix, r"($|[\s;&|)`])"),
                    None => (wanted, r"\s*($|[\n;&|)`<>])"),
                };
                let words = wildcards(words).replace(' ', r"\s+");
                Some(("command", format!(r"(?s)(^|[\s;&|(`]){words}{end}")))
            }
            "edit" | "write" | "read" => {
                let path = wanted.replace("**/", "*");
                let path = ["~/", "./", "//", "/"]
                    .iter()
                    .find_map(|it| path.strip_prefix(it))
                    .unwrap_or(&path);
                Some(("file_path", format!("(?s)/{}($|/)", wildcards(path))))
            }
            _ => None,
        };
        let argument = argument.and_then(|(key, pattern)| Some((key, Regex::new(&pattern).ok()?)));
        Self { tool: tool.into(), argument }
    }

    pub fn holds(&self, subject: Subject<'_>, tool_input: &Value) -> bool {
        let Subject::Tool(ours) = subject else { return false };
        // A line for a program in a terminal comes quoted, as in `bash -c 'git push'`.
        let is_typed = counts_as(ours) != ours;
        let has = |pattern, text: &str| {
            finds(pattern, text) || is_typed && finds(pattern, &text.replace(['\'', '"'], " "))
        };
        // A rule about `Edit` covers every tool that changes a file.
        (means(&self.tool, ours)
            || means(&self.tool, counts_as(ours))
            || self.tool == "Edit" && ours == "write")
            && self.argument.as_ref().is_none_or(|(key, pattern)| {
                tool_input[key].as_str().is_none_or(|text| has(pattern, text))
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Dialect::{ClaudeCode, Codex};
    use super::*;

    #[test]
    fn a_matcher_may_use_either_name_of_a_tool() {
        let tools = ["bash", "edit", "write", "read", "read_image", "todo_write", "mcp__db__query"];
        for (dialect, text, wanted) in [
            (ClaudeCode, "Bash", "bash"),
            (ClaudeCode, "bash", "bash"),
            (ClaudeCode, "Write, MultiEdit", "edit write"),
            (ClaudeCode, "Read", "read read_image"),
            (ClaudeCode, "mcp__db", ""),
            (ClaudeCode, "mcp__.*", "mcp__db__query"),
            (ClaudeCode, "^(edit|write)$", "edit write"),
            (ClaudeCode, "^(?!Read|Todo|mcp)", "bash edit write"),
            (Codex, "apply_patch", "edit write"),
            (Codex, "^Edit$", "edit write"),
            (Codex, "write", "write"),
            (Codex, "Bas", "bash"),
        ] {
            let matcher = Matcher::new(dialect, text).unwrap();
            let found = tools.into_iter().filter(|it| matcher.matches(dialect, Subject::Tool(it)));
            assert_eq!(found.collect::<Vec<_>>().join(" "), wanted, "{text}");
        }
    }

    #[test]
    fn a_condition_looks_at_each_command_and_at_the_end_of_a_path() {
        for (rule, tool, text, holds) in [
            ("Bash(git push *)", "bash", "git push", true),
            ("Bash(git push:*)", "bash", "make && A=1 git  push -f", true),
            ("Bash(git push *)", "bash", "git pushd; legit push", false),
            ("Bash(npm test)", "bash", "npm test | tail", true),
            ("Bash(npm test)", "bash", "npm test unit", false),
            ("Bash", "bash", "ls", true),
            ("Bash", "read", "ls", false),
            ("Bash(git push *)", "terminal_send", "bash -c 'git push'", true),
            ("Bash(git push *)", "terminal_send", "git status", false),
            ("Edit(*.ts)", "write", "/w/src/a.ts", true),
            ("Edit(./src/**/*.ts)", "edit", "/w/src/a.ts", true),
            ("Read(.env)", "read", "/w/.env", true),
            ("Edit(*.ts)", "edit", "/w/a.tsx", false),
        ] {
            let input = json!({"command": text, "file_path": text});
            assert_eq!(
                Condition::new(rule).holds(Subject::Tool(tool), &input),
                holds,
                "{rule} {text}"
            );
        }
    }
}
