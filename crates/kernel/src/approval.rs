//! Asking whether one call may go ahead.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::event::ApprovalDecided;
use crate::points::Approver;
use crate::{Effect, Event, Fault, Result, ToolContext};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub call_id: String,
    pub tool_name: String,
    /// Exactly what would be run or written.
    pub subject: String,
    /// What is at stake, and in its hint how to grant it in advance.
    pub concern: Fault,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalOutcome {
    AllowedOnce,
    /// With the reason, for the model.
    Rejected(String),
    Cancelled,
    /// Nobody is there to ask.
    Unavailable,
}

impl ToolContext {
    /// Puts `concern` to the approvers, and logs the question and its answer.
    pub async fn question(&self, concern: Fault) -> Result<ApprovalOutcome> {
        let approval = Approval {
            call_id: self.call.id.clone(),
            tool_name: self.call.name.clone(),
            subject: self.subject(),
            concern,
        };
        self.agent.log(Event::ApprovalAsked(approval.clone()))?;
        let answer = self.cancel.run_until_cancelled(self.first_answer(&approval)).await;
        let outcome = answer.unwrap_or(ApprovalOutcome::Cancelled);
        let call_id = approval.call_id;
        self.agent
            .log(Event::ApprovalDecided(ApprovalDecided { call_id, outcome: outcome.clone() }))?;
        Ok(outcome)
    }

    /// Succeeds only if an approver allows this call in spite of `concern`.
    pub async fn ask(&self, concern: Fault) -> Result<()> {
        let refusal = match self.question(concern.clone()).await? {
            ApprovalOutcome::AllowedOnce => return self.agent.sync(),
            ApprovalOutcome::Rejected(reason) => format!("Approval was refused: {reason}"),
            ApprovalOutcome::Cancelled => "The question was cancelled.".to_owned(),
            ApprovalOutcome::Unavailable => "Nobody is here to approve it.".to_owned(),
        };
        Err(Fault {
            message: format!("{}. {refusal}", concern.message.trim_end_matches('.')),
            ..concern
        })
    }

    /// A command that runs outside the workspace is not the one that a grant for its words meant.
    pub fn subject(&self) -> String {
        let is_outside = |folder: &Path| {
            folder.iter().any(|part| part == "..")
                || !self.agent.resolve(folder).starts_with(self.agent.cwd())
        };
        match &self.call.effect {
            Effect::Shell { command, workdir: Some(folder) } if is_outside(folder) => {
                format!("cd {} && {command}", folder.display())
            }
            _ => self.call.subject(),
        }
    }

    async fn first_answer(&self, approval: &Approval) -> ApprovalOutcome {
        let mut approvers = self.agent.kernel().all::<dyn Approver>().to_vec();
        approvers.sort_by_key(|approver| approver.precedence());
        for approver in approvers {
            match approver.consult(approver.answer(&self.agent, approval)).await {
                Ok(Some(Some(outcome))) => return outcome,
                Ok(Some(None) | None) => {}
                Err(fault) => return ApprovalOutcome::Rejected(fault.message),
            }
        }
        ApprovalOutcome::Unavailable
    }
}
