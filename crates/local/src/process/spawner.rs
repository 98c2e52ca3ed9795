//! Starting one program inside a sandbox. This runs in the keeper.
//!
//! On Linux, each set of grants has a thread that has restricted itself, and children inherit
//! that. So a command costs one `posix_spawn`: no fork, and no rules to build.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{CString, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{env, fs, io};

use kernel::{Fault, OrFault, Result};
use nix::fcntl::OFlag;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::SigSet;
use nix::sys::stat::Mode;
use rustix::process::Pid;

use super::family::Mark;
use super::wire::Request;
use crate::sandbox::Grants;

#[cfg(target_os = "linux")]
const NEW_SESSION: i32 = libc::POSIX_SPAWN_SETSID as i32;
#[cfg(target_os = "macos")]
const NEW_SESSION: i32 = 0x400;

#[derive(Default)]
pub struct Spawners {
    by_grants: HashMap<Box<str>, (Grants, Spawner)>,
    scratch: BTreeSet<PathBuf>,
}

impl Spawners {
    /// Blocks until the program runs. The directory and the mark belong to the whole keeper, so
    /// two starts must not overlap.
    pub fn spawn(
        &mut self,
        request: Request,
        input: Option<OwnedFd>,
        output: [OwnedFd; 2],
        mark: Mark,
    ) -> Result<Pid> {
        let Request { argv, cwd, env: added, terminal, grants } = request;
        if !self.by_grants.contains_key(grants.get()) {
            self.by_grants.retain(|_, (old, _)| !old.is_obsolete());
        }
        let (grants, spawner) = match self.by_grants.entry(grants.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let grants: Grants = serde_json::from_str(new.key())
                    .or_fault("SPAWN", || "cannot read the sandbox's grants".into())?;
                self.scratch.extend(grants.scratch.clone());
                let spawner = Spawner::new(&grants);
                new.insert((grants, spawner))
            }
        };
        let mut env: BTreeMap<OsString, OsString> = env::vars_os().collect();
        env.insert("PWD".into(), cwd.clone().into());
        if let Some(scratch) = &grants.scratch {
            // It is there already, unless this is the first command or one has removed it.
            let _ = fs::DirBuilder::new().mode(0o700).create(scratch);
            env.insert("TMPDIR".into(), scratch.into());
        }
        env.extend(grants.env.iter().map(|(name, path)| (name.into(), path.into())));
        env.extend(added.into_iter().map(|(name, value)| (name.into(), value.into())));

        env::set_current_dir(&cwd)
            .or_fault("SPAWN", || format!("cannot enter {}", cwd.display()))?;
        mark.wear();
        let spawned = spawner.spawn(Launch { argv, env, terminal, input, output });
        let _ = env::set_current_dir("/");
        spawned
    }

    pub fn remove_scratch(&self) {
        for scratch in &self.scratch {
            let _ = fs::remove_dir_all(scratch);
        }
    }
}

struct Launch {
    argv: Vec<String>,
    env: BTreeMap<OsString, OsString>,
    terminal: Option<PathBuf>,
    input: Option<OwnedFd>,
    output: [OwnedFd; 2],
}

impl Launch {
    fn run(self) -> Result<Pid> {
        let program = self.argv.first().cloned().unwrap_or_default();
        self.posix_spawn().map_err(|error| {
            let fault = Fault::new("SPAWN", format!("cannot start `{program}`: {error}"));
            match error.kind() {
                io::ErrorKind::NotFound => fault.hint("Install it, or add its folder to PATH."),
                io::ErrorKind::ArgumentListTooLong => fault.hint("Put the long text in a file."),
                _ => fault,
            }
        })
    }

