//! One workspace: its mirror, and its sandbox from the first time that is needed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::world::{Exit, Outcome, Policy};
use kernel::{Fault, Kernel, Result, World};
use rust_i18n::t;
use tokio::sync::{Mutex, OnceCell};

use super::inbound::{FETCH, LIST};
use super::mirror::Mirror;
use super::outbound::UNPACK;
use super::{Config, Sandboxes};
use crate::envd::LOST;
use crate::{CODE, Remote, Sandbox, Settings, wire};

/// Each `.gitignore` that changes what is ignored takes one.
const MAX_ROUNDS: usize = 4;

/// No fetch is tried again after this long, so that a silent connection cannot hold the run.
const LAST_RETRY: Duration = Duration::from_mins(1);

pub(super) struct Place {
    policy: Policy,
    settings: Result<Settings>,
    kernel: Kernel,
    config: Config,
    home: PathBuf,
    mirror: OnceCell<Arc<parking_lot::Mutex<Mirror>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sandbox: Option<Arc<Sandbox>>,
    /// Whether the sandbox has had its first upload.
    is_filled: bool,
    /// What the mirror has taken from the host, and the sandbox has not.
    unsent: Vec<PathBuf>,
    /// Whether anything but a file tool may have changed the sandbox.
    may_differ: bool,
    /// One that failed or was abandoned may have happened all the same.
    unfollowed_writes: usize,
    /// The sandbox's revision that the mirror has.
    fetched: Option<u64>,
    /// A turn has ended, so the host may have moved on.
    is_behind: bool,
}

impl Place {
    pub(super) fn new(row: &Sandboxes, policy: Policy) -> Self {
        Self {
            policy,
            settings: row.settings.clone(),
            kernel: row.kernel.clone(),
            config: row.config.clone(),
            home: row.launch.home.clone(),
            mirror: OnceCell::new(),
            state: Mutex::default(),
        }
    }

    pub(super) fn workspace(&self) -> &Path {
        &self.policy.workspace
    }

    pub(super) fn has_mirror(&self) -> bool {
        self.mirror.initialized()
    }

