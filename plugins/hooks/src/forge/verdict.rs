//! Reading Forge's answer. Only its JSON blocks, because a crash exits with 2 as well.

use serde_json::Value;

use super::roster::without_receipts;
use crate::runner::{Failure, Finished, Reading};

const MAX_TEXT_CHARS: usize = 10_000;

#[derive(Default)]
pub(super) struct Verdict {
    /// With the reason.
    pub block: Option<String>,
    pub context: Vec<String>,
}

impl Verdict {
    pub fn read(finished: &Finished) -> Result<Self, Failure> {
        if finished.code == 0 && finished.stdout.is_empty() {
            return Ok(Self::default());
        }
        let json = serde_json::from_str(&finished.stdout).unwrap_or(Value::Null);
        let text = |value: &Value| {
            let text = value.as_str().filter(|text| !text.is_empty())?;
            Some(text.chars().take(MAX_TEXT_CHARS).collect::<String>())
        };
        let context = text(&json["hookSpecificOutput"]["additionalContext"]);
        if json["decision"] == "block" {
            let reason =
                text(&json["reason"]).or(context).unwrap_or_else(|| "no reason given".into());
            Ok(Self { block: Some(reason), context: Vec::new() })
        } else if finished.code != 0 {
            Err(finished.failure())
        } else if json.is_object() {
            let context = Vec::from_iter(context.as_deref().and_then(without_receipts));
            Ok(Self { block: None, context })
        } else {
            Err(Failure::Unreadable)
        }
    }
}

impl Reading for Verdict {
    fn decision(&self) -> &'static str {
        if self.block.is_some() { "block" } else { "pass" }
    }
}
