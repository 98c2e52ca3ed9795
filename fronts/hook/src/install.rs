//! Wiring `jackline hook` into a host's settings, and taking it out again. All else in them stays.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use kernel::{Fault, OrFault, Result};
use rust_i18n::t;
use serde_json::{Value, json};

use crate::{CODE, Host};

/// Long enough for a check, its rerun and its baseline.
const STOP_TIMEOUT_SECONDS: u64 = 3600;

/// dsh's own bridge for hooks does not come with it, and runs them inside its sandbox.
const DSH_PLUGIN: &str = include_str!("../dsh/jackline-hook.mjs");

const BEGIN: &str = "# jackline hook: begin\n";
const END: &str = "# jackline hook: end\n";

impl Host {
    pub const NAMES: [&str; 3] = ["claude-code", "codex", "dsh"];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .zip([Self::ClaudeCode, Self::Codex, Self::Dsh])
            .find(|(known, _)| **known == name)
            .map(|(_, host)| host)
    }

    fn folder(self) -> Result<PathBuf> {
        let (variable, usual) = match self {
            Self::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => ("CODEX_HOME", ".codex"),
            Self::Dsh => ("DSH_HOME", ".dsh"),
        };
        let given = env::var_os(variable)
            .filter(|folder| !folder.is_empty())
            .and_then(|folder| std::path::absolute(folder).ok());
        given.or_else(|| Some(env::home_dir()?.join(usual))).ok_or_else(|| {
            Fault::new(CODE, "there is no home folder").hint(format!("Set HOME or {variable}."))
        })
    }

    fn events(self) -> &'static [&'static str] {
        const ALL: [&str; 8] = [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "Stop",
            "PostToolUseFailure",
            "SubagentStop",
            "SessionEnd",
        ];
        if self == Self::ClaudeCode { &ALL } else { &ALL[..5] }
    }
}

/// Adds our hooks, or with `wanted` false removes them. Returns what to tell the person.
pub fn set(host: Host, wanted: bool) -> Result<String> {
    let folder = host.folder()?;
    let program = env::current_exe().or_fault(CODE, || "cannot find this program".into())?;
    let program = program.to_string_lossy();
    let mut lines = Vec::new();
    if host == Host::Dsh {
        let plugin = folder.join("jackline-hook.mjs");
        let placed = match wanted {
            true => fs::create_dir_all(&folder).and_then(|()| fs::write(&plugin, DSH_PLUGIN)),
            false => Ok(()),
        };
        placed.or_fault(CODE, || format!("cannot write {}", plugin.display()))?;
        let row = json!({"id": "jackline-hook", "name": plugin.to_string_lossy(), "config": {"program": program}});
        lines.extend(rewrite(&folder.join("cordis.patch.yml"), |text| {
            with_row(text, wanted.then_some(&row))
        })?);
        if !wanted {
            // It may never have been there.
            let _ = fs::remove_file(plugin);
        }
    } else {
        let program = shlex::try_quote(&program).unwrap_or_default();
        let command =
            wanted.then(|| format!("{program} hook --host {}", Host::NAMES[host as usize]));
        let file = folder.join(if host == Host::Codex { "hooks.json" } else { "settings.json" });
        lines.extend(rewrite(&file, |text| with_hooks(text, host, command.as_deref()))?);
    }
    if lines.is_empty() {
        lines.push(t!("hook.nothing_to_change").into());
    } else if wanted && host == Host::Codex {
        lines.push(t!("hook.codex_trust").into());
    }
    Ok(lines.join("\n"))
}

