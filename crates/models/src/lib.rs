//! Streaming model clients and the model catalog.
//!
//! A provider makes one attempt and says exactly how it ended. Retrying, and judging whether a
//! reply is any good, belong to other plugins.

mod body;
mod endpoint;
mod failure;
mod prices;
mod provider;
mod rows;
mod settings;
mod sse;
mod stencil;
mod stream;
mod wire;

pub use crate::rows::replay::recorded_task;

pub fn install(catalog: &mut kernel::Catalog) {
    catalog
        .add(rows::deepseek::DeepSeek)
        .add(rows::vendors::Vendors)
        .add(rows::default_model::DefaultModel)
        .add(rows::replay::Replay);
}
