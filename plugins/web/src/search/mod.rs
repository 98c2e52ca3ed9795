//! `web_search`: DeepSeek's server-side search.

mod bill;
mod endpoint;
mod wire;

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use http::Http;
use kernel::tool::invalid_arguments;
use kernel::{Agent, Effect, Fault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::bill::Bill;
use self::endpoint::Endpoint;
pub(crate) use self::endpoint::KEY;
use self::wire::Source;
use crate::{Config, first_chars, frame};

const CODE: &str = "WEB_SEARCH";
const MAX_QUERY_CHARS: usize = 1000;
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_LABEL_CHARS: usize = 300;

pub(crate) struct Search {
    config: Config,
    http: Http,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct SearchArgs {
    /// One query, or a few. Each is paid for.
    queries: Vec<String>,
}

impl Tool for Search {
    const NAME: &str = "web_search";
    const DESCRIPTION: &str = "Search the web. It returns sources: a title, a URL and an excerpt.";
    type Args = SearchArgs;

    fn effect(&self, _: &SearchArgs) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        Endpoint::find(agent).is_some() && crate::has_network(agent)
    }

    async fn call(&self, cx: &ToolContext, args: SearchArgs) -> Result<Output> {
        let queries = self.checked(&cx.agent, &args.queries)?;
        let limit = crate::milliseconds(self.config.search_timeout_ms);
        let asked =
            queries.iter().map(|query| crate::within(cx, limit, self.ask(&cx.agent, query)));
        let (mut found, mut faults) = (Vec::new(), Vec::new());
        for (query, outcome) in queries.iter().zip(join_all(asked).await) {
            match outcome {
                Ok(sources) => found.push(sources),
                Err(fault) => faults.push((query, fault)),
            }
        }
        if found.is_empty() {
            return Err(faults.swap_remove(0).1);
        }
        let mut text = frame::untrusted(&self.list(&found));
        for (query, fault) in faults {
            text += &format!("\nThe query {query:?} failed: {}", fault.message);
        }
        Ok(Output::text(text))
    }
}

impl Search {
    pub fn new(config: Config) -> Self {
        // The call's own deadline ends a silence.
        Self { config, http: Http::new(Duration::MAX) }
    }

    /// Without repeats, and never empty.
    fn checked<'a>(&self, agent: &Agent, queries: &'a [String]) -> Result<Vec<&'a str>> {
        let most = self.config.search_max_queries.get() as usize;
        let mut seen = HashSet::new();
        let queries: Vec<_> =
            queries.iter().map(|query| query.trim()).filter(|it| seen.insert(*it)).collect();
        let fits = |query: &&str| (1..=MAX_QUERY_CHARS).contains(&query.chars().count());
        if !(1..=most).contains(&queries.len()) || !queries.iter().all(fits) {
            return Err(invalid_arguments(format!(
                "give 1 to {most} queries, each of 1 to {MAX_QUERY_CHARS} characters"
            )));
        }
        queries.iter().try_for_each(|query| crate::refuse_secrets(agent, "a query", query))?;
        Ok(queries)
    }

    async fn ask(&self, agent: &Agent, query: &str) -> Result<Vec<Source>> {
        let endpoint =
            Endpoint::find(agent).ok_or_else(|| Fault::new(CODE, "search is not set up"))?;
        let (url, headers) = (endpoint.url()?, endpoint.headers()?);
        let bill = Bill::open(agent)?;
        let mut response =
            match self.http.post(&url, headers, vec![wire::request(query).into()]).await {
                Ok(response) => response,
                Err(error) => {
                    bill.waive();
                    return Err(error.into());
                }
            };
        let status = response.status();
        let (body, _) = crate::read_body(&mut response, MAX_REPLY_BYTES).await?;
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        // A secret that is cut in two would no longer be recognised.
        agent.kernel().redact_json(&mut reply);
        let failed = |what: &str, words: &str| {
            let words = frame::untrusted(first_chars(words, MAX_LABEL_CHARS));
            Fault::new(CODE, format!("{what}\n{words}"))
        };
        if !(200..300).contains(&status) {
            bill.waive();
            return Err(failed(&format!("the search got HTTP {status}"), &wire::complaint(&reply)));
        }
        bill.settle(&reply["usage"])?;
        wire::sources(&reply).map_err(|why| failed("the search failed", &why))
    }

    /// Takes from each query in turn, so that none crowds out the others.
    fn list(&self, found: &[Vec<Source>]) -> String {
        let longest = found.iter().map(Vec::len).max().unwrap_or_default();
        let ranked = (0..longest).flat_map(|rank| found.iter().filter_map(move |it| it.get(rank)));
        let mut seen = HashSet::new();
        let distinct = ranked.filter(|source| seen.insert(&source.url));
        let mut text = String::new();
        for source in distinct.take(self.config.search_max_results.get() as usize) {
            let label = if source.title.is_empty() { &source.url } else { &source.title };
            text += &format!("\n- [{}]({})", first_chars(label, MAX_LABEL_CHARS), source.url);
            if !source.date.is_empty() {
                text += &format!(" ({})", first_chars(&source.date, MAX_LABEL_CHARS));
            }
            if !source.excerpt.is_empty() {
                let most = self.config.search_summary_max_chars.get() as usize;
                text += &format!("\n  {}", first_chars(&source.excerpt, most));
            }
        }
        if text.is_empty() { "No results.".into() } else { format!("Sources:{text}") }
    }
}
