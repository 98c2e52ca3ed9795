//! The keeper: this program, run a second time to be the parent of every command.
//!
//! It has its own session, so no signal for the harness's group reaches it, and an environment
//! without secrets. When the harness goes, however it goes, the keeper ends all its descendants.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs, io};

use kernel::world::Exit;
use nix::sys::signal::SigSet;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

use super::family::{self, Mark, Member};
use super::spawner::Spawners;
use super::wire::{self, Channel, Order, Reply};

/// Not the program's name, so that `pkill -9 jackline` leaves the keeper to clean up.
pub const NAME: &str = "command-keeper";
pub const FLAG: &str = "--keep-commands";

/// The grace after a crash. It is short because the session may be resumed at once.
const CRASH_GRACE: Duration = Duration::from_millis(200);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(10);

/// A stopped process hears nothing until it continues.
const ASK: &[Signal] = &[Signal::TERM, Signal::CONT];
const FORCE: &[Signal] = &[Signal::KILL];

/// Never returns if this process was started as a keeper. Call it first in `main`.
pub fn run_keeper_if_asked() {
    let mut args = env::args_os().skip(1);
    if args.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let mut number = || args.next()?.to_str()?.parse().ok();
    if let Some((grace, mark)) = number().zip(number()) {
        std::process::exit(run(Duration::from_millis(grace), Mark(mark)).is_err().into());
    }
}

fn run(grace: Duration, mark: Mark) -> io::Result<()> {
    detach()?;
    let keeper = Rc::new(Keeper { grace, state: RefCell::new(State::new(mark)) });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, keeper.serve())
}

/// Sheds what came from whoever started the harness.
fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    SigSet::empty().thread_set_mask()?;
    let open = fs::read_dir("/dev/fd")?.flatten();
    let open: Vec<RawFd> = open.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    for inherited in open.into_iter().filter(|fd| *fd > 2) {
        let _ = nix::unistd::close(inherited);
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{DumpableBehavior, set_child_subreaper, set_dumpable_behavior};
        set_child_subreaper(Some(rustix::process::getpid()))?;
        // Some threads here share a sandbox with commands, which must not reach the others' memory.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        rustix::thread::set_name(&std::ffi::CString::new(NAME)?)?;
    }
    Ok(())
}

struct Keeper {
    grace: Duration,
    state: RefCell<State>,
}

struct State {
    spawners: Spawners,
    last_mark: Mark,
    running: HashMap<Pid, oneshot::Sender<Exit>>,
    /// The process groups of commands, for as long as they have members.
    groups: HashMap<Pid, Mark>,
    closing: bool,
}

impl State {
    fn new(last_mark: Mark) -> Self {
        let (running, groups) = Default::default();
        Self { spawners: Spawners::default(), last_mark, running, groups, closing: false }
    }
}

