//! The opening of the system prompt.

use kernel::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) struct SystemPrompt;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Text to put first. `{{model}}`, `{{provider}}` and `{{cwd}}` are filled in.
    persona_prefix: String,
    /// Who the model is and how it works, with the same placeholders.
    persona: String,
}

impl Default for Config {
    fn default() -> Self {
        Self { persona_prefix: String::new(), persona: include_str!("persona.md").into() }
    }
}

impl Plugin for SystemPrompt {
    const NAME: &str = "system-prompt";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        for template in [config.persona_prefix, config.persona] {
            ctx.section(0, move |agent| {
                let route = agent.route().unwrap_or_default();
                let text = template
                    .trim()
                    .replace("{{model}}", &route.model)
                    .replace("{{provider}}", &route.provider);
                text.replace("{{cwd}}", &agent.cwd().to_string_lossy())
            });
        }
        Ok(())
    }
}
