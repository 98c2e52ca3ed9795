//! Counting every request, and naming the cause when one misses the provider's cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kernel::message::{Block, Message};
use kernel::model::{Delta, ModelError, Reply, Request, Route, Sink, Usage};
use kernel::points::{AroundStream, NextStream, Observer};
use kernel::{Agent, Context, Event, Plugin, Record, Result, async_trait};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::RequestUsage;

/// The shortest life of a cache entry among providers.
const CACHE_LIFE: Duration = Duration::from_mins(5);

/// Providers do not cache short prompts.
const MIN_CACHED_TOKENS: u64 = 4096;

pub(crate) struct TokenMeter;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Where a server does not say what was cached, count a repeated prefix as cached.
    presume_cache: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { presume_cache: true }
    }
}

impl Plugin for TokenMeter {
    const NAME: &str = "token-meter";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn AroundStream>(Arc::new(config));
        ctx.on::<dyn Observer>(Arc::new(Self));
        Ok(())
    }
}

/// What is known of the provider's cache for one agent.
#[derive(Default)]
struct Cache {
    /// Why history was rewritten since the last request.
    rewrite: Option<String>,
    last: Option<(Route, Usage, Instant)>,
}

impl Observer for TokenMeter {
    fn event(&self, agent: &Agent, record: &Record) {
        // What a fork starts with was never cached under its own name, so nothing is lost.
        if let Event::Checkpoint(checkpoint) = &record.event
            && checkpoint.state.position.turn > 0
        {
            agent.local::<Mutex<Cache>>().lock().rewrite = Some(checkpoint.reason.clone());
        }
    }
}

#[async_trait]
impl AroundStream for Config {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError> {
        let bill = Bill { agent, request, streamed_bytes: AtomicU64::new(0) };
        let counted = |delta: Delta<'_>| {
            bill.streamed_bytes.fetch_add(delta.content().len() as u64, Ordering::Relaxed);
            sink(delta);
        };
        let reply = next.run(agent, request, &counted).await?;
        bill.streamed_bytes.store(0, Ordering::Relaxed);
        match reply.usage {
            Some(usage) if self.presume_cache && !usage.counts_cache && !bill.is_aside() => {
                bill.log_presuming_cache(usage)
            }
            Some(usage) => bill.log(usage, false),
            None => bill.log_estimate(reply.blocks.iter().map(Block::estimated_tokens).sum()),
        }
        Ok(reply)
    }
}

/// A request that breaks off or is cancelled after it began to stream is billed all the same.
struct Bill<'a> {
    agent: &'a Agent,
    request: &'a Request,
    streamed_bytes: AtomicU64,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        match *self.streamed_bytes.get_mut() {
            0 => {}
            bytes => self.log_estimate(bytes.div_ceil(3)),
        }
    }
}

impl Bill<'_> {
    /// Such a request neither uses nor changes what is cached of the conversation.
    fn is_aside(&self) -> bool {
        self.agent.is_aside(self.request)
    }

    fn log_estimate(&self, output_tokens: u64) {
        let prompt = self.agent.prompt_tokens(self.request);
        let last =
            self.agent.local::<Mutex<Cache>>().lock().last.as_ref().map(|(_, usage, _)| *usage);
        let cached = last
            .filter(|last| last.cache_read_tokens > 0 && !self.is_aside())
            .map_or(0, |last| last.prompt_tokens().min(prompt));
        let mut usage = Usage {
            input_tokens: prompt - cached,
            cache_read_tokens: cached,
            output_tokens,
            ..Usage::default()
        };
        usage.cost = self.agent.cost(&self.request.route, &usage);
        self.log(usage, true);
    }

    /// Some gateways drop the count of cached tokens. Taking that for none would price a long run
    /// at fifty times its cost, and end it on a budget that it has not spent.
    fn log_presuming_cache(&self, mut usage: Usage) {
        let Request { route, transcript, .. } = self.request;
        let is_listed_price = usage.cost == self.agent.cost(route, &usage);
        let last = self.agent.local::<Mutex<Cache>>().lock().last.clone();
        let cache_break = self.cache_break(usage);
        let is_warm =
            |(.., at): &(Route, Usage, Instant)| cache_break.is_none() && at.elapsed() < CACHE_LIFE;
        if let Some((_, last, _)) = last.filter(is_warm).filter(|_| is_listed_price) {
            // No more than the history that was really sent again can have been cached.
            let resent = 2 * transcript.estimated_tokens();
            usage.cache_read_tokens = last.prompt_tokens().min(usage.input_tokens).min(resent);
            usage.input_tokens -= usage.cache_read_tokens;
            usage.cost = self.agent.cost(route, &usage);
        }
        self.emit(usage, usage.cache_read_tokens > 0, cache_break);
    }

    fn log(&self, usage: Usage, estimated: bool) {
        let tells_of_cache = !estimated && !self.is_aside();
        self.emit(usage, estimated, if tells_of_cache { self.cache_break(usage) } else { None });
    }

    fn emit(&self, usage: Usage, estimated: bool, cache_break: Option<String>) {
        let Route { provider, model, .. } = self.request.route.clone();
        let aside = self.is_aside().then(|| self.request.cache_key.to_string());
        // If the log has failed, the turn finds out at its own next write.
        let _ = self.agent.emit(&RequestUsage {
            provider,
            model,
            usage,
            estimated,
            cache_break,
            aside,
        });
    }

    fn cache_break(&self, usage: Usage) -> Option<String> {
        let route = &self.request.route;
        let cache = self.agent.local::<Mutex<Cache>>();
        let mut cache = cache.lock();
        let last = cache.last.replace((route.clone(), usage, Instant::now()));
        if let Some(reason) = cache.rewrite.take() {
            return Some(reason);
        }
        let author = self.request.transcript.iter().rev().find_map(|message| match &**message {
            Message::Assistant(reply) => Some(&reply.model),
            Message::User(_) | Message::Tool(_) => None,
        });
        if *author? != route.model {
            return Some("the model changed".into());
        }
        let (last_route, last_usage, at) = last?;
        if last_route.reasoning_effort != route.reasoning_effort {
            return Some("the effort changed".into());
        }
        let reusable = last_usage.prompt_tokens().min(usage.prompt_tokens());
        let was_cached = last_usage.cache_read_tokens + last_usage.cache_write_tokens > 0;
        let missed =
            was_cached && reusable >= MIN_CACHED_TOKENS && usage.cache_read_tokens < reusable / 2;
        missed.then(|| {
            if at.elapsed() > CACHE_LIFE { "the cache expired" } else { "the provider lost it" }
                .into()
        })
    }
}
