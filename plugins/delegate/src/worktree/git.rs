//! Running git to its end, with any amount of input and output. It blocks.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_mins(5);
const MAX_BYTES: u64 = 256 << 20;

pub(super) fn run(git: &mut Command, arguments: &[&str]) -> io::Result<Vec<u8>> {
    feed(git, arguments, &[])
}

pub(super) fn feed(git: &mut Command, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    // Files, because a full pipe would stall it.
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    git.args(arguments).stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    if config::git::wait(&mut git.spawn()?, DEADLINE)?.success() {
        return content(stdout);
    }
    Err(io::Error::other(String::from_utf8_lossy(&content(stderr)?).trim().to_owned()))
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    if file.metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other("the changed files hold more than 256 MiB"));
    }
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
