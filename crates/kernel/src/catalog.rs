//! Plugins, and the catalog of those that a binary has built in.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Result, closest};

pub trait Plugin: Send + Sync + 'static {
    /// What a row's `name` selects. A shipped row has it as its `id` too.
    const NAME: &str;
    /// Services that must be there first: `&[need::<dyn World>()]`. The plugin unloads before them.
    const NEEDS: &[&str] = &[];
    /// Give it `#[serde(default, rename_all = "camelCase")]`. Unknown keys are refused at load.
    type Config: Default + DeserializeOwned + Serialize + JsonSchema + Send + Sync;

    fn apply(&self, ctx: &Context, config: Self::Config)
    -> impl Future<Output = Result<()>> + Send;
}

/// The config of a plugin that has no settings.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NoConfig {}

/// A value that a plugin's config type refuses.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct ConfigError {
    /// The keys that lead to it, joined by dots.
    pub path: String,
    pub problem: String,
    pub hint: Option<String>,
}

/// A plugin with a checked config, ready to apply.
pub(crate) type Prepared = Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub(crate) trait DynPlugin: Send + Sync {
    fn needs(&self) -> &'static [&'static str];
    fn schema(&self) -> Schema;
    fn defaults(&self) -> Value;
    fn effective(&self, config: &Value) -> Option<Value>;
    fn prepare(self: Arc<Self>, config: &Value) -> Result<Prepared, ConfigError>;
}

#[derive(Default, Clone)]
pub struct Catalog {
    plugins: BTreeMap<&'static str, Arc<dyn DynPlugin>>,
    standing: Vec<&'static str>,
}

impl Catalog {
    pub fn add<P: Plugin>(&mut self, plugin: P) -> &mut Self {
        self.plugins.insert(P::NAME, Arc::new(plugin));
        self
    }

    /// Adds a plugin that has a row at the end of every profile, so that no patch has to insert it.
    #[must_use]
    pub fn with<P: Plugin>(mut self, plugin: P) -> Self {
        self.add(plugin).standing.push(P::NAME);
        self
    }

    /// The plugins that were added by [`Catalog::with`].
    pub fn standing(&self) -> &[&'static str] {
        &self.standing
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.plugins.keys().copied()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.plugins.contains_key(name)
    }

    /// The JSON Schema of a plugin's config, without references.
    pub fn schema(&self, name: &str) -> Option<Value> {
        Some(self.plugins.get(name)?.schema().into())
    }

    /// A plugin's config when no layer sets anything.
    pub fn defaults(&self, name: &str) -> Option<Value> {
        Some(self.plugins.get(name)?.defaults())
    }

    /// A valid config as its plugin would see it, with defaults filled in at every depth.
    pub fn effective(&self, name: &str, config: &Value) -> Option<Value> {
        self.plugins.get(name)?.effective(config)
    }

    /// Checks a config without loading anything. An unknown name has nothing to check.
    pub fn check(&self, name: &str, config: &Value) -> Result<(), ConfigError> {
        self.get(name).map_or(Ok(()), |plugin| plugin.prepare(config).map(drop))
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<dyn DynPlugin>> {
        self.plugins.get(name).cloned()
    }
}

impl<P: Plugin> DynPlugin for P {
    fn needs(&self) -> &'static [&'static str] {
        P::NEEDS
    }

    fn schema(&self) -> Schema {
        let settings = SchemaSettings::default().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        settings.into_generator().into_root_schema_for::<P::Config>()
    }

    fn defaults(&self) -> Value {
        serde_json::to_value(P::Config::default()).unwrap_or_default()
    }

    fn effective(&self, config: &Value) -> Option<Value> {
        serde_json::to_value(P::Config::deserialize(config).ok()?).ok()
    }

    fn prepare(self: Arc<Self>, config: &Value) -> Result<Prepared, ConfigError> {
        let mut unknown = None;
        let mut note = |path: serde_ignored::Path<'_>| {
            unknown.get_or_insert_with(|| path.to_string().replace("?.", ""));
        };
        let parsed =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(config, &mut note));
        if let Some(path) = unknown {
            return Err(unknown_key(path, self.schema().as_value()));
        }
        let config: P::Config = parsed.map_err(|error| ConfigError {
            path: error.path().to_string(),
            problem: format!("`{}` is wrong: {}", error.path(), error.inner()),
            hint: None,
        })?;
        Ok(Box::new(move |ctx| Box::pin(async move { self.apply(&ctx, config).await })))
    }
}

fn unknown_key(path: String, schema: &Value) -> ConfigError {
    let (parents, key) = path.rsplit_once('.').unwrap_or(("", &path));
    let holder = parents.split_terminator('.').fold(schema, |schema, step| {
        let nested =
            [&schema["properties"][step], &schema["items"], &schema["additionalProperties"]];
        nested.into_iter().find(|nested| nested.is_object()).unwrap_or(&Value::Null)
    });
    let known = holder["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
    let known: Vec<&str> = known.map(String::as_str).collect();
    let hint = match closest(key, known.iter().copied()) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None if known.is_empty() => "Remove it.".to_owned(),
        None => format!("The keys here are: {}.", known.join(", ")),
    };
    ConfigError { problem: format!("unknown key `{path}`"), path, hint: Some(hint) }
}
