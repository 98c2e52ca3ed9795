//! Where a request goes and with which key. Both are looked up for each request.

use std::path::Path;

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use kernel::model::{ErrorKind, ModelError};
use secrecy::ExposeSecret;
use services::{Credentials, Variable};
use url::Url;

use crate::settings::{Api, ProviderSettings};

const DEEPSEEK_HOST: &str = "api.deepseek.com";
const OLLAMA_PORT: u16 = 11434;
/// Anything shorter is a placeholder, and masking it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;

pub struct Endpoint {
    pub url: Url,
    pub key: Option<Variable>,
    api: Api,
}

impl Endpoint {
    pub fn find(
        settings: &ProviderSettings,
        credentials: &dyn Credentials,
        home: &Path,
    ) -> Result<Self, ModelError> {
        let api = settings.api.unwrap_or_default();
        let url = url_for(base_url(settings, credentials)?, api);
        let key = settings.api_key_env.as_ref().and_then(|name| credentials.get(name));
        match (&settings.api_key_env, &key, settings.key_optional) {
            (Some(name), None, None | Some(false)) => Err(missing_key(name, home)),
            _ => Ok(Self { url, key, api }),
        }
    }

    /// The URL without the parts that may hold credentials.
    pub fn shown(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    pub fn key_header(&self) -> Result<HeaderMap, ModelError> {
        let Some(key) = &self.key else { return Ok(HeaderMap::new()) };
        let secret = key.value.expose_secret().trim();
        let (name, value) = match self.api {
            Api::Messages => (HeaderName::from_static("x-api-key"), secret.to_owned()),
            Api::Chat | Api::Responses => (AUTHORIZATION, format!("Bearer {secret}")),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            let message =
                format!("the key from {} has a line break or control character", key.origin);
            ModelError::new(ErrorKind::Auth, message).hint("Copy it again.")
        })?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(name, value)]))
    }

    /// Hides whatever was sent in confidence, since servers quote it in their errors.
    pub fn mask(&self, text: &str, settings: &ProviderSettings) -> String {
        let query = self.url.query().unwrap_or_default().split('&');
        let secrets = (self.key.iter().map(|key| key.value.expose_secret().trim()))
            .chain([self.url.username(), self.url.password().unwrap_or_default()])
            .chain(query.filter_map(|pair| Some(pair.split_once('=')?.1)))
            .chain(settings.headers.values().filter_map(|value| value.rsplit(' ').next()));
        secrets
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

fn missing_key(name: &str, home: &Path) -> ModelError {
    ModelError::new(ErrorKind::MissingCredential, format!("{name} is not set")).hint(format!(
        "Set {name} in the environment, in the project's .env or in {}. A local model needs no \
         key: use `--model ollama/NAME` or `--model llama.cpp/NAME`.",
        home.join(".env").display()
    ))
}

fn base_url(settings: &ProviderSettings, credentials: &dyn Credentials) -> Result<Url, ModelError> {
    let key_name = settings.api_key_env.as_deref().unwrap_or_default();
    let variable = settings.base_url_env.as_deref();
    let variable = variable.and_then(|name| Some((name, credentials.endpoint(name, key_name)?)));
    let url = match &variable {
        Some(("OLLAMA_HOST", host)) => parse_ollama_host(host.value.expose_secret().trim()),
        Some((_, url)) => parse(url.value.expose_secret()),
        None => settings.base_url.as_deref().and_then(parse),
    };
    // The value is not quoted: it may hold a password, or be a key put in the wrong variable.
    url.ok_or_else(|| {
        let source = match variable {
            Some((name, url)) => format!("{name} (from {})", url.origin),
            None => "the provider's `baseURL`".to_owned(),
        };
        ModelError::new(ErrorKind::NoAdapter, format!("{source} is not an HTTP URL"))
            .hint("Write it in full, starting with https:// or http://.")
    })
}

fn parse(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Ollama lets its variable leave out the scheme, the host and the port.
fn parse_ollama_host(text: &str) -> Option<Url> {
    if text.contains("://") {
        return parse(text);
    }
    let host = if text.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = parse(&format!("http://{host}{text}"))?;
    if url.port().is_none() && !text.ends_with(":80") {
        url.set_port(Some(OLLAMA_PORT)).ok()?;
    }
    Some(url)
}

/// A base may stop at the host, at a version, or at any protocol's whole path.
fn url_for(mut url: Url, api: Api) -> Url {
    let path = url.path().trim_end_matches('/');
    let whole = [Api::Messages, Api::Chat, Api::Responses].map(suffix);
    let given_base = whole.into_iter().find_map(|suffix| path.strip_suffix(suffix));
    let base = given_base.unwrap_or(path);
    let is_deepseek = url.host_str() == Some(DEEPSEEK_HOST)
        && matches!(base, "" | "/v1" | "/anthropic" | "/anthropic/v1");
    let base = match api {
        Api::Messages if is_deepseek => "/anthropic/v1".into(),
        Api::Chat | Api::Responses if is_deepseek => String::new(),
        _ if path.ends_with(suffix(api)) => base.into(),
        Api::Messages if !base.ends_with("/v1") => format!("{base}/v1"),
        _ if base.is_empty() => "/v1".into(),
        _ => base.into(),
    };
    url.set_path(&(base + suffix(api)));
    url
}

fn suffix(api: Api) -> &'static str {
    match api {
        Api::Messages => "/messages",
        Api::Chat => "/chat/completions",
        Api::Responses => "/responses",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_completed_for_its_protocol() {
        for (base, api, path) in [
            ("https://api.deepseek.com", Api::Messages, "/anthropic/v1/messages"),
            ("https://api.deepseek.com/v1", Api::Messages, "/anthropic/v1/messages"),
            ("https://api.deepseek.com/anthropic", Api::Chat, "/chat/completions"),
            ("https://api.deepseek.com/beta", Api::Chat, "/beta/chat/completions"),
            ("https://example.org", Api::Responses, "/v1/responses"),
            ("https://example.org/v1beta/openai/", Api::Chat, "/v1beta/openai/chat/completions"),
            ("https://example.org/v1/messages", Api::Chat, "/v1/chat/completions"),
            ("https://example.org/chat/completions", Api::Chat, "/chat/completions"),
        ] {
            assert_eq!(url_for(parse(base).unwrap(), api).path(), path, "{base}");
        }
    }

    #[test]
    fn ollama_host_may_be_partial() {
        for (given, url) in [
            ("0.0.0.0", "http://0.0.0.0:11434/"),
            (":9", "http://127.0.0.1:9/"),
            ("box:80", "http://box/"),
            ("https://box", "https://box/"),
        ] {
            assert_eq!(parse_ollama_host(given).unwrap().as_str(), url);
        }
    }
}
