//! Asks git about a file, without running anything that the repository supplies.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

/// A FIFO among a repository's files can stall git for ever.
const DEADLINE: Duration = Duration::from_secs(5);
const INHERITED: [&str; 5] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CEILING_DIRECTORIES"];
const SETTINGS: [&str; 3] =
    ["core.fsmonitor=false", "protocol.allow=never", "safe.bareRepository=explicit"];

/// Whether git ignores the file and does not track it. Any doubt is a no.
pub fn ignores(folder: &Path, file: &str) -> bool {
    let git = Command::new("git")
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env("GIT_NO_LAZY_FETCH", "1")
        .arg("-C")
        .arg(folder)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .args(["check-ignore", "--quiet", "--", file])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let Ok(mut git) = git else { return false };
    let started = Instant::now();
    while started.elapsed() < DEADLINE {
        if let Ok(Some(status)) = git.try_wait() {
            return status.success();
        }
        thread::sleep(Duration::from_micros(500));
    }
    let _ = git.kill().and_then(|()| git.wait());
    false
}
