//! Jobs that were still running when their agent's work ended.

use kernel::{Agent, JobStatus, PluginEvent, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftoverJob {
    pub label: String,
}

impl PluginEvent for LeftoverJob {
    const KIND: &str = "job/leftover";
}

impl LeftoverJob {
    /// Stops an agent's jobs, and logs each for the receipt.
    pub async fn stop_all(agent: &Agent) -> Result<()> {
        let mut jobs = agent.jobs();
        jobs.retain(|job| job.status() == JobStatus::Running);
        jobs.iter().for_each(|job| job.cancellation().cancel());
        for job in jobs {
            job.finished().await;
            agent.emit(&Self { label: job.spec().label.clone() })?;
        }
        Ok(())
    }
}
