//! [`World`] on this machine: applies the policy, then hands the work to the module that does it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use kernel::world::{
    Access, Content, Found, Input, Match, Node, Outcome, Policy, Process, Program, Search, Size,
    Stat, World, WorldError,
};
use parking_lot::Mutex;

use crate::process::Processes;
use crate::sandbox::{Sandbox, Surroundings};
use crate::{entries, files, paths, search};

/// Up to this many bytes, a trip to another thread would cost more than the work.
const SMALL_FILE: u64 = 512 << 10;

pub struct Local {
    surroundings: Surroundings,
    sandboxes: Mutex<HashMap<Policy, Arc<Sandbox>>>,
    pub processes: Processes,
}

impl Local {
    pub fn new(surroundings: Surroundings, processes: Processes) -> Self {
        Self { surroundings, sandboxes: Mutex::default(), processes }
    }

    fn sandbox(&self, policy: &Policy) -> Arc<Sandbox> {
        let mut sandboxes = self.sandboxes.lock();
        if let Some(sandbox) = sandboxes.get(policy) {
            return sandbox.clone();
        }
        // Worktrees come and go.
        sandboxes.retain(|_, old| !old.grants.is_obsolete());
        let sandbox = Arc::new(Sandbox::new(policy, &self.surroundings));
        sandboxes.insert(policy.clone(), sandbox.clone());
        sandbox
    }

    /// The resolved path, if the policy allows the access.
    fn allowed(&self, policy: &Policy, path: &Path, access: Access) -> Outcome<PathBuf> {
        let path = paths::resolve(path)?;
        if self.sandbox(policy).grants.allow(&path, access) {
            Ok(path)
        } else {
            Err(WorldError::Denied { path, access })
        }
    }

    /// As [`Self::allowed`], for a path that the harness will open itself, with its own rights.
    fn openable(&self, policy: &Policy, path: &Path, access: Access) -> Outcome<PathBuf> {
        let path = self.allowed(policy, path, access)?;
        if paths::exposes_a_process(&path) {
            let problem = "file tools do not open a process's entries in /proc; use a command";
            return Err(io::Error::other(problem).into());
        }
        Ok(path)
    }

    async fn search<T: Send + 'static>(
        &self,
        policy: &Policy,
        mut search: Search,
        run: fn(&Search, Vec<PathBuf>) -> Outcome<T>,
    ) -> Outcome<T> {
        search.root = self.openable(policy, &search.root, Access::Read)?;
        let hidden = self.sandbox(policy).grants.hidden_in(&search.root).cloned().collect();
        search.cancel = search.cancel.child_token();
        let _stop_if_dropped = search.cancel.clone().drop_guard();
        off_thread(move || run(&search, hidden)).await
    }
}

#[async_trait]
impl World for Local {
    async fn read(
        &self,
        policy: &Policy,
        path: &Path,
        offset: u64,
        limit: u64,
    ) -> Outcome<Content> {
        let path = self.openable(policy, path, Access::Read)?;
        let size = files::inspect(&path)?.len().saturating_sub(offset).min(limit);
        sized(size, move || files::read(path, offset, limit, size)).await
    }

    async fn write(&self, policy: &Policy, path: &Path, bytes: Vec<u8>) -> Outcome<PathBuf> {
        let path = self.openable(policy, path, Access::Write)?;
        sized(bytes.len() as u64, move || files::write(&path, &bytes).map(|()| path)).await
    }

    async fn stat(&self, paths: &[PathBuf]) -> Vec<Option<Stat>> {
        paths.iter().map(|path| entries::stat(path)).collect()
    }

    async fn list(&self, policy: &Policy, folder: &Path) -> Outcome<Vec<PathBuf>> {
        Ok(entries::list(&self.openable(policy, folder, Access::Read)?)?)
    }

    async fn put(&self, policy: &Policy, path: &Path, node: Option<&Node>) -> Outcome<()> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(WorldError::NotFound)?;
        let path = paths::resolve(folder)?.join(name);
        if !self.sandbox(policy).grants.allow(&path, Access::Write) {
            return Err(WorldError::Denied { path, access: Access::Write });
        }
        Ok(entries::put(&path, node)?)
    }

    fn watch(&self) -> Option<Box<dyn kernel::world::Watch>> {
        #[cfg(target_os = "linux")]
        return Some(Box::new(crate::watch::Inotify::new()?));
        #[cfg(not(target_os = "linux"))]
        None
    }

    async fn end_processes(&self) {
        self.processes.clear().await;
    }

    async fn glob(&self, policy: &Policy, search: Search) -> Outcome<Found<PathBuf>> {
        self.search(policy, search, search::glob).await
    }

    async fn grep(&self, policy: &Policy, search: Search) -> Outcome<Found<Match>> {
        self.search(policy, search, search::grep).await
    }

    async fn spawn(&self, policy: &Policy, program: Program) -> Outcome<Box<dyn Process>> {
        let grants = self.sandbox(policy).prepare()?;
        Ok(Box::new(self.processes.spawn(grants, program).await?))
    }

    async fn open(
        &self,
        policy: &Policy,
        program: Program,
        terminal: Option<Size>,
    ) -> Outcome<(Box<dyn Process>, Box<dyn Input>)> {
        let grants = self.sandbox(policy).prepare()?;
        let (process, input) = self.processes.open(grants, program, terminal).await?;
        Ok((Box::new(process), Box::new(input)))
    }

    async fn may_write(&self, policy: &Policy, path: &Path) -> bool {
        self.allowed(policy, path, Access::Write).is_ok()
    }

    async fn may_read(&self, policy: &Policy, path: &Path) -> bool {
        self.allowed(policy, path, Access::Read).is_ok()
    }
}

async fn sized<T: Send + 'static>(
    bytes: u64,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    if bytes <= SMALL_FILE { work() } else { off_thread(work).await }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?
}
