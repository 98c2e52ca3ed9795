//! Getting past an item that makes the provider refuse every request, such as moderated text or a
//! bad image. The newest suspects give way to a note; the log keeps them.

use std::sync::Arc;

use kernel::message::{Block, Message, Part, ToolResult, UserMessage};
use kernel::model::{ErrorKind, ModelError};
use kernel::points::{Recovery, RequestError};
use kernel::{Agent, Context, NoConfig, Plugin, Result, async_trait};
use parking_lot::Mutex;

/// How many steps back each try reaches. What the provider accepted before is rarely the cause.
const REACH: [usize; 3] = [0, 1, 8];

const NOTE: &str = "[Set aside: the provider refused every request that held this. Go on without it, and do not fetch it again.]";

pub(crate) struct SetAside;

impl Plugin for SetAside {
    const NAME: &str = "set-aside";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.on::<dyn RequestError>(Arc::new(Self));
        Ok(())
    }
}

/// The search for the current step's culprit.
#[derive(Default)]
struct Search {
    /// History as it was, once something has been set aside.
    original: Option<Vec<Arc<Message>>>,
    tries: usize,
}

#[async_trait]
impl RequestError for SetAside {
    async fn recover(&self, agent: &Agent, failures: &[ModelError]) -> Result<Recovery> {
        let is_refusal = |failure: &ModelError| {
            matches!(failure.kind, ErrorKind::ContentFiltered | ErrorKind::InvalidRequest)
        };
        let Some((failure, earlier)) = failures.split_last().filter(|(last, _)| is_refusal(last))
        else {
            return Ok(Recovery::Pass);
        };
        let search = agent.local::<Mutex<Search>>();
        let mut search = search.lock();
        if !earlier.iter().any(is_refusal) {
            *search = Search::default();
        }
        let current = agent.state(|state| state.history.transcript().to_vec());
        while let Some(reach) = REACH.get(search.tries) {
            search.tries += 1;
            let cleared = clear(&current, *reach, failure.kind == ErrorKind::ContentFiltered);
            let count = cleared.iter().zip(&current).filter(|(new, old)| new != old).count();
            if count > 0 {
                search.original.get_or_insert(current);
                agent.rewrite_history("an item was set aside", cleared)?;
                agent
                    .kernel()
                    .notice(&format!("{failure}. Retrying with {count} recent items set aside."));
                return Ok(Recovery::Retry);
            }
        }
        // The cause lies elsewhere, perhaps in the config, so nothing should be lost for it.
        if let Some(original) = search.original.take() {
            agent.rewrite_history("items were put back", original)?;
        }
        Ok(Recovery::Pass)
    }
}

/// Replaces the suspects that came after the last reply but `reach`, and from then on every image.
/// The user's words are suspects only under moderation, and never the latest.
fn clear(messages: &[Arc<Message>], reach: usize, moderated: bool) -> Vec<Arc<Message>> {
    let mut replies = (0..messages.len())
        .rev()
        .filter(|index| matches!(*messages[*index], Message::Assistant(_)));
    let start = replies.nth(reach).map_or(0, |index| index + 1);
    let request = messages
        .iter()
        .rposition(|message| matches!(&**message, Message::User(user) if user.is_human()));
    let cleared = |index: usize, message: &Message| {
        let is_recent = index >= start;
        let parts = |content: &[Part], text_too: bool| {
            let note = |part: &Part| match part {
                Part::Image(_) if is_recent || reach > 0 => Part::Text(NOTE.into()),
                Part::Text(_) if is_recent && text_too => Part::Text(NOTE.into()),
                _ => part.clone(),
            };
            content.iter().map(note).collect()
        };
        match message {
            Message::Tool(result) => Message::Tool(ToolResult {
                content: parts(&result.content, true),
                ..result.clone()
            }),
            Message::User(user) => {
                let is_suspect = moderated && Some(index) != request;
                Message::User(UserMessage {
                    content: parts(&user.content, is_suspect),
                    source: user.source.clone(),
                })
            }
            Message::Assistant(reply) => {
                let mut reply = reply.clone();
                if is_recent && moderated {
                    reply.blocks = reply.blocks.into_iter().filter_map(silenced).collect();
                }
                Message::Assistant(reply)
            }
        }
    };
    messages.iter().enumerate().map(|(index, message)| Arc::new(cleared(index, message))).collect()
}

fn silenced(block: Block) -> Option<Block> {
    match block {
        Block::Text { .. } => Some(Block::text(NOTE)),
        Block::Reasoning { .. } => None,
        Block::Call(call) => {
            Some(Block::Call(kernel::message::ToolCall { arguments: "{}".into(), ..call }))
        }
    }
}
