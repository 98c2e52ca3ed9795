//! How large the next request is: by the provider's last count, unless that cannot be right.

use std::sync::atomic::{AtomicBool, Ordering};

use kernel::message::{Block, Message, Part};
use kernel::tokens::estimate;
use kernel::{Agent, SessionState};
use parking_lot::Mutex;

/// A smaller shortfall may be a thrifty tokenizer.
const MIN_MISSING_TOKENS: u64 = 2048;

/// No tokenizer needs more than this many times the estimate.
const MAX_DENSITY: f64 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Size {
    /// Of the whole request, in the provider's tokens.
    pub(super) tokens: u64,
    /// The estimate for the system prompt and tools.
    pub(super) fixed: u64,
    /// The estimate for history.
    pub(super) history: u64,
}

impl Size {
    pub(super) fn of(agent: &Agent) -> Self {
        let (size, shortfall) = agent.state(measure);
        if let Some((counted, sent)) = shortfall
            && !agent.root().local::<Warned>().0.swap(true, Ordering::Relaxed)
        {
            agent.kernel().notice(&format!(
                "The server counted {counted} tokens of about {sent} that were sent, so it may be \
                 dropping the start of the prompt. Raise its context size, or set the model's \
                 `contextWindow` to that size."
            ));
        }
        size
    }

    /// How much may be kept, by estimate, of this kind of text in `tokens` of the provider's.
    pub(super) fn estimate_for(self, tokens: u64) -> u64 {
        let density = self.tokens as f64 / (self.fixed + self.history).max(1) as f64;
        (tokens as f64 / density.clamp(1.0, MAX_DENSITY)) as u64
    }
}

#[derive(Default)]
struct Warned(AtomicBool);

/// Sums that grow with one history, so that a step costs what it adds.
#[derive(Default)]
struct Sums {
    fixed: Option<u64>,
    messages: usize,
    /// The estimate for reasoning and images, which many providers leave out.
    optional: u64,
}

/// Also gives the tokens counted and sent, if far too few were counted.
fn measure(state: &SessionState) -> (Size, Option<(u64, u64)>) {
    let transcript = state.history.transcript();
    let sums = transcript.memo::<Mutex<Sums>>();
    let mut sums = sums.lock();
    sums.optional += transcript[sums.messages..].iter().map(|it| optional_tokens(it)).sum::<u64>();
    sums.messages = transcript.len();
    sums.fixed = sums.fixed.or_else(|| Some(state.prompt.as_ref()?.estimated_tokens()));
    let (fixed, history) = (sums.fixed.unwrap_or_default(), transcript.estimated_tokens());
    let estimated = Size { tokens: fixed + history, fixed, history };
    let Some(counted) = state.counted else { return (estimated, None) };
    let sent = (fixed + counted.history_estimate).saturating_sub(sums.optional);
    if counted.prompt_tokens < sent / 2 && sent - counted.prompt_tokens >= MIN_MISSING_TOKENS {
        return (estimated, Some((counted.prompt_tokens, sent)));
    }
    (Size { tokens: state.prompt_tokens(transcript), ..estimated }, None)
}

fn optional_tokens(message: &Message) -> u64 {
    let content = match message {
        Message::Assistant(reply) => {
            let reasoning = reply.blocks.iter().filter(|it| matches!(it, Block::Reasoning { .. }));
            return reasoning.map(Block::estimated_tokens).sum();
        }
        Message::User(user) => &user.content,
        Message::Tool(result) => &result.content,
    };
    if content.iter().all(|part| matches!(part, Part::Text(_))) {
        return 0;
    }
    message.estimated_tokens().saturating_sub(estimate(&kernel::message::text_of(content)))
}
