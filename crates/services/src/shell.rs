//! The typed value of a command that ran to its end, for listeners and scripts.

use serde::Serialize;

use crate::Stream;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename = "foreground", rename_all = "camelCase")]
pub struct ShellResult {
    pub exit_code: Option<i32>,
    pub signal: Option<String>,
    pub timed_out: bool,
    pub aborted: bool,
    pub stdout: Stream,
    pub stderr: Stream,
    /// A path that the sandbox refused it.
    #[serde(skip)]
    pub denied: Option<std::path::PathBuf>,
}
