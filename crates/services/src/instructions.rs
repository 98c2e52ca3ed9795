//! The standing instructions of the user and the project, for plugins that hold work against them.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Agent, Service, async_trait};

#[async_trait]
pub trait InstructionFiles: Send + Sync {
    /// Those that the agent has met, broadest first. It is the same `Arc` until they are read again.
    async fn of(&self, agent: &Agent) -> Arc<[InstructionFile]>;
}

impl Service for dyn InstructionFiles {
    const NAME: &str = "instruction-files";
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstructionFile {
    /// As the model is told it.
    pub name: String,
    pub text: String,
    /// It holds for this folder and below. The home's holds everywhere.
    pub folder: Option<PathBuf>,
}
