//! What a round's agent is told, and what it hands on.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Brief, Report};

use super::Loop;

/// Of a report's summary, blocker, evidence and next steps: 16 KiB in all.
const MAX_PART_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Continue,
    Complete,
    Blocked,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RoundReport {
    pub(super) status: Status,
    summary: String,
    #[serde(default)]
    evidence: Vec<String>,
    #[serde(default)]
    next_steps: Vec<String>,
    #[serde(default)]
    blocker: Option<String>,
}

pub(super) fn brief(state: &Loop, failure: Option<&str>) -> Brief {
    let Loop { objective, rounds, last_round, report, note, .. } = state;
    let round = rounds + 1;
    let mut prompt = format!(
        "Objective:\n{objective}\n\n\
         This is round {round} of at most {last_round}. Each round has a fresh agent, and only the files \
         and a short report carry over. Look at the files, do the most useful next piece of work, check \
         it, and report. Say `complete` only if the whole objective is met: the harness then runs the \
         checks. Say `blocked` only if no agent could go on without the user."
    );
    if let Some(report) = report {
        prompt += &format!("\n\nThe last round's agent reported:\n{report}");
    }
    if let Some(note) = note {
        prompt += &format!("\n\nIt said that the work was complete. {note}");
    }
    if let Some(failure) = failure {
        prompt += &format!("\n\nAn earlier agent failed in this round, perhaps halfway: {failure}");
    }
    let lines = json!({"type": "array", "items": {"type": "string"}});
    let schema = json!({
        "type": "object",
        "properties": {
            "status": {"type": "string", "enum": ["continue", "complete", "blocked"]},
            "summary": {"type": "string"},
            "evidence": lines,
            "nextSteps": lines,
            "blocker": {"description": "Text, if blocked."},
        },
        "required": ["status", "summary"],
    });
    Brief {
        label: format!("Ralph round {round}"),
        prompt,
        schema: Some(schema),
        ..Brief::default()
    }
}

impl RoundReport {
    /// Cut to size; or why there is none.
    pub(super) fn read(report: Report) -> Result<Self, String> {
        if let Some(trouble) = report.trouble {
            return Err(trouble);
        }
        let mut report: Self = serde_json::from_value(report.value.unwrap_or_default())
            .map_err(|error| format!("its report is not valid: {error}."))?;
        for text in std::iter::once(&mut report.summary).chain(&mut report.blocker) {
            text.truncate(text.floor_char_boundary(MAX_PART_BYTES));
        }
        for lines in [&mut report.evidence, &mut report.next_steps] {
            let mut room = MAX_PART_BYTES;
            lines.retain_mut(|line| {
                line.truncate(line.floor_char_boundary(room));
                room = room.saturating_sub(line.len() + "\n- ".len());
                !line.is_empty()
            });
        }
        Ok(report)
    }

    /// What it claims to have done and seen.
    pub(super) fn account(&self) -> String {
        format!("{}\n{}", self.summary, self.evidence.join("\n"))
    }
}

impl fmt::Display for RoundReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        for (title, lines) in [("Evidence", &self.evidence), ("Next steps", &self.next_steps)] {
            if !lines.is_empty() {
                write!(f, "\n{title}:\n- {}", lines.join("\n- "))?;
            }
        }
        let blocker = self.blocker.as_ref().filter(|blocker| !blocker.is_empty());
        blocker.map_or(Ok(()), |blocker| write!(f, "\nBlocker: {blocker}"))
    }
}
