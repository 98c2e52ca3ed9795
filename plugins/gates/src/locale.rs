//! The language of messages to people. What the model reads stays in English.

use kernel::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) struct LocalePlugin;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Config {
    #[schemars(extend("x-project" = "any"))]
    locale: Locale,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Locale {
    /// The system's language if it is Chinese, else English.
    #[default]
    Auto,
    En,
    Zh,
}

impl Plugin for LocalePlugin {
    const NAME: &str = "locale";
    type Config = Config;

    async fn apply(&self, _: &Context, config: Config) -> Result<()> {
        let is_chinese = match config.locale {
            Locale::Auto => sys_locale::get_locale().is_some_and(|locale| locale.starts_with("zh")),
            Locale::En => false,
            Locale::Zh => true,
        };
        rust_i18n::set_locale(if is_chinese { "zh" } else { "en" });
        Ok(())
    }
}
