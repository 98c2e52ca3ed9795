//! E2B's control plane: the only place that the API key goes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::Http;
use kernel::{Fault, OrFault, Result};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use crate::wire::{self, MAX_REPLY, RETRIES};
use crate::{CODE, Settings};

/// The service answered, and did nothing.
pub const REFUSED: &str = "E2B_REFUSED";

/// The key in a sandbox's metadata that names its lease.
const LEASE: &str = "jackline";

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Control {
    http: Arc<Http>,
    base: Url,
    key: HeaderValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(rename = "sandboxID")]
    pub id: String,
    pub envd_access_token: Option<String>,
    pub domain: Option<String>,
    pub end_at: Option<String>,
    metadata: Option<HashMap<String, String>>,
}

impl Control {
    pub fn new(http: Arc<Http>, base: Url, key: HeaderValue) -> Self {
        Self { http, base, key }
    }

    /// However often it is retried, one lease makes one sandbox.
    pub async fn create(&self, settings: &Settings, lease: &str) -> Result<Details> {
        let body = json!({
            "templateID": settings.template,
            "timeout": settings.timeout.as_secs(),
            "metadata": {LEASE: lease},
            "allow_internet_access": settings.network,
        });
        let request = || {
            let request = self.post(&["v2", "sandboxes"], &body)?;
            Ok(request.header("idempotency-key", lease))
        };
        let created = self.send("create a sandbox", request).await?.ok_or_else(|| {
            Fault::new(REFUSED, format!("E2B has no template `{}`", settings.template))
                .hint("Check the row `e2b`'s `template`, and E2B_API_URL if it is set.")
        })?;
        parse(created).await
    }

    /// False if the sandbox is gone.
    pub async fn extend(&self, id: &str, timeout: Duration) -> Result<bool> {
        let body = json!({"timeout": timeout.as_secs()});
        let request = || self.post(&["sandboxes", id, "timeout"], &body);
        Ok(self.send("keep the sandbox alive", request).await?.is_some())
    }

    /// `None` if the sandbox is gone.
    pub async fn details(&self, id: &str) -> Result<Option<Details>> {
        let request = || self.request(Method::GET, &["sandboxes", id], &[]);
        match self.send("describe the sandbox", request).await? {
            Some(found) => parse(found).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        let request = || self.request(Method::DELETE, &["sandboxes", id], &[]);
        self.send("delete the sandbox", request).await.map(drop)
    }

    /// Returns the ids of the sandboxes that it deleted.
    pub async fn delete_leased(&self, lease: &str) -> Result<Vec<String>> {
        let filter = format!("{LEASE}={lease}");
        let request = || self.request(Method::GET, &["v2", "sandboxes"], &[("metadata", &filter)]);
        let Some(listed) = self.send("list sandboxes", request).await? else { return Ok(vec![]) };
        let mut deleted = Vec::new();
        for Details { id, metadata, .. } in parse::<Vec<Details>>(listed).await? {
            // A server that ignores the filter must not cost anyone else their sandbox.
            if metadata.unwrap_or_default().get(LEASE).is_some_and(|it| it == lease) {
                self.delete(&id).await?;
                deleted.push(id);
            }
        }
        Ok(deleted)
    }

    fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<RequestBuilder> {
        let request = wire::request(&self.http, method, &self.base, path, query)?;
        Ok(request.header("x-api-key", self.key.clone()))
    }

    fn post(&self, path: &[&str], body: &Value) -> Result<RequestBuilder> {
        let request = self.request(Method::POST, path, &[])?;
        Ok(request.header(CONTENT_TYPE, "application/json").body(body.to_string()))
    }

    /// `None` stands for 404. Every call here is safe to repeat.
    async fn send(
        &self,
        action: &str,
        request: impl Fn() -> Result<RequestBuilder>,
    ) -> Result<Option<Response>> {
        let mut attempt = 0;
        let response = loop {
            let sent = wire::within(PATIENCE, request()?.send()).await;
            if attempt == RETRIES || sent.as_ref().is_ok_and(|it| !is_worth_retrying(it)) {
                break sent?;
            }
            let pause = wire::pause(attempt, sent.as_ref().ok());
            tokio::time::sleep(pause).await;
            attempt += 1;
        };
        let status = response.status();
        let hint = match status {
            StatusCode::NOT_FOUND => return Ok(None),
            _ if status.is_success() => return Ok(Some(response)),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "Check E2B_API_KEY.",
            StatusCode::TOO_MANY_REQUESTS => "Run fewer sandboxes at once, or raise the plan.",
            StatusCode::BAD_REQUEST => "Check the settings of the row `e2b`.",
            _ => "Try again later.",
        };
        let code = if status.is_client_error() && attempt == 0 { REFUSED } else { CODE };
        let why = wire::complaint(response).await;
        Err(Fault::new(code, format!("E2B did not {action}: {why}")).hint(hint))
    }
}

fn is_worth_retrying(response: &Response) -> bool {
    let by_status = matches!(response.status().as_u16(), 409 | 429 | 502..=504);
    let advice = response.headers().get("should-retry");
    !response.status().is_success() && advice.map_or(by_status, |advice| advice == "true")
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T> {
    let body = wire::body(response, MAX_REPLY, PATIENCE).await?;
    serde_json::from_slice(&body).or_fault(CODE, || "E2B's reply cannot be understood".into())
}
