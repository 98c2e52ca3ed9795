//! Opening what is in a workspace without following a link or waiting on a FIFO.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{CWD, Mode, OFlags, Stat, openat};

use crate::tree::Stamp;

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub(crate) fn open_folder(
    parent: impl AsFd,
    name: impl rustix::path::Arg,
) -> rustix::io::Result<OwnedFd> {
    openat(parent, name, READ | OFlags::DIRECTORY, Mode::empty())
}

pub(crate) fn open_file(parent: impl AsFd, name: impl rustix::path::Arg) -> io::Result<File> {
    Ok(openat(parent, name, READ | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())?.into())
}

/// A small file of settings, or nothing if it cannot be read.
pub(crate) fn settings(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ =
        open_file(CWD, path).and_then(|file| file.take(MAX_SETTINGS_BYTES).read_to_end(&mut bytes));
    bytes
}

/// Whether a file that has no other name was made, and last written, before `time`. Only Linux can
/// tell: elsewhere, setting a file's time back, as `tar` does, moves its birth too.
pub(crate) fn is_sole_and_older(path: &Path, time: Duration) -> bool {
    let is_older = |stamp: io::Result<SystemTime>| {
        let stamp = stamp.ok().and_then(|stamp| stamp.duration_since(UNIX_EPOCH).ok());
        stamp.is_some_and(|stamp| !stamp.is_zero() && is_before(stamp, time))
    };
    cfg!(target_os = "linux")
        && path.symlink_metadata().is_ok_and(|file| {
            file.nlink() == 1 && is_older(file.created()) && is_older(file.modified())
        })
}

/// For certain: file systems tell the time in ticks, and some in whole seconds.
fn is_before(stamp: Duration, time: Duration) -> bool {
    let tick = Duration::from_millis(if stamp.subsec_nanos() == 0 { 2000 } else { 20 });
    stamp.saturating_add(tick) < time
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
impl Stamp {
    pub(crate) fn of(stat: &Stat, now: SystemTime) -> Self {
        let facts = [
            stat.st_ino as u64,
            stat.st_size as u64,
            stat.st_mtime as u64,
            stat.st_mtime_nsec as u64,
        ];
        let mix = |sum: u64, fact: u64| {
            let product = u128::from(sum ^ fact) * 0x9E37_79B9_7F4A_7C15;
            product as u64 ^ (product >> 64) as u64
        };
        let changed = Duration::new(stat.st_ctime as u64, stat.st_ctime_nsec as u32);
        Self {
            identity: facts.into_iter().fold(0x243F_6A88_85A3_08D3, mix),
            changed: changed.as_nanos() as u64,
            is_settled: now.duration_since(UNIX_EPOCH).is_ok_and(|now| is_before(changed, now)),
        }
    }
}

#[allow(clippy::unnecessary_cast, reason = "the type differs between systems")]
pub(crate) fn mode_of(stat: &Stat) -> u16 {
    (stat.st_mode & 0o7777) as u16
}
