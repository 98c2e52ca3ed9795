//! `web_fetch`: one public page, as text.

mod address;
mod content;
mod gauge;
mod markdown;
mod reach;
mod table;

use std::time::{Duration, Instant};

use http::header::{ACCEPT, ACCEPT_ENCODING, HeaderMap, HeaderValue};
use http::{Response, Visitor};
use kernel::{Agent, Effect, Fault, OrFault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use self::content::{Form, MAX_BODY_BYTES};
pub(crate) use self::reach::ProxyRule;
use self::reach::Reach;
use crate::{Config, first_chars, frame};

const MAX_REDIRECTS: usize = 5;
const ERROR_PAGE_CHARS: usize = 2000;

/// The conversion recurses once for each level of nesting.
const STACK_BYTES: usize = 16 << 20;

pub(crate) struct Fetch {
    reach: Reach,
    visitor: Visitor,
    time_limit: Duration,
    max_chars: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct FetchArgs {
    /// An http or https URL.
    url: String,
}

impl Tool for Fetch {
    const NAME: &str = "web_fetch";
    const DESCRIPTION: &str =
        "Fetch a public web page as Markdown, or a text or JSON file. It runs no JavaScript.";
    type Args = FetchArgs;

    fn effect(&self, _: &FetchArgs) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        crate::has_network(agent)
    }

    async fn call(&self, cx: &ToolContext, args: FetchArgs) -> Result<Output> {
        crate::refuse_secrets(&cx.agent, "the URL", &args.url)?;
        let url = Url::parse(&args.url).map_err(|error| {
            Fault::new("WEB_URL", format!("that is not a URL: {error}"))
                .hint("Write it in full, starting with https://.")
        })?;
        // Parsing drops tabs and line breaks, which can join two halves of a secret.
        crate::refuse_secrets(&cx.agent, "the URL", url.as_str())?;
        crate::within(cx, self.time_limit, self.fetch(&cx.agent, url)).await
    }
}

impl Fetch {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            reach: Reach::new(&config.allow_private_hosts, config.proxy)?,
            visitor: Visitor::default(),
            time_limit: crate::milliseconds(config.fetch_timeout_ms),
            max_chars: config.fetch_max_output_chars.get() as usize,
        })
    }

    async fn fetch(&self, agent: &Agent, url: Url) -> Result<Output> {
        let deadline = Instant::now() + self.time_limit;
        let (url, mut response) = self.follow(url).await?;
        let status = response.status();
        let page = read(&mut response, url.clone(), deadline).await;
        // A secret that is cut in two would no longer be recognised.
        let page =
            page.map(|(text, is_cut)| (agent.kernel().redact(&text).unwrap_or(text), is_cut));
        let framed = |text| frame::untrusted(&format!("URL: {url}\n\n{text}"));
        if !(200..300).contains(&status) {
            let text = page.unwrap_or_default().0;
            let text = framed(first_chars(&text, ERROR_PAGE_CHARS));
            return Err(Fault::new("WEB_STATUS", format!("HTTP {status}\n{text}")));
        }
        let (text, is_cut) = page?;
        let kept = first_chars(&text, self.max_chars);
        let is_whole = !is_cut && kept.len() == text.len();
        let note = match (is_whole, kept.trim().is_empty()) {
            (false, _) => "\n[The page is too long: this is only its start.]",
            (true, true) => "\n[The page has no text. It may need JavaScript, which is not run.]",
            (true, false) => "",
        };
        Ok(Output::text(framed(kept) + note))
    }

    async fn follow(&self, mut url: Url) -> Result<(Url, Response)> {
        let accepted = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
        let headers = [(ACCEPT, accepted), (ACCEPT_ENCODING, "gzip")];
        let headers =
            HeaderMap::from_iter(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
        for hop in 0..=MAX_REDIRECTS {
            let way = self.reach.way_to(&url).await.map_err(|mut fault| {
                if hop > 0 {
                    fault.message.insert_str(0, "a redirect was not followed: ");
                }
                fault
            })?;
            let response = self.visitor.get(&url, headers.clone(), way).await?;
            let (301..=303 | 307 | 308, Some(next)) = (response.status(), response.location())
            else {
                return Ok((url, response));
            };
            url = url.join(&next).or_fault("WEB_URL", || "cannot follow a redirect".into())?;
        }
        Err(Fault::new("WEB_REDIRECTS", format!("gave up after {MAX_REDIRECTS} redirects"))
            .hint("The page may need cookies. Use another source."))
    }
}

/// The page's text, and whether its end is missing.
async fn read(response: &mut Response, url: Url, deadline: Instant) -> Result<(String, bool)> {
    let form = Form::of(response.header("content-type"), response.header("content-encoding"))?;
    let (body, is_cut) = crate::read_body(response, MAX_BODY_BYTES).await?;
    let convert = move || {
        let (text, is_cut) = form.decode(body, is_cut)?;
        Ok((if form.is_html { markdown::convert(&text, url, deadline)? } else { text }, is_cut))
    };
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let attempt = || "cannot convert the page".to_owned();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || drop(sender.send(convert()))).or_fault("WEB_CONTENT", attempt)?;
    receiver.await.or_fault("WEB_CONTENT", attempt)?
}
