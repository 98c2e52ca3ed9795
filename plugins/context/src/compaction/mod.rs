//! Keeping a session inside its model's window.
//!
//! History is rewritten rarely and all at once, because each rewrite loses the provider's cache.
//! Compaction queues nothing, so it never starts or prolongs a turn. Standing news, such as the
//! project's rules, is said again by its own plugin, whose row comes after this one.

mod gauge;
mod headway;
mod layout;
mod notes;
mod overflow;
mod summary;

use std::sync::Arc;

use kernel::message::{Message, UserMessage};
use kernel::model::ModelError;
use kernel::points::{PreStep, RequestError, Routing, StepDecision};
use kernel::{
    Agent, Command, Context, Fault, Plugin, PluginEvent, Result, Terms, async_trait, need,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Spill, Window};

use self::gauge::Size;
use self::headway::Headway;
use self::layout::Layout;
use self::summary::{Failure, Summariser};

const NAME: &str = "compaction-basic";

/// A provider that serves this many steps, but never the summary, is not merely down.
const MAX_POSTPONED_STEPS: usize = 2;

/// However much of the window the system prompt takes, this much is shared out.
const MIN_ROOM_TOKENS: u64 = 1024;

pub(crate) struct Compaction;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Whether to compact unasked.
    auto: bool,
    /// The share of the window at which to compact, if output and headroom leave that much.
    threshold_ratio: f64,
    /// Kept free beside the output, up to a sixteenth of the window.
    headroom_tokens: u64,
    /// The share of the window that the newest steps may keep.
    retain_ratio: f64,
    /// The same in tokens, instead of `retainRatio`.
    retain_tokens: Option<u64>,
    /// The longest summary.
    max_tokens: u32,
    /// Further tries after a summary that cannot be used.
    compaction_retries: usize,
    /// Further tries at a request that the provider finds too large.
    max_overflow_retries: usize,
    /// The run stops after this many compactions in a row with nothing new between them.
    stop_after: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            auto: true,
            threshold_ratio: 0.8,
            headroom_tokens: 65_536,
            retain_ratio: 0.16,
            retain_tokens: None,
            max_tokens: 8192,
            compaction_retries: 1,
            max_overflow_retries: 4,
            stop_after: 3,
        }
    }
}

impl Plugin for Compaction {
    const NAME: &str = NAME;
    const NEEDS: &[&str] = &[need::<dyn Spill>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let (retain, threshold) = (config.retain_ratio, config.threshold_ratio);
        if !(0.0 <= retain && 0.0 < threshold && retain <= 1.0 && threshold <= 1.0) {
            return Err(Fault::new("CONFIG", "a ratio is out of range").hint(
                "`thresholdRatio` and `retainRatio` are shares of the window, such as 0.5.",
            ));
        }
        let compactor = Arc::new(Compactor { config, spill: ctx.service()? });
        ctx.on_terms::<dyn PreStep>(Terms::SAFETY.without_deadline(), compactor.clone());
        ctx.on::<dyn Routing>(compactor.clone());
        ctx.on::<dyn RequestError>(compactor.clone());
        ctx.command(CompactCommand(compactor));
        Ok(())
    }
}

struct Compactor {
    config: Config,
    spill: Arc<dyn Spill>,
}

/// What to do if the provider fails.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    Postpone,
    /// Do without a summary.
    Spent,
}

enum Outcome {
    Compacted(Compacted),
    Postponed(ModelError),
    NothingToGain,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compacted {
    tokens_before: u64,
    tokens_after: u64,
    /// Why there is no summary by the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fallback: Option<String>,
}

impl PluginEvent for Compacted {
    const KIND: &str = "compaction/end";
}

impl Compactor {
    fn headroom(&self, window: &Window) -> u64 {
        self.config.headroom_tokens.min(window.total / 16)
    }

    /// The largest prompt that is sent without compacting.
    fn limit(&self, window: &Window) -> u64 {
        let free = window.total - window.output.min(window.total / 2) - self.headroom(window);
        free.min((window.total as f64 * self.config.threshold_ratio) as u64)
    }

    fn stalled(&self, agent: &Agent) -> Option<String> {
        let idle = agent.local::<Mutex<Headway>>().lock().idle;
        (idle >= self.config.stop_after.max(1))
            .then(|| format!("the context filled up {idle} times with nothing new"))
    }

