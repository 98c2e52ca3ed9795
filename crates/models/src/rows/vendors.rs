//! `llm-pi-ai`: every provider but DeepSeek, built in or the user's own.

use std::collections::BTreeMap;

use kernel::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provider;
use crate::settings::{CATALOG, DEEPSEEK, ProviderSettings};

pub struct Vendors;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Providers by name. An entry for `anthropic`, `openai`, `openrouter`, `ollama`, `llama.cpp`
    /// or `vllm` changes only the fields that it gives.
    providers: BTreeMap<String, ProviderSettings>,
}

impl Plugin for Vendors {
    const NAME: &str = "llm-pi-ai";
    const NEEDS: &[&str] = provider::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, Config { mut providers }: Config) -> Result<()> {
        for name in CATALOG.keys().filter(|name| *name != DEEPSEEK) {
            providers.entry(name.clone()).or_default();
        }
        providers.into_iter().try_for_each(|(name, it)| provider::register(ctx, &name, it))
    }
}
