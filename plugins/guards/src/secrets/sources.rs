//! Where known secrets come from: our own keys, the environment and `.env*` files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use kernel::world::{Mode, Policy};
use kernel::{Agent, ToolContext};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use services::{HostWorld, KeyName, Launch, Sandbox, held_keys};

use super::shapes::url_passwords;
use super::words::{is_ordinary, names_secret};
use crate::watch::Watched;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAMED_FILES: usize = 16;

/// A name and a value.
pub(super) type Secret = (String, String);

#[derive(Default)]
pub(super) struct Sources {
    /// The names of our keys, when they were last looked up.
    key_names: Mutex<Option<Vec<String>>>,
    /// Each workspace in use, with its `.env*` files.
    workspaces: tokio::sync::Mutex<HashMap<PathBuf, Watched>>,
}

impl Sources {
    /// The secrets of every source that is new or has changed. Usually that costs a few stats.
    pub async fn fresh(&self, agent: &Agent) -> Vec<Secret> {
        let (kernel, mut secrets) = (agent.kernel(), Vec::new());
        let names = Some(kernel.all::<KeyName>().iter().map(|name| name.0.clone()).collect());
        if std::mem::replace(&mut *self.key_names.lock(), names.clone()) != names {
            let keys = held_keys(kernel).into_iter();
            let keys = keys.map(|(name, key)| (name, key.expose_secret().to_owned()));
            secrets.extend(keys.filter(|(_, key)| !is_ordinary(key)));
            let variables = env::vars_os()
                .filter_map(|(name, it)| Some((name.into_string().ok()?, it.into_string().ok()?)));
            secrets.extend(variables.filter_map(|(name, value)| secret_in(&name, &value)));
            if let Ok(launch) = kernel.service::<Launch>() {
                secrets.extend(in_home(&launch.home));
            }
        }
        secrets.extend(self.in_workspace(agent).await.unwrap_or_default());
        secrets
    }

    async fn in_workspace(&self, agent: &Agent) -> Option<Vec<Secret>> {
        let world = HostWorld::of(agent.kernel()).ok()?;
        let mut workspaces = self.workspaces.lock().await;
        if let Some(watched) = workspaces.get(agent.cwd())
            && watched.is_unchanged(&*world).await
        {
            return None;
        }
        // What is read here is only ever hidden, and working out a sandbox would delay the start.
        let policy = agent.kernel().service::<dyn Sandbox>().ok()?.policy(agent);
        let policy = Policy { mode: Mode::DangerFullAccess, ..policy };
        let (mut watched, mut secrets) = (Watched::default(), Vec::new());
        watched.add(&*world, agent.cwd()).await;
        let mut names = world.list(&policy, agent.cwd()).await.unwrap_or_default();
        names.retain(|name| is_env_file(name));
        names.sort();
        for path in names.iter().map(|name| agent.cwd().join(name)) {
            watched.add(&*world, &path).await;
            let Ok(file) = world.read(&policy, &path, 0, MAX_FILE_BYTES).await else { continue };
            if file.path != path {
                watched.add(&*world, &file.path).await;
            }
            secrets.extend(in_env_file(&file.bytes));
        }
        let open = agent.kernel().agents();
        workspaces.retain(|cwd, _| open.iter().any(|agent| agent.cwd() == cwd));
        workspaces.insert(agent.cwd().into(), watched);
        Some(secrets)
    }
}

/// The secrets of the `.env*` files in other folders that a call names. No folder is searched.
pub(super) async fn named_by(cx: &ToolContext) -> Option<Vec<Secret>> {
    let texts = cx.call.arguments.as_object()?.values().filter_map(|value| value.as_str());
    let words = (texts.filter(|text| text.contains("/.env")))
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"';&|<>()".contains(c)));
    let paths: Vec<_> =
        words.map(Path::new).filter(|path| is_env_file(path)).take(MAX_NAMED_FILES).collect();
    let mut secrets = Vec::new();
    for path in paths {
        let (world, path) = (HostWorld::of(cx.agent.kernel()).ok()?, cx.agent.resolve(path));
        let policy = cx.agent.kernel().service::<dyn Sandbox>().ok()?.policy(&cx.agent);
        let file = world.read(&policy, &path, 0, MAX_FILE_BYTES).await;
        secrets.extend(file.iter().flat_map(|file| in_env_file(&file.bytes)));
    }
    Some(secrets)
}

/// The home is on this machine, wherever the workspace is.
fn in_home(home: &Path) -> Vec<Secret> {
    let paths = fs::read_dir(home).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|path| is_env_file(path) && path.is_file()).collect();
    paths.sort();
    paths.iter().flat_map(fs::read).flat_map(|bytes| in_env_file(&bytes)).collect()
}

fn is_env_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
}

/// Values are taken as they are written, since that is how a tool would show them. An assignment
/// that was commented out counts too.
fn in_env_file(bytes: &[u8]) -> Vec<Secret> {
    let entry = |line: &str| {
        let (left, right) = line.split_once('=')?;
        let (name, right) = (left.split_whitespace().next_back()?, right.trim());
        let value = match right.split_at_checked(1) {
            Some((quote @ ("\"" | "'" | "`"), rest)) => rest.split(quote).next()?,
            _ => right.split(" #").next()?,
        };
        secret_in(name.trim_start_matches('#'), value)
    };
    encoding_rs::UTF_8.decode(bytes).0.lines().filter_map(entry).collect()
}

fn secret_in(name: &str, value: &str) -> Option<Secret> {
    let value = value.trim();
    let secret = match url_passwords(value).next() {
        Some(password) => &value[password],
        // Its lines are recognised anyway, and its armour is no secret.
        None if value.contains("-----BEGIN") => return None,
        None if names_secret(name) => value,
        None => return None,
    };
    (!is_ordinary(secret)).then(|| (name.into(), secret.into()))
}
