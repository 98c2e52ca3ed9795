//! `llm-deepseek`: DeepSeek, or a gateway in front of it.

use std::num::NonZeroU64;

use kernel::model::Effort;
use kernel::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provider;
use crate::settings::{Api, DEEPSEEK, DEEPSEEK_ALIAS, ModelSettings, ProviderSettings};

pub struct DeepSeek;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The wire protocol. A gateway that speaks only chat completions takes `openai-completions`.
    api: Option<Api>,
    /// The variable that holds the key.
    api_key_env: Option<String>,
    /// Where the server is. Unless set, `DEEPSEEK_BASE_URL`, and then DeepSeek itself.
    #[serde(rename = "baseURL")]
    base_url: Option<String>,
    /// `disabled` is the same as a `reasoningEffort` of `off`.
    thinking: Thinking,
    reasoning_effort: Option<Effort>,
    /// Tokens of output, for models that state none. At most a quarter of the window is used.
    max_tokens: Option<NonZeroU64>,
    /// Tokens of prompt and output together, for models that state none.
    default_context_window: Option<NonZeroU64>,
    /// Limits and prices that replace the built-in ones.
    models: Vec<ModelSettings>,
    /// How long the server may send nothing at all.
    stream_idle_timeout_ms: Option<NonZeroU64>,
    /// Accepted so that dsh's patch files load. It has no effect here: retries are the business
    /// of the row `llm-retry`.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_policy: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Thinking {
    Enabled,
    Disabled,
}

impl Default for Config {
    fn default() -> Self {
        let built_in = ProviderSettings::default().over_catalog(DEEPSEEK);
        Self {
            api: built_in.api,
            api_key_env: built_in.api_key_env,
            base_url: None,
            thinking: Thinking::Enabled,
            reasoning_effort: built_in.reasoning_effort,
            max_tokens: built_in.max_tokens,
            default_context_window: built_in.default_context_window,
            models: Vec::new(),
            stream_idle_timeout_ms: NonZeroU64::new(provider::DEFAULT_IDLE_TIMEOUT_MS),
            retry_policy: None,
        }
    }
}

impl Plugin for DeepSeek {
    const NAME: &str = "llm-deepseek";
    const NEEDS: &[&str] = provider::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if config.retry_policy.is_some() {
            ctx.kernel().notice("`retryPolicy` has no effect. Set retries in row `llm-retry`.");
        }
        let settings = ProviderSettings {
            api: config.api,
            api_key_env: config.api_key_env,
            base_url: config.base_url,
            reasoning_effort: match config.thinking {
                Thinking::Enabled => config.reasoning_effort,
                Thinking::Disabled => Some(Effort::Off),
            },
            max_tokens: config.max_tokens,
            default_context_window: config.default_context_window,
            models: config.models,
            stream_idle_timeout_ms: config.stream_idle_timeout_ms,
            ..ProviderSettings::default()
        };
        provider::register(ctx, DEEPSEEK, settings.clone())?;
        provider::register(ctx, DEEPSEEK_ALIAS, settings)
    }
}
