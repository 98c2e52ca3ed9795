//! Keys and endpoints, from the environment, the project's `.env` or the home.
//!
//! Each file is read once, when first needed, so an edit during a run cannot redirect it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use services::{Credentials, Launch, Origin, Variable};

use crate::env_file::{self, ENV_FILE, Unusable};
use crate::{Project, Standing, git, text, yaml};

pub struct Keys {
    launch: Launch,
    project: LazyFile<String>,
    home: LazyFile<String>,
    stored: LazyFile<Stored>,
    project_file_is_ignored: OnceLock<bool>,
    trusted_endpoints: OnceLock<BTreeMap<String, String>>,
    notify: Box<dyn Fn(&str) + Send + Sync>,
    notified: Mutex<HashSet<String>>,
}

struct LazyFile<T> {
    path: PathBuf,
    load: fn(&Path) -> io::Result<T>,
    content: OnceLock<T>,
}

/// The part of dsh's `.credentials.yaml` that holds keys.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    refs: HashMap<String, String>,
}

impl Keys {
    /// `notify` hears, once each, of every setting that was found and not used.
    pub fn new(launch: &Launch, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            launch: launch.clone(),
            project: LazyFile::new(launch.workspace.join(ENV_FILE), text::read),
            home: LazyFile::new(launch.home.join(ENV_FILE), text::read),
            stored: LazyFile::new(launch.home.join(".credentials.yaml"), read_stored),
            project_file_is_ignored: OnceLock::new(),
            trusted_endpoints: OnceLock::new(),
            notify: Box::new(notify),
            notified: Mutex::default(),
        }
    }

    fn tell(&self, notice: String) {
        if self.notified.lock().insert(notice.clone()) {
            (self.notify)(&notice);
        }
    }

    fn open<'a, T: Default>(&self, file: &'a LazyFile<T>) -> &'a T {
        file.content.get_or_init(|| {
            (file.load)(&file.path).unwrap_or_else(|error| {
                // A folder called `.env` is somebody's Python environment.
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) {
                    self.tell(format!("{} was not used: {error}.", file.path.display()));
                }
                T::default()
            })
        })
    }

    fn in_env_file(
        &self,
        file: &LazyFile<String>,
        name: &str,
        origin: fn(PathBuf) -> Origin,
    ) -> Option<Variable> {
        let value = env_file::lookup(self.open(file).as_str(), name).unwrap_or_else(
            |Unusable { line, reason }| {
                self.tell(format!(
                    "{name} in {}:{line} was not used: {reason}.",
                    file.path.display()
                ));
                None
            },
        );
        variable(&value?, origin(file.path.clone()))
    }

    fn in_project(&self, name: &str) -> Option<Variable> {
        self.in_env_file(&self.project, name, Origin::Project)
    }

    fn in_home(&self, name: &str) -> Option<Variable> {
        self.in_env_file(&self.home, name, Origin::Home).or_else(|| {
            variable(
                self.open(&self.stored).refs.get(name)?,
                Origin::Home(self.stored.path.clone()),
            )
        })
    }

    /// Whether the project's `.env` is the user's own work, and did not come with a clone.
    fn project_file_is_own(&self) -> bool {
        *self.project_file_is_ignored.get_or_init(|| git::ignores(&self.launch.workspace, ENV_FILE))
    }

    fn is_trusted(&self, name: &str, proposed: &Variable) -> bool {
        let trusted = self.trusted_endpoints.get_or_init(|| {
            let project = Project::read(&self.launch).ok();
            let project = project.filter(|project| project.standing() == Standing::Trusted);
            project.map(|project| project.endpoints).unwrap_or_default()
        });
        trusted.get(name).is_some_and(|url| url == proposed.value.expose_secret())
    }
}

impl Credentials for Keys {
    fn get(&self, name: &str) -> Option<Variable> {
        in_environment(name)
            .or_else(|| project_may_set(name).then(|| self.in_project(name))?)
            .or_else(|| self.in_home(name))
    }

    fn endpoint(&self, name: &str, key_name: &str) -> Option<Variable> {
        let inherited = in_environment(name);
        let key_is_projects =
            matches!(self.get(key_name).map(|key| key.origin), Some(Origin::Project(_)));
        if inherited.is_some() && !key_is_projects {
            return inherited;
        }
        let Some(proposed) = self.in_project(name) else {
            return inherited.or_else(|| self.in_home(name));
        };
        let reason = if inherited.is_some() {
            "the environment sets it too".to_owned()
        } else if self.is_trusted(name, &proposed) {
            return Some(proposed);
        } else if key_name.is_empty() {
            "a project may redirect only a key of its own".to_owned()
        } else if !key_is_projects {
            format!("{key_name} does not come from that file")
        } else if self.project_file_is_own() {
            return Some(proposed);
        } else {
            "git tracks that file, or does not ignore it".to_owned()
        };

        let fix =
            if inherited.is_some() { "export it" } else { "export it or run `jackline trust`" };
        let used = inherited.or_else(|| self.in_home(name));
        if used
            .as_ref()
            .is_none_or(|used| used.value.expose_secret() != proposed.value.expose_secret())
        {
            let endpoint = used.as_ref().map_or_else(
                || "the configured or default endpoint".to_owned(),
                |used| format!("the endpoint from {}", used.origin),
            );
            let sent =
                if key_is_projects { format!("Its {key_name} goes") } else { "Requests go".into() };
            self.tell(format!(
                "{name} in {} was not used, because {reason}. {sent} to {endpoint}. To use it, {fix}.",
                proposed.origin
            ));
        }
        used
    }

    fn every_value(&self, name: &str) -> Vec<SecretString> {
        let in_file = |file| env_file::lookup(self.open::<String>(file), name).ok().flatten();
        let stored = self.open(&self.stored).refs.get(name).cloned();
        let values = [env::var(name).ok(), in_file(&self.project), in_file(&self.home), stored];
        values.into_iter().flatten().map(|value| value.trim().into()).collect()
    }
}

impl<T> LazyFile<T> {
    fn new(path: PathBuf, load: fn(&Path) -> io::Result<T>) -> Self {
        Self { path, load, content: OnceLock::new() }
    }
}

/// A project may bring keys, but not settings, nor addresses for other people's keys.
fn project_may_set(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    !["DSH_", "JACKLINE_"].iter().any(|start| name.starts_with(start))
        && !["_URL", "_PROXY"].iter().any(|end| name.ends_with(end))
}

fn in_environment(name: &str) -> Option<Variable> {
    variable(&env::var(name).ok()?, Origin::Environment)
}

fn variable(value: &str, origin: Origin) -> Option<Variable> {
    let value = value.trim();
    (!value.is_empty()).then(|| Variable { value: value.into(), origin })
}

fn read_stored(path: &Path) -> io::Result<Stored> {
    let text = text::read(path)?;
    if fs::metadata(path)?.permissions().mode() & 0o077 != 0 {
        return Err(io::Error::other("other users have access to it; run `chmod 600` on it"));
    }
    let stored: Option<Stored> = serde_saphyr::from_str_with_options(&text, yaml::options())
        .map_err(|error| {
            // The parser's own message could quote a key.
            let line = error.location().map_or(1, |location| location.line());
            io::Error::other(format!("line {line} does not fit the form `refs: {{NAME: key}}`"))
        })?;
    Ok(stored.unwrap_or_default())
}
