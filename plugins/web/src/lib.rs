//! `tool-web`: `web_fetch` and `web_search`. Both run on the host, whatever the `World`, and what
//! they bring back is framed as untrusted.

mod fetch;
mod frame;
mod search;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use kernel::{Agent, Context, Fault, Plugin, Result, ToolContext, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Credentials, KeyName, Masks, Sandbox};

use crate::fetch::{Fetch, ProxyRule};
use crate::search::Search;

pub fn install(catalog: &mut kernel::Catalog) {
    catalog.add(WebPlugin);
}

struct WebPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// Whether to offer `web_fetch`.
    #[schemars(extend("x-project" = {"only": false}))]
    fetch: bool,
    /// For one fetch, with its redirects and its conversion.
    #[schemars(extend("x-project" = "lower"))]
    fetch_timeout_ms: NonZeroU32,
    /// The text of a page is cut here.
    #[schemars(extend("x-project" = "lower"))]
    fetch_max_output_chars: NonZeroU32,
    /// Hosts that may be fetched though they are not public, each as `HOST` or `HOST:PORT`.
    allow_private_hosts: Vec<String>,
    /// What a fetch does if the environment names a proxy for its URL.
    proxy: ProxyRule,
    /// Whether to offer `web_search`.
    #[schemars(extend("x-project" = {"only": false}))]
    search: bool,
    /// For one call, whose queries run side by side.
    #[schemars(extend("x-project" = "lower"))]
    search_timeout_ms: NonZeroU32,
    #[schemars(extend("x-project" = "lower"))]
    search_max_queries: NonZeroU32,
    /// Sources for one call, shared among its queries.
    #[schemars(extend("x-project" = "lower"))]
    search_max_results: NonZeroU32,
    /// The excerpt of each source is cut here.
    #[schemars(extend("x-project" = "lower"))]
    search_summary_max_chars: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            fetch: true,
            fetch_timeout_ms: positive(30_000),
            fetch_max_output_chars: positive(1_000_000),
            allow_private_hosts: Vec::new(),
            proxy: ProxyRule::Refuse,
            search: true,
            search_timeout_ms: positive(60_000),
            search_max_queries: positive(4),
            search_max_results: positive(8),
            search_summary_max_chars: positive(800),
        }
    }
}

impl Plugin for WebPlugin {
    const NAME: &str = "tool-web";
    const NEEDS: &[&str] = &[need::<dyn Sandbox>(), need::<dyn Credentials>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if config.fetch {
            ctx.tool(Fetch::new(&config)?)?;
        }
        if config.search {
            ctx.register(Arc::new(KeyName(search::KEY.into())));
            ctx.tool(Search::new(config))?;
        }
        Ok(())
    }
}

/// The web tools have the network only when commands do.
fn has_network(agent: &Agent) -> bool {
    agent.kernel().service::<dyn Sandbox>().is_ok_and(|sandbox| sandbox.policy(agent).network)
}

/// Fails if `text`, which is about to leave the machine, holds a secret or the mask of one.
fn refuse_secrets(agent: &Agent, what: &str, text: &str) -> Result<()> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let masks = agent.kernel().service::<dyn Masks>().ok();
    let is_secret = |text: &str| {
        agent.kernel().redact(text).is_some()
            || masks.as_ref().is_some_and(|masks| masks.is_in(text))
    };
    if is_secret(text) || is_secret(&decoded) {
        return Err(Fault::new("WEB_SECRET", format!("{what} holds a secret, so it was not sent"))
            .hint("Leave the secret out. The web tools never sign in."));
    }
    Ok(())
}

fn milliseconds(count: NonZeroU32) -> Duration {
    Duration::from_millis(count.get().into())
}

/// Gives up on `work` after `limit`, or when the turn is cancelled.
async fn within<T>(
    cx: &ToolContext,
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    match cx.cancel.run_until_cancelled(tokio::time::timeout(limit, work)).await {
        Some(Ok(outcome)) => outcome,
        Some(Err(_)) => Err(Fault::new("WEB_TIMEOUT", format!("gave up after {limit:?}"))
            .hint("Try again later, or use another source.")),
        None => Err(Fault::new("CANCELLED", "the call was cancelled")),
    }
}

/// The body up to `limit` bytes, and whether there was more.
async fn read_body(response: &mut http::Response, limit: usize) -> Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
