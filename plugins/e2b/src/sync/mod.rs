//! The `e2b` row: a sandbox for each workspace, and the files' way there and back.
//!
//! The host's files go to the sandbox through a private `mirror` (`outbound`), which then follows
//! the sandbox (`inbound`). What has changed in it comes back when a turn ends (`homecoming`).

mod folder;
mod homecoming;
mod inbound;
mod kept;
mod mirror;
mod outbound;
mod place;
mod rules;
mod shelf;
mod world;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::message::UserMessage;
use kernel::points::{PreStep, SessionEnd, SessionStart, Start, StepDecision, TurnOver};
use kernel::world::Policy;
use kernel::{Agent, Context, Kernel, Plugin, Result, Terms, World, async_trait, need};
use parking_lot::Mutex;
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Credentials, HostWorld, KeyName, Launch, Sandbox};
use snapshots::some_of;

use self::place::Place;
use crate::{KEY, Settings};

pub(crate) struct E2bPlugin;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// What a sandbox is made from. It needs bash and GNU's coreutils, find and tar.
    template: String,
    /// Seconds that a sandbox outlives a run that was killed.
    #[schemars(range(min = 1))]
    timeout: u32,
    /// Whether the workspace is uploaded, and changes come back.
    sync: bool,
    /// More files to leave on this machine, written as in `.gitignore`. `!` sends one after all.
    leave_out: Vec<String>,
    /// The most that the files which travel may hold.
    max_bytes: u64,
    max_files: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            template: "base".into(),
            timeout: 300,
            sync: true,
            leave_out: Vec::new(),
            max_bytes: 256 << 20,
            max_files: 100_000,
        }
    }
}

impl Plugin for E2bPlugin {
    const NAME: &str = "e2b";
    const NEEDS: &[&str] = &[need::<Launch>(), need::<HostWorld>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let (kernel, launch) = (ctx.kernel().clone(), ctx.service::<Launch>()?);
        let briefing = if config.sync { SYNCED } else { NOT_SYNCED };
        let sandboxes = Arc::new(Sandboxes {
            host: HostWorld::of(&kernel)?,
            // A fault waits until it matters, so that `undo` needs no key.
            settings: settings(&kernel, &launch, &config),
            places: Mutex::default(),
            kernel,
            launch,
            config,
        });
        let patiently = Terms::SAFETY.without_deadline();
        ctx.register(Arc::new(KeyName(KEY.into())));
        ctx.section(11, move |_| briefing.into());
        ctx.on_terms::<dyn SessionStart>(Terms::SAFETY, sandboxes.clone());
        ctx.on_first::<dyn PreStep>(patiently, sandboxes.clone());
        ctx.on::<dyn TurnOver>(sandboxes.clone());
        ctx.on_terms::<dyn SessionEnd>(patiently, sandboxes.clone());
        ctx.provide::<dyn World>(sandboxes.clone())?;
        ctx.effect(async move {
            for place in sandboxes.all_places() {
                sandboxes.close(&place).await;
            }
            if let Ok(settings) = &sandboxes.settings {
                settings.close().await;
            }
        });
        Ok(())
    }
}

const SYNCED: &str = "Your tools run in a remote Linux sandbox, on a copy of the workspace \
    without ignored files, secrets or git history, so you may have to install dependencies. \
    Changes to files that git does not ignore go back to the user when you finish. Commits do not.";
const NOT_SYNCED: &str = "Your tools run in a remote Linux sandbox. Its workspace starts empty, \
    and no file in it reaches the user.";

fn settings(kernel: &Kernel, launch: &Launch, config: &Config) -> Result<Settings> {
    let mut settings = Settings::new(&*kernel.service::<dyn Credentials>()?, &launch.home)?;
    let kernel = kernel.clone();
    settings.template = config.template.clone();
    settings.timeout = Duration::from_secs(config.timeout.into());
    settings.notify = Arc::new(move |text| kernel.notice(text));
    Ok(settings)
}

struct Sandboxes {
    kernel: Kernel,
    launch: Arc<Launch>,
    host: Arc<dyn World>,
    config: Config,
    settings: Result<Settings>,
    /// By workspace.
    places: Mutex<BTreeMap<PathBuf, Arc<Place>>>,
}

impl Sandboxes {
    fn place(&self, policy: &Policy) -> Arc<Place> {
        let new = || Arc::new(Place::new(self, policy.clone()));
        self.places.lock().entry(policy.workspace.clone()).or_insert_with(new).clone()
    }

