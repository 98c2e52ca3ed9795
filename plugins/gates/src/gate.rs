//! What every gate does with a finding, according to its level.
//!
//! Advice is rare and never repeated: the session remembers what has been said.

use std::fmt;

use kernel::message::UserMessage;
use kernel::points::{Decision, Review};
use kernel::{Agent, Context, Fault, PluginEvent, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::phrase::Phrase;

/// After this many remarks from one gate in one session, more would only be noise.
const MAX_REMARKS: usize = 20;

/// Ordered from most to least strict, so that an untrusted project can only move towards `Block`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Block,
    Advise,
    Off,
}

/// What a gate objects to.
pub(crate) struct Concern {
    code: &'static str,
    pub(crate) message: Phrase,
    /// Only the model reads it.
    pub(crate) hint: Option<String>,
}

impl Concern {
    pub(crate) fn new(code: &'static str, message: Phrase) -> Self {
        Self { code, message, hint: None }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    fn as_advice(&self) -> String {
        let sentence = format!("{}.", self.to_string().trim_end_matches('.'));
        self.hint.iter().fold(sentence, |sentence, hint| format!("{sentence} {hint}"))
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl From<Concern> for Fault {
    fn from(Concern { code, message, hint }: Concern) -> Self {
        Self { code: code.into(), message: message.to_string(), hint }
    }
}

/// Logged whenever a gate advises or blocks.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GateFinding {
    pub(crate) gate: String,
    /// In English.
    pub(crate) message: String,
    /// The same, for whichever language it is read in later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) phrase: Option<Phrase>,
    pub(crate) blocked: bool,
}

impl PluginEvent for GateFinding {
    const KIND: &str = "gate/finding";
}

/// The config of a gate whose only setting is its level, by that level's default.
macro_rules! level_only {
    ($($name:ident = $level:ident),*) => {$(
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub(crate) struct $name {
            #[schemars(extend("x-project" = "lower"))]
            pub(crate) level: Level,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { level: Level::$level }
            }
        }
    )*};
}

level_only!(Blocking = Block, Advising = Advise, OptIn = Off);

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
    pub(crate) fn before(&self, agent: &Agent, topic: &str, finding: Concern) -> Result<Decision> {
        if self.level == Level::Block {
            self.record(agent, &finding.message, true)?;
            return Ok(Decision::Deny(finding.into()));
        }
        self.advise(agent, topic, &finding).map(|()| Decision::Allow)
    }

    /// For a finding in what a call has done. Blocking turns its result into an error.
    pub(crate) fn after(&self, agent: &Agent, topic: &str, finding: &Concern) -> Result<Review> {
        if self.level == Level::Block {
            self.record(agent, &finding.message, true)?;
            return Ok(Review::Block(format!("the call ran, but {}", finding.as_advice())));
        }
        self.advise(agent, topic, finding).map(|()| Review::Accept)
    }

    /// Tells the model at its next step, unless it has been told of `topic` before.
    pub(crate) fn advise(&self, agent: &Agent, topic: &str, finding: &Concern) -> Result<()> {
        if !self.may_raise(agent, "said", topic)? {
            return Ok(());
        }
        agent.inject(self.advice(agent, finding)?).map(drop)
    }

    /// Records a finding, and words it for the model.
    pub(crate) fn advice(&self, agent: &Agent, finding: &Concern) -> Result<UserMessage> {
        self.record(agent, &finding.message, false)?;
        Ok(UserMessage::news(self.name, format!("[{}] {}", self.name, finding.as_advice())))
    }

    /// Tells the person, once in a session.
    pub(crate) fn warn(&self, agent: &Agent, message: &Phrase, blocked: bool) -> Result<()> {
        if !self.may_raise(agent.root(), "warned", &message.to_string())? {
            return Ok(());
        }
        agent.kernel().notice(&message.for_person());
        self.record(agent, message, blocked)
    }

    pub(crate) fn record(&self, agent: &Agent, message: &Phrase, blocked: bool) -> Result<()> {
        let (gate, phrase) = (self.name.into(), Some(message.clone()));
        agent.emit(&GateFinding { gate, message: message.to_string(), phrase, blocked })
    }

    /// Adds `topic` to the session's `list`, unless it is there or the list is full.
    fn may_raise(&self, agent: &Agent, list: &str, topic: &str) -> Result<bool> {
        let topic = digest(topic);
        let mut raised: Vec<String> = agent.recall(self.name, list).unwrap_or_default();
        if raised.len() >= MAX_REMARKS || raised.contains(&topic) {
            return Ok(false);
        }
        raised.push(topic);
        agent.remember(self.name, list, &raised).map(|()| true)
    }
}

pub(crate) fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..8].to_owned()
}