    fn posix_spawn(self) -> io::Result<Pid> {
        let argv = self.argv.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let entry = |(name, value): (OsString, OsString)| {
            CString::new([name.into_vec(), value.into_vec()].join(&b'='))
        };
        let env = self.env.into_iter().map(entry).collect::<Result<Vec<_>, _>>()?;

        let mut actions = PosixSpawnFileActions::init()?;
        if let Some(terminal) = &self.terminal {
            // The first terminal that a new session opens comes to control it.
            actions.add_open(0, terminal, OFlag::O_RDONLY, Mode::empty())?;
        }
        match &self.input {
            Some(input) => actions.add_dup2(input.as_raw_fd(), 0)?,
            None => actions.add_open(0, "/dev/null", OFlag::O_RDONLY, Mode::empty())?,
        }
        actions.add_dup2(self.output[0].as_raw_fd(), 1)?;
        actions.add_dup2(self.output[1].as_raw_fd(), 2)?;
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigdefault(&SigSet::all())?;
        let new_session = PosixSpawnFlags::from_bits_retain(NEW_SESSION);
        attributes.set_flags(new_session | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;

        let program = argv.first().ok_or(io::ErrorKind::InvalidInput)?;
        let pid = posix_spawnp(program, &actions, &attributes, &argv, &env)?;
        Ok(Pid::from_raw(pid.as_raw()).ok_or(io::ErrorKind::InvalidData)?)
    }
}

#[cfg(target_os = "linux")]
use self::threads::Spawner;

#[cfg(target_os = "linux")]
mod threads {
    use std::sync::mpsc::{Receiver, Sender, channel};
    use std::thread;

    use super::{Fault, Grants, Launch, Pid, Result};
    use crate::sandbox::linux::{confine_files, isolate};

    type Job = (Launch, Sender<Result<Pid>>);

    pub struct Spawner(Sender<Job>);

    impl Spawner {
        pub fn new(grants: &Grants) -> Self {
            let (jobs, queue) = channel();
            let grants = grants.clone();
            // If there is no thread to be had, the closed queue says so.
            let _ = thread::Builder::new().spawn(move || serve(&grants, queue));
            Self(jobs)
        }

        pub fn spawn(&self, launch: Launch) -> Result<Pid> {
            let (answer, answered) = channel();
            let _ = self.0.send((launch, answer));
            answered.recv().unwrap_or_else(|_| {
                Err(Fault::new("SPAWN", "cannot start a thread to run the command")
                    .hint("End some processes, or raise `ulimit -u`."))
            })
        }
    }

    /// A restriction cannot be lifted, so new file rules need a new thread.
    fn serve(grants: &Grants, mut queue: Receiver<Job>) {
        let isolated = isolate(grants);
        let mut left_over = None;
        while let Some(job) = left_over.take().or_else(|| queue.recv().ok()) {
            let (queue, isolated) = (&mut queue, isolated.clone());
            left_over = thread::scope(|scope| {
                let confined = move || serve_confined(grants, isolated, job, queue);
                thread::Builder::new().spawn_scoped(scope, confined).ok()?.join().ok()?
            });
        }
    }

    /// Runs jobs until one finds the rules out of date, and gives that one back.
    fn serve_confined(
        grants: &Grants,
        isolated: Result<()>,
        mut job: Job,
        queue: &Receiver<Job>,
    ) -> Option<Job> {
        let footing = match isolated.and_then(|()| confine_files(grants)) {
            Ok(footing) => footing,
            Err(fault) => {
                let _ = job.1.send(Err(fault));
                return None;
            }
        };
        loop {
            let (launch, answer) = job;
            let _ = answer.send(launch.run());
            job = queue.recv().ok()?;
            if footing.has_moved() {
                return Some(job);
            }
        }
    }
}

#[cfg(target_os = "macos")]
struct Spawner(Result<Vec<String>>);

#[cfg(target_os = "macos")]
impl Spawner {
    fn new(grants: &Grants) -> Self {
        Self(crate::sandbox::seatbelt::prefix(grants))
    }

    fn spawn(&self, mut launch: Launch) -> Result<Pid> {
        launch.argv.splice(..0, self.0.clone()?);
        launch.run()
    }
}
