//! Landlock and seccomp. Both bind the calling thread, and all that it starts, for good.
//!
//! There are two layers. [`isolate`] parts a policy's commands from the rest of the machine and
//! lasts as long as the policy. [`confine_files`] is tied to the files that exist when it is
//! called, so it is made anew inside the first whenever they change; commands from before and
//! after can still reach each other.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kernel::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, make_bitflags,
};
use rustix::fs::OFlags;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Grants, Level, unavailable};
use crate::paths::open_resolved;

/// Where the C library looks up users, and where it looks up hosts.
const USER_LOOKUP: [&str; 2] = ["/run/systemd/userdb", "/var/lib/sss/pipes"];
const HOST_LOOKUP: [&str; 3] = ["/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon"];

/// What root keeps: enough to own files and run servers, too little to look into other processes,
/// take over a terminal or change the kernel.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

type Attempt<T> = Result<T, Box<dyn Error>>;

/// One line on what the sandbox enforces on this machine.
pub fn enforcement() -> Result<String> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let handles = |access| strict().handle_access(access).is_ok();
    if !handles(AccessFs::WriteFile) {
        return Err(unavailable(NO_LANDLOCK));
    }
    let features = [
        ("file reads and writes", true),
        ("truncation", handles(AccessFs::Truncate)),
        ("signals", strict().scope(Scope::Signal).is_ok()),
        ("abstract sockets", strict().scope(Scope::AbstractUnixSocket).is_ok()),
        ("Unix sockets", handles(AccessFs::ResolveUnix)),
        ("the network when it is off", probe(cut_network)),
        ("changes of mode, owner and times", false),
    ];
    let list = |wanted| {
        let names = features.iter().filter(|(_, enforced)| *enforced == wanted);
        names.map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    };
    Ok(format!("Landlock and seccomp confine {}; not {}", list(true), list(false)))
}

const NO_LANDLOCK: &str = "this kernel has no Landlock, or it is switched off";

/// Tries a restriction on a thread that can be thrown away.
fn probe(restrict: fn() -> Attempt<()>) -> bool {
    std::thread::spawn(move || restrict().is_ok()).join().unwrap_or(false)
}

pub fn isolate(grants: &Grants) -> Result<()> {
    if grants.limit_files() {
        scope(grants).and_then(|()| drop_capabilities()).map_err(unavailable)?;
        forbid_typing().map_err(unavailable)?;
    }
    if grants.frozen {
        freeze_metadata().map_err(unavailable)?;
    }
    if !grants.network {
        cut_network().map_err(|error| {
            unavailable(format!("the network cannot be switched off: {error}"))
                .hint("Use a kernel with seccomp, or leave the network on.")
        })?;
    }
    Ok(())
}

fn scope(grants: &Grants) -> Attempt<()> {
    // Any layer that does not grant `Refer` forbids moving files between folders.
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::Refer | AccessFs::ResolveUnix)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?;
    add(&mut ruleset, "/".as_ref(), AccessFs::Refer.into())?;
    let hosts = HOST_LOOKUP.iter().filter(|_| grants.network);
    let lookups = USER_LOOKUP.iter().chain(hosts).map(Path::new);
    for folder in grants.sockets.iter().map(PathBuf::as_path).chain(lookups) {
        add(&mut ruleset, folder, AccessFs::ResolveUnix.into())?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Landlock has set `no_new_privs`, so running a program does not bring them back.
fn drop_capabilities() -> Attempt<()> {
    let mut sets = capabilities(None)?;
    sets.effective &= KEPT_CAPABILITIES;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.inheritable &= KEPT_CAPABILITIES;
    Ok(set_capabilities(None, sets)?)
}

/// What is pushed into a terminal's input is run by whoever reads it, unchecked.
fn forbid_typing() -> Attempt<()> {
    let request = |number| {
        let is = SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, number)?;
        SeccompRule::new(vec![is])
    };
    let requests = vec![request(libc::TIOCSTI as _)?, request(libc::TIOCLINUX as _)?];
    // The x32 ABI has an `ioctl` of its own.
    let calls = [libc::SYS_ioctl].into_iter().chain(cfg!(target_arch = "x86_64").then_some(514));
    refuse(calls.map(|call| (call, requests.clone())), libc::EPERM)
}

fn cut_network() -> Attempt<()> {
    let other_than = |family: i32| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64)
    };
    let remote = SeccompRule::new(vec![other_than(libc::AF_UNIX)?, other_than(libc::AF_NETLINK)?])?;
    // io_uring can open sockets without the `socket` call.
    refuse(
        [(libc::SYS_socket, vec![remote]), (libc::SYS_io_uring_setup, vec![])],
        libc::ENETUNREACH,
    )
}

