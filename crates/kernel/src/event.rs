//! The events of a session. All that the model sees is derived from them.
//!
//! These types are stored in session logs: a field may be added, but not renamed or removed.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::message::{AssistantMessage, ToolResult, UserMessage};
use crate::model::{Finish, Usage};
use crate::{Approval, ApprovalOutcome, Fault, Prompt, Queued, SessionState};

/// An event with its place in the log: `{"seq", "time", "type", "data"}`.
#[derive(Debug, Clone)]
pub struct Record {
    pub seq: u64,
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    pub event: Event,
}

/// An event that a plugin defines. The kernel stores it without knowing what it means.
pub trait PluginEvent: Serialize + DeserializeOwned {
    /// Its `type` in the log, such as `llm/retry`.
    const KIND: &str;
}

/// Ties each variant to its name in the log, once, for both directions.
macro_rules! events {
    ($($(#[$doc:meta])* $kind:literal => $variant:ident($data:ty),)*) => {
        #[derive(Debug, Clone, Serialize)]
        #[serde(untagged)]
        pub enum Event {
            $($(#[$doc])* $variant($data),)*
            /// A [`PluginEvent`], or an event from a later release.
            Other(OtherEvent),
        }

        impl Event {
            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $kind,)*
                    Self::Other(other) => &other.kind,
                }
            }

            fn parse(kind: &str, data: &RawValue) -> serde_json::Result<Self> {
                match kind {
                    $($kind => serde_json::from_str(data.get()).map(Self::$variant),)*
                    _ => Ok(Self::Other(OtherEvent { kind: kind.into(), data: data.to_owned() })),
                }
            }
        }
    };
}

events! {
    /// The system prompt and tools, frozen for the session.
    "request/header" => Prompt(Arc<Prompt>),
    "inbox/queued" => Queued(Queued),
    "inbox/dropped" => Dropped(Dropped),
    /// A queued message waits for a turn of its own after all.
    "inbox/deferred" => Deferred(Deferred),
    "turn/start" => TurnStart(TurnStart),
    "turn/end" => TurnEnd(TurnEnd),
    "step/start" => StepStart(Position),
    "step/end" => StepEnd(Position),
    "user/message" => User(UserSaid),
    "assistant/message" => Assistant(AssistantSaid),
    /// A call has reached the pipeline. Without a result, its outcome is unknown.
    "tool/call" => ToolCall(CallStarted),
    "tool/result" => ToolResult(ToolResult),
    "approval/asked" => ApprovalAsked(Approval),
    "approval/decided" => ApprovalDecided(ApprovalDecided),
    "state/set" => State(StateSet),
    /// The whole state, which replaces all before it. Only this rewrites history.
    "session/checkpoint" => Checkpoint(Box<Checkpoint>),
}

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct OtherEvent {
    #[serde(skip)]
    kind: String,
    pub(crate) data: Box<RawValue>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub ids: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deferred {
    pub id: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnStart {
    pub turn: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub turn: u64,
    pub reason: TurnEnding,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum TurnEnding {
    Completed,
    /// A listener refused the input.
    Blocked {
        reason: String,
    },
    /// A listener halted the work, which can be resumed.
    Stopped {
        reason: String,
    },
    MaxTokens,
    /// It was cancelled.
    Aborted,
    /// The process died. Written on resume.
    Interrupted,
    Error {
        error: Fault,
    },
}

/// Both count from 1, and steps restart each turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub turn: u64,
    pub step: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserSaid {
    pub message: UserMessage,
    /// The inbox entry that this delivers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queued: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssistantSaid {
    pub message: AssistantMessage,
    pub finish: Finish,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallStarted {
    pub call_id: String,
    pub name: String,
    pub arguments: String,
    /// The call that made this one, if it was not the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalDecided {
    pub call_id: String,
    pub outcome: ApprovalOutcome,
}

/// A change to what a plugin remembers in this session. Null forgets the key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateSet {
    pub space: String,
    pub key: String,
    pub value: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Why history was rewritten, and so why the provider's cache was lost.
    pub reason: String,
    pub state: SessionState,
}

impl Event {
    pub fn plugin<E: PluginEvent>(event: &E) -> serde_json::Result<Self> {
        let data = serde_json::value::to_raw_value(event)?;
        Ok(Self::Other(OtherEvent { kind: E::KIND.into(), data }))
    }

    /// This event as an `E`, if it is one.
    pub fn read<E: PluginEvent>(&self) -> Option<E> {
        match self {
            Self::Other(other) if other.kind == E::KIND => {
                serde_json::from_str(other.data.get()).ok()
            }
            _ => None,
        }
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Record", 4)?;
        record.serialize_field("seq", &self.seq)?;
        record.serialize_field("time", &self.time)?;
        record.serialize_field("type", self.event.kind())?;
        record.serialize_field("data", &self.event)?;
        record.end()
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            seq: u64,
            time: u64,
            #[serde(rename = "type", borrow)]
            kind: std::borrow::Cow<'a, str>,
            data: &'a RawValue,
        }

        let Envelope { seq, time, kind, data } = Envelope::deserialize(deserializer)?;
        Ok(Self { seq, time, event: Event::parse(&kind, data).map_err(D::Error::custom)? })
    }
}

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
