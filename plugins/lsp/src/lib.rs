//! Language servers: the `lsp` tool, and the errors that an edit adds.
//!
//! Files and processes are reached only through [`World`]. A server runs the project's code where
//! no gate or snapshot watches, so it gets a read-only sandbox with no network in every mode.

mod client;
mod config;
mod edits;
mod framing;
mod pool;
mod protocol;
mod render;
mod session;
mod source;
mod tool;

use std::sync::Arc;

use kernel::points::{PostExecute, SessionEnd};
use kernel::{Catalog, Context, Plugin, Result, Terms, World, need};
use services::Sandbox;

use crate::config::Config;
use crate::pool::Pool;

pub fn install(catalog: &mut Catalog) {
    catalog.add(LspPlugin);
}

struct LspPlugin;

impl Plugin for LspPlugin {
    const NAME: &str = "lsp";
    const NEEDS: &[&str] = &[need::<dyn Sandbox>(), need::<dyn World>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let pool = Arc::new(Pool::new(config, ctx.service()?, ctx.service()?));
        let ending = pool.clone();
        ctx.effect(async move { ending.stop(|_| true).await });
        ctx.on::<dyn SessionEnd>(pool.clone());
        if pool.config.edit_timeout_ms > 0 {
            let listener = Arc::new(edits::AddedErrors(pool.clone()));
            ctx.on_terms::<dyn PostExecute>(Terms::ADVISORY.without_deadline(), listener);
        }
        ctx.tool(tool::Lsp(pool))
    }
}
