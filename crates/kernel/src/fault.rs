//! The error that crosses plugin boundaries: a cause, and the fix when there is one.

use std::borrow::Cow;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Something that went wrong, worded so that its reader, person or model, can put it right.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// A stable name for programs, such as `FS_NOT_FOUND`.
    pub code: Cow<'static, str>,
    pub message: String,
    /// What to try next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Fault {
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), hint: None }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The `Error:` line, then the `Hint:` line if there is one.
    pub fn report(&self) -> String {
        match &self.hint {
            Some(hint) => format!("Error: {}\nHint: {hint}", self.message),
            None => format!("Error: {}", self.message),
        }
    }
}

/// Turns a library's error into a [`Fault`] that says what was being attempted.
pub trait OrFault<T> {
    fn or_fault(self, code: &'static str, attempt: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Display> OrFault<T> for Result<T, E> {
    fn or_fault(self, code: &'static str, attempt: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Fault::new(code, format!("{}: {error}", attempt())))
    }
}