    /// That of the agent whose workspace holds `path`, or else of one that would work in `otherwise`.
    fn place_of(&self, path: &Path, otherwise: &Path) -> Result<Arc<Place>> {
        let agents = self.kernel.agents().into_iter().filter(|it| path.starts_with(it.cwd()));
        let agent = agents.max_by_key(|it| it.cwd().as_os_str().len());
        let agent = agent.unwrap_or_else(|| Agent::unrecorded(&self.kernel, otherwise.into()));
        Ok(self.place(&self.kernel.service::<dyn Sandbox>()?.policy(&agent)))
    }

    fn workspace_of(&self, agent: &Agent) -> Option<PathBuf> {
        Some(self.kernel.service::<dyn Sandbox>().ok()?.policy(agent).workspace)
    }

    fn used_place(&self, agent: &Agent) -> Option<Arc<Place>> {
        let workspace = self.workspace_of(agent)?;
        self.places.lock().get(&workspace).filter(|place| place.has_mirror()).cloned()
    }

    /// The same, unless the agent only shares its parent's.
    fn own_place(&self, agent: &Agent) -> Option<Arc<Place>> {
        let is_shared = agent.parent().is_some_and(|parent| parent.cwd() == agent.cwd());
        self.used_place(agent).filter(|_| !is_shared)
    }

    fn all_places(&self) -> Vec<Arc<Place>> {
        self.places.lock().values().cloned().collect()
    }

    fn agents_in(&self, workspace: &Path) -> Vec<Agent> {
        let mut agents = self.kernel.agents();
        agents.retain(|it| self.workspace_of(it).is_some_and(|own| own == workspace));
        agents
    }

    async fn close(&self, place: &Place) {
        self.places.lock().remove(place.workspace());
        place.delete_sandbox().await;
        if !place.has_mirror() {
            return;
        }
        // There are some only if this row is unloaded in the middle of a turn.
        if self.config.sync
            && let Ok(edits) = homecoming::take_edits(place).await
        {
            let refused = edits.into_iter().map(|edit| (edit, "the sandbox was closed".into()));
            self.tell_of(&self.keep_aside(refused.collect()));
        }
        let _ = place.with(|mirror| mirror.slot.empty()).await;
    }

    /// Saves what killed runs had not brought back, and says where.
    async fn rescue(&self, agent: &Agent) -> StepDecision {
        let Some(workspace) = self.workspace_of(agent) else { return StepDecision::Enter };
        let (home, own) = (self.launch.home.clone(), workspace.clone());
        let swept = tokio::task::spawn_blocking(move || shelf::sweep(&home, &own));
        let mut undone = Vec::new();
        for it in swept.await.unwrap_or_default() {
            let (place, folder) = (it.workspace.display(), it.folder.display());
            if !it.written.is_empty() {
                let files = some_of(&it.written, 10);
                self.kernel.notice(&t!(
                    "e2b.rescued",
                    place = place,
                    files = files,
                    folder = folder
                ));
            }
            if !it.removed.is_empty() {
                let files = some_of(&it.removed, 10);
                self.kernel.notice(&t!("e2b.not_removed", place = place, files = files));
            }
            if it.workspace == workspace {
                undone.extend(it.written.into_iter().chain(it.removed));
            }
        }
        // Only a session that goes on can remember making them.
        if undone.is_empty() || agent.position().turn == 1 {
            return StepDecision::Enter;
        }
        let news = format!(
            "An earlier run was killed, and its changes to these files are not in the workspace: {}.",
            some_of(&undone, 50)
        );
        agent.keep_informed(E2bPlugin::NAME, &news)
    }

    fn tell_of(&self, kept_back: &[String]) {
        if let count @ 1.. = kept_back.len() {
            let first = kept_back[..count.min(10)].join("; ");
            self.kernel.notice(&t!("e2b.kept_back", count = count, first = first));
        }
    }
}

#[async_trait]
impl SessionStart for Sandboxes {
    async fn started(&self, _: &Agent, _: Start) -> Result<()> {
        self.settings.as_ref().map(drop).map_err(Clone::clone)
    }
}

#[async_trait]
impl PreStep for Sandboxes {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        if let Some(place) = self.own_place(agent) {
            place.catch_up().await?;
        }
        Ok(if agent.position().step == 0 { self.rescue(agent).await } else { StepDecision::Enter })
    }
}

#[async_trait]
impl TurnOver for Sandboxes {
    async fn over(&self, agent: &Agent) -> Result<()> {
        match self.own_place(agent) {
            Some(place) if self.config.sync => self.bring_back(agent, &place).await,
            Some(_) => {
                self.kernel.notice(&t!("e2b.not_synced"));
                Ok(())
            }
            None => Ok(()),
        }
    }
}

#[async_trait]
impl SessionEnd for Sandboxes {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        if let Some(place) = self.used_place(agent)
            && self.agents_in(place.workspace()).is_empty()
        {
            self.close(&place).await;
        }
        Ok(())
    }
}
