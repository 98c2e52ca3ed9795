//! The services through which the file tools work, and their errors as the model reads them.

use std::path::Path;
use std::sync::Arc;

use kernel::world::{Access, WorldError};
use kernel::{Context, Fault, Result, ToolContext, World};
use services::Sandbox;

/// The largest file that is held in memory to be changed.
pub const MAX_CHANGE_BYTES: u64 = 32 << 20;

#[derive(Clone)]
pub struct Files {
    pub world: Arc<dyn World>,
    pub sandbox: Arc<dyn Sandbox>,
}

impl Files {
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self { world: ctx.service()?, sandbox: ctx.service()? })
    }

    pub fn fault(&self, cx: &ToolContext, access: Access, path: &Path, error: WorldError) -> Fault {
        let verb = match access {
            Access::Read => "read",
            Access::Write => "modify",
        };
        let fault = |code| cannot(code, verb, path, &error);
        match &error {
            WorldError::NotFound => fault("FS_NOT_FOUND"),
            WorldError::NotAFile { .. } => fault("FS_NOT_REGULAR_FILE"),
            WorldError::Denied { path, .. } => {
                fault("FS_SANDBOX_DENIED").hint(self.sandbox.denied(cx, path, access))
            }
            WorldError::InvalidPattern(_) => fault("SEARCH_INVALID_PATTERN"),
            WorldError::Cancelled => fault("ABORTED"),
            WorldError::Unavailable(fault) => fault.clone(),
            WorldError::Io(_) => fault("FS_IO_ERROR"),
        }
    }
}

pub fn cannot(code: &'static str, verb: &str, path: &Path, why: impl std::fmt::Display) -> Fault {
    Fault::new(code, format!("cannot {verb} \"{}\": {why}", path.display()))
}

pub fn envelope(path: &Path, kind: &str, content: &str) -> String {
    format!(
        "<path>{}</path>\n<type>{kind}</type>\n<content>\n{content}\n</content>",
        path.display()
    )
}
