//! A command that became a job only by being slow is work that the model meant to finish.

use kernel::message::UserMessage;
use kernel::points::{StopDecision, Stopping, TurnStopping};
use kernel::{Agent, Job, Plugin, Result, async_trait};
use parking_lot::Mutex;

use super::ShellPlugin;

#[derive(Default)]
struct Overdue(Mutex<Vec<String>>);

pub(super) fn note(agent: &Agent, job: &Job) {
    agent.local::<Overdue>().0.lock().push(job.id().into());
}

/// Sends the turn back, once for each such job.
pub(super) struct Reminder;

#[async_trait]
impl TurnStopping for Reminder {
    async fn decide(&self, agent: &Agent, _: &Stopping) -> Result<StopDecision> {
        let mut overdue = std::mem::take(&mut *agent.local::<Overdue>().0.lock());
        overdue.retain(|id| {
            agent
                .jobs()
                .iter()
                .any(|job| job.id() == id && job.status() == kernel::JobStatus::Running)
        });
        if overdue.is_empty() {
            return Ok(StopDecision::Allow);
        }
        let reminder = format!(
            "Still running: {}. Jobs are stopped when the run ends. Wait with job_output if the work matters; \
             else give your answer again.",
            overdue.join(", ")
        );
        Ok(StopDecision::SendBack(UserMessage::news(ShellPlugin::NAME, reminder)))
    }
}
