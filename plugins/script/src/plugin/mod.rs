//! Plugins in JavaScript: a file that a row names, or code that the model hands to the Cordis tools.
//!
//! Each runs in a realm of its own. `prelude.mjs` gives it its `ctx`, but shares the realm with it,
//! so every limit is enforced on this side.

mod author;
mod bridge;
mod cordis;
mod instance;
mod listeners;
mod registrations;
mod tool;
mod untrusted;

use kernel::{Catalog, Context, Fault, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::author::Author;
use self::instance::Instance;
use self::untrusted::Untrusted;

const CODE: &str = "PLUGIN";

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(FilePlugin).add(cordis::CordisPlugin);
}

struct FilePlugin;

/// What the config layers make of a row that names a file. The text is part of it, so an edit
/// changes the row, and the old row can be put back.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct FileConfig {
    file: String,
    /// Absent if the file needs trust and does not have it.
    source: Option<String>,
    config: Map<String, Value>,
}

impl Plugin for FilePlugin {
    const NAME: &str = "javascript";
    type Config = FileConfig;

    async fn apply(&self, ctx: &Context, row: FileConfig) -> Result<()> {
        let FileConfig { file, source, config } = row;
        let Some(source) = source else { return Untrusted::stand_in(ctx, &file) };
        let program = json!({"name": file, "module": source, "config": config});
        let instance = Instance::start(ctx.child(ctx.id()), Author::User, program).await?;
        ctx.effect(async move { instance.stop().await });
        Ok(())
    }
}

fn parse<T: serde::de::DeserializeOwned>(what: &str, value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| Fault::new(CODE, format!("bad {what}: {error}")))
}
