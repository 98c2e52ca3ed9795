//! envd, the daemon in each sandbox: Connect calls in JSON, and files over plain HTTP.

mod stream;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use bytes::Bytes;
use http::Http;
use kernel::{Fault, Result};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use url::Url;

pub use self::stream::{Event, Stream};
use crate::control::{Control, Details};
use crate::wire::{self, MAX_REPLY, RETRIES};
use crate::{CODE, Settings};

pub const PORT: u16 = 49983;

pub const LOST: &str = "E2B_SANDBOX_LOST";

const KEEPALIVE_SECONDS: u64 = 20;

/// Two keepalives, and some time for the network.
const PATIENCE: Duration = Duration::from_secs(2 * KEEPALIVE_SECONDS + 10);

const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 32 << 10;

pub struct Envd {
    pub id: String,
    base: Url,
    token: Option<HeaderValue>,
    http: Arc<Http>,
    control: Arc<Control>,
}

impl Envd {
    pub fn new(settings: &Settings, details: Details) -> Result<Self> {
        let token = details.envd_access_token.as_deref();
        Ok(Self {
            base: settings.envd_url(&details.id, details.domain.as_deref())?,
            token: token.map(|token| wire::secret_header(token, "E2B's token")).transpose()?,
            id: details.id,
            http: settings.http.clone(),
            control: settings.control.clone(),
        })
    }

    /// `user` is the template's own unless given. The process has no deadline.
    pub async fn start(&self, message: &Value, user: Option<&str>) -> Result<Stream> {
        let mut request = (self.rpc("Start", "application/connect+json")?)
            .header("keepalive-ping-interval", KEEPALIVE_SECONDS)
            .body(stream::frame(message));
        if let Some(user) = user {
            let name = BASE64_STANDARD.encode(format!("{user}:"));
            request = request.header(AUTHORIZATION, format!("Basic {name}"));
        }
        self.send(request, PATIENCE).await.map(Stream::new)
    }

    /// A unary call about the process with that tag. It lasts while the process does not read.
    pub async fn tell(&self, method: &str, tag: &str, mut message: Value) -> Result<()> {
        message["process"] = json!({"tag": tag});
        let request = self.rpc(method, "application/json")?.body(message.to_string());
        let patience = if method == "SendInput" { Duration::MAX } else { PATIENCE };
        wire::body(self.send(request, patience).await?, MAX_REPLY, PATIENCE).await.map(drop)
    }

    pub async fn upload(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let sending = Duration::from_secs(bytes.len() as u64 / SLOWEST_UPLOAD_BYTES_PER_SECOND);
        // Every envd takes a form, but only recent ones a raw body.
        let boundary = crate::nonce();
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"file\"\r\n\r\n"
        );
        let form = [head.as_bytes(), &bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        drop(bytes);
        let request = (self.request(Method::POST, &["files"], &[("path", path)])?)
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))
            .body(form);
        let response = self.send(request, PATIENCE + sending).await?;
        wire::body(response, MAX_REPLY, PATIENCE).await.map(drop)
    }

    pub async fn download(&self, path: &str, limit: u64) -> Result<Bytes> {
        let request = self.request(Method::GET, &["files"], &[("path", path)])?;
        wire::body(self.send(request, PATIENCE).await?, limit, PATIENCE).await
    }

    /// `fault`, unless the reason for it is that the sandbox is gone.
    pub async fn explain(&self, fault: Fault) -> Fault {
        self.loss().await.unwrap_or(fault)
    }

    async fn loss(&self) -> Option<Fault> {
        let details = tokio::time::timeout(PATIENCE, self.control.details(&self.id)).await;
        matches!(details, Ok(Ok(None))).then(|| {
            Fault::new(LOST, format!("the E2B sandbox {} is gone", self.id)).hint(
                "It expired or was deleted, with its files and processes, so no tool can work in \
                 it again. Start a new run.",
            )
        })
    }

    fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<RequestBuilder> {
        let request = wire::request(&self.http, method, &self.base, path, query)?
            .header("e2b-sandbox-id", &self.id)
            .header("e2b-sandbox-port", PORT);
        Ok(self.token.iter().fold(request, |it, token| it.header("x-access-token", token)))
    }

    fn rpc(&self, method: &str, content_type: &str) -> Result<RequestBuilder> {
        let request = self.request(Method::POST, &["process.Process", method], &[])?;
        Ok(request.header("connect-protocol-version", "1").header(CONTENT_TYPE, content_type))
    }

    /// Repeats only what the proxy turned away: anything else may have had its effect.
    async fn send(&self, request: RequestBuilder, patience: Duration) -> Result<Response> {
        let mut attempt = 0;
        let response = loop {
            let copy = request.try_clone().ok_or_else(|| Fault::new(CODE, "invalid request"))?;
            let response = match wire::within(patience, copy.send()).await {
                Ok(response) => response,
                Err(fault) => return Err(self.explain(fault).await),
            };
            if attempt == RETRIES || !matches!(response.status().as_u16(), 409 | 429) {
                break response;
            }
            tokio::time::sleep(wire::pause(attempt, Some(&response))).await;
            attempt += 1;
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let why = wire::complaint(response).await;
        let fault = Fault::new(CODE, format!("the E2B sandbox answered {why}"));
        // The proxy says 502 both of a vanished sandbox and of a closed port.
        Err(if status.is_server_error() {
            self.explain(fault.hint("Try again.")).await
        } else {
            fault
        })
    }
}
