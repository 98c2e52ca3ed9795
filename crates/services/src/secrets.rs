//! Which values are secret, and the masks that the model sees in their place.

use std::path::Path;

use kernel::{Kernel, Result, Service};
use secrecy::SecretString;

use crate::Credentials;

/// The name of a variable that holds a key. The row that uses the key registers it, which keeps
/// its value from commands and from the log.
pub struct KeyName(pub String);

/// Every value of every [`KeyName`], with that name. Outranked values are secrets too.
pub fn held_keys(kernel: &Kernel) -> Vec<(String, SecretString)> {
    let Ok(credentials) = kernel.service::<dyn Credentials>() else { return Vec::new() };
    let mut keys = Vec::new();
    for name in kernel.all::<KeyName>().iter() {
        keys.extend(credentials.every_value(&name.0).into_iter().map(|key| (name.0.clone(), key)));
    }
    keys
}

/// A tool that writes the model's text into a file passes that text through here first.
pub trait Masks: Send + Sync {
    /// Replaces each mask in `text` with the secret that it stands for. Fails unless that secret
    /// is in `current`, the content of the file at `path`.
    fn restore(&self, text: String, path: &Path, current: &[u8]) -> Result<String>;

    /// Whether `text` holds the mask of a real secret.
    fn is_in(&self, text: &str) -> bool;
}

impl Service for dyn Masks {
    const NAME: &str = "masks";
}
