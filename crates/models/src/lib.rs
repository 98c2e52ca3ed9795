//! Streaming model clients and the model catalog.

pub fn install(_catalog: &mut kernel::Catalog) {}
