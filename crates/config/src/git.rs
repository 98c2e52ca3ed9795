//! Runs git for the harness, without running anything that the repository supplies.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

/// A FIFO among a repository's files can stall git for ever.
const DEADLINE: Duration = Duration::from_secs(5);
const INHERITED: [&str; 5] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CEILING_DIRECTORIES"];
const VARIABLES: [(&str, &str); 7] = [
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_EDITOR", "false"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
const SETTINGS: [&str; 10] = [
    "commit.gpgSign=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "diff.ignoreSubmodules=dirty",
    "gc.auto=0",
    "log.showSignature=false",
    "maintenance.auto=false",
    "safe.bareRepository=explicit",
    "submodule.recurse=false",
    "tag.gpgSign=false",
];

/// Settings that no fixed list can turn off, because the repository chooses their names.
const NAMED_PROGRAMS: &str = concat!(
    r"^(diff\.external|gpg\.(.*\.)?program|",
    r"(filter|diff|merge|hook)\..*\.(clean|smudge|process|required|textconv|command|driver))$"
);

/// Git in `folder`, ready for its arguments: no hooks, monitor, filters, drivers, pager, editor,
/// signing or network. Files are therefore taken as they are, and a diff needs
/// `--no-ext-diff --no-textconv`.
///
/// Finding the names of the drivers takes a process. A submodule may name others, so the caller
/// must not make git look inside one, as `git add` of its path does.
pub fn command(folder: &Path) -> io::Result<Command> {
    let query = ["config", "--null", "--name-only", "--get-regexp", NAMED_PROGRAMS];
    let found = finish(without_fixed_programs(folder).args(query))?;
    // It exits with 1 when nothing matches.
    if !matches!(found.status.code(), Some(0 | 1)) {
        return Err(io::Error::other("git cannot read the repository's config"));
    }
    let names = String::from_utf8(found.stdout).map_err(io::Error::other)?;
    let names: Vec<&str> = names.split_terminator('\0').collect();
    let mut git = without_fixed_programs(folder);
    // Unlike `-c`, these can carry a name with `=` in it.
    git.env("GIT_CONFIG_COUNT", names.len().to_string());
    for (index, name) in names.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), name);
        git.env(format!("GIT_CONFIG_VALUE_{index}"), "");
    }
    Ok(git)
}

/// Whether git ignores the file and does not track it. Any doubt is a no.
pub fn ignores(folder: &Path, file: &str) -> bool {
    finish(without_fixed_programs(folder).args(["check-ignore", "--quiet", "--", file]))
        .is_ok_and(|output| output.status.success())
}

fn without_fixed_programs(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .envs(VARIABLES)
        .arg("-C")
        .arg(folder)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .stdin(Stdio::null());
    git
}

/// Runs a command whose output fits in a pipe.
fn finish(git: &mut Command) -> io::Result<Output> {
    let mut git = git.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    wait(&mut git, DEADLINE)?;
    git.wait_with_output()
}

/// Waits for git, and kills it at the deadline.
pub fn wait(git: &mut Child, deadline: Duration) -> io::Result<ExitStatus> {
    let started = Instant::now();
    while git.try_wait()?.is_none() {
        if started.elapsed() > deadline {
            git.kill().and_then(|()| git.wait())?;
            return Err(io::Error::new(ErrorKind::TimedOut, "git did not answer"));
        }
        thread::sleep(Duration::from_micros(500));
    }
    git.wait()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_program_of_the_repository_runs() {
        let folder = tempfile::tempdir().unwrap();
        let setup = "git init -q && echo '* filter=a=b' > .gitattributes \
            && git config user.name T && git config user.email t@example.org \
            && git config 'filter.a=b.clean' 'touch ran; cat' && git config filter.a=b.required true \
            && git config core.fsmonitor 'touch ran' && mkdir -p .git/hooks \
            && printf '#!/bin/sh\\ntouch ran' > .git/hooks/post-commit && chmod +x .git/hooks/*";
        let made = Command::new("sh").args(["-c", setup]).current_dir(&folder).status();
        assert!(made.unwrap().success());

        for arguments in [&["add", "-A"][..], &["commit", "-m", "first"], &["status"]] {
            let output = command(folder.path()).unwrap().args(arguments).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }

        assert!(!folder.path().join("ran").exists());
    }
}
