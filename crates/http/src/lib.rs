//! One HTTP exchange, with a deadline for silence. It takes authorities and proxies from the
//! environment, and never follows a redirect.

mod visit;

use std::convert::Infallible;
use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use kernel::model::{ErrorKind, ModelError};
pub use reqwest::header;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use reqwest::{Body, Client, redirect};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::timeout;
use url::{Host, Url};

pub use crate::visit::{Visitor, Way, is_proxied};

/// How long a finished stream gets to close, so that its connection can be used again.
const DRAIN_LIMIT: Duration = Duration::from_millis(100);

const CA_HINT: &str = "SSL_CERT_FILE or SSL_CERT_DIR must lead to the PEM certificate of the \
                       authority that signed the server's.";

pub struct Http {
    idle_limit: Duration,
    /// Made on first use, by whether they are for TLS and whether for this machine.
    clients: [[OnceLock<Client>; 2]; 2],
}

pub struct Response {
    inner: reqwest::Response,
    idle_limit: Duration,
}

impl Http {
    pub fn new(idle_limit: Duration) -> Self {
        Self { idle_limit, clients: Default::default() }
    }

    pub async fn post(
        &self,
        url: &Url,
        headers: HeaderMap,
        chunks: Vec<Bytes>,
    ) -> Result<Response, ModelError> {
        let length: usize = chunks.iter().map(Bytes::len).sum();
        let chunks = futures_util::stream::iter(chunks.into_iter().map(Ok::<_, Infallible>));
        let request = (self.client(url)?.post(url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_LENGTH, length)
            .headers(headers)
            .body(Body::wrap_stream(chunks));
        let sent = timeout(self.idle_limit, request.send()).await;
        let inner = sent.map_err(|_| silent(self.idle_limit))?.map_err(unreachable)?;
        Ok(Response { inner, idle_limit: self.idle_limit })
    }

    /// The client for that URL, for requests that [`Self::post`] cannot make.
    pub fn client(&self, url: &Url) -> Result<&Client, ModelError> {
        let (is_tls, is_local) = (url.scheme() == "https", is_local(url));
        let slot = &self.clients[usize::from(is_tls)][usize::from(is_local)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let roots = if is_tls { trusted_roots()? } else { RootCertStore::empty() };
        let builder = builder(roots)?;
        let builder = if is_local { builder.no_proxy() } else { builder };
        let client = builder.build().map_err(unreachable)?;
        Ok(slot.get_or_init(|| client))
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// The wait that the server asks for.
    pub fn retry_after(&self) -> Option<Duration> {
        let milliseconds = self.header("retry-after-ms").and_then(|it| it.parse::<f64>().ok());
        let exact = milliseconds.and_then(|it| Duration::try_from_secs_f64(it / 1e3).ok());
        exact.or_else(|| retry_after(self.header("retry-after")?, SystemTime::now()))
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ModelError> {
        let chunk = timeout(self.idle_limit, self.inner.chunk()).await;
        chunk.map_err(|_| silent(self.idle_limit))?.map_err(|error| {
            let message = format!("the stream was cut: {}", root_cause(error));
            ModelError::new(ErrorKind::StreamClosed, message)
        })
    }

    /// As much of the body as arrives, stopping once there are `limit` bytes.
    pub async fn start_of_body(&mut self, limit: usize) -> Vec<u8> {
        let mut body = Vec::new();
        while body.len() < limit
            && let Ok(Some(chunk)) = self.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        body
    }

    pub async fn drain(mut self) {
        let rest = async { while let Ok(Some(_)) = self.inner.chunk().await {} };
        timeout(DRAIN_LIMIT, rest).await.ok();
    }
}

fn builder(roots: RootCertStore) -> Result<reqwest::ClientBuilder, ModelError> {
    Ok(Client::builder()
        .user_agent(concat!("jackline/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls(roots)?)
        .tcp_nodelay(true)
        // A redirect would carry the key and the conversation to a place that nobody chose.
        .redirect(redirect::Policy::none()))
}

pub fn is_local(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::from(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        name => return name == Some(Host::Domain("localhost")),
    };
    address.is_loopback() || address.is_unspecified()
}

/// The system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set.
fn trusted_roots() -> Result<RootCertStore, ModelError> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
        let message = format!("no certificate authority was found{cause}");
        return Err(ModelError::new(ErrorKind::NoAdapter, message).hint(CA_HINT));
    }
    Ok(roots)
}

fn tls(roots: RootCertStore) -> Result<ClientConfig, ModelError> {
    #[expect(deprecated, reason = "the post-quantum provider is a large C library")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|error| ModelError::new(ErrorKind::NoAdapter, error.to_string()))?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

fn silent(limit: Duration) -> ModelError {
    ModelError::new(ErrorKind::Timeout, format!("the server sent nothing for {limit:?}"))
}

fn unreachable(error: reqwest::Error) -> ModelError {
    let cause = root_cause(error);
    let hint = if cause.contains("certificate") {
        CA_HINT
    } else {
        "Check that the server is running, and the base URL and any HTTPS_PROXY or HTTP_PROXY."
    };
    ModelError::new(ErrorKind::Transport, format!("the server cannot be reached: {cause}"))
        .hint(hint)
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// The value of a `Retry-After` header: seconds, or a date.
fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Mon, 04 Jan 2027 10:00:00 GMT").unwrap();
        let values =
            ["30", "0.5", "Mon, 04 Jan 2027 10:02:00 GMT", "Sun, 03 Jan 2027 10:00:00 GMT"];
        let waits = values.map(|value| retry_after(value, now).unwrap().as_secs_f64());
        assert_eq!(waits, [30.0, 0.5, 120.0, 0.0]);
        assert_eq!(["-1", "inf", "soon"].map(|value| retry_after(value, now)), [None; 3]);
    }
}
