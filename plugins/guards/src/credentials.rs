//! Where the user's credentials usually are.

use std::env;
use std::path::{Path, PathBuf};

/// A folder's usual place under the user's home, the variable that moves it, and what in it is
/// secret. An empty name is the whole of it.
const PLACES: &[(&str, Option<&str>, &[&str])] = &[
    ("", None, &[".aws", ".git-credentials", ".jackline", ".kube", ".netrc", ".pgpass", ".pypirc"]),
    ("", None, &[".ssh", ".vault-token", "Library/Keychains"]),
    (".aws/credentials", Some("AWS_SHARED_CREDENTIALS_FILE"), &[""]),
    (".azure", Some("AZURE_CONFIG_DIR"), &[""]),
    (".cache/huggingface", Some("HF_HOME"), &["token", "stored_tokens"]),
    (".cargo", Some("CARGO_HOME"), &["credentials", "credentials.toml"]),
    (".claude", Some("CLAUDE_CONFIG_DIR"), &[".credentials.json"]),
    (".codex", Some("CODEX_HOME"), &["auth.json"]),
    (".config", Some("XDG_CONFIG_HOME"), &["gcloud", "gh", "git/credentials"]),
    (".config/gcloud", Some("CLOUDSDK_CONFIG"), &[""]),
    (".config/gh", Some("GH_CONFIG_DIR"), &[""]),
    (".docker", Some("DOCKER_CONFIG"), &["config.json"]),
    (".dsh", Some("DSH_HOME"), &[".credentials.yaml", ".env"]),
    (".gnupg", Some("GNUPGHOME"), &[""]),
    (".kube/config", Some("KUBECONFIG"), &[""]),
    (".local/share", Some("XDG_DATA_HOME"), &["keyrings"]),
    (".password-store", Some("PASSWORD_STORE_DIR"), &[""]),
];

/// Those in their usual places.
pub(crate) fn under(user_home: &Path) -> impl Iterator<Item = PathBuf> {
    PLACES.iter().flat_map(move |(usual, _, names)| inside(user_home.join(usual), names))
}

/// Those that a variable has moved.
pub(crate) fn moved() -> impl Iterator<Item = PathBuf> {
    PLACES.iter().flat_map(|(_, variable, names)| {
        let value = variable.and_then(env::var_os).unwrap_or_default();
        let folders: Vec<_> = env::split_paths(&value).filter(|path| path.is_absolute()).collect();
        folders.into_iter().flat_map(|folder| inside(folder, names))
    })
}

fn inside(folder: PathBuf, names: &[&str]) -> impl Iterator<Item = PathBuf> {
    names.iter().map(move |name| folder.join(name).components().collect())
}
