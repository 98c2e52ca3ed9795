//! Where E2B is, and what every sandbox of this run is made with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::Http;
use kernel::{CancellationToken, Fault, Result};
use secrecy::ExposeSecret;
use services::Credentials;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::CODE;
use crate::control::Control;
use crate::wire::secret_header;

pub const KEY: &str = "E2B_API_KEY";

const DEFAULT_DOMAIN: &str = "e2b.app";

/// Domains on which one host serves every sandbox.
const SHARED_HOST_DOMAINS: [&str; 4] = ["e2b.app", "e2b.dev", "e2b.pro", "e2b-staging.dev"];

#[derive(Clone)]
pub struct Settings {
    pub template: String,
    /// How long a sandbox outlives its last heartbeat.
    pub timeout: Duration,
    pub network: bool,
    /// Between asking a process to end and forcing it.
    pub grace: Duration,
    /// Hears what the person should know.
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
    pub(crate) control: Arc<Control>,
    pub(crate) http: Arc<Http>,
    pub(crate) leases: PathBuf,
    pub(crate) closing: CancellationToken,
    pub(crate) tasks: TaskTracker,
    domain: String,
    sandbox_url: Option<Url>,
}

impl Settings {
    /// Contacts nobody. `home` is Jackline's.
    pub fn new(credentials: &dyn Credentials, home: &Path) -> Result<Self> {
        let key = credentials.get(KEY).ok_or_else(|| {
            Fault::new(CODE, format!("{KEY} is not set"))
                .hint("Set it to a key from E2B's dashboard, or leave out `--sandbox e2b`.")
        })?;
        let key = secret_header(key.value.expose_secret(), KEY)?;
        let variable = |name| Some(credentials.endpoint(name, KEY)?.value.expose_secret().into());
        let url = |name| variable(name).map(|text: String| parse(&text, name)).transpose();
        let domain = variable("E2B_DOMAIN").unwrap_or_else(|| DEFAULT_DOMAIN.into());
        let api = match url("E2B_API_URL")? {
            Some(api) => api,
            None => parse(&format!("https://api.{domain}"), "E2B_DOMAIN")?,
        };
        let http = Arc::new(Http::new(Duration::MAX));
        Ok(Self {
            template: "base".into(),
            timeout: Duration::from_secs(300),
            network: true,
            grace: Duration::from_secs(3),
            notify: Arc::new(|_| {}),
            control: Arc::new(Control::new(http.clone(), api, key)),
            http,
            leases: home.join("e2b"),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            sandbox_url: url("E2B_SANDBOX_URL")?,
            domain,
        })
    }

    /// Deletes every sandbox that was made with these settings, and any that is being made.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(crate) fn envd_url(&self, id: &str, domain: Option<&str>) -> Result<Url> {
        let domain = domain.filter(|domain| !domain.is_empty()).unwrap_or(&self.domain);
        match &self.sandbox_url {
            Some(url) => Ok(url.clone()),
            None if SHARED_HOST_DOMAINS.contains(&domain) => {
                parse(&format!("https://sandbox.{domain}"), "E2B_DOMAIN")
            }
            None => parse(&format!("https://{}-{id}.{domain}", crate::envd::PORT), "E2B_DOMAIN"),
        }
    }
}

/// The value is never quoted: it may be a key put in the wrong variable.
fn parse(text: &str, variable: &str) -> Result<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Fault::new(CODE, format!("{variable} does not make an HTTP URL"))
            .hint("A URL starts with https:// or http://, and a domain with neither.")
    })
}
