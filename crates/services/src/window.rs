//! How much an agent's model can take in, for whatever has to fit.

use kernel::model::Route;
use kernel::{Agent, Result};

const SPACE: &str = "context-window";

/// In tokens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    /// Prompt and output together: as configured, or less if the server has refused that much.
    pub total: u64,
    /// What a request asks for as output.
    pub output: u64,
    /// A lesson holds for one model under one setting, so a change of either starts afresh.
    lesson: String,
}

impl Window {
    pub fn of(agent: &Agent) -> Result<Self> {
        Self::on(agent, &agent.route()?)
    }

    pub fn on(agent: &Agent, route: &Route) -> Result<Self> {
        let info = agent.model(route)?.info(&route.model);
        let output = route.max_tokens.unwrap_or(info.max_tokens);
        let lesson = format!("{}/{}/{}", route.provider, route.model, info.context_window);
        Ok(match agent.recall::<u64>(SPACE, &lesson) {
            Some(total) => Self { total, output: output.min(total.div_ceil(4)), lesson },
            None => Self { total: info.context_window, output, lesson },
        })
    }

    /// Keeps the real size in the session. `None` goes back to the configured one.
    pub fn learn(&self, agent: &Agent, total: Option<u64>) -> Result<()> {
        agent.remember(SPACE, &self.lesson, &total)
    }

    /// `wanted` bytes of text, or fewer if they would fill more than an eighth of the window.
    pub fn bound(agent: &Agent, wanted: usize) -> usize {
        let eighth = |window: Self| bytes_of(window.total / 8).max(1024);
        Self::of(agent).map_or(wanted, |window| wanted.min(eighth(window)))
    }
}

/// The length of text that is estimated at `tokens` or fewer, in any script.
pub fn bytes_of(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(10) / 3).unwrap_or(usize::MAX)
}
