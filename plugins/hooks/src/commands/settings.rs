//! Finding a host's settings files, and reading the hooks in them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::{Project, read_text};
use kernel::{Fault, Result, Row};
use rust_i18n::t;
use serde::Deserialize;
use serde_json::Value;
use services::{Launch, project_root};

use super::dialect::Dialect;
use super::matcher::{Condition, Matcher};
use crate::event::Event;
use crate::runner::located;

pub(super) struct Source {
    pub path: PathBuf,
    /// It may have come with a clone.
    pub needs_trust: bool,
    is_required: bool,
}

pub(super) struct Hook {
    pub event: Event,
    pub file: PathBuf,
    pub matcher_text: String,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    pub action: Action,
    pub timeout: Option<Duration>,
    pub is_async: bool,
}

#[derive(PartialEq)]
pub(super) enum Action {
    /// With `args`, no shell is involved.
    Command { command: String, args: Option<Vec<String>> },
    /// A `prompt` or `agent` hook, which would have had a model judge the call.
    Judgment,
}

#[derive(Default)]
pub(super) struct Settings {
    pub hooks: Vec<Hook>,
    /// What is not used, and why.
    pub notices: Vec<String>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    #[serde(alias = "timeoutSec")]
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default, rename = "async")]
    is_async: bool,
}

pub(super) fn sources(dialect: Dialect, launch: &Launch, chosen: Option<&Path>) -> Vec<Source> {
    if let Some(path) = chosen {
        // A relative path names another file in every project.
        let needs_trust = path.is_relative() && !path.starts_with("~");
        return vec![Source {
            path: located(launch, path),
            needs_trust,
            is_required: !needs_trust,
        }];
    }
    let (users, root) = (dialect.user_files(launch), project_root(&launch.workspace));
    let projects = dialect.project_files().map(|name| root.join(name));
    let projects = projects.into_iter().filter(|path| !users.contains(path));
    let source = |needs_trust| move |path| Source { path, needs_trust, is_required: false };
    users.iter().cloned().map(source(false)).chain(projects.map(source(true))).collect()
}

/// The text of each of the project's files from which `rows`, or rows yet to be enabled, would
/// start hooks once it is trusted.
pub fn project_files(launch: &Launch, rows: &[Row]) -> BTreeMap<PathBuf, String> {
    let of_dialect = |dialect: Dialect| {
        let rows = rows.iter().filter(move |row| row.name == dialect.plugin());
        let chosen = rows.filter_map(|row| row.config["configPath"].as_str()).map(Path::new);
        chosen.map(Some).chain([None]).flat_map(move |path| sources(dialect, launch, path))
    };
    let sources = Dialect::ALL.into_iter().flat_map(of_dialect).filter(|it| it.needs_trust);
    let texts = sources.filter_map(|Source { path, .. }| Some((read_text(&path).ok()?, path)));
    texts.filter(|(text, path)| sets_hooks(path, text)).map(|(text, path)| (path, text)).collect()
}

impl Settings {
    pub fn read(dialect: Dialect, launch: &Launch, sources: &[Source]) -> Result<Self> {
        let mut settings = Self::default();
        let mut are_disabled = false;
        for Source { path, needs_trust, is_required } in sources {
            let file = path.display();
            let broken = |cause: String| {
                Fault::new("CONFIG", t!("settings.broken", file = file, cause = cause))
                    .hint(t!("settings.broken_hint", row = dialect.plugin()))
            };
            let text = match read_text(path) {
                Ok(text) => text,
                Err(error) => {
                    let is_absent =
                        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                    let fault = broken(error.to_string());
                    if *is_required || !is_absent && !needs_trust {
                        return Err(fault);
                    }
                    settings.notices.extend((!is_absent).then_some(fault.message));
                    continue;
                }
            };
            if *needs_trust && !Project::trusts(launch, path, &text) {
                let untrusted = || t!("settings.untrusted", file = file).into_owned();
                settings.notices.extend(sets_hooks(path, &text).then(untrusted));
                continue;
            }
            let document = parse(path, &text).map_err(broken)?;
            are_disabled = document["disableAllHooks"].as_bool().unwrap_or(are_disabled);
            settings.add(dialect, path, &document).map_err(broken)?;
        }
        Ok(if are_disabled { Self::default() } else { settings })
    }

