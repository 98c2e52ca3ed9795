//! What plugins and fronts share. A plugin never imports another: it meets it here, through a
//! service trait or an event.

mod launch;
mod sandbox;
mod shell;
mod spill;

pub use crate::launch::{Credentials, Launch, Origin, Variable};
pub use crate::sandbox::{Escalation, Sandbox};
pub use crate::shell::{ShellResult, Stream};
pub use crate::spill::{Spill, SpillFile};
