//! Where a query and the key may go: only to a place that the user has chosen for that key.

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use kernel::model::Connection;
use kernel::{Agent, Fault, Result};
use secrecy::{ExposeSecret, SecretString};
use services::Credentials;
use url::Url;

pub(crate) const KEY: &str = "DEEPSEEK_API_KEY";
const BASE_URL: &str = "DEEPSEEK_SEARCH_BASE_URL";

const DEEPSEEK_ORIGIN: &str = "https://api.deepseek.com/";
const DEEPSEEK_BASE: &str = "https://api.deepseek.com/anthropic/v1";

pub(super) struct Endpoint {
    base: SecretString,
    key: SecretString,
}

impl Endpoint {
    pub fn find(agent: &Agent) -> Option<Self> {
        let credentials = agent.kernel().service::<dyn Credentials>().ok()?;
        let key = credentials.get(KEY)?.value;
        let connection = agent.model(&agent.route().ok()?).ok()?.connection().ok()?;
        let named = credentials.endpoint(BASE_URL, KEY).map(|variable| variable.value);
        Some(Self { base: base(named, &connection)?, key })
    }

    pub fn url(&self) -> Result<Url> {
        let url = Url::parse(self.base.expose_secret()).ok();
        let mut url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Fault::new("CONFIG", format!("{BASE_URL} is not an HTTP URL"))
                    .hint(format!("The user should write it like {DEEPSEEK_BASE}."))
            })?;
        url.set_path(&format!("{}/messages", url.path().trim_end_matches('/')));
        Ok(url)
    }

    /// DeepSeek reads the key from one header, and some gateways from the other.
    pub fn headers(&self) -> Result<HeaderMap> {
        let key = self.key.expose_secret();
        let mut headers = HeaderMap::new();
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        for (name, scheme) in
            [(HeaderName::from_static("x-api-key"), ""), (AUTHORIZATION, "Bearer ")]
        {
            let mut value = HeaderValue::try_from(format!("{scheme}{key}"))
                .map_err(|_| Fault::new("AUTH", format!("{KEY} has a control character")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// The place that the user named, or else DeepSeek if the conversation goes there under this key.
/// A gateway's key is not DeepSeek's to see, and nor are a local model's queries.
fn base(named: Option<SecretString>, conversation: &Connection) -> Option<SecretString> {
    // A replay has no endpoint, and spends nothing.
    let is_deepseek = conversation.endpoint.as_ref()?.starts_with(DEEPSEEK_ORIGIN);
    let key_name = conversation.key.as_ref().and_then(|key| key.split(',').next());
    named.or_else(|| (is_deepseek && key_name == Some(KEY)).then(|| DEEPSEEK_BASE.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deepseek_is_asked_only_if_it_already_gets_the_conversation_and_the_key() {
        for (endpoint, key, is_asked) in [
            ("https://api.deepseek.com/anthropic/v1/messages", KEY, true),
            ("https://api.deepseek.com/chat/completions", "OTHER_KEY", false),
            ("https://api.deepseek.com.example.org/v1/messages", KEY, false),
            ("http://127.0.0.1:11434/v1/chat/completions", KEY, false),
        ] {
            let (endpoint, key) = (Some(endpoint.into()), Some(format!("{key}, from here")));
            let conversation = Connection { endpoint, key, is_local: false };
            assert_eq!(base(None, &conversation).is_some(), is_asked, "{conversation:?}");
        }
        assert!(base(Some(DEEPSEEK_BASE.into()), &Connection::default()).is_none());
    }
}
