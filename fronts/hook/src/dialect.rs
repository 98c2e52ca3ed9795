//! Saying a decision in a host's own terms.

use kernel::Fault;
use serde_json::{Map, Value, json};

use crate::event::HookEvent;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    ClaudeCode,
    Codex,
    Dsh,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// The host's own rules decide. We never answer `allow`, which would bypass them.
    #[default]
    Pass,
    Ask(String),
    Block(String),
}

impl Ruling {
    pub(crate) fn unless(concerns: &[Fault]) -> Self {
        let reasons: Vec<_> = concerns.iter().map(reason).collect();
        if reasons.is_empty() { Self::Pass } else { Self::Ask(reasons.join("\n")) }
    }
}

pub(crate) fn reason(fault: &Fault) -> String {
    fault.report().replacen("Error: ", "", 1)
}

#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub(crate) ruling: Ruling,
    pub(crate) for_model: Vec<String>,
    pub(crate) for_person: Vec<String>,
}

impl HookEvent {
    /// Codex takes `ask` for a failed hook and runs the command. A host that has been told not to
    /// prompt has nobody to ask.
    pub(crate) fn can_ask(&self, host: Option<Host>) -> bool {
        let is_codex = host == Some(Host::Codex) || self.turn_id.is_some();
        !is_codex
            && !matches!(self.permission_mode.as_deref(), Some("bypassPermissions" | "dontAsk"))
    }
}

impl Answer {
    /// For stdout. It is empty if there is nothing to say.
    pub(crate) fn render(self, event: &str) -> String {
        let mut answer = Map::new();
        let mut specific = Map::new();
        let mut decide = |decision: &str, reason: String| {
            specific.extend([
                ("permissionDecision".into(), json!(decision)),
                ("permissionDecisionReason".into(), json!(reason)),
            ]);
        };
        match self.ruling {
            Ruling::Pass => {}
            Ruling::Ask(reason) => decide("ask", reason),
            Ruling::Block(reason) if event == "PreToolUse" => decide("deny", reason),
            Ruling::Block(reason) => answer
                .extend([("decision".into(), json!("block")), ("reason".into(), json!(reason))]),
        }
        if !self.for_model.is_empty() {
            specific.insert("additionalContext".into(), json!(self.for_model.join("\n\n")));
        }
        if !specific.is_empty() {
            specific.shift_insert(0, "hookEventName".into(), json!(event));
            answer.insert("hookSpecificOutput".into(), specific.into());
        }
        if !self.for_person.is_empty() {
            answer.insert(
                "systemMessage".into(),
                json!(format!("jackline: {}", self.for_person.join("\n"))),
            );
        }
        if answer.is_empty() { String::new() } else { Value::from(answer).to_string() }
    }
}
