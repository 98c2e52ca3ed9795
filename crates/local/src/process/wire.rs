//! What the harness and the keeper say to each other.
//!
//! The keeper's own socket carries only descriptors: for each command, a new [`Channel`], two
//! pipes for output and perhaps one for input. A message with none dismisses the keeper. On a
//! channel, the harness sends a [`Request`] and perhaps [`Order`]s, and the keeper answers with
//! [`Reply`]s.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll};

use kernel::Fault;
use kernel::world::Exit;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Interest, Lines};
use tokio::net::UnixStream;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    /// The terminal that is to control the program.
    pub terminal: Option<PathBuf>,
    /// Left as text, which the keeper parses only the first time that it sees it.
    pub grants: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Kill,
    /// For the program's group.
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Started,
    Refused(Fault),
    Exited(Exit),
}

/// Lines of JSON about one command.
pub struct Channel(Lines<BufReader<UnixStream>>);

impl Channel {
    pub fn new(socket: impl Into<std::os::unix::net::UnixStream>) -> io::Result<Self> {
        Ok(Self(BufReader::new(register(socket.into())?).lines()))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = line(message)?;
        // A new socket is writable, but the runtime would take a turn to find that out.
        let sent = rustix::io::write(self.socket(), &line).unwrap_or(0);
        self.0.get_mut().write_all(&line[sent..]).await
    }

    pub fn notify(&mut self, message: &impl Serialize) {
        notify(self.socket(), message);
    }

    pub fn duplicate(&mut self) -> io::Result<OwnedFd> {
        self.socket().as_fd().try_clone_to_owned()
    }

    /// `None` once the other side is gone. Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        std::future::poll_fn(|cx| self.poll_receive(cx)).await
    }

    pub fn poll_receive<T: DeserializeOwned>(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        Pin::new(&mut self.0).poll_next_line(cx).map(|line| serde_json::from_str(&line.ok()??).ok())
    }

    fn socket(&mut self) -> &UnixStream {
        self.0.get_mut().get_ref()
    }
}

/// For a message so short that there is room for it. A peer that is gone needs none.
pub fn notify(channel: impl AsFd, message: &impl Serialize) {
    let _ = line(message).map(|line| rustix::io::write(channel, &line));
}

fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn register(socket: std::os::unix::net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

const ROOM: usize = rustix::cmsg_space!(ScmRights(4));

pub async fn send_descriptors(socket: &UnixStream, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let send = || {
        let mut room = [MaybeUninit::uninit(); ROOM];
        let mut control = SendAncillaryBuffer::new(&mut room);
        control.push(SendAncillaryMessage::ScmRights(fds));
        Ok(sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?)
    };
    socket.async_io(Interest::WRITABLE, send).await.map(drop)
}

/// `None` once the other side is gone. Cancel-safe.
pub async fn receive_descriptors(socket: &UnixStream) -> Option<Vec<OwnedFd>> {
    let receive = || {
        let mut room = [MaybeUninit::uninit(); ROOM];
        let mut control = RecvAncillaryBuffer::new(&mut room);
        let got =
            recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
        let fds: Vec<_> = match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(fds)) => fds.collect(),
            _ => Vec::new(),
        };
        fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC))?;
        // Those that did arrive would pass for a command without input.
        let fds = if got.flags.contains(ReturnFlags::CTRUNC) {
            fds.into_iter().take(1).collect()
        } else {
            fds
        };
        Ok((got.bytes > 0).then_some(fds))
    };
    socket.async_io(Interest::READABLE, receive).await.ok()?
}
