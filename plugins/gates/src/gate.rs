//! What every gate does with a finding, according to its level.
//!
//! Advice is rare and never repeated: the session remembers what has been said.

use kernel::message::UserMessage;
use kernel::points::{Decision, Review};
use kernel::{Agent, Context, Fault, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::GateFinding;

/// After this much advice from one gate in one session, more would only be noise.
const MAX_ADVICE: usize = 20;

/// Ordered from most to least strict, so that an untrusted project can only move towards `Block`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Block,
    Advise,
    Off,
}

/// An active gate. `kernel.all::<Gate>()` lists them.
#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) name: &'static str,
    pub(crate) level: Level,
}

impl Gate {
    /// `None` if it is off: the plugin then registers nothing, and costs nothing.
    pub(crate) fn open(ctx: &Context, name: &'static str, level: Level) -> Option<Self> {
        let gate = (level != Level::Off).then_some(Self { name, level })?;
        ctx.register(gate.clone().into());
        Some(gate)
    }

    /// For a finding before a call. `topic` is what makes two pieces of advice the same.
    pub(crate) fn before(&self, agent: &Agent, topic: &str, finding: Fault) -> Result<Decision> {
        if self.level == Level::Block {
            self.record(agent, &finding.message, true)?;
            return Ok(Decision::Deny(finding));
        }
        self.advise(agent, topic, &as_advice(&finding)).map(|()| Decision::Allow)
    }

    /// For a finding in what a call has done. Blocking turns its result into an error.
    pub(crate) fn after(&self, agent: &Agent, topic: &str, finding: &Fault) -> Result<Review> {
        if self.level == Level::Block {
            self.record(agent, &finding.message, true)?;
            return Ok(Review::Block(format!("the call ran, but {}", as_advice(finding))));
        }
        self.advise(agent, topic, &as_advice(finding)).map(|()| Review::Accept)
    }

    /// Tells the model at its next step, unless it has been told of `topic` before.
    pub(crate) fn advise(&self, agent: &Agent, topic: &str, text: &str) -> Result<()> {
        let topic = blake3::hash(topic.as_bytes()).to_hex()[..8].to_owned();
        let mut said: Vec<String> = agent.recall(self.name, "said").unwrap_or_default();
        if said.len() >= MAX_ADVICE || said.contains(&topic) {
            return Ok(());
        }
        said.push(topic);
        agent.remember(self.name, "said", &said)?;
        self.record(agent, text, false)?;
        agent.inject(UserMessage::news(self.name, format!("[{}] {text}", self.name))).map(drop)
    }

    pub(crate) fn record(&self, agent: &Agent, message: &str, blocked: bool) -> Result<()> {
        agent.emit(&GateFinding { gate: self.name.into(), message: message.into(), blocked })
    }
}

fn as_advice(finding: &Fault) -> String {
    let message = finding.message.trim_end_matches('.');
    finding.hint.as_ref().map_or_else(|| format!("{message}."), |hint| format!("{message}. {hint}"))
}
