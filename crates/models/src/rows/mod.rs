//! The plugins, one module to a row.

pub mod deepseek;
pub mod default_model;
pub mod replay;
pub mod vendors;
