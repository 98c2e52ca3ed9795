//! The way to a program that is talked to: a pipe, or the master of a terminal.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Weak;

use async_trait::async_trait;
use kernel::Fault;
use kernel::world::{Input, Outcome, Size};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::process::{Signal, kill_process_group};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{
    InputModes, OptionalActions, Winsize, tcgetattr, tcgetpgrp, tcsetattr, tcsetwinsize,
};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;
use tokio::sync::Mutex;

use super::wire::{self, Order};

const END_OF_TEXT: &[u8] = b"\x04";

pub struct Pty {
    /// It does not block.
    pub master: OwnedFd,
    /// Opened here, since a read-only sandbox would not let the program open it for writing.
    pub slave: OwnedFd,
    pub path: PathBuf,
}

impl Pty {
    pub fn open(size: Size) -> io::Result<Self> {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let path = PathBuf::from(OsString::from_vec(ptsname(&master, [])?.into_bytes()));
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(&path, flags, Mode::empty())?;
        let mut settings = tcgetattr(&slave)?;
        // So that a backspace removes a whole character.
        settings.input_modes |= InputModes::IUTF8;
        tcsetattr(&slave, OptionalActions::Now, &settings)?;
        resize(&master, size)?;
        ioctl_fionbio(&master, true)?;
        Ok(Self { master, slave, path })
    }
}

fn resize(master: &OwnedFd, size: Size) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(tcsetwinsize(master, size)?)
}

pub struct Writer {
    /// The lock is fair, which keeps writes in order.
    sender: Mutex<Option<Sender>>,
    master: Option<OwnedFd>,
    /// Weak, since the keeper kills a program when the last copy of its channel closes.
    channel: Weak<OwnedFd>,
}

impl Writer {
    pub(super) fn new(sender: Sender, master: Option<OwnedFd>, channel: Weak<OwnedFd>) -> Self {
        Self { sender: Mutex::new(Some(sender)), master, channel }
    }
}

#[async_trait]
impl Input for Writer {
    async fn write(&self, bytes: &[u8]) -> Outcome<()> {
        let mut sender = self.sender.lock().await;
        let sender = sender.as_mut().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        Ok(sender.write_all(bytes).await?)
    }

    async fn close(&self) -> Outcome<()> {
        if self.master.is_some() {
            return self.write(END_OF_TEXT).await;
        }
        self.sender.lock().await.take();
        Ok(())
    }

    async fn resize(&self, size: Size) -> Outcome<()> {
        Ok(self.master.iter().try_for_each(|master| resize(master, size))?)
    }

    async fn signal(&self, name: &str) -> Outcome<()> {
        let number = name.parse::<nix::sys::signal::Signal>().ok().map(|signal| signal as i32);
        let signal = number
            .and_then(Signal::from_named_raw)
            .ok_or_else(|| Fault::new("UNKNOWN_SIGNAL", format!("unknown signal {name:?}")))?;
        if let Some(foreground) = self.master.as_ref().and_then(|master| tcgetpgrp(master).ok()) {
            // The group may have ended just now.
            let _ = kill_process_group(foreground, signal);
        } else if let Some(channel) = self.channel.upgrade() {
            wire::notify(&*channel, &Order::Signal(signal.as_raw()));
        }
        Ok(())
    }
}
