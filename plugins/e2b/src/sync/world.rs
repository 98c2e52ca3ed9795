//! The [`World`] that picks a workspace's sandbox for each operation.

use std::path::{Path, PathBuf};

use kernel::world::{
    Content, Found, Input, Match, Node, Outcome, Policy, Process, Program, Search, Size, Stat,
    Watch,
};
use kernel::{World, async_trait};
use services::Skills;

use super::Sandboxes;
use crate::Remote;

impl Sandboxes {
    async fn remote(&self, policy: &Policy) -> Outcome<Remote> {
        Ok(self.place(policy).remote(false).await?)
    }

    /// For what changes files in ways that the mirror has to ask about.
    async fn remote_to_change(&self, policy: &Policy) -> Outcome<Remote> {
        Ok(self.place(policy).remote(true).await?)
    }

    /// `path` with its links resolved, if it is a spill file or belongs to a skill on the host.
    async fn on_host(&self, policy: &Policy, path: &Path) -> Option<PathBuf> {
        if path.starts_with(&policy.workspace) {
            return None;
        }
        let resolved = path.canonicalize().ok()?;
        let mut folders = vec![self.launch.spill()];
        if let Ok(skills) = self.kernel.service::<dyn Skills>()
            && let Some(agent) = self.agents_in(&policy.workspace).first()
            && let Ok(skills) = skills.list(agent).await
        {
            let files = skills.iter().filter_map(|skill| skill.path.as_deref());
            // A skill that is one file may lie among others that are not skills.
            let own = files
                .filter_map(|it| if it.ends_with("SKILL.md") { it.parent() } else { Some(it) });
            folders.extend(own.map(PathBuf::from));
        }
        let mut folders = folders.iter().filter_map(|folder| folder.canonicalize().ok());
        let is_shared = folders.any(|folder| resolved.starts_with(folder));
        (is_shared && !resolved.starts_with(&policy.workspace)).then_some(resolved)
    }
}

#[async_trait]
impl World for Sandboxes {
    async fn read(
        &self,
        policy: &Policy,
        path: &Path,
        offset: u64,
        limit: u64,
    ) -> Outcome<Content> {
        match self.on_host(policy, path).await {
            Some(path) => self.host.read(policy, &path, offset, limit).await,
            None => self.remote(policy).await?.read(policy, path, offset, limit).await,
        }
    }

    async fn write(&self, policy: &Policy, path: &Path, bytes: Vec<u8>) -> Outcome<PathBuf> {
        self.place(policy).write(policy, path, bytes).await
    }

    async fn stat(&self, paths: &[PathBuf]) -> Vec<Option<Stat>> {
        if let Some(Ok(place)) =
            paths.first().map(|path| self.place_of(path, &self.launch.workspace))
            && let Ok(remote) = place.remote(false).await
        {
            return remote.stat(paths).await;
        }
        vec![None; paths.len()]
    }

    async fn list(&self, policy: &Policy, folder: &Path) -> Outcome<Vec<PathBuf>> {
        self.remote(policy).await?.list(policy, folder).await
    }

    async fn put(&self, policy: &Policy, path: &Path, node: Option<&Node>) -> Outcome<()> {
        self.remote_to_change(policy).await?.put(policy, path, node).await
    }

    fn watch(&self) -> Option<Box<dyn Watch>> {
        None
    }

    async fn end_processes(&self) {
        for place in self.all_places() {
            if let Some(remote) = place.remote_if_made().await {
                remote.end_processes().await;
            }
        }
    }

    async fn glob(&self, policy: &Policy, search: Search) -> Outcome<Found<PathBuf>> {
        self.remote(policy).await?.glob(policy, search).await
    }

    async fn grep(&self, policy: &Policy, search: Search) -> Outcome<Found<Match>> {
        match self.on_host(policy, &search.root).await {
            Some(root) => self.host.grep(policy, Search { root, ..search }).await,
            None => self.remote(policy).await?.grep(policy, search).await,
        }
    }

    async fn spawn(&self, policy: &Policy, program: Program) -> Outcome<Box<dyn Process>> {
        self.remote_to_change(policy).await?.spawn(policy, program).await
    }

    async fn open(
        &self,
        policy: &Policy,
        program: Program,
        terminal: Option<Size>,
    ) -> Outcome<(Box<dyn Process>, Box<dyn Input>)> {
        self.remote_to_change(policy).await?.open(policy, program, terminal).await
    }

    async fn mirror(&self, workspace: &Path) -> Outcome<Option<PathBuf>> {
        let place = self.place_of(workspace, workspace)?;
        let inside = workspace.strip_prefix(place.workspace()).map_err(std::io::Error::other)?;
        let folder: PathBuf = place.refresh().await?.join(inside).components().collect();
        std::fs::create_dir_all(&folder)?;
        Ok(Some(folder))
    }

    async fn may_write(&self, policy: &Policy, path: &Path) -> bool {
        let Ok(remote) = self.remote(policy).await else { return false };
        remote.may_write(policy, path).await
    }

    async fn may_read(&self, policy: &Policy, path: &Path) -> bool {
        let Ok(remote) = self.remote(policy).await else { return false };
        remote.may_read(policy, path).await
    }
}
