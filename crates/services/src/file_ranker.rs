//! The order in which `glob` shows what it found.

use std::path::PathBuf;

use kernel::{Agent, Service, async_trait};

#[async_trait]
pub trait FileRanker: Send + Sync {
    /// Puts the paths that matter most to the agent's work first, and drops none. Returns whether
    /// any moved. If it is cancelled, `paths` is as it was.
    async fn rank(&self, agent: &Agent, pattern: &str, paths: &mut Vec<PathBuf>) -> bool;
}

impl Service for dyn FileRanker {
    const NAME: &str = "file-ranker";
}
