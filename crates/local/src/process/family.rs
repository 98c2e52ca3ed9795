//! Finding all that a command started, however it detached itself.
//!
//! On Linux the keeper adopts every orphan, but cannot tell whose it was. So each command carries
//! a number in `RLIMIT_LOCKS`, a limit that the kernel no longer applies. Unlike a process group
//! or a variable, it outlives `setsid`, a double fork and `env -i`.
//!
//! Elsewhere there are only process groups.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The high half is the keeper's, and the low half counts its commands.
#[derive(Clone, Copy, PartialEq)]
pub struct Mark(pub u64);

impl Mark {
    pub fn random() -> Self {
        Self(fastrand::u64(1..1 << 30) << 32)
    }

    pub fn next(&mut self) -> Self {
        self.0 += 1;
        *self
    }

    /// Marks this process, and so the children that it starts from now on.
    pub fn wear(self) {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            let marked = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
            // Under a low hard limit, a command is known by its group and its descendants alone.
            let _ = setrlimit(Resource::Locks, marked);
        }
    }
}

/// One line of the process table.
pub struct Member {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub mark: Option<Mark>,
}

/// Signals some process groups, the processes that `is_root` picks, and all their descendants.
/// Says whether there was anyone to signal.
pub fn signal(groups: &[Pid], is_root: impl Fn(&Member) -> bool, signals: &[Signal]) -> bool {
    let (mut family, mut others): (Vec<_>, Vec<_>) = table().into_iter().partition(is_root);
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|member| member.pid) {
        family.extend(others.extract_if(.., |other| other.parent == Some(parent)));
        next += 1;
    }
    // To many programs a second SIGTERM means "skip the clean-up".
    family.retain(|member| {
        !rustix::process::getpgid(Some(member.pid)).is_ok_and(|group| groups.contains(&group))
    });
    let mut reached = false;
    for &signal in signals {
        groups.iter().for_each(|&group| reached |= kill_process_group(group, signal).is_ok());
        family.iter().for_each(|member| reached |= kill_process(member.pid, signal).is_ok());
    }
    reached
}

/// How often to kill and look again. A process may fork meanwhile, and some cannot be killed.
pub const ROUNDS: usize = 100;

/// Kills the commands of a keeper that is gone.
pub fn kill_strays(keeper: Mark) {
    let is_stray = |member: &Member| member.mark.is_some_and(|mark| mark.0 >> 32 == keeper.0 >> 32);
    let _ = (0..ROUNDS).find(|_| !signal(&[], is_stray, &[Signal::KILL]));
}

#[cfg(target_os = "linux")]
fn table() -> Vec<Member> {
    use std::fs;

    let member = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // The name, in brackets, may hold any bytes. The state and the parent follow it.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let parent = str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?;
        let limits = fs::read_to_string(entry.path().join("limits")).unwrap_or_default();
        let locks = limits.lines().find_map(|line| line.strip_prefix("Max file locks"));
        let mark = locks.and_then(|locks| locks.split_whitespace().next()?.parse().ok().map(Mark));
        Some(Member { pid, parent: Pid::from_raw(parent.parse().ok()?), mark })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(member).collect()
}

#[cfg(not(target_os = "linux"))]
fn table() -> Vec<Member> {
    Vec::new()
}
