//! The `snapshots` row: a snapshot before and after every call that can change files, and the
//! services that read them. A workspace's store is opened when it is first needed.
//!
//! Where the world is elsewhere, calls are recorded in its mirror. Undo is about this machine's files.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::event::Position;
use kernel::message::UserMessage;
use kernel::points::{AroundExecute, NextExecute, PreStep, SessionEnd, StepDecision};
use kernel::{
    Agent, Context, Effect, Fault, Kernel, Output, Plugin, Result, ToolContext, World, async_trait,
    need,
};
use parking_lot::Mutex;
use services::{
    Change, Changing, FilePatch, HostWorld, Launch, RecordedStep, Restored, Sandbox, Selection,
    Snapshot, Snapshots, Undo, Work,
};

use crate::coverage::Limits;
use crate::journal::Author;
use crate::log::Id;
use crate::presence::Presence;
use crate::workspace::{Options, Running, Workspace};

/// The tool through which the project's checks are run.
const CHECK: &str = "check";
const HEARTBEAT: Duration = Duration::from_secs(2);
const REMEMBERED_CALLS: usize = 16;

pub(crate) struct SnapshotsPlugin;

impl Plugin for SnapshotsPlugin {
    const NAME: &str = "snapshots";
    const NEEDS: &[&str] = &[need::<Launch>(), need::<dyn Sandbox>(), need::<dyn World>()];
    type Config = Limits;

    async fn apply(&self, ctx: &Context, limits: Limits) -> Result<()> {
        let (launch, sandbox, world) = (ctx.service()?, ctx.service()?, ctx.service()?);
        let (host, sites, folders) =
            (HostWorld::of(ctx.kernel())?, Mutex::default(), Mutex::default());
        let recorder = Arc::new(Recorder { limits, launch, sandbox, world, host, sites, folders });
        ctx.on::<dyn AroundExecute>(recorder.clone());
        ctx.on_terms::<dyn PreStep>(kernel::Terms::ADVISORY, recorder.clone());
        ctx.on::<dyn SessionEnd>(recorder.clone());
        ctx.provide::<dyn Snapshots>(recorder.clone())?;
        ctx.provide::<dyn Undo>(recorder)
    }
}

struct Recorder {
    limits: Limits,
    launch: Arc<Launch>,
    sandbox: Arc<dyn Sandbox>,
    world: Arc<dyn World>,
    host: Arc<dyn World>,
    sites: Mutex<HashMap<PathBuf, Arc<Site>>>,
    /// The folder on this machine that has each workspace's files: a mirror, or else itself.
    folders: Mutex<HashMap<PathBuf, PathBuf>>,
}

/// A workspace that agents of this process work in.
struct Site {
    kernel: Kernel,
    path: PathBuf,
    folder: PathBuf,
    options: Box<dyn Fn() -> Options + Send + Sync>,
    workspace: Mutex<Option<Workspace>>,
}

/// An agent's last calls, with the trees before and after each.
#[derive(Default)]
struct Recent(Mutex<VecDeque<(String, Id, Id)>>);

impl Site {
    fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> io::Result<T>) -> Result<T> {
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

    async fn off_thread<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&mut Workspace) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        blocking(move || self.with(work)).await
    }

    /// Runs `work`, which takes a snapshot: here if that is quick, and else on another thread.
    async fn snapshot<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_quick = self
            .workspace
            .try_lock()
            .is_some_and(|mut slot| slot.as_mut().is_some_and(Workspace::is_quick));
        if is_quick { work(self) } else { blocking(move || work(self)).await }
    }

    async fn begin(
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

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(Fault::new("SNAPSHOT", format!("a snapshot failed: {error}"))))
}

/// A call that has begun. It is ended even if it is abandoned.
struct OpenCall {
    site: Arc<Site>,
    presence: Arc<Presence>,
    running: Option<Running>,
}

