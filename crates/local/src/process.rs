//! Running commands, from the harness's side.
//!
//! Commands are children of a [`keeper`], a second process that ends them all when its socket to
//! the harness closes. That is the only clean-up which survives `kill -9`.

mod environment;
mod family;
mod input;
pub mod keeper;
mod running;
mod spawner;
mod wire;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use kernel::Fault;
use kernel::world::{Outcome, Program, Size};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

pub use self::environment::{Scrub, UNATTENDED};
use self::family::Mark;
use self::input::{Pty, Writer};
use self::running::Running;
use self::wire::{Channel, Reply, Request};

pub struct Processes {
    scrub: Scrub,
    grace: Duration,
    state: Mutex<State>,
}

enum State {
    Idle,
    Serving(Arc<Keeper>),
    Closed,
}

impl Processes {
    pub fn new(scrub: Scrub, grace: Duration) -> Self {
        Self { scrub, grace, state: Mutex::new(State::Idle) }
    }

    pub async fn spawn(&self, grants: Box<RawValue>, mut program: Program) -> Outcome<Running> {
        let stdin = std::mem::take(&mut program.stdin);
        let stdin = (!stdin.is_empty()).then(|| feed(stdin)).transpose()?;
        self.start_piped(grants, program, stdin).await
    }

    pub async fn open(
        &self,
        grants: Box<RawValue>,
        program: Program,
        terminal: Option<Size>,
    ) -> Outcome<(Running, Writer)> {
        let (mut running, sender, master) = if let Some(size) = terminal {
            let Pty { master, slave, path } = Pty::open(size)?;
            let output = pipe::Receiver::from_owned_fd_unchecked(master.try_clone()?)?;
            let sender = pipe::Sender::from_owned_fd_unchecked(master.try_clone()?)?;
            let theirs = vec![slave.try_clone()?, slave.try_clone()?, slave];
            let (keeper, channel) = self.start(grants, program, theirs, Some(path)).await?;
            (Running::new(keeper, channel, output, None), sender, Some(master))
        } else {
            let (stdin, writer) = io::pipe()?;
            let sender = pipe::Sender::from_owned_fd(writer.into())?;
            (self.start_piped(grants, program, Some(stdin)).await?, sender, None)
        };
        let writer = Writer::new(sender, master, running.lend_channel()?);
        Ok((running, writer))
    }

    async fn start_piped(
        &self,
        grants: Box<RawValue>,
        program: Program,
        stdin: Option<io::PipeReader>,
    ) -> Outcome<Running> {
        let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
        let mut theirs = vec![their_stdout.into(), their_stderr.into()];
        theirs.extend(stdin.map(OwnedFd::from));
        let (keeper, channel) = self.start(grants, program, theirs, None).await?;
        let [stdout, stderr] =
            [stdout, stderr].map(|end| pipe::Receiver::from_owned_fd(end.into()));
        Ok(Running::new(keeper, channel, stdout?, Some(stderr?)))
    }

    /// `streams` are the program's stdout, its stderr and perhaps its stdin.
    async fn start(
        &self,
        grants: Box<RawValue>,
        Program { argv, cwd, env, stdin: _ }: Program,
        streams: Vec<OwnedFd>,
        terminal: Option<PathBuf>,
    ) -> Outcome<(Arc<Keeper>, Channel)> {
        let keeper = self.keeper()?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut descriptors = vec![theirs.as_fd()];
        descriptors.extend(streams.iter().map(AsFd::as_fd));
        keeper.hand_over(&descriptors).await?;
        drop((theirs, streams));

        let mut channel = Channel::new(ours)?;
        channel.send(&Request { argv, cwd, env, terminal, grants }).await?;
        match channel.receive().await {
            Some(Reply::Started) => Ok((keeper, channel)),
            Some(Reply::Refused(fault)) => Err(fault.into()),
            Some(Reply::Exited(_)) | None => {
                let problem = "the process that keeps commands ended before this one started";
                Err(Fault::new("SPAWN", problem).hint("Run the command again.").into())
            }
        }
    }

    /// Returns when every process that a command started is gone.
    pub async fn close(&self) {
        self.end_all(State::Closed).await;
    }

    /// Like [`Self::close`], but commands can be started again.
    pub async fn clear(&self) {
        if matches!(*self.state.lock(), State::Serving(_)) {
            self.end_all(State::Idle).await;
        }
    }

    async fn end_all(&self, next: State) {
        let state = std::mem::replace(&mut *self.state.lock(), next);
        if let State::Serving(keeper) = state {
            keeper.dismiss().await;
        }
    }

    fn keeper(&self) -> Outcome<Arc<Keeper>> {
        let mut state = self.state.lock();
        match &*state {
            State::Serving(keeper) if keeper.is_alive() => return Ok(keeper.clone()),
            State::Serving(lost) => lost.bury(),
            State::Idle => {}
            State::Closed => return Err(Fault::new("SPAWN", "Jackline is shutting down").into()),
        }
        let keeper = Arc::new(Keeper::start(&self.scrub, self.grace)?);
        *state = State::Serving(keeper.clone());
        Ok(keeper)
    }
}

/// A pipe that yields `bytes`. Nobody waits for the writing, which ends when the readers are gone.
fn feed(bytes: Vec<u8>) -> io::Result<io::PipeReader> {
    let (reader, writer) = io::pipe()?;
    let mut writer = pipe::Sender::from_owned_fd(writer.into())?;
    tokio::spawn(async move { writer.write_all(&bytes).await });
    Ok(reader)
}

struct Keeper {
    socket: tokio::net::UnixStream,
    child: Mutex<Child>,
    mark: Mark,
}

impl Keeper {
    fn start(scrub: &Scrub, grace: Duration) -> io::Result<Self> {
        // On Linux this is the running program even after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let (ours, theirs) = UnixStream::pair()?;
        let mark = Mark::random();
        let child = Command::new(program)
            .arg0(keeper::NAME)
            .args([keeper::FLAG.to_owned(), grace.as_millis().to_string(), mark.0.to_string()])
            .env_clear()
            .envs(scrub.environment(std::env::vars_os()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { socket: wire::register(ours)?, child: Mutex::new(child), mark })
    }

    async fn hand_over(&self, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        wire::send_descriptors(&self.socket, descriptors).await
    }

    fn is_alive(&self) -> bool {
        matches!(self.child.lock().try_wait(), Ok(None))
    }

    async fn dismiss(&self) {
        if wire::send_descriptors(&self.socket, &[]).await.is_ok() {
            // The keeper never writes here, so this waits for its end to close.
            let _ = wire::receive_descriptors(&self.socket).await;
        }
        self.bury();
    }

    /// Reaps a keeper that is ending. If it was killed, does its last job for it.
    fn bury(&self) {
        if !self.child.lock().wait().is_ok_and(|status| status.success()) {
            family::kill_strays(self.mark);
        }
    }
}