fn with_hooks(text: &str, host: Host, command: Option<&str>) -> Result<String, String> {
    let before: Value = if text.trim().is_empty() {
        json!({})
    } else {
        serde_json::from_str(text).map_err(|error| error.to_string())?
    };
    let mut settings = before.clone();
    let root = settings.as_object_mut().ok_or("it is not an object")?;
    let events = root
        .entry("hooks")
        .or_insert_with(|| json!({}))
        .as_object_mut()
        .ok_or("`hooks` is not an object")?;
    let is_ours = |hook: &Value| {
        hook["command"].as_str().is_some_and(|command| {
            command.contains("jackline") && command.contains(" hook --host ")
        })
    };
    for event in host.events() {
        let groups = events
            .entry(*event)
            .or_insert_with(|| json!([]))
            .as_array_mut()
            .ok_or(format!("`{event}` is not a list"))?;
        // Flags that the user has added stay.
        let hooks = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
        let flags = hooks.filter(|hook| is_ours(hook)).find_map(|hook| {
            hook["command"].as_str()?.split_once(" hook --host ")?.1.split_once(' ')
        });
        let flags = flags.map(|(_, flags)| format!(" {flags}")).unwrap_or_default();
        groups.retain_mut(|group| {
            let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                return true;
            };
            hooks.extract_if(.., |hook| is_ours(hook)).count() == 0 || !hooks.is_empty()
        });
        groups.extend(command.map(|command| format!("{command}{flags}")).map(|command| match *event {
            "Stop" => json!({"hooks": [{"type": "command", "command": command, "timeout": STOP_TIMEOUT_SECONDS}]}),
            _ => json!({"hooks": [{"type": "command", "command": command}]}),
        }));
        if groups.is_empty() {
            events.shift_remove(*event);
        }
    }
    if events.is_empty() {
        root.shift_remove("hooks");
    }
    Ok(if settings == before { text.into() } else { format!("{settings:#}\n") })
}

/// Works on the text, so that comments and `!!js` values stay as they are.
fn with_row(text: &str, row: Option<&Value>) -> Result<String, String> {
    let plain = text.replace("\r\n", "\n");
    let ours =
        plain.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let rest = ours.map_or_else(|| plain.clone(), |(before, after)| format!("{before}{after}"));
    let first_entry = rest
        .lines()
        .map(str::trim_end)
        .find(|line| !line.is_empty() && !line.starts_with(['#']) && *line != "---");
    let Some(row) = row else {
        // dsh refuses a patch with no list in it.
        return Ok(if ours.is_none() {
            text.into()
        } else if first_entry.is_none() {
            format!("{rest}[]\n")
        } else {
            rest
        });
    };
    if first_entry.is_some_and(|line| line != "[]" && !line.starts_with('-')) {
        return Err("it is not a list with one `- ` entry a line".into());
    }
    let rest: String =
        rest.lines().filter(|line| line.trim_end() != "[]").flat_map(|line| [line, "\n"]).collect();
    Ok(format!("{rest}{BEGIN}- insert: [{row}]\n{END}"))
}

/// Replaces a file all at once, through any link, and keeps the first version that it meets.
fn rewrite(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, String>,
) -> Result<Option<String>> {
    let attempt = || format!("cannot change {}", path.display());
    let old = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read.or_fault(CODE, attempt)?),
    };
    let text = encoding_rs::UTF_8.decode(old.as_deref().unwrap_or_default()).0;
    let new = change(&text)
        .or_fault(CODE, attempt)
        .map_err(|fault| fault.hint("Nothing in it was changed. Mend it, and run this again."))?;
    if new == text {
        return Ok(None);
    }
    let backup = path.with_added_extension("jackline-backup");
    let save = || -> io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&draft, new)?;
        if old.is_some() {
            draft.as_file().set_permissions(target.metadata()?.permissions())?;
            if !backup.exists() {
                fs::copy(&target, &backup)?;
            }
        }
        draft.as_file().sync_all()?;
        draft.persist(target).map(drop).map_err(io::Error::from)
    };
    save().or_fault(CODE, attempt)?;
    let (path, backup) = (path.display(), backup.display());
    Ok(Some(
        if old.is_some() {
            t!("hook.changed", path = path, backup = backup)
        } else {
            t!("hook.created", path = path)
        }
        .into(),
    ))
}
