//! Sessions, one to a line. The title comes last, since its width on screen is anyone's guess.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use services::{Launch, SessionSummary, Sighting};

const MAX_DIRECTORY_WIDTH: usize = 40;

/// The last moment that has a four-digit year.
const MAX_MILLISECONDS: u64 = 253_402_300_799_999;

pub(super) struct Table<'a> {
    /// Each as it is shown, padded to the column's width.
    directories: HashMap<&'a OsStr, String>,
}

impl<'a> Table<'a> {
    pub(super) fn new(launch: &Launch, sessions: impl Iterator<Item = &'a SessionSummary>) -> Self {
        let mut directories = HashMap::new();
        for cwd in sessions.map(|session| &session.header.cwd) {
            directories.entry(cwd.as_os_str()).or_insert_with(|| abbreviated(cwd, launch));
        }
        let widest = directories.values().map(|shown| shown.chars().count()).max();
        let width = widest.unwrap_or_default().min(MAX_DIRECTORY_WIDTH);
        directories.values_mut().for_each(|shown| *shown = format!("{shown:width$}"));
        Self { directories }
    }

    /// Of one of the sessions that the table was made for.
    pub(super) fn row(&self, session: &SessionSummary) -> String {
        let directory = self.directories.get(session.header.cwd.as_os_str());
        let (time, directory) = (utc(session.updated_at), directory.map_or("", String::as_str));
        [&session.header.id, &time, directory, &session.title].join("  ")
    }

    pub(super) fn sighting(&self, found: &Sighting) -> String {
        let mut lines = vec![self.row(&found.session)];
        lines.extend(found.matches.iter().map(|passage| {
            let (at, label) = (passage.at, passage.label());
            format!("    {}.{} {label}: {}", at.turn, at.step, passage.text)
        }));
        let more = found.count - found.matches.len() as u64;
        lines.extend((more > 0).then(|| format!("    and {more} more")));
        lines.join("\n")
    }
}

fn abbreviated(cwd: &Path, launch: &Launch) -> String {
    let shown = match launch.user_home.as_ref().and_then(|home| cwd.strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => cwd.display().to_string(),
    };
    shown.replace('\n', " ")
}

pub(super) fn utc(milliseconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(milliseconds.min(MAX_MILLISECONDS));
    let stamp = humantime::format_rfc3339_seconds(time).to_string();
    format!("{} {} UTC", &stamp[..10], &stamp[11..16])
}
