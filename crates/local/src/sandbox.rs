//! From a [`Policy`] to the paths that it opens, and on to the system that enforces them.
//!
//! [`Grants`] is the only reading of a policy: file tools ask it, and each backend translates it.

mod caches;
mod git;
mod grants;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(any(target_os = "macos", test))]
pub mod seatbelt;

use std::collections::HashMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kernel::world::{Mode, Policy};
use kernel::{Fault, OrFault, Result};
use serde_json::value::{RawValue, to_raw_value};

use self::caches::Cache;
pub use self::grants::{Grants, Level};
#[cfg(target_os = "linux")]
pub use self::linux::enforcement;
#[cfg(target_os = "macos")]
pub use self::seatbelt::enforcement;
use crate::paths::{resolve, resolve_trusting};

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Test suites open terminals of their own.
const TERMINALS: [&str; 2] = ["/dev/ptmx", "/dev/pts"];

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// What the grants depend on besides the policy.
pub struct Surroundings {
    user_home: Option<PathBuf>,
    /// Tells this world's private temporary folder from any other.
    nonce: u64,
}

impl Surroundings {
    pub fn new(user_home: Option<PathBuf>) -> Self {
        Self { user_home, nonce: fastrand::u64(..) }
    }

    fn home_is_in(&self, folder: &Path) -> bool {
        self.user_home.as_ref().is_some_and(|home| home.starts_with(folder))
    }
}

pub struct Sandbox {
    pub grants: Grants,
    caches: Vec<Cache>,
    prepared: OnceLock<Result<Box<RawValue>>>,
}

impl Sandbox {
    pub fn new(policy: &Policy, around: &Surroundings) -> Self {
        let mut grants = Grants::new(policy.network);
        grants.frozen = policy.mode == Mode::ReadOnly && policy.writable.is_empty();
        grants.workspace.clone_from(&policy.workspace);
        let mut caches = Vec::new();
        if policy.mode == Mode::DangerFullAccess {
            grants.open("/", Level::Write);
        } else {
            grant_basics(&mut grants, policy);
            if policy.mode == Mode::WorkspaceWrite {
                caches = grant_work(&mut grants, policy, around);
            }
            grant_scratch(&mut grants, around);
            // Last, so that nothing above takes these for open ground.
            for path in &policy.readable {
                grants.reveal(path, Level::Read);
            }
            let named = policy.writable.iter().filter(|path| grants.wholly_writable(path));
            grants.sockets = named.filter(|path| has_socket(path)).cloned().collect();
        }
        Self { grants, caches, prepared: OnceLock::new() }
    }

    /// Gets ready for commands, the first time, and returns the grants as the keeper takes them.
    pub fn prepare(&self) -> Result<Box<RawValue>> {
        let prepare = || {
            self.create_caches();
            to_raw_value(&self.grants).or_fault("SPAWN", || "cannot describe the sandbox".into())
        };
        self.prepared.get_or_init(prepare).clone()
    }

    /// A command cannot create a cache itself, since the folder above is closed to it. Only
    /// installed tools get theirs.
    fn create_caches(&self) {
        let programs = paths_in("PATH");
        let mut installed = HashMap::new();
        for cache in self.caches.iter().filter(|cache| !cache.path.exists()) {
            // Projects often bring their own `mvnw` or `gradlew`.
            let is_there = || {
                programs.iter().any(|bin| bin.join(cache.tool).exists())
                    || self.grants.workspace.join(format!("{}w", cache.tool)).exists()
            };
            if *installed.entry(cache.tool).or_insert_with(is_there) {
                // The tool will say so itself if it cannot do without.
                let _ = cache.create();
            }
        }
    }
}

fn grant_basics(grants: &mut Grants, policy: &Policy) {
    grants.open("/", Level::Read);
    for path in &policy.hidden {
        grants.set(resolve(path).unwrap_or_else(|_| path.clone()), Level::Hidden);
    }
    for path in policy.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new)) {
        grants.open(path, Level::Write);
    }
    // A workspace inside a hidden folder was put there on purpose. The folder itself stays hidden.
    if !policy.hidden.contains(&policy.workspace) {
        let level = if policy.mode == Mode::WorkspaceWrite { Level::Write } else { Level::Read };
        grants.reveal(&policy.workspace, level);
    }
}

/// Opens what work in the workspace needs, and returns the caches among that.
fn grant_work(grants: &mut Grants, policy: &Policy, around: &Surroundings) -> Vec<Cache> {
    grants.open(&policy.workspace, Level::Write);
    for terminals in TERMINALS {
        grants.open(terminals, Level::Write);
    }
    if let Some(folder) = git::directory(&policy.workspace, &paths_in("GIT_CEILING_DIRECTORIES")) {
        grants.open(folder, Level::Write);
    }
    // None of these was asked for by name, so none may bring the home or a secret along, or be
    // reached through a link that a command could have planted.
    let mut offer = |path: &Path| {
        let path = resolve_trusting(path, |link| grants.level(link) != Level::Write).ok()?;
        let harmless = !around.home_is_in(&path) && grants.hidden_in(&path).next().is_none();
        (harmless && grants.open(&path, Level::Write)).then_some(path)
    };
    for folder in TEMPORARY.map(PathBuf::from).into_iter().chain(path_in("TMPDIR")) {
        offer(&folder);
    }
    let granted = |cache: Cache| Some(Cache { path: offer(&cache.path)?, ..cache });
    let caches = caches::all(around.user_home.as_deref());
    let caches: Vec<_> = caches.into_iter().filter_map(granted).collect();
    grants.env = caches::settings(&caches, &policy.workspace);
    caches
}

/// Whether this is a socket, or a folder with one in it. No other folder is opened for sockets,
/// because Landlock refuses to move a file to where it would gain a right.
fn has_socket(path: &Path) -> bool {
    let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_type());
    let mut kinds = entries.chain([path.metadata().map(|metadata| metadata.file_type())]);
    kinds.any(|kind| kind.is_ok_and(|kind| kind.is_socket()))
}

/// Gives commands a private temporary folder when the usual one is closed to them.
fn grant_scratch(grants: &mut Grants, around: &Surroundings) {
    let usual = path_in("TMPDIR").filter(|folder| folder.is_dir());
    let Ok(usual) = resolve(&usual.unwrap_or_else(|| "/tmp".into())) else { return };
    if !grants.wholly_writable(&usual) {
        let scratch = usual.join(format!("jackline-{:016x}", around.nonce));
        grants.set(scratch.clone(), Level::Write);
        grants.scratch = Some(scratch);
    }
}

/// The absolute paths in an environment variable that holds a list of them.
fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = std::env::var_os(variable).unwrap_or_default();
    std::env::split_paths(&list).filter(|path| path.is_absolute()).collect()
}

fn path_in(variable: &str) -> Option<PathBuf> {
    paths_in(variable).into_iter().next()
}

fn unavailable(why: impl std::fmt::Display) -> Fault {
    Fault::new("SANDBOX_UNAVAILABLE", format!("commands cannot be sandboxed here: {why}")).hint(
        "Use Linux 5.13 or later with Landlock enabled, or, in a container or virtual machine \
         that you can afford to lose, pass `--permission-mode danger-full-access`.",
    )
}
