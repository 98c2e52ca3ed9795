//! A provider that is reached over HTTP, in whichever protocol its settings name.

use std::sync::Arc;
use std::time::Duration;

use http::header::{HeaderMap, HeaderName, HeaderValue};
use http::{Http, Response, is_local};
use kernel::model::{Connection, ErrorKind, ModelError, ModelInfo, Reply, Request, Sink, Usage};
use kernel::{Context, Fault, Model, OrFault, Result, async_trait, need};
use services::{Credentials, KeyName, Launch};

use crate::endpoint::Endpoint;
use crate::settings::{Api, DEEPSEEK, ProviderSettings, canonical};
use crate::wire::Shape;
use crate::{body, failure, stream};

pub const NEEDS: &[&str] = &[need::<dyn Credentials>(), need::<Launch>()];
pub const DEFAULT_IDLE_TIMEOUT_MS: u64 = 300_000;

const MAX_MESSAGE_BYTES: usize = 600;

struct Provider {
    name: String,
    row: String,
    settings: ProviderSettings,
    headers: HeaderMap,
    credentials: Arc<dyn Credentials>,
    launch: Arc<Launch>,
    http: Http,
}

pub fn register(ctx: &Context, name: &str, settings: ProviderSettings) -> Result<()> {
    let models = ctx.kernel().all::<dyn Model>();
    if let Some(other) = models.iter().find(|other| other.provider() == name) {
        let message = format!("the provider `{name}` is already provided by row `{}`", other.owner);
        return Err(Fault::new("CONFLICT", message).hint("Configure it there, or rename this one."));
    }
    let settings = settings.over_catalog(canonical(name));
    if settings.base_url.is_none() && settings.base_url_env.is_none() {
        return Err(Fault::new("CONFIG", format!("the provider `{name}` has no `baseURL`"))
            .hint("Add the server's address, such as `baseURL: http://127.0.0.1:1234/v1`."));
    }
    let mut headers = HeaderMap::new();
    for (key, value) in &settings.headers {
        let attempt = || format!("the provider `{name}` cannot send the header {key:?}");
        let key: HeaderName = key.parse().or_fault("CONFIG", attempt)?;
        headers.insert(key, value.parse().or_fault("CONFIG", attempt)?);
    }
    if let Some(name) = &settings.api_key_env {
        ctx.register(Arc::new(KeyName(name.clone())));
    }
    let idle_ms = settings.stream_idle_timeout_ms.map_or(DEFAULT_IDLE_TIMEOUT_MS, u64::from);
    ctx.register::<dyn Model>(Arc::new(Provider {
        name: name.into(),
        row: ctx.id().into(),
        settings,
        headers,
        credentials: ctx.service()?,
        launch: ctx.service()?,
        http: Http::new(Duration::from_millis(idle_ms)),
    }));
    Ok(())
}

#[async_trait]
impl Model for Provider {
    fn provider(&self) -> &str {
        &self.name
    }

    fn info(&self, model: &str) -> ModelInfo {
        self.settings.info(model)
    }

    fn cost(&self, model: &str, usage: &Usage) -> Option<f64> {
        Some(
            self.settings
                .fact(model, |entry| entry.prices.as_ref())?
                .cost(usage, kernel::event::now()),
        )
    }

    fn connection(&self) -> Result<Connection, ModelError> {
        let endpoint = Endpoint::find(&self.settings, &*self.credentials, &self.launch.home)?;
        let key = self.settings.api_key_env.as_ref().zip(endpoint.key.as_ref());
        let key = key.map(|(name, key)| format!("{name}, from {}", key.origin));
        Ok(Connection { endpoint: Some(endpoint.shown()), key, is_local: is_local(&endpoint.url) })
    }

    async fn complete(&self, request: &Request, sink: Sink<'_>) -> Result<Reply, ModelError> {
        let endpoint = Endpoint::find(&self.settings, &*self.credentials, &self.launch.home)?;
        let outcome = self.exchange(&endpoint, request, sink).await;
        let mut reply = outcome.map_err(|error| self.explain(error, &endpoint))?;
        if let Some(usage) = &mut reply.usage {
            usage.cost = usage.cost.or(self.cost(&request.route.model, usage));
        }
        Ok(reply)
    }
}

