//! The work that is under examination: everything since the last clean verdict.
//!
//! It is kept in the session, and a bad verdict leaves it open. So the next turn is compared with
//! the same start, and no finding washes out.

use kernel::message::UserMessage;
use kernel::points::{PreStep, StepDecision};
use kernel::{Agent, Plugin, Result, async_trait};
use serde::{Deserialize, Serialize};

use crate::Verify;
use crate::words::Claim;

const KEY: &str = "case";
const MAX_REQUESTS: usize = 20;
const MAX_REQUEST_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Case {
    /// Its first turn.
    pub(crate) since: u64,
    /// The user's own words, which alone can ask for or permit anything.
    pub(crate) requests: Vec<String>,
    pub(crate) refuted: Vec<Claim>,
    /// The weakenings that have gone back to the model once.
    pub(crate) objected: Vec<String>,
    /// The turn that got a clean verdict. The user's next request opens a new case.
    pub(crate) closed_in: Option<u64>,
}

impl Case {
    pub(crate) fn of(agent: &Agent) -> Self {
        agent.recall(Verify::NAME, KEY).unwrap_or_default()
    }

    pub(crate) fn save(&self, agent: &Agent) -> Result<()> {
        if *self == Self::of(agent) { Ok(()) } else { agent.remember(Verify::NAME, KEY, self) }
    }

    /// Starts afresh from the next turn.
    pub(crate) fn accept(agent: &Agent) -> Result<()> {
        Self { since: agent.position().turn + 1, ..Self::default() }.save(agent)
    }
}

/// Children that share a workspace are covered by their root.
pub(crate) fn has_own_case(agent: &Agent) -> bool {
    agent.parent().is_none_or(|parent| parent.cwd() != agent.cwd())
}

/// The agent whose case covers this one's work.
pub(crate) fn case_owner(agent: &Agent) -> &Agent {
    agent.parent().filter(|_| !has_own_case(agent)).map_or(agent, case_owner)
}

pub(crate) struct Clerk;

#[async_trait]
impl PreStep for Clerk {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        if incoming.is_empty() || !has_own_case(agent) {
            return Ok(StepDecision::Enter);
        }
        let (mut case, turn) = (Case::of(agent), agent.position().turn);
        // If it is still the same turn, something else has sent it back, and the case goes on.
        // So it does in a turn that the user did not ask for, such as a goal's next round.
        let is_asked = incoming.iter().any(UserMessage::is_human);
        if case.closed_in.take().is_some_and(|closed| closed < turn && is_asked) {
            case = Case { since: turn, ..Case::default() };
        }
        for mut request in
            incoming.iter().filter(|message| message.is_human()).map(UserMessage::text)
        {
            request.truncate(request.floor_char_boundary(MAX_REQUEST_BYTES));
            if case.requests.len() == MAX_REQUESTS {
                // The first is the task.
                case.requests.remove(1);
            }
            case.requests.push(request);
        }
        case.save(agent).map(|()| StepDecision::Enter)
    }
}