    /// Runs `work` on another thread. The mirror is made if need be.
    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Mirror) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mirror = self.mirror.get_or_try_init(|| self.open()).await?.clone();
        self.blocking(move || work(&mut mirror.lock())).await
    }

    async fn open(&self) -> Result<Arc<parking_lot::Mutex<Mirror>>> {
        let (home, policy, config) = (self.home.clone(), self.policy.clone(), self.config.clone());
        let opened = self.blocking(move || {
            let mut mirror = Mirror::open(&home, &policy.workspace, policy.hidden, config)?;
            let (_, secrets) = mirror.catch_up().inspect_err(|_| drop(mirror.slot.empty()))?;
            Ok((mirror, secrets))
        });
        let (mirror, secrets) = opened.await.inspect_err(|fault| self.give_up(fault))?;
        if !secrets.is_empty() {
            self.kernel.notice(&t!("e2b.secrets", files = snapshots::some_of(&secrets, 10)));
        }
        Ok(Arc::new(mirror.into()))
    }

    /// Stops the agents that work here, when no later call would fare better.
    fn give_up(&self, fault: &Fault) {
        let reason = format!("{fault}. {}", fault.hint.as_deref().unwrap_or_default());
        let agents = self.kernel.agents().into_iter();
        agents
            .filter(|it| it.cwd().starts_with(self.workspace()))
            .for_each(|it| it.stop(reason.trim_end()));
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = tokio::task::spawn_blocking(work).await;
        outcome.unwrap_or_else(|error| Err(error.into())).map_err(|error| {
            error.downcast::<Fault>().unwrap_or_else(|error| self.fault(&error.to_string()))
        })
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault::new(
            CODE,
            format!("cannot keep {} in step with the sandbox: {cause}", self.workspace().display()),
        )
    }

    /// The sandbox, with the workspace in it. `changes_files` is for what the mirror cannot follow.
    pub(super) async fn remote(&self, changes_files: bool) -> Result<Remote> {
        let mut state = self.state.lock().await;
        self.follow_host(&mut state).await?;
        let sandbox = match state.sandbox.clone() {
            Some(made) => made,
            None => {
                self.with(|_| Ok(())).await?;
                let mut settings = self.settings.clone()?;
                settings.network = self.policy.network;
                let sandbox = Sandbox::create(&settings, self.workspace()).await;
                let sandbox = sandbox.inspect_err(|fault| self.give_up(fault))?;
                state.sandbox.insert(Arc::new(sandbox)).clone()
            }
        };
        if !state.is_filled {
            let (all, is_repository) =
                self.with(|it| Ok((it.files.keys().cloned().collect(), it.has_repository))).await?;
            self.send(&sandbox, all, is_repository).await?;
            let listing = self.list(&sandbox).await?;
            self.with(move |it| it.note_upload(&listing)).await?;
            state.is_filled = true;
        } else if !state.unsent.is_empty() {
            self.send(&sandbox, state.unsent.clone(), false).await?;
        }
        state.unsent.clear();
        state.may_differ |= changes_files;
        Ok(Remote(sandbox))
    }

    pub(super) async fn remote_if_made(&self) -> Option<Remote> {
        self.state.lock().await.sandbox.clone().map(Remote)
    }

    /// Takes the host's newer files, if a turn has ended since it last did.
    pub(super) async fn catch_up(&self) -> Result<()> {
        self.follow_host(&mut *self.state.lock().await).await
    }

    async fn follow_host(&self, state: &mut State) -> Result<()> {
        if state.is_behind {
            state.unsent.extend(self.with(Mirror::catch_up).await?.0);
            state.is_behind = false;
        }
        Ok(())
    }

    async fn send(
        &self,
        sandbox: &Sandbox,
        paths: Vec<PathBuf>,
        starts_repository: bool,
    ) -> Result<()> {
        if paths.is_empty() && !starts_repository {
            return Ok(());
        }
        let (archive, gone) = self
            .with(move |it| {
                it.doubt();
                it.pack(&paths)
            })
            .await?;
        let file = format!("/tmp/jackline-{:016x}.tar", fastrand::u64(..));
        sandbox.upload(file.as_ref(), archive).await?;
        let unpacked =
            self.run(sandbox, UNPACK, vec![file, starts_repository.to_string()], gone).await;
        sandbox.note_change();
        unpacked.map(drop)
    }

    async fn list(&self, sandbox: &Sandbox) -> Result<Vec<u8>> {
        self.run(sandbox, LIST, self.with(|it| Ok(it.listing_arguments())).await?, Vec::new()).await
    }

    async fn run(
        &self,
        sandbox: &Sandbox,
        script: &str,
        mut arguments: Vec<String>,
        stdin: Vec<u8>,
    ) -> Result<Vec<u8>> {
        arguments.insert(0, self.workspace().to_string_lossy().into());
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        match sandbox.run(script, &arguments, &stdin).await? {
            (Exit::Code(0), stdout, _) => Ok(stdout),
            (_, _, stderr) => Err(self.fault(&stderr)),
        }
    }

    /// Brings the mirror up to date with the sandbox, and returns its folder.
    pub(super) async fn refresh(&self) -> Result<PathBuf> {
        let mut state = self.state.lock().await;
        if let Some(sandbox) = state.sandbox.clone()
            && state.is_filled
            && (state.may_differ || state.unfollowed_writes > 0)
            && !state.is_behind
        {
            // Or the host's newer files would look like the sandbox's older ones.
            if !state.unsent.is_empty() {
                self.send(&sandbox, state.unsent.clone(), false).await?;
                state.unsent.clear();
            }
            let revision = sandbox.revision();
            if revision.is_none() || revision != state.fetched {
                self.fetch_patiently(&sandbox).await?;
                state.fetched = revision;
            }
        }
        self.with(|it| Ok(it.root.clone())).await
    }

    /// It is safe to repeat, and at the end of a turn a failure would lose work.
    async fn fetch_patiently(&self, sandbox: &Sandbox) -> Result<()> {
        let start = Instant::now();
        for attempt in 0..wire::RETRIES {
            match self.fetch(sandbox).await {
                Err(fault) if fault.code != LOST && start.elapsed() < LAST_RETRY => {
                    tokio::time::sleep(wire::pause(attempt, None)).await;
                }
                outcome => return outcome,
            }
        }
        self.fetch(sandbox).await
    }

    async fn fetch(&self, sandbox: &Sandbox) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let listing = self.list(sandbox).await?;
            let wanted = self.with(move |it| it.compare(&listing)).await?;
            let archive = match wanted.names() {
                names if names.is_empty() => Vec::new(),
                names => self.run(sandbox, FETCH, vec![wanted.room().to_string()], names).await?,
            };
            if self.with(move |it| it.unpack(wanted, &archive)).await? {
                return Ok(());
            }
        }
        Err(self.fault("its .gitignore files cannot be read, or keep changing"))
    }

    /// A file tool's write, which the mirror follows with no round trip.
    pub(super) async fn write(
        &self,
        policy: &Policy,
        path: &Path,
        bytes: Vec<u8>,
    ) -> Outcome<PathBuf> {
        let remote = self.remote(false).await?;
        self.state.lock().await.unfollowed_writes += 1;
        let resolved = remote.write(policy, path, bytes.clone()).await?;
        let inside = resolved.strip_prefix(self.workspace()).ok().map(Path::to_owned);
        let mut state = self.state.lock().await;
        let followed = self.with(move |it| {
            it.doubt();
            inside.map_or(Ok(()), |path| it.accept_write(&path, bytes))
        });
        state.unfollowed_writes -= usize::from(followed.await.is_ok());
        Ok(resolved)
    }

    pub(super) async fn end_turn(&self) {
        self.state.lock().await.is_behind = true;
    }

    /// The next use makes another.
    pub(super) async fn delete_sandbox(&self) {
        let mut state = self.state.lock().await;
        (state.is_filled, state.may_differ, state.fetched) = (false, false, None);
        if let Some(sandbox) = state.sandbox.take() {
            sandbox.delete().await;
        }
    }
}