impl Provider {
    async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        sink: Sink<'_>,
    ) -> Result<Reply, ModelError> {
        let info = self.info(&request.route.model);
        let shape = self.shape(request, &info);
        let max_tokens = request.route.max_tokens.unwrap_or(info.max_tokens);
        let body = body::encode(&shape, &request.prompt, &request.transcript, max_tokens)
            .map_err(|error| ModelError::new(ErrorKind::InvalidRequest, error.to_string()))?;
        let mut headers = endpoint.key_header()?;
        for (name, value) in shape.headers() {
            headers.insert(name, HeaderValue::from_static(value));
        }
        headers.extend(self.headers.clone());
        let response = self.http.post(&endpoint.url, headers, body).await.map_err(if_slow)?;
        match response.status() {
            200..300 => {
                stream::read(response, shape.reader(max_tokens), sink).await.map_err(if_slow)
            }
            _ => Err(self.refusal(response).await),
        }
    }

    fn shape(&self, request: &Request, info: &ModelInfo) -> Shape {
        let (settings, model) = (&self.settings, &request.route.model);
        let effort = settings.fact(model, |entry| entry.reasoning_effort);
        Shape {
            api: settings.api.unwrap_or_default(),
            dialect: settings.dialect.unwrap_or_default(),
            provider: canonical(&self.name).into(),
            model: model.clone(),
            effort: request.route.reasoning_effort.or(effort).or(settings.reasoning_effort),
            thinking_budget: settings.fact(model, |entry| entry.thinking_budget).map(u64::from),
            accepts_images: info.accepts_images,
            cache_key: request.cache_key.clone(),
        }
    }

    async fn refusal(&self, mut response: Response) -> ModelError {
        let status = response.status();
        let body = response.start_of_body(stream::MAX_ERROR_BYTES).await;
        let mut error = failure::of_response(status, &body);
        error.message.insert_str(0, &format!("HTTP {status}: "));
        error.retry_after = response.retry_after();
        match status {
            300..400 => {
                error.hint("Redirects are not followed. Set the base URL to the new address.")
            }
            404 | 405 if self.settings.api.unwrap_or_default() != Api::Chat => error.hint(format!(
                "Check the base URL and the model's name. If the server speaks only chat \
                 completions, add this to {}:\n{}",
                self.launch.home.join("cordis.patch.yml").display(),
                self.patch("api: openai-completions")
            )),
            404 | 405 => error.hint("Check the base URL and the model's name."),
            _ => error,
        }
    }

    /// The patch row that gives this provider one setting.
    fn patch(&self, setting: &str) -> String {
        let config = match canonical(&self.name) {
            DEEPSEEK => setting.to_owned(),
            name => format!("providers: {{{name}: {{{setting}}}}}"),
        };
        format!("- id: {}\n  config: {{{config}}}", self.row)
    }

    /// Makes an error fit to show: one short line that says where, with nothing secret in it.
    fn explain(&self, mut error: ModelError, endpoint: &Endpoint) -> ModelError {
        let masked = endpoint.mask(&error.message, &self.settings);
        let words = masked.split(|c: char| c.is_whitespace() || c.is_control());
        let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        if line.len() > MAX_MESSAGE_BYTES {
            line.replace_range(line.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
        }
        error.message = format!("{}: {}", endpoint.shown(), line.trim_end_matches(':'));
        let fix = match (error.kind, &self.settings.api_key_env, &endpoint.key) {
            (ErrorKind::Auth, Some(name), Some(key)) => {
                format!("Check the key in {name}, which came from {}.", key.origin)
            }
            (ErrorKind::Auth, Some(name), None) => format!("The server wants a key: set {name}."),
            (ErrorKind::Auth, None, _) => {
                format!("Name the key's variable:\n{}", self.patch("apiKeyEnv: NAME"))
            }
            (ErrorKind::Quota, ..) => "Add credit to the account, then resume the session.".into(),
            _ => return error,
        };
        error.hint.get_or_insert(fix);
        error
    }
}

fn if_slow(error: ModelError) -> ModelError {
    match error.kind {
        ErrorKind::Timeout => {
            error.hint("If it is only slow, raise the provider's `streamIdleTimeoutMs`.")
        }
        _ => error,
    }
}