impl OpenCall {
    /// Returns the trees before and after it. A failure is the person's to hear of, since the
    /// call has had its effect.
    fn end(&mut self) -> Option<(Id, Id)> {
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

impl Recorder {
    /// Where the agent's calls are recorded, with the files as they are now.
    async fn current_site(&self, agent: &Agent) -> Result<Arc<Site>> {
        let mirror = self.world.mirror(agent.cwd()).await.map_err(|error| match error {
            kernel::world::WorldError::Unavailable(fault) => fault,
            other => Fault::new("SNAPSHOT", format!("cannot get the workspace's files: {other}")),
        })?;
        let folder = mirror.unwrap_or_else(|| agent.cwd().into());
        self.folders.lock().insert(agent.cwd().into(), folder.clone());
        Ok(self.site_at(agent, &folder))
    }

    /// The same without asking the world, if it was ever asked.
    fn known_site(&self, agent: &Agent) -> Option<Arc<Site>> {
        let folder = self.folders.lock().get(agent.cwd()).cloned()?;
        Some(self.site_at(agent, &folder))
    }

    /// Where a path of the agent's is in the folder that is recorded.
    fn in_folder(&self, agent: &Agent, path: PathBuf) -> PathBuf {
        match (self.folders.lock().get(agent.cwd()), path.strip_prefix(agent.cwd())) {
            (Some(folder), Ok(inside)) => folder.join(inside),
            _ => path,
        }
    }

    fn host_site(&self, agent: &Agent) -> Arc<Site> {
        self.site_at(agent, agent.cwd())
    }

    fn site_at(&self, agent: &Agent, files: &Path) -> Arc<Site> {
        let mut sites = self.sites.lock();
        if let Some(site) = sites.get(files) {
            return site.clone();
        }
        let (home, hidden) = (self.launch.home.clone(), self.sandbox.policy(agent).hidden);
        let (limits, world) = (self.limits.clone(), self.host.clone());
        let path = files.canonicalize().unwrap_or_else(|_| files.into());
        let (folder, workspace) = (Workspace::store_folder(&home, &path), path.clone());
        let options = Box::new(move || Options {
            home: home.clone(),
            workspace: workspace.clone(),
            top: services::project_root(&workspace).into(),
            hidden: hidden.clone(),
            limits: limits.clone(),
            watch: world.watch(),
        });
        let site = Arc::new(Site {
            kernel: agent.kernel().clone(),
            path,
            folder,
            options,
            workspace: Mutex::default(),
        });
        sites.insert(files.into(), site.clone());
        site
    }

    /// The agent's site, unless nothing was ever recorded there.
    fn recorded_site(&self, agent: &Agent) -> Option<Arc<Site>> {
        Some(self.host_site(agent)).filter(|site| Workspace::exists(&self.launch.home, &site.path))
    }

    /// The same, unless the agent's session is too young to be in it.
    fn site_with_session(&self, agent: &Agent) -> Option<Arc<Site>> {
        let site = self.known_site(agent);
        let site =
            site.or_else(|| (owner(agent).position().turn > 1).then(|| self.host_site(agent)));
        site.filter(|site| Workspace::exists(&self.launch.home, &site.path))
    }

    fn site_of(&self, snapshot: &Snapshot) -> Result<Arc<Site>> {
        let sites: Vec<_> = self.sites.lock().values().cloned().collect();
        let has_it = |site: &Arc<Site>| {
            site.workspace.lock().as_ref().is_some_and(|workspace| workspace.has(snapshot))
        };
        sites
            .into_iter()
            .find(has_it)
            .ok_or_else(|| Fault::new("SNAPSHOT", "that snapshot has expired"))
    }
}

/// The agent whose turn a call belongs to: the topmost that works in the same place.
fn owner(agent: &Agent) -> &Agent {
    agent.parent().filter(|parent| parent.cwd() == agent.cwd()).map_or(agent, owner)
}

fn author(agent: &Agent, tool: &str) -> Option<Author> {
    let owner = owner(agent);
    let Position { turn, step } = owner.position();
    let (session, is_check) = (owner.id().into(), tool == CHECK);
    owner.is_stored().then(|| Author { session, turn, step, tool: tool.into(), is_check })
}

#[async_trait]
impl AroundExecute for Recorder {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        let ToolContext { agent, call, .. } = cx;
        if !call.effect.is_external() {
            return next.run(cx).await;
        }
        let site = match self.known_site(agent) {
            Some(site) => site,
            None => self.current_site(agent).await?,
        };
        let author = author(agent, &call.name);
        let written = if let Effect::Write { path } = &call.effect {
            Some(agent.resolve(path))
        } else {
            None
        };
        let is_file_tool = written.is_some();
        let begun = site.clone().begin(author, written.map(|path| self.in_folder(agent, path)));
        let mut open = begun.await.map_err(|fault| {
            agent.kernel().notice(&format!(
                "A call was not run, because it could not have been undone: {fault}."
            ));
            Fault {
                message: format!("nothing was run, because it could not have been undone: {fault}"),
                ..fault
            }
        })?;

        let mut body = next.run(cx);
        let output = loop {
            match tokio::time::timeout(HEARTBEAT, &mut body).await {
                Ok(output) => break output,
                Err(_) => open.presence.beat(),
            }
        };
        if output.as_ref().is_ok_and(|output| output.was_denied)
            && let Some(running) = open.running.take()
        {
            return site.off_thread(move |it| it.disown(&running)).await.and(output);
        }
        // A mirror has what a file tool wrote without asking.
        if !is_file_tool && let Err(fault) = self.current_site(agent).await {
            agent.kernel().notice(&format!("The snapshot after a call failed: {fault}."));
        }
        if let Some((before, after)) = site.snapshot(move |_| Ok(open.end())).await? {
            let recent = agent.local::<Recent>();
            let mut recent = recent.0.lock();
            recent.truncate(REMEMBERED_CALLS);
            recent.push_front((call.id.clone(), before, after));
        }
        output
    }
}

#[async_trait]
impl PreStep for Recorder {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let Position { turn, step } = agent.position();
        let news = if turn > 1
            && step == 0
            && let Some(site) = self.recorded_site(agent)
        {
            let session = agent.id().to_owned();
            site.off_thread(move |it| it.locked(|it| Ok(it.news(&session)))).await?
        } else {
            // An undo in the middle of a turn is learnt of with the next snapshot.
            let site = self.sites.lock().get(agent.cwd()).cloned();
            site.and_then(|site| site.workspace.try_lock()?.as_ref()?.news(agent.id()))
        };
        Ok(news
            .map_or(StepDecision::Enter, |news| agent.keep_informed(SnapshotsPlugin::NAME, &news)))
    }
}