    fn add(&mut self, dialect: Dialect, path: &Path, document: &Value) -> Result<(), String> {
        let mut unused = Vec::new();
        for (name, groups) in events(document)? {
            let groups = match Vec::<Group>::deserialize(groups) {
                Ok(groups) => groups,
                Err(error) if Event::named(name).is_some() => {
                    return Err(format!("{name}: {error}"));
                }
                Err(_) => {
                    unused.push(t!("settings.event", event = name));
                    continue;
                }
            };
            for Group { matcher, mut hooks } in groups {
                hooks.retain(|entry| !entry.calls_us());
                let Some(event) = Event::named(name).filter(|event| dialect.has(*event)) else {
                    unused.extend((!hooks.is_empty()).then(|| t!("settings.event", event = name)));
                    continue;
                };
                let matcher_text = matcher.unwrap_or_default();
                let matcher = Matcher::new(dialect, &matcher_text)
                    .map_err(|error| format!("{name}: `{matcher_text}`: {error}"))?;
                for Entry { kind, command, args, timeout, condition, is_async } in hooks {
                    let action = match (kind.as_deref().unwrap_or("command"), command) {
                        ("command", Some(command)) => Action::Command { command, args },
                        ("command", None) => {
                            return Err(format!("{name}: missing field `command`"));
                        }
                        (kind @ ("prompt" | "agent"), _) if event == Event::PreToolUse => {
                            unused.push(t!("settings.judgment", kind = kind));
                            Action::Judgment
                        }
                        (kind, _) => {
                            unused.push(t!("settings.kind", kind = kind, event = name));
                            continue;
                        }
                    };
                    let timeout = timeout.and_then(|it| Duration::try_from_secs_f64(it).ok());
                    self.hooks.push(Hook {
                        event,
                        file: path.into(),
                        matcher_text: matcher_text.clone(),
                        matcher: matcher.clone(),
                        condition: condition.as_deref().map(Condition::new),
                        action,
                        timeout: timeout.filter(|timeout| !timeout.is_zero()),
                        is_async,
                    });
                }
            }
        }
        unused.sort();
        unused.dedup();
        let notice = || t!("settings.unused", file = path.display(), what = unused.join("; "));
        self.notices.extend((!unused.is_empty()).then(|| notice().into_owned()));
        Ok(())
    }
}

impl Entry {
    /// `jackline hook`, as installed for that host. Its gates are already at work in this process.
    fn calls_us(&self) -> bool {
        let command = self.command.as_deref().unwrap_or_default();
        let words = match &self.args {
            Some(args) => [command.to_owned()].into_iter().chain(args.clone()).collect(),
            None => shlex::split(command).unwrap_or_default(),
        };
        let is_us = |program: &Path| {
            program.ends_with("jackline") || std::env::current_exe().is_ok_and(|us| us == program)
        };
        words.windows(2).any(|pair| pair[1] == "hook" && is_us(pair[0].as_ref()))
    }
}

fn parse(path: &Path, text: &str) -> Result<Value, String> {
    if text.trim().is_empty() {
        Ok(Value::Null)
    } else if path.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(text).map_err(|error| error.message().to_owned())
    } else {
        serde_json::from_str(text).map_err(|error| error.to_string())
    }
}

/// The lists under `hooks`. A file of hooks alone may leave that key out.
fn events(document: &Value) -> Result<Vec<(&String, &Value)>, String> {
    Ok(match &document["hooks"] {
        // Codex keeps its record of trusted hooks in `state`.
        Value::Object(events) => events.iter().filter(|(name, _)| *name != "state").collect(),
        Value::Null => {
            let fields = document.as_object().into_iter().flatten();
            fields.filter(|(name, _)| Event::named(name).is_some()).collect()
        }
        _ => return Err("`hooks` must map events to lists".into()),
    })
}

/// A file that cannot be parsed may.
fn sets_hooks(path: &Path, text: &str) -> bool {
    parse(path, text).map_or(true, |document| {
        !document["disableAllHooks"].is_null() || !events(&document).is_ok_and(|all| all.is_empty())
    })
}
