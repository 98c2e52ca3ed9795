//! What is known of providers and their models. `catalog.json` and the user's config have the same
//! shape, and the user's wins field by field.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use kernel::model::{Effort, ModelInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prices::Prices;

pub const DEEPSEEK: &str = "deepseek-official";
pub const DEEPSEEK_ALIAS: &str = "deepseek";

const UNKNOWN_CONTEXT_WINDOW: u64 = 32_768;

/// The built-in providers. A test makes sure that the file parses.
pub static CATALOG: LazyLock<BTreeMap<String, ProviderSettings>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../catalog.json")).unwrap_or_default());

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Api {
    #[serde(rename = "anthropic-messages")]
    Messages,
    #[default]
    #[serde(rename = "openai-completions")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Plain,
    DeepSeek,
    Anthropic,
    OpenAi,
    OpenRouter,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderSettings {
    /// The wire protocol. Unless set, `openai-completions`.
    pub api: Option<Api>,
    /// Whose rules for reasoning and caching the server follows. Unless set, `plain`.
    pub dialect: Option<Dialect>,
    /// The variable that holds the key. Without one, no key is sent.
    pub api_key_env: Option<String>,
    /// Whether to go on without a key when that variable is not set.
    pub key_optional: Option<bool>,
    /// Where the server is.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// A variable that, when set, says where the server is instead.
    #[serde(rename = "baseURLEnv")]
    pub base_url_env: Option<String>,
    /// Sent with every request.
    pub headers: BTreeMap<String, String>,
    /// Tokens of prompt and output together, for models that state none.
    pub default_context_window: Option<NonZeroU64>,
    /// Tokens of output, for models that state none. At most a quarter of the window is used.
    pub max_tokens: Option<NonZeroU64>,
    /// For models that state none. Unless set, the server decides.
    pub reasoning_effort: Option<Effort>,
    /// How long the server may send nothing at all. Unless set, 300000.
    pub stream_idle_timeout_ms: Option<NonZeroU64>,
    /// For each fact about a model, the first entry that matches and states it wins.
    pub models: Vec<ModelSettings>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelSettings {
    /// The model's name. A final `*` matches any ending.
    pub id: String,
    /// Other names of the same model.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Tokens of prompt and output together.
    pub context_window: Option<NonZeroU64>,
    /// Tokens of output that a request reserves.
    pub max_tokens: Option<NonZeroU64>,
    /// Unless set, only text.
    pub input_modalities: Option<Vec<Modality>>,
    pub reasoning_effort: Option<Effort>,
    /// Tokens of reasoning, for Claude models that take a budget instead of an effort.
    pub thinking_budget: Option<NonZeroU64>,
    pub prices: Option<Prices>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Modality {
    Text,
    Image,
}

impl ProviderSettings {
    /// These settings, with what they leave open taken from the built-in provider `name`.
    pub fn over_catalog(mut self, name: &str) -> Self {
        let Some(base) = CATALOG.get(name).cloned() else { return self };
        self.models.extend(base.models);
        // A user who names a URL or a key's variable means it to be used.
        let base_url_env = base.base_url_env.filter(|_| self.base_url.is_none());
        let key_optional = base.key_optional.filter(|_| self.api_key_env.is_none());
        Self {
            api: self.api.or(base.api),
            dialect: self.dialect.or(base.dialect),
            api_key_env: self.api_key_env.or(base.api_key_env),
            key_optional: self.key_optional.or(key_optional),
            base_url: self.base_url.or(base.base_url),
            base_url_env: self.base_url_env.or(base_url_env),
            default_context_window: self.default_context_window.or(base.default_context_window),
            max_tokens: self.max_tokens.or(base.max_tokens),
            reasoning_effort: self.reasoning_effort.or(base.reasoning_effort),
            ..self
        }
    }

    pub fn fact<'a, T>(
        &'a self,
        model: &str,
        pick: impl FnMut(&'a ModelSettings) -> Option<T>,
    ) -> Option<T> {
        self.models.iter().filter(|entry| entry.matches(model)).find_map(pick)
    }

    pub fn info(&self, model: &str) -> ModelInfo {
        let window = self.fact(model, |entry| entry.context_window).or(self.default_context_window);
        let context_window = window.map_or(UNKNOWN_CONTEXT_WINDOW, u64::from);
        let usual = self.max_tokens.map_or(u64::MAX, u64::from).min(context_window.div_ceil(4));
        let modalities = self.fact(model, |entry| entry.input_modalities.as_ref());
        ModelInfo {
            context_window,
            max_tokens: self.fact(model, |entry| entry.max_tokens).map_or(usual, u64::from),
            accepts_images: modalities.is_some_and(|kinds| kinds.contains(&Modality::Image)),
        }
    }
}

impl ModelSettings {
    fn matches(&self, model: &str) -> bool {
        let mut names = self.aliases.iter().chain([&self.id]);
        names.any(|name| name.strip_suffix('*').map_or(name == model, |s| model.starts_with(s)))
    }
}

/// The one name of a provider that answers to two.
pub fn canonical(provider: &str) -> &str {
    if provider == DEEPSEEK_ALIAS { DEEPSEEK } else { provider }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_users_entry_overrides_only_the_facts_that_it_states() {
        let settings = json!({"models": [{"id": "deepseek-flash", "contextWindow": 8000}]});
        let settings = ProviderSettings::deserialize(settings).unwrap().over_catalog(DEEPSEEK);

        assert_eq!(
            settings.info("deepseek-flash"),
            ModelInfo { context_window: 8000, max_tokens: 2000, accepts_images: true }
        );
        assert_eq!(
            settings.info("deepseek-v4-pro"),
            ModelInfo { context_window: 1_048_576, max_tokens: 256_000, accepts_images: false }
        );
    }

    #[test]
    fn the_catalog_is_a_valid_config() {
        let providers: serde_json::Value = include_str!("../catalog.json").parse().unwrap();
        let mut catalog = kernel::Catalog::default();
        crate::install(&mut catalog);
        assert_eq!(catalog.check("llm-pi-ai", &json!({"providers": providers})), Ok(()));
    }
}