/// Landlock has no say in these calls, and seccomp cannot tell one path from another.
fn freeze_metadata() -> Attempt<()> {
    // Newer than the C library's list: fchmodat2, setxattrat and removexattrat.
    const RECENT: [i64; 3] = [452, 463, 466];
    #[cfg(target_arch = "x86_64")]
    const OLD: &[i64] = &[
        libc::SYS_chmod,
        libc::SYS_chown,
        libc::SYS_lchown,
        libc::SYS_utime,
        libc::SYS_utimes,
        libc::SYS_futimesat,
    ];
    #[cfg(not(target_arch = "x86_64"))]
    const OLD: &[i64] = &[];
    let ownership = [libc::SYS_fchmod, libc::SYS_fchmodat, libc::SYS_fchown, libc::SYS_fchownat];
    let set = [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr];
    let remove = [libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr];
    let always = [&ownership[..], &set, &remove, &RECENT, OLD]
        .concat()
        .into_iter()
        .map(|call| (call, vec![]));
    // `touch` sets the times of a new temporary file through its descriptor.
    let by_path = SeccompRule::new(vec![SeccompCondition::new(
        1,
        SeccompCmpArgLen::Qword,
        SeccompCmpOp::Ne,
        0,
    )?])?;
    refuse(always.chain([(libc::SYS_utimensat, vec![by_path])]), libc::EPERM)
}

/// A call with no rules is always refused.
fn refuse(calls: impl IntoIterator<Item = (i64, Vec<SeccompRule>)>, errno: i32) -> Attempt<()> {
    let mut rules = BTreeMap::from_iter(calls);
    if cfg!(target_arch = "x86_64") {
        const X32: i64 = 0x4000_0000;
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refuse = SeccompAction::Errno(errno as u32);
    let arch = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, arch)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Returns what the rules were built on.
pub fn confine_files(grants: &Grants) -> Result<Footing> {
    let mut footing = Footing(Vec::new());
    if grants.limit_files() {
        restrict(grants, &mut footing).map_err(unavailable)?;
    }
    Ok(footing)
}

fn restrict(grants: &Grants, footing: &mut Footing) -> Attempt<()> {
    let devices = make_bitflags!(AccessFs::{MakeChar | MakeBlock});
    let mut ruleset = Ruleset::default().handle_access(rights(Level::Write) | devices)?.create()?;
    let mut pending = Vec::new();
    for (path, level) in grants.rules().filter(|(_, level)| *level != Level::Hidden) {
        footing.watch(path, Stamp::identity);
        pending.push((path.clone(), level));
    }
    // Landlock only grants. A folder with something hidden in it is granted entry by entry.
    while let Some((path, level)) = pending.pop() {
        if grants.hidden_in(&path).next().is_none() {
            add(&mut ruleset, &path, rights(level))?;
            continue;
        }
        footing.watch(&path, Stamp::entries);
        let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
        // A folder may be open to pass through, yet closed to listing.
        let towards_hidden = grants.hidden_in(&path).filter_map(|hidden| {
            hidden.ancestors().find(|step| step.parent() == Some(&path)).map(Path::to_owned)
        });
        let entries: BTreeSet<_> = entries.chain(towards_hidden).collect();
        pending.extend(
            entries.into_iter().filter(|entry| !grants.has_rule(entry)).map(|entry| (entry, level)),
        );
    }
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err(NO_LANDLOCK.into()),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}

/// Listing is never limited: the right would have to be withheld from every folder above a hidden
/// one, and build tools list those.
fn rights(level: Level) -> BitFlags<AccessFs> {
    match level {
        Level::Hidden => BitFlags::EMPTY,
        Level::Read => AccessFs::ReadFile.into(),
        Level::Write => {
            AccessFs::from_all(ABI::V5)
                & !make_bitflags!(AccessFs::{ReadDir | Execute | MakeChar | MakeBlock})
        }
    }
}

/// What is missing gets no rule, nor does a link: its target is judged where it lies.
fn add(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    if let Ok(handle) = open_resolved(path, OFlags::PATH) {
        ruleset.add_rule(PathBeneath::new(handle, rights))?;
    }
    Ok(())
}

/// The paths that a set of rules rests on, as they were.
pub struct Footing(Vec<(PathBuf, Stamper, Option<Stamp>)>);

type Stamper = fn(fs::Metadata) -> Stamp;

impl Footing {
    fn watch(&mut self, path: &Path, stamper: Stamper) {
        self.0.push((path.to_owned(), stamper, path.symlink_metadata().ok().map(stamper)));
    }

    pub fn has_moved(&self) -> bool {
        self.0.iter().any(|(path, stamper, was)| path.symlink_metadata().ok().map(stamper) != *was)
    }
}

#[derive(PartialEq)]
struct Stamp(u64, Option<std::time::SystemTime>);

impl Stamp {
    /// A rule holds its inode, so the number cannot be used again.
    fn identity(metadata: fs::Metadata) -> Self {
        Self(metadata.ino(), None)
    }

    fn entries(metadata: fs::Metadata) -> Self {
        Self(metadata.ino(), metadata.modified().ok())
    }
}