impl Keeper {
    async fn serve(self: Rc<Self>) -> io::Result<()> {
        let harness = wire::register(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let mut deaths = unix::signal(SignalKind::child())?;
        let mut terminate = unix::signal(SignalKind::terminate())?;
        let grace = loop {
            tokio::select! {
                mut received = wire::receive_descriptors(&harness) => {
                    let stdin = received.as_mut().filter(|all| all.len() == 4).and_then(Vec::pop);
                    match received.map(<[OwnedFd; 3]>::try_from) {
                        Some(Ok(rest)) => drop(spawn_local(self.clone().attend(rest, stdin))),
                        Some(Err(none)) if none.is_empty() => break self.grace,
                        // Out of descriptors. The harness sees the channel close.
                        Some(Err(_)) => {}
                        None => break self.grace.min(CRASH_GRACE),
                    }
                }
                _ = deaths.recv() => drop(self.reap()),
                _ = terminate.recv() => break self.grace,
            }
        };
        self.close(grace, &mut deaths).await;
        Ok(())
    }

    /// Sees one command through, until it is killed or the harness has no more interest in it.
    async fn attend(
        self: Rc<Self>,
        [channel, stdout, stderr]: [OwnedFd; 3],
        stdin: Option<OwnedFd>,
    ) -> Option<()> {
        let mut channel = Channel::new(channel).ok()?;
        let request = channel.receive().await?;
        let (report, mut exit) = oneshot::channel();
        let mark = {
            let mut state = self.state.borrow_mut();
            if state.closing {
                return None;
            }
            let mark = state.last_mark.next();
            let pid = state.spawners.spawn(request, stdin, [stdout, stderr], mark);
            let pid = pid.map_err(|fault| channel.notify(&Reply::Refused(fault))).ok()?;
            state.running.insert(pid, report);
            state.groups.insert(pid, mark);
            mark
        };
        channel.notify(&Reply::Started);

        // The channel stays open until a kill has run its course.
        let mut ending = None;
        let mut exited = false;
        loop {
            tokio::select! {
                exit = &mut exit, if !exited => {
                    exited = true;
                    channel.notify(&Reply::Exited(exit.ok()?));
                }
                message = channel.receive() => match message {
                    Some(Order::Kill) => ending = Some(spawn_local(self.clone().end(mark))),
                    Some(Order::Signal(number)) => self.signal_group(mark, number),
                    None if exited => return None,
                    None => break,
                },
                Some(_) = async { Some(ending.as_mut()?.await) }, if exited => return None,
            }
        }
        self.force(mark).await;
        None
    }

    async fn end(self: Rc<Self>, command: Mark) {
        if self.signal(Some(command), ASK) {
            sleep(self.grace).await;
            self.force(command).await;
        }
    }

    async fn force(&self, command: Mark) {
        for _ in 0..family::ROUNDS {
            if !self.signal(Some(command), FORCE) {
                return;
            }
            sleep(BETWEEN_ROUNDS).await;
        }
    }

    async fn close(&self, grace: Duration, deaths: &mut unix::Signal) {
        self.state.borrow_mut().closing = true;
        let forced = std::iter::repeat_n((FORCE, BETWEEN_ROUNDS), family::ROUNDS);
        for (signals, patience) in [(ASK, grace)].into_iter().chain(forced) {
            if !self.reap() {
                break;
            }
            self.signal(None, signals);
            let all_gone = async {
                while self.reap() {
                    // Only children announce their deaths, and on macOS orphans are not children.
                    let _ = timeout(BETWEEN_ROUNDS, deaths.recv()).await;
                }
            };
            let _ = timeout(patience, all_gone).await;
        }
        self.state.borrow().spawners.remove_scratch();
    }

    fn signal_group(&self, command: Mark, number: i32) {
        let state = self.state.borrow();
        let group = state.groups.iter().find(|(_, mark)| **mark == command);
        if let Some(((group, _), signal)) = group.zip(Signal::from_named_raw(number)) {
            let _ = rustix::process::kill_process_group(*group, signal);
        }
    }

    /// Signals all that one command started, or with `None` all that any did.
    fn signal(&self, command: Option<Mark>, signals: &[Signal]) -> bool {
        let is_meant = |mark| command.is_none() || command == mark;
        let state = self.state.borrow();
        let groups = state.groups.iter().filter(|(_, mark)| is_meant(Some(**mark)));
        let groups: Vec<_> = groups.map(|(group, _)| *group).collect();
        let keeper = Some(rustix::process::getpid());
        let is_root = |member: &Member| {
            member.parent == keeper && (is_meant(member.mark) || groups.contains(&member.pid))
        };
        family::signal(&groups, is_root, signals)
    }

    /// Collects the children that have ended, and says whether anything is left.
    fn reap(&self) -> bool {
        let mut state = self.state.borrow_mut();
        let has_children = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    if let Some(report) = state.running.remove(&pid) {
                        let _ = report.send(exit_of(status));
                    }
                }
                other => break !matches!(other, Err(Errno::CHILD)),
            }
        };
        // An empty group's number can go to a stranger.
        state.groups.retain(|group, _| rustix::process::test_kill_process_group(*group).is_ok());
        has_children || !state.groups.is_empty()
    }
}

fn exit_of(status: WaitStatus) -> Exit {
    match status.terminating_signal() {
        Some(number) => Exit::Signal(
            nix::sys::signal::Signal::try_from(number)
                .map_or_else(|_| format!("SIG{number}"), |signal| signal.as_str().to_owned()),
        ),
        None => Exit::Code(status.exit_status().unwrap_or_default()),
    }
}
