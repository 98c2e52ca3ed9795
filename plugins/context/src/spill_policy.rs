//! A bound on the result of any tool that has none of its own.

use std::sync::Arc;

use kernel::message::{Part, text_of};
use kernel::points::{PostExecute, Review};
use kernel::tokens::estimate;
use kernel::{Context, Effect, Output, Plugin, Result, ToolContext, async_trait, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Spill, Window, bytes_of};

use crate::clip;

pub(crate) struct SpillPolicy;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// A result above either limit, or an eighth of the model's window, goes to a spill file.
    max_inline_tokens: u64,
    max_inline_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_inline_tokens: 12_500, max_inline_bytes: 50_000 }
    }
}

impl Plugin for SpillPolicy {
    const NAME: &str = "spill-policy";
    const NEEDS: &[&str] = &[need::<dyn Spill>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn PostExecute>(Arc::new(Bound { config, spill: ctx.service()? }));
        Ok(())
    }
}

struct Bound {
    config: Config,
    spill: Arc<dyn Spill>,
}

#[async_trait]
impl PostExecute for Bound {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        if is_exempt(cx, output) {
            return Ok(Review::Accept);
        }
        let Config { max_inline_tokens, max_inline_bytes } = self.config;
        let text = text_of(&output.content);
        let mut bytes = Window::bound(&cx.agent, max_inline_bytes);
        if estimate(&text) > max_inline_tokens {
            bytes = bytes.min(bytes_of(max_inline_tokens));
        }
        if text.len() > bytes {
            // A secret that is cut in two would no longer be recognised.
            let text = cx.agent.kernel().redact(&text).unwrap_or(text);
            output.content.retain(|part| matches!(part, Part::Image(_)));
            output.content.insert(0, Part::Text(clip::spilled(&self.spill, &text, bytes)));
        }
        Ok(Review::Accept)
    }
}

/// What `read` shows counts as seen, a command's output is already cut, and the result of a nested
/// call goes to its caller.
fn is_exempt(cx: &ToolContext, output: &Output) -> bool {
    let call = &cx.call;
    let relayed = call.arguments["name"].as_str().filter(|_| call.name == "more_tools");
    relayed.unwrap_or(&call.name) == "read"
        || matches!(call.effect, Effect::Shell { .. })
        || output.value::<services::ShellResult>().is_some()
        || call.parent.is_some()
}
