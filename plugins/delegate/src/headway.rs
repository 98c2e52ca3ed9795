//! Whether rounds of work get anywhere: each should leave the files as they never were before.

use std::collections::HashSet;

use kernel::{Agent, Result};
use services::Snapshots;

#[derive(Default)]
pub(crate) struct Headway {
    seen: HashSet<String>,
    stale_rounds: u32,
}

impl Headway {
    /// Call it before the first round and after each. Returns how many rounds in a row got nowhere.
    pub(crate) async fn measure(&mut self, agent: &Agent) -> Result<u32> {
        // Without snapshots nothing is known, and only the limit on rounds holds.
        let Ok(snapshots) = agent.kernel().service::<dyn Snapshots>() else { return Ok(0) };
        let files = snapshots.work(agent, u64::MAX).await?.now;
        let is_new = self.seen.insert(snapshots.digest(&files)?);
        self.stale_rounds = if is_new { 0 } else { self.stale_rounds + 1 };
        Ok(self.stale_rounds)
    }
}
