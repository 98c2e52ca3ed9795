//! What rows need when the work happens on another machine than the harness.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Agent, Kernel, Result, Service, World, async_trait};

/// The machine that the harness runs on, wherever `dyn World` is.
pub struct HostWorld(pub Arc<dyn World>);

impl Service for HostWorld {
    const NAME: &str = "host-world";
}

impl HostWorld {
    /// For a row that needs `dyn World`. If no row provides the host, that world stands for it.
    pub fn of(kernel: &Kernel) -> Result<Arc<dyn World>> {
        kernel.service::<Self>().map(|host| host.0.clone()).or_else(|_| kernel.service())
    }
}

/// Names files on the host that work from elsewhere must not replace, since they run unconfined.
#[async_trait]
pub trait Protection: Send + Sync {
    /// Where they are or would be.
    async fn places(&self, agent: &Agent) -> Vec<PathBuf>;
}

/// How the host's files differ from those that were checked elsewhere in a turn.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    pub turn: u64,
    /// The changes that did not come back, a line each.
    pub kept_back: Vec<String>,
    /// Whether the host's files were changed meanwhile.
    pub host_changed: bool,
}

impl Divergence {
    const KEY: (&str, &str) = ("remote", "divergence");

    pub fn of_last_turn(agent: &Agent) -> Option<Self> {
        agent.recall(Self::KEY.0, Self::KEY.1).filter(|it: &Self| it.turn == agent.position().turn)
    }

    pub fn remember(&self, agent: &Agent) -> Result<()> {
        agent.remember(Self::KEY.0, Self::KEY.1, self)
    }
}