    /// Leaves room for `incoming` tokens, by estimate.
    async fn compact(
        &self,
        agent: &Agent,
        size: Size,
        incoming: u64,
        patience: Patience,
    ) -> Result<Outcome> {
        let Config { retain_ratio, retain_tokens, max_tokens, compaction_retries, .. } =
            self.config;
        let window = Window::of(agent)?;
        let room = size.estimate_for(self.limit(&window)).saturating_sub(size.fixed);
        let room = room.saturating_sub(incoming).max(room / 2).max(MIN_ROOM_TOKENS);
        let retain = retain_tokens.unwrap_or((window.total as f64 * retain_ratio) as u64);
        // When it is asked for early, a share of the window could be all that there is.
        let retain = size.estimate_for(retain).min(size.history / 4);
        let messages = agent.state(|state| state.history.transcript().to_vec());
        let Some(layout) = Layout::new(messages, room, retain) else {
            return Ok(Outcome::NothingToGain);
        };
        let max_tokens = notes::summary_share(&layout).min(max_tokens.into());
        let retries = compaction_retries;
        let summariser =
            Summariser { agent, layout: &layout, window: &window, size, max_tokens, retries };
        let (summary, fallback) = match summariser.run().await {
            Ok(summary) => (Some(summary), None),
            Err(Failure::Provider(error)) if patience == Patience::Postpone => {
                return Ok(Outcome::Postponed(error));
            }
            Err(Failure::Provider(error)) => (None, Some(error.message)),
            Err(Failure::Unusable(problem)) => (None, Some(problem)),
        };
        let history =
            layout.history(notes::write(agent, &layout, summary, &self.spill)?, &self.spill);
        let after: u64 = history.iter().map(|message| message.estimated_tokens()).sum();
        let has_moved_on = agent.state(|it| it.history.transcript().len() != layout.messages.len());
        if after >= size.history || has_moved_on {
            return Ok(Outcome::NothingToGain);
        }
        agent.local::<Mutex<Headway>>().lock().note(&layout.messages, history.len());
        agent.rewrite_history("compaction", history)?;
        if let Some(problem) = &fallback {
            agent.kernel().notice(&format!("Compacted without a summary: {problem}."));
        }
        let compacted =
            Compacted { tokens_before: size.tokens, tokens_after: size.fixed + after, fallback };
        agent.emit(&compacted)?;
        Ok(Outcome::Compacted(compacted))
    }
}

/// The sizes of history at which a compaction was put off. An outage adds only one.
#[derive(Default)]
struct Postponed(Mutex<Vec<u64>>);

#[async_trait]
impl PreStep for Compactor {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let (size, window) = (Size::of(agent), Window::of(agent)?);
        let incoming = incoming.iter().map(|it| Message::User(it.clone()).estimated_tokens()).sum();
        if !self.config.auto || size.tokens + incoming <= self.limit(&window) {
            return Ok(StepDecision::Enter);
        }
        let postponed = agent.local::<Postponed>();
        let is_spent = postponed.0.lock().len() > MAX_POSTPONED_STEPS;
        let patience = if is_spent { Patience::Spent } else { Patience::Postpone };
        match self.compact(agent, size, incoming, patience).await? {
            Outcome::Compacted(_) => {
                postponed.0.lock().clear();
                return Ok(self.stalled(agent).map_or(StepDecision::Enter, StepDecision::Stop));
            }
            // In an outage the step's own request fails too, and this is heard again before each
            // retry.
            Outcome::Postponed(_) => {
                let mut steps = postponed.0.lock();
                steps.push(size.history);
                steps.dedup();
            }
            Outcome::NothingToGain => {}
        }
        Ok(StepDecision::Enter)
    }
}

struct CompactCommand(Arc<Compactor>);

#[async_trait]
impl Command for CompactCommand {
    fn name(&self) -> &str {
        "compact"
    }

    fn description(&self) -> &str {
        "Replace the older part of the conversation with a summary"
    }

    async fn run(&self, agent: &Agent, _: &str) -> Result<String> {
        if agent.is_running() {
            return Err(
                Fault::new("BUSY", "a turn is running").hint("Try again when it has ended.")
            );
        }
        Ok(match self.0.compact_now(agent, Size::of(agent)).await? {
            Outcome::Compacted(Compacted { tokens_before, tokens_after, .. }) => {
                format!("Compacted from {tokens_before} tokens to about {tokens_after}.")
            }
            Outcome::Postponed(_) | Outcome::NothingToGain => {
                "There is too little to compact.".into()
            }
        })
    }
}
