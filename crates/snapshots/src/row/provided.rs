//! The services `Snapshots` and `Undo`.

use std::io;
use std::path::{Path, PathBuf};

use kernel::{Agent, Result, async_trait};
use services::{
    Change, Changing, FilePatch, RecordedStep, Restored, Selection, Snapshot, Snapshots, Undo, Work,
};

use super::{Recent, Recorder, author, owner};
use crate::workspace::Workspace;

#[async_trait]
impl Snapshots for Recorder {
    fn has_changes(&self, agent: &Agent, since: u64) -> Result<bool> {
        self.site_with_session(agent)
            .map_or(Ok(false), |site| site.with(|it| it.has_changes(owner(agent).id(), since)))
    }

    async fn work(&self, agent: &Agent, since: u64) -> Result<Work> {
        let session = owner(agent).id().to_owned();
        self.current_site(agent).await?.off_thread(move |it| it.work(&session, since)).await
    }

    async fn on_host(&self, agent: &Agent) -> Result<Work> {
        let session = owner(agent).id().to_owned();
        self.host_site(agent).off_thread(move |it| it.work(&session, u64::MAX)).await
    }

    async fn work_since_revision(&self, agent: &Agent, revision: &str) -> Result<Work> {
        let revision = revision.to_owned();
        self.current_site(agent)
            .await?
            .off_thread(move |it| it.work_since_revision(&revision))
            .await
    }

    fn around(&self, agent: &Agent, call_id: &str) -> Option<(Snapshot, Snapshot)> {
        let (before, after) = agent
            .local::<Recent>()
            .0
            .lock()
            .iter()
            .find(|(id, ..)| id == call_id)
            .map(|(_, before, after)| (*before, *after))?;
        self.known_site(agent)?.with(|it| Ok((it.lend(before), it.lend(after)))).ok()
    }

    fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        self.site_of(from)?.with(|it| it.changes(from, to))
    }

    fn read(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<Vec<u8>>> {
        self.site_of(snapshot)?.with(|it| it.read(snapshot, path))
    }

    fn node(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<kernel::world::Node>> {
        self.site_of(snapshot)?.with(|it| it.node(snapshot, path))
    }

    fn digest(&self, snapshot: &Snapshot) -> Result<String> {
        self.site_of(snapshot)?.with(|it| it.digest(snapshot))
    }

    fn list(&self, snapshot: &Snapshot, folder: &Path) -> Result<Vec<String>> {
        self.site_of(snapshot)?.with(|it| it.list(snapshot, folder))
    }

    fn blend(&self, base: &Snapshot, other: &Snapshot, paths: &[PathBuf]) -> Result<Snapshot> {
        self.site_of(base)?.with(|it| it.blend(base, other, paths))
    }

    async fn export(&self, snapshot: &Snapshot, folder: &Path) -> Result<Vec<PathBuf>> {
        let (site, snapshot, folder) =
            (self.site_of(snapshot)?, snapshot.clone(), folder.to_owned());
        site.off_thread(move |it| it.export(&snapshot, &folder.canonicalize()?)).await
    }
}

#[async_trait]
impl Undo for Recorder {
    async fn steps(&self, agent: &Agent) -> Result<Vec<RecordedStep>> {
        self.if_recorded(agent, Workspace::steps).await
    }

    async fn diff(&self, agent: &Agent, selection: &Selection) -> Result<Vec<FilePatch>> {
        let selection = selection.clone();
        self.if_recorded(agent, move |it| it.diff(&selection)).await
    }

    async fn undo(&self, agent: &Agent, selection: &Selection) -> Result<Option<Restored>> {
        let selection = selection.clone();
        self.if_recorded(agent, move |it| it.undo(&selection)).await
    }

    async fn redo(&self, agent: &Agent) -> Result<Option<Restored>> {
        self.if_recorded(agent, Workspace::redo).await
    }

    async fn record(&self, agent: &Agent, name: &str, change: Changing<'_>) -> Result<()> {
        let site = self.host_site(agent);
        let mut open = site.clone().begin(author(agent, name), None).await?;
        change.await;
        site.snapshot(move |_| Ok(open.end())).await.map(drop)
    }
}

impl Recorder {
    async fn if_recorded<T: Default + Send + 'static>(
        &self,
        agent: &Agent,
        work: impl FnOnce(&mut Workspace) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        match self.recorded_site(agent) {
            Some(site) => site.off_thread(work).await,
            None => Ok(T::default()),
        }
    }
}
