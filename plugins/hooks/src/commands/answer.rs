//! What a hook's exit code and output mean, and what several hooks say together.

use serde_json::Value;

use super::dialect::Dialect;
use crate::event::Event;
use crate::runner::{Failure, Finished, Reading};

/// Ordered from the most lenient to the strictest.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stance {
    #[default]
    Pass,
    Allow,
    Ask,
    Block,
}

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub stance: Stance,
    /// The reasons for that stance.
    pub reasons: Vec<String>,
    /// For the model.
    pub context: Vec<String>,
    /// For the person.
    pub messages: Vec<String>,
    /// `continue: false`, with its reason, which may be empty.
    pub halt: Option<String>,
    pub updated_input: Option<Value>,
    pub updated_output: Option<String>,
}

impl Answer {
    pub fn read(dialect: Dialect, event: Event, finished: &Finished) -> Result<Self, Failure> {
        let Finished { code, stdout, stderr } = finished;
        let is_json = stdout.starts_with('{') && (*code == 0 || dialect == Dialect::ClaudeCode);
        let json = is_json.then(|| serde_json::from_str::<Value>(stdout).ok()).flatten();
        let takes_text = matches!(event, Event::SessionStart | Event::UserPromptSubmit)
            || dialect == Dialect::Codex && event == Event::SubagentStart;
        let mut answer = match (json, code) {
            (Some(json), _) => Self::from_json(&json),
            (None, 0) if is_json => return Err(Failure::Unreadable),
            (None, 0) if takes_text && !stdout.is_empty() => {
                Self { context: vec![stdout.clone()], ..Self::default() }
            }
            (None, 0 | 2) => Self::default(),
            (None, _) => return Err(finished.failure()),
        };
        if *code == 2 && (answer.stance != Stance::Block || answer.reasons.is_empty()) {
            answer.stance = Stance::Block;
            answer.reasons = Vec::from_iter((!stderr.is_empty()).then(|| stderr.clone()));
        }
        Ok(answer)
    }

    fn from_json(json: &Value) -> Self {
        let specific = &json["hookSpecificOutput"];
        let request = &specific["decision"];
        let mut answer = Self {
            context: Vec::from_iter(text(&specific["additionalContext"])),
            messages: Vec::from_iter(text(&json["systemMessage"])),
            halt: (json["continue"] == false || request["interrupt"] == true).then(|| {
                text(&json["stopReason"]).or(text(&request["message"])).unwrap_or_default()
            }),
            updated_input: [specific, request]
                .into_iter()
                .find_map(|it| Some(it["updatedInput"].clone()).filter(Value::is_object)),
            updated_output: output(&specific["updatedToolOutput"])
                .or_else(|| output(&specific["updatedMCPToolOutput"])),
            ..Self::default()
        };
        for (decision, reason) in [
            (&json["decision"], &json["reason"]),
            (&specific["permissionDecision"], &specific["permissionDecisionReason"]),
            (&request["behavior"], &request["message"]),
        ] {
            let stance = match decision.as_str() {
                None => continue,
                Some("allow" | "approve") => Stance::Allow,
                Some("deny" | "block") => Stance::Block,
                // `ask`, `defer`, and any word that is new.
                Some(_) => Stance::Ask,
            };
            answer.take_stance(stance, Vec::from_iter(text(reason)));
        }
        answer
    }

    pub fn join(&mut self, other: Self) {
        self.take_stance(other.stance, other.reasons);
        self.context.extend(other.context);
        self.messages.extend(other.messages);
        self.halt = self.halt.take().or(other.halt);
        self.updated_input = other.updated_input.or(self.updated_input.take());
        self.updated_output = other.updated_output.or(self.updated_output.take());
    }

    fn take_stance(&mut self, stance: Stance, mut reasons: Vec<String>) {
        if stance > self.stance {
            (self.stance, self.reasons) = (stance, reasons);
        } else if stance == self.stance {
            reasons.retain(|reason| !self.reasons.contains(reason));
            self.reasons.extend(reasons);
        }
    }

    pub fn reason(&self) -> String {
        if self.reasons.is_empty() { "It gave no reason.".into() } else { self.reasons.join("\n") }
    }
}

impl Reading for Answer {
    fn decision(&self) -> &'static str {
        match self.stance {
            _ if self.halt.is_some() => "stop",
            Stance::Pass => "pass",
            Stance::Allow => "allow",
            Stance::Ask => "ask",
            Stance::Block => "block",
        }
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

/// A replacement for a result, in the shape of a `tool_response`.
fn output(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        _ if value["stdout"].is_string() => {
            let streams: Vec<_> =
                ["stdout", "stderr"].iter().filter_map(|it| text(&value[it])).collect();
            Some(streams.join("\n"))
        }
        _ => Some(value.to_string()),
    }
}
