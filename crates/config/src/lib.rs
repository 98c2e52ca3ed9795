//! The home, profiles, patch layers and credentials.
//!
//! [`Config`] turns layers of YAML into the rows that the plugin host loads, and remembers where
//! each value came from. What a row's keys mean is for its plugin to say.

mod dump;
mod env_file;
mod git;
mod home;
mod keys;
mod layers;
mod node;
mod patch;
mod schema;
mod text;
mod yaml;

pub use crate::home::launch;
pub use crate::keys::Keys;
pub use crate::layers::{Config, Override, Sources};

/// The code of every fault in this crate.
const CODE: &str = "CONFIG";
