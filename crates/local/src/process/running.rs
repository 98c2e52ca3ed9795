//! A started command, as its caller sees it: output as it comes, then the exit.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use async_trait::async_trait;
use kernel::world::{Exit, Process, ProcessEvent};
use rustix::io::Errno;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::Receiver;

use super::Keeper;
use super::wire::{Channel, Order, Reply};

const SMALL_BUFFER: usize = 16 << 10;
const LARGE_BUFFER: usize = 256 << 10;
#[cfg(target_os = "linux")]
const LARGE_PIPE: usize = 1 << 20;
/// A terminal reports only the first page of what it holds, which is never more than this.
const TERMINAL_BACKLOG: u64 = 128 << 10;

pub struct Running {
    keeper: Arc<Keeper>,
    channel: Channel,
    lent_channel: Option<Arc<OwnedFd>>,
    is_terminal: bool,
    /// Stdout and stderr, each until it closes.
    pipes: [Option<Receiver>; 2],
    /// The pipe to try first, so that a flood on one cannot starve the other.
    turn: usize,
    buffer: Vec<u8>,
    delivered: usize,
    stage: Stage,
    killed: bool,
}

enum Stage {
    Alive,
    /// `owed` is what each pipe held at the exit. Reading stops just past that, because a
    /// background child could keep a pipe full for ever.
    Draining {
        exit: Exit,
        owed: [Option<u64>; 2],
    },
    Reported,
}

enum Step {
    Output { pipe: usize, length: usize },
    Event(ProcessEvent<'static>),
}

impl Running {
    /// Only a terminal has no `stderr`.
    pub(super) fn new(
        keeper: Arc<Keeper>,
        channel: Channel,
        stdout: Receiver,
        stderr: Option<Receiver>,
    ) -> Self {
        Self {
            keeper,
            channel,
            lent_channel: None,
            is_terminal: stderr.is_none(),
            pipes: [Some(stdout), stderr],
            turn: 0,
            buffer: vec![0; SMALL_BUFFER],
            delivered: 0,
            stage: Stage::Alive,
            killed: false,
        }
    }

    /// A copy of the channel that closes with this.
    pub(super) fn lend_channel(&mut self) -> io::Result<Weak<OwnedFd>> {
        Ok(Arc::downgrade(self.lent_channel.insert(Arc::new(self.channel.duplicate()?))))
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Step> {
        if let Stage::Alive = self.stage
            && let Poll::Ready(reply) = self.channel.poll_receive(cx)
        {
            let exit = if let Some(Reply::Exited(exit)) = reply {
                exit
            } else {
                self.keeper.bury();
                Exit::Signal("SIGKILL".into())
            };
            let unseen = if self.is_terminal { TERMINAL_BACKLOG } else { 0 };
            let held = |pipe: &Option<Receiver>| {
                Some(rustix::io::ioctl_fionread(pipe.as_ref()?).ok()? + unseen)
            };
            self.stage = Stage::Draining { exit, owed: self.pipes.each_ref().map(held) };
        }
        if let Some(step) = self.drain() {
            return Poll::Ready(step);
        }
        for pipe in [self.turn, 1 - self.turn] {
            let Some(receiver) = &mut self.pipes[pipe] else { continue };
            let mut buffer = ReadBuf::new(&mut self.buffer);
            if Pin::new(receiver).poll_read(cx, &mut buffer).is_ready() {
                match buffer.filled().len() {
                    0 => self.pipes[pipe] = None,
                    length => return Poll::Ready(Step::Output { pipe, length }),
                }
            }
        }
        // Once the keeper hangs up, whoever still holds a pipe is not one of ours.
        let is_over = matches!(self.stage, Stage::Reported)
            && (!self.output_open()
                || self.killed && self.channel.poll_receive::<Reply>(cx).is_ready());
        if is_over { Poll::Ready(Step::Event(ProcessEvent::Closed)) } else { Poll::Pending }
    }

    /// Reads directly: the runtime may not have noticed yet what the command wrote last.
    fn drain(&mut self) -> Option<Step> {
        let Stage::Draining { exit, owed } = &mut self.stage else { return None };
        for (pipe, owed) in owed.iter_mut().enumerate() {
            let Some((bytes, receiver)) = owed.take().zip(self.pipes[pipe].as_ref()) else {
                continue;
            };
            match rustix::io::read(receiver, &mut self.buffer[..]) {
                Err(Errno::AGAIN) => {}
                Ok(0) | Err(_) => self.pipes[pipe] = None,
                Ok(length) => {
                    *owed = bytes.checked_sub(length as u64);
                    return Some(Step::Output { pipe, length });
                }
            }
        }
        let exit = exit.clone();
        self.stage = Stage::Reported;
        Some(Step::Event(ProcessEvent::Exited { exit, output_open: self.output_open() }))
    }

    fn output_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Large pipes count against a quota for the user, so only a command that floods gets them.
    fn widen(&mut self) {
        self.buffer.resize(LARGE_BUFFER, 0);
        #[cfg(target_os = "linux")]
        for pipe in self.pipes.iter().flatten() {
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, LARGE_PIPE);
        }
    }
}

#[async_trait]
impl Process for Running {
    async fn next(&mut self) -> ProcessEvent<'_> {
        if self.delivered > LARGE_BUFFER && self.buffer.len() < LARGE_BUFFER {
            self.widen();
        }
        match std::future::poll_fn(|cx| self.poll_step(cx)).await {
            Step::Event(event) => event,
            Step::Output { pipe, length } => {
                self.turn = 1 - pipe;
                self.delivered += length;
                [ProcessEvent::Stdout, ProcessEvent::Stderr][pipe](&self.buffer[..length])
            }
        }
    }

    fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            self.channel.notify(&Order::Kill);
        }
    }
}

impl Drop for Running {
    /// A server that the command left running must not die of a broken pipe.
    fn drop(&mut self) {
        let (Stage::Reported, Ok(runtime)) = (&self.stage, tokio::runtime::Handle::try_current())
        else {
            return;
        };
        for mut pipe in self.pipes.iter_mut().filter_map(Option::take) {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}
