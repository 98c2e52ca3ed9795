//! What plugins and fronts share. A plugin never imports another: it meets it here, through a
//! service trait or an event.

mod capture;
mod launch;
mod sandbox;
mod shell;
mod spill;
mod usage;
mod verdict;

pub use crate::capture::{Capture, Stream};
pub use crate::launch::{Credentials, Launch, Origin, Variable};
pub use crate::sandbox::{Escalation, Sandbox};
pub use crate::shell::ShellResult;
pub use crate::spill::{Spill, SpillFile};
pub use crate::usage::RequestUsage;
pub use crate::verdict::Verdict;
