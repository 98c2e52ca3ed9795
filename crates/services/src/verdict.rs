//! What the harness concludes about a run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first that applies is the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// A budget ran out, or the run made no progress. It can be resumed.
    Stopped,
    /// A check fails and is not known to be an old failure, or a claim is refuted.
    Failed,
    /// Tests or checks were weakened, whatever the checks now say.
    NeedsReview,
    /// The checks pass on the final files.
    Verified,
    Unchanged,
    /// No check exists or can start, or the only failures are old ones.
    Unverified,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Stopped => 5,
            Self::Failed => 3,
            Self::NeedsReview => 4,
            Self::Verified | Self::Unchanged | Self::Unverified => 0,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
