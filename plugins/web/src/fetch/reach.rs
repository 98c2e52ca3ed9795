//! Whether a URL may be requested, and by which way. Every redirect comes through here too.

use std::net::SocketAddr;

use http::Way;
use kernel::{Fault, OrFault, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::address::{is_local_name, is_public};

const MAX_URL_BYTES: usize = 8 << 10;

/// A proxy looks names up itself, so the address that it connects to cannot be checked.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ProxyRule {
    /// Fetch nothing.
    Refuse,
    /// Use the proxy, and leave it to keep names away from private addresses.
    Trust,
    /// Connect directly.
    Bypass,
}

pub(super) struct Reach {
    allowed: Vec<(Host, Option<u16>)>,
    proxy: ProxyRule,
}

impl Reach {
    pub fn new(allowed: &[String], proxy: ProxyRule) -> Result<Self> {
        let parse = |entry: &String| {
            host_and_port(entry).ok_or_else(|| {
                Fault::new("CONFIG", format!("{entry:?} in `allowPrivateHosts` is not a host"))
                    .hint("Write HOST or HOST:PORT, such as `wiki.corp` or `localhost:3000`.")
            })
        };
        Ok(Self { allowed: allowed.iter().map(parse).collect::<Result<_>>()?, proxy })
    }

    pub async fn way_to(&self, url: &Url) -> Result<Way> {
        let (host, port) = destination(url)?;
        let is_allowed = (self.allowed.iter())
            .any(|(name, only)| *name == host && only.is_none_or(|only| only == port));
        let addresses: Vec<SocketAddr> = match &host {
            Host::Ipv4(address) => vec![(*address, port).into()],
            Host::Ipv6(address) => vec![(*address, port).into()],
            Host::Domain(_) => Vec::new(),
        };
        let are_public = |all: &[SocketAddr]| all.iter().all(|it| is_public(it.ip()));
        if !is_allowed && self.proxy != ProxyRule::Bypass && http::is_proxied(url) {
            if !are_public(&addresses) || url.domain().is_some_and(is_local_name) {
                return Err(private(&host));
            }
            return if self.proxy == ProxyRule::Trust { Ok(Way::Proxy) } else { Err(proxied()) };
        }
        let addresses = match url.domain() {
            Some(name) => (tokio::net::lookup_host((name, port)).await)
                .or_fault("WEB_DNS", || format!("cannot look up {}", shown(&host)))?
                .collect(),
            None => addresses,
        };
        if is_allowed || are_public(&addresses) {
            Ok(Way::Direct(addresses))
        } else {
            Err(private(&host))
        }
    }
}

fn destination(url: &Url) -> Result<(Host, u16)> {
    let refuse = |why: &str| Err(Fault::new("WEB_URL", why));
    let ("http" | "https", Some(host), Some(port)) =
        (url.scheme(), url.host(), url.port_or_known_default())
    else {
        return refuse("only http:// and https:// URLs can be fetched");
    };
    if !url.username().is_empty() || url.password().is_some() {
        return refuse("a URL with a user name or password cannot be fetched");
    }
    if url.as_str().len() > MAX_URL_BYTES {
        return refuse(&format!("a URL of over {MAX_URL_BYTES} bytes cannot be fetched"));
    }
    Ok((host.to_owned(), port))
}

fn host_and_port(entry: &str) -> Option<(Host, Option<u16>)> {
    if entry.contains('*') {
        return None;
    }
    Host::parse(entry).ok().map(|host| (host, None)).or_else(|| {
        let (host, port) = entry.rsplit_once(':')?;
        Some((Host::parse(host).ok()?, Some(port.parse().ok()?)))
    })
}

/// A redirect chooses the host, and errors stand outside the frame.
fn shown(host: &Host) -> String {
    crate::first_chars(&host.to_string(), 64).into()
}

fn private(host: &Host) -> Fault {
    Fault::new("WEB_PRIVATE", format!("{} is not a public address", shown(host)))
        .hint("Only the user can allow it, in `allowPrivateHosts` of the row `tool-web`.")
}

fn proxied() -> Fault {
    Fault::new("WEB_PROXY", "a proxy is set, and the address that it would reach cannot be checked")
        .hint("The user can set `proxy` in the row `tool-web` to `trust` or `bypass`.")
}
