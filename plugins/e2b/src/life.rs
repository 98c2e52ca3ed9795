//! A sandbox from creation to deletion.
//!
//! One task sees each through, so that no cancelled caller can leave it behind. Its lease, a locked
//! file that is named in its metadata, covers a crash: a lock dies with its process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel::{CancellationToken, Fault, OrFault, Result};
use rust_i18n::t;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;

use crate::control::{Details, REFUSED};
use crate::{CODE, Settings};

/// How long a run that is ending waits for each of creation and deletion.
const LAST_WAIT: Duration = Duration::from_secs(8);

const BEATS_PER_TIMEOUT: u32 = 5;

/// Dropping it deletes the sandbox.
pub struct Life {
    ending: DropGuard,
    ended: CancellationToken,
}

impl Life {
    pub async fn begin(settings: &Settings) -> Result<(Self, Details)> {
        let closed = || Fault::new(CODE, "Jackline is shutting down");
        if settings.closing.is_cancelled() {
            return Err(closed());
        }
        let lease = Lease::take(&settings.leases)
            .or_fault(CODE, || format!("cannot write in {}", settings.leases.display()))?;
        let (ending, ended) = (settings.closing.child_token(), CancellationToken::new());
        let life = Self { ending: ending.clone().drop_guard(), ended: ended.clone() };
        let (announce, created) = oneshot::channel();
        settings.tasks.spawn(delete_orphans(settings.clone()));
        settings.tasks.spawn(live(settings.clone(), lease, announce, ending, ended.drop_guard()));
        Ok((life, created.await.map_err(|_| closed())??))
    }

    pub async fn end(&self) {
        self.ending.token().cancel();
        self.ended.cancelled().await;
    }
}

async fn live(
    settings: Settings,
    lease: Lease,
    announce: oneshot::Sender<Result<Details>>,
    ending: CancellationToken,
    _ended: DropGuard,
) {
    let control = &settings.control;
    let Some(created) = unless_late(&ending, control.create(&settings, &lease.name)).await else {
        // It may yet appear, so the lease stays for the next run to find.
        let _ = timeout(LAST_WAIT, control.delete_leased(&lease.name)).await;
        return;
    };
    let id = created.as_ref().map(|details| details.id.clone()).map_err(|it| it.code == REFUSED);
    let _ = announce.send(created);
    let deleted = match &id {
        Ok(id) => {
            ending.run_until_cancelled(beat(&settings, id)).await;
            timeout(LAST_WAIT, control.delete(id)).await
        }
        Err(true) => Ok(Ok(())),
        // It may have been made, and only the reply lost.
        Err(false) => {
            timeout(LAST_WAIT, control.delete_leased(&lease.name)).await.map(|it| it.map(drop))
        }
    };
    match deleted.or_fault(CODE, || "E2B did not answer".into()).flatten() {
        Ok(()) => lease.release(),
        Err(cause) if id.is_ok() => {
            let seconds = settings.timeout.as_secs();
            (settings.notify)(&t!("life.not_deleted", cause = cause, seconds = seconds));
        }
        Err(_) => {}
    }
}

/// `None` if `work` is still not done a while after `ending`.
async fn unless_late<T>(ending: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    let late = async {
        ending.cancelled().await;
        sleep(LAST_WAIT).await;
    };
    tokio::select! {
        done = work => Some(done),
        () = late => None,
    }
}

/// Returns if the sandbox is gone.
async fn beat(settings: &Settings, id: &str) {
    let period = settings.timeout / BEATS_PER_TIMEOUT;
    let patience = period.max(LAST_WAIT);
    let (mut last_end, mut has_warned) = (None, false);
    loop {
        sleep(period).await;
        match timeout(patience, settings.control.extend(id, settings.timeout)).await {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) => return,
            _ => continue,
        }
        // At the plan's limit an extension succeeds, and moves nothing. Comparing two of E2B's own
        // times needs no trust in this machine's clock.
        let Ok(Ok(Some(Details { end_at: Some(end), .. }))) =
            timeout(patience, settings.control.details(id)).await
        else {
            continue;
        };
        if last_end.as_ref() == Some(&end) && !std::mem::replace(&mut has_warned, true) {
            (settings.notify)(&t!("life.clamped", id = id, end = end));
        }
        last_end = Some(end);
    }
}

/// Costs no request unless a run has died.
async fn delete_orphans(settings: Settings) {
    let entries = fs::read_dir(&settings.leases).into_iter().flatten().flatten();
    let abandoned: Vec<_> = entries.filter_map(|entry| Lease::abandoned(entry.path())).collect();
    let sweep = async {
        for lease in abandoned {
            let Ok(deleted) = settings.control.delete_leased(&lease.name).await else { return };
            deleted.iter().for_each(|id| (settings.notify)(&t!("life.orphans", id = id)));
            lease.release();
        }
    };
    unless_late(&settings.closing, sweep).await;
}

struct Lease {
    name: String,
    path: PathBuf,
    _lock: File,
}

impl Lease {
    const EXTENSION: &str = "lease";

    fn take(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        // It has its name only once it is locked, or another run could take it for abandoned.
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.as_file().lock()?;
        let name = crate::nonce();
        let path = folder.join(&name).with_extension(Self::EXTENSION);
        Ok(Self { _lock: draft.persist_noclobber(&path)?, name, path })
    }

    fn abandoned(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_suffix(Self::EXTENSION)?.strip_suffix('.')?;
        let lock = File::open(&path).ok().filter(|file| file.try_lock().is_ok())?;
        Some(Self { name: name.into(), _lock: lock, path })
    }

    fn release(self) {
        let _ = fs::remove_file(&self.path);
    }
}
