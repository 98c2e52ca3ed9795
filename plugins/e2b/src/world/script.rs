//! Calling the functions in `files.sh`: a policy goes in, and an error's meaning comes out.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::world::{Access, Exit, Mode, Outcome, Policy, WorldError};

use crate::Sandbox;
use crate::sandbox::text;

pub const FILES: &str = include_str!("files.sh");

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// As `files.sh` numbers them.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Hidden,
    Read,
    Write,
}

/// A level for each of some paths. The nearest above a path decides.
pub fn rules(policy: &Policy) -> BTreeMap<&Path, Level> {
    if policy.mode == Mode::DangerFullAccess {
        return [(Path::new("/"), Level::Write)].into();
    }
    let hides = |path: &Path| policy.hidden.iter().any(|hidden| path.starts_with(hidden));
    let mut rules = BTreeMap::from([(Path::new("/"), Level::Read)]);
    let may_work = policy.mode == Mode::WorkspaceWrite;
    // As on the host, a temporary folder is open only if nothing in it is hidden.
    let temporary = (TEMPORARY.map(Path::new).into_iter())
        .filter(|folder| may_work && !policy.hidden.iter().any(|it| it.starts_with(folder)));
    let writable = policy.writable.iter().map(PathBuf::as_path).chain(temporary);
    rules.extend(writable.filter(|path| !hides(path)).map(|path| (path, Level::Write)));
    if may_work {
        rules.insert(&policy.workspace, Level::Write);
    }
    for path in policy.readable.iter().chain([&policy.workspace]).filter(|path| hides(path)) {
        if !(may_work && path.starts_with(&policy.workspace) && hides(&policy.workspace)) {
            rules.entry(path).or_insert(Level::Read);
        }
    }
    rules.extend(policy.hidden.iter().map(|path| (path.as_path(), Level::Hidden)));
    rules
}

/// Calls a function with `path` and `more`, and returns what it printed.
pub async fn call(
    sandbox: &Sandbox,
    policy: &Policy,
    function: &str,
    path: &Path,
    more: &[&str],
    stdin: &[u8],
) -> Outcome<Vec<u8>> {
    // The deepest first.
    let rules = rules(policy).into_iter().rev();
    let rules = rules.map(|(path, level)| format!("{}{}", level as u8, path.display()));
    let rules: Vec<_> = rules.collect();
    let mut args: Vec<_> = rules.iter().map(String::as_str).collect();
    args.extend(["--", function, text(path)?]);
    args.extend(more);
    let (exit, stdout, stderr) = sandbox.run(FILES, &args, stdin).await?;
    let denied = |access| WorldError::Denied { path: to_path(first(&stdout).0), access };
    Err(match exit {
        Exit::Code(0) => return Ok(stdout),
        Exit::Code(70) => WorldError::NotFound,
        Exit::Code(71) => denied(Access::Read),
        Exit::Code(72) => denied(Access::Write),
        Exit::Code(73) => WorldError::NotAFile { kind: "a directory" },
        Exit::Code(74) => WorldError::NotAFile { kind: "a FIFO" },
        Exit::Code(75) => WorldError::NotAFile { kind: "a socket" },
        Exit::Code(76) => WorldError::NotAFile { kind: "a device" },
        Exit::Code(77) => io::Error::from(ErrorKind::NotADirectory).into(),
        Exit::Code(78) => io::Error::new(ErrorKind::PermissionDenied, stderr).into(),
        _ if stderr.is_empty() => io::Error::other(format!("it ended with {exit:?}")).into(),
        _ => io::Error::other(stderr).into(),
    })
}

/// What comes before the first NUL, and what after.
pub fn first(bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(0, bytes).map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}

/// Fields that each end in a NUL.
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == 0).filter_map(|field| field.strip_suffix(b"\0"))
}

pub fn to_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// `find`'s seconds with a fraction, as nanoseconds.
pub fn to_time(bytes: &[u8]) -> Option<i128> {
    let (seconds, fraction) = str::from_utf8(bytes).ok()?.split_once('.')?;
    Some(seconds.parse::<i128>().ok()? * 1_000_000_000 + fraction.get(..9)?.parse::<i128>().ok()?)
}