/// A worktree's watch ends with its agent, and its store with the worktree.
#[async_trait]
impl SessionEnd for Recorder {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        let is_there = |other: &Agent| other.cwd() == agent.cwd();
        let is_done_with = if services::is_in_worktree(agent) {
            !agent.parent().is_some_and(is_there)
        } else {
            // Such as one that only stood in a directory, for worktrees to be made of it.
            !agent.is_stored() && !agent.kernel().agents().iter().any(is_there)
        };
        // A mirror goes with the last agent, and its watch with it.
        let loses_mirror = self.folders.lock().get(agent.cwd()).is_some_and(|it| it != agent.cwd())
            && !agent.kernel().agents().iter().any(is_there);
        if !is_done_with && !loses_mirror {
            return Ok(());
        }
        let mirror = self.folders.lock().remove(agent.cwd());
        let folders = mirror.iter().map(|it| &**it).chain([agent.cwd()]);
        let sites: Vec<_> = folders.filter_map(|it| self.sites.lock().remove(it)).collect();
        let is_gone = agent.cwd().try_exists().is_ok_and(|exists| !exists);
        blocking(move || {
            for site in sites {
                site.workspace.lock().take();
                if is_gone {
                    let _ = std::fs::remove_dir_all(&site.folder);
                }
            }
            Ok(())
        })
        .await
    }
}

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
