//! Requests to servers that nobody vouches for. Each gets a connection of its own, made to the
//! addresses that the caller has checked, and carries no cookie, credential or referrer.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use kernel::model::ModelError;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HeaderMap;
use rustls::RootCertStore;
use url::Url;

use crate::{Response, builder, trusted_roots, unreachable};

pub enum Way {
    /// To one of these. The name is not looked up again, so its answer cannot change.
    Direct(Vec<SocketAddr>),
    /// Through the environment's proxy, for a URL that [`is_proxied`].
    Proxy,
}

#[derive(Default)]
pub struct Visitor {
    roots: OnceLock<Result<RootCertStore, ModelError>>,
}

impl Visitor {
    /// The caller sets the deadline.
    pub async fn get(
        &self,
        url: &Url,
        headers: HeaderMap,
        way: Way,
    ) -> Result<Response, ModelError> {
        let roots = match url.scheme() {
            "https" => self.roots.get_or_init(trusted_roots).clone()?,
            _ => RootCertStore::empty(),
        };
        let builder = match way {
            Way::Direct(to) => builder(roots)?.no_proxy().dns_resolver(Arc::new(Pinned(to))),
            Way::Proxy => builder(roots)?,
        };
        let request = builder.build().map_err(unreachable)?.get(url.clone()).headers(headers);
        let inner = request
            .send()
            .await
            .map_err(|error| unreachable(error).hint("Check the URL, or use another source."))?;
        Ok(Response { inner, idle_limit: Duration::MAX })
    }
}

impl Response {
    /// Where a redirect leads. Some servers leave it unescaped, in UTF-8.
    pub fn location(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.inner.headers().get("location")?.as_bytes()).into())
    }
}

/// Whether the environment names a proxy for `url`, by the rules that the client itself follows.
pub fn is_proxied(url: &Url) -> bool {
    let origin = url.origin().ascii_serialization().parse();
    origin.is_ok_and(|origin| Matcher::from_system().intercept(&origin).is_some())
}

struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}
