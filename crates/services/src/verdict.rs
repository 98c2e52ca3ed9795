//! What the harness concludes about a run.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// A budget ran out, or the run made no progress. It can be resumed.
    Stopped,
    /// The model finished, and no check confirms its work.
    Unverified,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Stopped => 5,
            Self::Unverified => 0,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
