//! Applying edits to patch files and plugin files while the program runs, between one step and the next.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use config::Sources;
use kernel::message::UserMessage;
use kernel::points::{PreStep, StepDecision};
use kernel::world::Mode;
use kernel::{Agent, Fault, Host, OrFault, Result, async_trait};
use parking_lot::Mutex;
use services::Sandbox;

/// Inode, size and change time, if the file exists.
type Stamp = Option<(u64, u64, i64, i64)>;

pub(crate) struct Reloader {
    host: Weak<Host>,
    sources: Sources,
    /// Each with its stamp when it was first read.
    files: Mutex<Vec<(PathBuf, Stamp)>>,
    last_seen: Mutex<Vec<Stamp>>,
}

impl Reloader {
    pub(crate) fn new(host: &Arc<Host>, sources: Sources, files: Vec<PathBuf>) -> Self {
        let stamps: Vec<_> = files.iter().map(|file| stamp(file)).collect();
        let files = Mutex::new(files.into_iter().zip(stamps.iter().copied()).collect());
        Self { host: Arc::downgrade(host), sources, files, last_seen: Mutex::new(stamps) }
    }

    async fn reload(&self, agent: &Agent) -> Result<()> {
        self.check_authors(agent).await?;
        let (Some(host), sources) = (self.host.upgrade(), self.sources.clone()) else {
            return Ok(());
        };
        // A task of its own, so that cancelling the turn cannot leave the rows half loaded.
        let applied = tokio::spawn(async move { crate::app::apply(&host, &sources).await });
        let config = applied.await.or_fault("PANIC", || "the reload failed".into())??;
        config.files().into_iter().for_each(|file| self.watch(file));
        Ok(())
    }

    /// A new row may have brought a plugin's file.
    fn watch(&self, file: PathBuf) {
        let mut files = self.files.lock();
        if files.iter().all(|(known, _)| *known != file) {
            let stamp = stamp(&file);
            files.push((file, stamp));
            self.last_seen.lock().push(stamp);
        }
    }

    /// An edit that the model could have made must not widen the model's own limits.
    async fn check_authors(&self, agent: &Agent) -> Result<()> {
        let kernel = agent.kernel();
        let (Ok(world), Ok(sandbox)) =
            (services::HostWorld::of(kernel), kernel.service::<dyn Sandbox>())
        else {
            return Ok(());
        };
        let policy = sandbox.policy(agent);
        let files = self.files.lock().clone();
        for (file, _) in files.iter().filter(|(file, at_start)| stamp(file) != *at_start) {
            let file = agent.resolve(file);
            // Whoever can write a folder above it can swap the file for a link.
            for path in file.ancestors().take(2) {
                if policy.mode != Mode::DangerFullAccess && world.may_write(&policy, path).await {
                    return Err(Fault::new(
                        "CONFIG",
                        format!("{} changed, and tools can write it", file.display()),
                    )
                    .hint("It applies from the next run."));
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl PreStep for Reloader {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let stamps: Vec<_> = self.files.lock().iter().map(|(file, _)| stamp(file)).collect();
        let before = std::mem::replace(&mut *self.last_seen.lock(), stamps.clone());
        if before != stamps {
            agent.kernel().notice(&match self.reload(agent).await {
                Ok(()) => "The config was reloaded.".into(),
                Err(fault) => format!("The old config stays in force.\n{}", fault.report()),
            });
        }
        Ok(StepDecision::Enter)
    }
}

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.ino(), metadata.size(), metadata.ctime(), metadata.ctime_nsec()))
}
