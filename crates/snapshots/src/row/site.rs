//! One workspace's store, opened on first use and kept off the runtime's thread when it is slow.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Fault, Kernel, Result};
use parking_lot::Mutex;

use crate::journal::Author;
use crate::log::Id;
use crate::presence::Presence;
use crate::workspace::{Options, Running, Workspace};

/// A workspace that agents of this process work in.
pub(super) struct Site {
    pub(super) kernel: Kernel,
    pub(super) path: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) options: Box<dyn Fn() -> Options + Send + Sync>,
    pub(super) workspace: Mutex<Option<Workspace>>,
}

impl Site {
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> io::Result<T>) -> Result<T> {
        let mut slot = self.workspace.lock();
        let workspace = match &mut *slot {
            Some(workspace) => workspace,
            empty => {
                empty.insert(Workspace::open((self.options)()).map_err(|error| self.fault(error))?)
            }
        };
        let (outcome, notices) = (work(workspace), workspace.notices());
        drop(slot);
        notices.iter().for_each(|notice| self.kernel.notice(notice));
        outcome.map_err(|error| self.fault(error))
    }

    pub(super) async fn off_thread<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&mut Workspace) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        blocking(move || self.with(work)).await
    }

    /// Runs `work`, which takes a snapshot: here if that is quick, and else on another thread.
    pub(super) async fn snapshot<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_quick = self
            .workspace
            .try_lock()
            .is_some_and(|mut slot| slot.as_mut().is_some_and(Workspace::is_quick));
        if is_quick { work(self) } else { blocking(move || work(self)).await }
    }

    pub(super) async fn begin(
        self: Arc<Self>,
        author: Option<Author>,
        written: Option<PathBuf>,
    ) -> Result<OpenCall> {
        self.snapshot(move |site| {
            let (running, presence) =
                site.with(|it| Ok((it.begin(author, written.as_deref())?, it.presence.clone())))?;
            Ok(OpenCall { site, presence, running: Some(running) })
        })
        .await
    }

    fn fault(&self, error: io::Error) -> Fault {
        error.downcast::<Fault>().unwrap_or_else(|error| {
            Fault::new("SNAPSHOT", format!("cannot use the snapshots of {} in {}: {error}", self.path.display(), self.folder.display()))
                .hint("Make room on that disk. Removing that folder does, at the price of what can be undone so far.")
        })
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(Fault::new("SNAPSHOT", format!("a snapshot failed: {error}"))))
}

/// A call that has begun. It is ended even if it is abandoned.
pub(super) struct OpenCall {
    site: Arc<Site>,
    pub(super) presence: Arc<Presence>,
    pub(super) running: Option<Running>,
}

impl OpenCall {
    /// Returns the trees before and after it. A failure is the person's to hear of, since the
    /// call has had its effect.
    pub(super) fn end(&mut self) -> Option<(Id, Id)> {
        let running = self.running.take()?;
        let ended =
            self.site.with(|workspace| workspace.end(&running).map(|()| workspace.tracker.tree));
        let tell = |fault: &Fault| {
            self.site.kernel.notice(&format!("The snapshot after a call failed: {fault}."))
        };
        Some((running.before, ended.inspect_err(tell).ok()??))
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.end();
    }
}
