//! Resolving a path once, and then opening exactly what was resolved.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

const MAX_LINKS: usize = 40;

/// Follows every link, dangling ones too. The path need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    resolve_trusting(path, |_| true)
}

/// Like [`resolve`], but fails at a link whose own location is not trusted.
pub fn resolve_trusting(path: &Path, trusted: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut pending = reversed(path);
    let mut resolved = PathBuf::from("/");
    let mut links = 0;
    while let Some(name) = pending.pop() {
        step(&mut resolved, name.as_ref());
        let Ok(target) = fs::read_link(&resolved) else { continue };
        links += 1;
        if links > MAX_LINKS || !trusted(&resolved) {
            return Err(Errno::LOOP.into());
        }
        resolved.pop();
        pending.extend(reversed(&target));
    }
    Ok(resolved)
}

/// Walks from `from` along `path` by name alone, following no link.
pub fn step(from: &mut PathBuf, path: &Path) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(from.pop()),
            name => from.push(name),
        }
    }
}

/// Opens a resolved path. It fails if a running command has since put a link on the way.
pub fn open_resolved(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, ResolveFlags, openat2};
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // A kernel this old has no sandbox either.
            Err(Errno::NOSYS) => Ok(rustix::fs::open(path, flags, Mode::empty())?),
            opened => Ok(opened?),
        }
    }
    #[cfg(target_os = "macos")]
    {
        let no_links = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY.cast_unsigned());
        Ok(rustix::fs::open(path, flags | no_links, Mode::empty())?)
    }
}

/// Whether opening this resolved path from inside the harness could show a process's memory.
pub fn exposes_a_process(path: &Path) -> bool {
    let entry = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    entry.is_some_and(|name| name == "kcore" || name.parse::<u32>().is_ok())
}
