//! The `snapshots` row: a snapshot before and after every call that can change files, and the
//! services that read them. A workspace's store is opened when it is first needed.
//!
//! Where the world is elsewhere, calls are recorded in its mirror. Undo is about this machine's files.

mod listeners;
mod provided;
mod site;

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::event::Position;
use kernel::points::{AroundExecute, PreStep, SessionEnd};
use kernel::{Agent, Context, Fault, Plugin, Result, World, need};
use parking_lot::Mutex;
use services::{HostWorld, Launch, Sandbox, Snapshot, Snapshots, Undo};

use self::site::Site;
use crate::coverage::Limits;
use crate::journal::Author;
use crate::log::Id;
use crate::workspace::{Options, Workspace};

/// The tool through which the project's checks are run.
const CHECK: &str = "check";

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

/// An agent's last calls, with the trees before and after each.
#[derive(Default)]
struct Recent(Mutex<VecDeque<(String, Id, Id)>>);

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
