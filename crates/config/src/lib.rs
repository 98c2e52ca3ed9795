//! The home, profiles, patch layers, credentials and project trust.
//!
//! [`Config`] turns layers of YAML into the rows that the plugin host loads, and remembers where
//! each value came from. What a row's keys mean is for its plugin to say.

mod draft;
mod dump;
mod edit;
mod env_file;
mod expression;
pub mod git;
mod home;
mod keys;
mod layers;
mod node;
mod patch;
mod schema;
mod scripts;
mod text;
mod tighten;
mod trust;
mod yaml;

pub use crate::dump::Listed;
pub use crate::edit::ProfileEdit;
pub use crate::home::{launch, locate};
pub use crate::keys::Keys;
pub use crate::layers::{Config, Override, Sources};
pub use crate::text::read as read_text;
pub use crate::trust::{Project, Standing};

/// The code of every fault in this crate.
const CODE: &str = "CONFIG";
