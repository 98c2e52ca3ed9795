//! `--json`: dsh's lines, with children's lines wrapped and the verdict on the last one.

use std::collections::HashMap;

use kernel::message::Block;
use kernel::model::Usage;
use kernel::{Agent, Event};
use serde::Serialize;
use serde_json::{Value, json};
use services::{Outcome, Receipt};

const MAX_RESULT_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub(crate) struct Encoder {
    /// Of each agent's current step.
    usage: HashMap<String, Usage>,
}

impl Encoder {
    pub(crate) fn lines(&mut self, agent: &Agent, event: &Event) -> Vec<Value> {
        let line = match event {
            Event::TurnStart(start) => {
                json!({"type": "status", "phase": "turn_start", "turn": start.turn})
            }
            Event::TurnEnd(end) => {
                json!({"type": "status", "phase": "turn_end", "turn": end.turn, "reason": end.reason})
            }
            Event::StepStart(at) => {
                json!({"type": "status", "phase": "step_start", "turn": at.turn, "step": at.step})
            }
            Event::StepEnd(at) => {
                let usage = self.usage.remove(agent.id()).as_ref().map(usage);
                json!({"type": "status", "phase": "step_end", "turn": at.turn, "step": at.step, "usage": usage})
            }
            Event::Assistant(said) => {
                self.usage.extend(said.usage.map(|usage| (agent.id().to_owned(), usage)));
                return said
                    .message
                    .blocks
                    .iter()
                    .filter_map(block)
                    .map(|line| attribute(agent, line))
                    .collect();
            }
            Event::ToolCall(call) => {
                let input =
                    serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!(call.arguments));
                let mut line = json!({"type": "tool_call", "callId": call.call_id, "tool": call.name, "input": input});
                if let Some(parent) = &call.parent {
                    line["parentCallId"] = json!(parent);
                }
                line
            }
            Event::ToolResult(result) => {
                let text = result.text();
                let head = &text[..text.floor_char_boundary(MAX_RESULT_BYTES)];
                let status = if result.error.is_some() { "error" } else { "completed" };
                let mut line = json!({"type": "tool_result", "callId": result.call_id, "status": status, "result": head});
                if head.len() < text.len() {
                    line["truncated"] = json!(true);
                }
                line
            }
            _ => return Vec::new(),
        };
        vec![attribute(agent, line)]
    }
}

pub(crate) fn opening(agent: &Agent) -> Value {
    attribute(
        agent,
        json!({"type": "session", "sessionId": agent.id(), "cwd": agent.cwd().to_string_lossy()}),
    )
}

pub(crate) fn receipt(receipt: &Receipt) -> Value {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "receipt")]
    struct Line<'a> {
        #[serde(flatten)]
        receipt: &'a Receipt,
    }
    json!(Line { receipt })
}

pub(crate) fn closing(text: &str, outcome: &Outcome, total: &Usage) -> Value {
    json!({
        "type": "final",
        "text": text,
        "verdict": outcome.judged().map(|receipt| receipt.verdict),
        "exitCode": outcome.exit_code(),
        "usage": usage(total),
    })
}

fn block(block: &Block) -> Option<Value> {
    let (kind, text) = match block {
        Block::Text { text, .. } => ("text", text),
        Block::Reasoning { text, .. } => ("thinking", text),
        Block::Call(_) => return None,
    };
    (!text.is_empty()).then(|| json!({"type": kind, "text": text}))
}

fn usage(usage: &Usage) -> Value {
    let mut fields = json!(usage);
    fields["totalTokens"] = json!(usage.prompt_tokens() + usage.output_tokens);
    fields
}

/// A child's line is wrapped, so that a reader written for dsh cannot take it for the root's.
fn attribute(agent: &Agent, line: Value) -> Value {
    match agent.parent() {
        Some(parent) => {
            json!({"type": "child", "sessionId": agent.id(), "parentSessionId": parent.id(), "event": line})
        }
        None => line,
    }
}
