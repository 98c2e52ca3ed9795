//! What requests to the control plane and to envd have in common.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::Http;
use kernel::{Fault, Result};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use crate::CODE;

/// Replies that are neither files nor streams are small.
pub const MAX_REPLY: u64 = 1 << 20;

pub const RETRIES: u32 = 3;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn request(
    http: &Http,
    method: Method,
    base: &Url,
    path: &[&str],
    query: &[(&str, &str)],
) -> Result<RequestBuilder> {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    let client = http.client(&url).map_err(|error| Fault::new(CODE, error.to_string()))?;
    Ok(client.request(method, url))
}

pub fn secret_header(value: &str, name: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::try_from(value).map_err(|_| {
        Fault::new(CODE, format!("{name} has a line break or control character"))
            .hint("Copy it again.")
    })?;
    header.set_sensitive(true);
    Ok(header)
}

/// Waits for one step of an exchange.
pub async fn within<T>(
    limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T> {
    let cause = match timeout(limit, step).await {
        Ok(Ok(done)) => return Ok(done),
        Ok(Err(error)) => {
            let error = error.without_url();
            let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            chain.last().map(ToString::to_string).unwrap_or_default()
        }
        Err(_) => format!("it sent nothing for {limit:?}"),
    };
    Err(Fault::new("E2B_UNREACHABLE", format!("the connection to E2B failed: {cause}"))
        .hint("Check the network, any HTTPS_PROXY, and E2B_API_URL and E2B_SANDBOX_URL if set."))
}

/// The whole body, which must not be longer than `limit`.
pub async fn body(mut response: Response, limit: u64, patience: Duration) -> Result<Bytes> {
    let mut body = Vec::new();
    while let Some(chunk) = within(patience, response.chunk()).await? {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > limit {
            return Err(too_large(limit));
        }
    }
    Ok(body.into())
}

pub fn too_large(limit: u64) -> Fault {
    Fault::new("E2B_TOO_LARGE", format!("the sandbox sent more than {limit} bytes"))
}

/// The status of a refusal, and its reason.
pub async fn complaint(response: Response) -> String {
    let status = response.status();
    let body = body(response, MAX_REPLY, Duration::from_secs(5)).await.unwrap_or_default();
    match serde_json::from_slice::<Value>(&body).unwrap_or_default()["message"].as_str() {
        Some(message) => format!("{status}: {}", &message[..message.floor_char_boundary(500)]),
        None => status.to_string(),
    }
}

/// How long to wait before retry number `attempt`, which counts from 0.
pub fn pause(attempt: u32, refusal: Option<&Response>) -> Duration {
    let asked = refusal.and_then(|it| it.headers().get("retry-after")?.to_str().ok()?.parse().ok());
    let backoff = Duration::from_millis(fastrand::u64(200..300) << attempt);
    asked.map_or(backoff, Duration::from_secs).min(LONGEST_PAUSE)
}
