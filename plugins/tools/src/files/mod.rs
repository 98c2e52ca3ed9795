//! The tools that read, change and search files. They touch them only through [`World`].

mod access;
mod cat;
mod change;
mod edit;
mod encoding;
mod image;
mod nearest;
mod observation;
mod read;
mod search;
mod splice;
mod window;
mod write;

use std::num::NonZeroUsize;
use std::sync::Arc;

use kernel::{Catalog, Context, Plugin, Result, World, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::Sandbox;

use self::access::Files;
use self::change::Changer;

const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>()];

/// A literal that is checked when compiling.
macro_rules! nonzero {
    ($number:literal) => {
        const { std::num::NonZero::new($number).unwrap() }
    };
}
use nonzero;

pub fn install(catalog: &mut Catalog) {
    catalog.add(FileTools).add(observation::ObservationPolicy).add(search::SearchTools);
}

struct FileTools;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Limits {
    /// Lines that one `read` shows.
    read_limit: NonZeroUsize,
    /// Characters that it shows of each line.
    read_max_line_length: NonZeroUsize,
    /// Bytes that it shows in all.
    read_max_bytes: NonZeroUsize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            read_limit: nonzero!(2000),
            read_max_line_length: nonzero!(2000),
            read_max_bytes: nonzero!(51_200),
        }
    }
}

impl Plugin for FileTools {
    const NAME: &str = "tool-fs";
    const NEEDS: &[&str] = NEEDS;
    type Config = Limits;

    async fn apply(&self, ctx: &Context, limits: Limits) -> Result<()> {
        let files = Files::new(ctx)?;
        let changer = Arc::new(Changer::new(files.clone()));
        ctx.tool(read::Read { files: files.clone(), limits })?;
        ctx.tool(image::ReadImage(files))?;
        ctx.tool(write::Write(changer.clone()))?;
        ctx.tool(edit::Edit(changer))
    }
}
