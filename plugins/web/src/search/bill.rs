//! A query is a model request, and is paid for from the run's budget.

use kernel::model::{Route, Usage};
use kernel::{Agent, Fault, Result};
use serde_json::Value;
use services::{Allowance, RequestUsage};

use super::wire::{MAX_TOKENS, MODEL};

const PROVIDER: &str = "deepseek-official";

/// The server adds what it finds to the prompt, so its size is not known beforehand.
const RESERVED_INPUT_TOKENS: u64 = 100_000;
const GUESSED_INPUT_TOKENS: u64 = 20_000;

/// Logs a guess when dropped, unless it was settled or waived: the server may finish, and charge
/// for, a request that nobody waits for.
pub(super) struct Bill<'a> {
    agent: &'a Agent,
    is_open: bool,
    _reservation: Option<Box<dyn Send>>,
}

impl<'a> Bill<'a> {
    pub fn open(agent: &'a Agent) -> Result<Self> {
        let most =
            agent.cost(&route(), &with_full_output(RESERVED_INPUT_TOKENS)).ok_or_else(|| {
                Fault::new("CONFIG", format!("{MODEL} has no price, so a search cannot be billed"))
                    .hint("The user should enable the row `llm-deepseek`.")
            })?;
        let allowance = agent.kernel().service::<dyn Allowance>().ok();
        let reservation = allowance.map(|it| it.reserve(agent, most)).transpose()?;
        Ok(Self { agent, is_open: true, _reservation: reservation })
    }

    pub fn waive(mut self) {
        self.is_open = false;
    }

    /// `counts` is the reply's `usage`.
    pub fn settle(mut self, counts: &Value) -> Result<()> {
        let count = |name| counts[name].as_u64().map(|count| count.min(u32::MAX.into()));
        let Some(input_tokens) = count("input_tokens") else { return Ok(()) };
        self.is_open = false;
        let usage = Usage {
            input_tokens,
            output_tokens: count("output_tokens").unwrap_or_default(),
            cache_read_tokens: count("cache_read_input_tokens").unwrap_or_default(),
            cache_write_tokens: count("cache_creation_input_tokens").unwrap_or_default(),
            ..Usage::default()
        };
        self.log(usage, false)
    }

    fn log(&self, usage: Usage, estimated: bool) -> Result<()> {
        self.agent.emit(&RequestUsage {
            provider: PROVIDER.into(),
            model: MODEL.into(),
            usage: Usage { cost: self.agent.cost(&route(), &usage), ..usage },
            estimated,
            cache_break: None,
            aside: Some("web-search".into()),
        })
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if self.is_open {
            // If the log has failed, the turn finds out at its own next write.
            let _ = self.log(with_full_output(GUESSED_INPUT_TOKENS), true);
        }
    }
}

fn route() -> Route {
    Route { provider: PROVIDER.into(), model: MODEL.into(), ..Route::default() }
}

fn with_full_output(input_tokens: u64) -> Usage {
    Usage { input_tokens, output_tokens: MAX_TOKENS, ..Usage::default() }
}
