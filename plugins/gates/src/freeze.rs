//! `freeze-guard`: while a project is frozen, only some of its paths may change.
//!
//! The freeze is kept in the home and read at each call that can write, so it holds at once in
//! sessions that are already running.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Decision, PreExecute, PreStep, StepDecision};
use kernel::{
    Agent, Context, Effect, Plugin, Result, Service, Storage, Store, ToolContext, async_trait, need,
};
use rust_i18n::t;
use syntax::shell::is_among;

use crate::gate::{Blocking, Concern, Gate};
use crate::phrase::phrase;
use crate::sentinel::{Bounds, Fence, git, patrol};
use crate::tasks::inform;
use crate::tasks::place::{Place, landing, listed, own_commands};
use crate::tasks::task::refusal;

const CODE: &str = "FROZEN";
const HINT: &str =
    "Only the user can lift the freeze. Work within it, or say what else has to change.";

pub(crate) struct FreezePlugin;

impl Plugin for FreezePlugin {
    const NAME: &str = "freeze-guard";
    const NEEDS: &[&str] = &[need::<dyn Store>()];
    type Config = Blocking;

    async fn apply(&self, ctx: &Context, config: Blocking) -> Result<()> {
        let Some(gate) = Gate::open(ctx, Self::NAME, config.level) else { return Ok(()) };
        let freeze = Arc::new(Freeze { gate, storage: ctx.storage()? });
        ctx.on::<dyn PreStep>(freeze.clone());
        ctx.on::<dyn PreExecute>(freeze.clone());
        patrol(ctx, freeze.clone());
        ctx.provide(freeze)
    }
}

pub struct Freeze {
    gate: Gate,
    storage: Storage,
}

impl Service for Freeze {
    const NAME: &str = "freeze";
}

impl Freeze {
    pub fn of(agent: &Agent) -> Result<Arc<Self>> {
        agent.kernel().service().map_err(|_| refusal(t!("freeze.disabled")))
    }

    /// What may change, relative to the project. None means that there is no freeze.
    pub fn paths(&self, agent: &Agent) -> Result<Vec<PathBuf>> {
        Ok(self.storage.get(&Place::of(agent).key)?.unwrap_or_default())
    }

    /// Replaces the freeze. The paths need not exist yet.
    pub fn confine_to(&self, agent: &Agent, paths: &[PathBuf]) -> Result<()> {
        let Place { root, key } = Place::of(agent);
        let inside = |path: &PathBuf| match landing(agent, path).strip_prefix(&root) {
            Ok(inside) if inside.to_string_lossy().contains('*') => {
                Err(refusal(t!("freeze.glob", path = path.display())))
            }
            Ok(inside) if inside.as_os_str().is_empty() => Ok(PathBuf::from(".")),
            Ok(inside) => Ok(inside.to_owned()),
            Err(_) => {
                Err(refusal(t!("freeze.outside", path = path.display(), root = root.display())))
            }
        };
        self.storage.set(&key, &paths.iter().map(inside).collect::<Result<Vec<_>>>()?)
    }

    pub fn lift(&self, agent: &Agent) -> Result<()> {
        self.storage.remove(&Place::of(agent).key)
    }

    /// For the person.
    pub fn describe(&self, agent: &Agent) -> Result<String> {
        let (paths, root) = (self.paths(agent)?, Place::of(agent).root);
        let line = |path: &PathBuf| match root.join(path).symlink_metadata() {
            Ok(_) => format!("\n  {}", path.display()),
            Err(_) => format!("\n  {}", t!("freeze.missing", path = path.display())),
        };
        Ok(match &paths[..] {
            [] => t!("freeze.none").into(),
            paths => t!("freeze.some").into_owned() + &paths.iter().map(line).collect::<String>(),
        })
    }

    fn limits(&self, agent: &Agent) -> Result<Option<Limits>> {
        let paths = Some(self.paths(agent)?).filter(|paths| !paths.is_empty());
        Ok(paths.map(|paths| {
            let root = Place::of(agent).root;
            Limits { open: paths.iter().map(|path| root.join(path)).collect(), root }
        }))
    }
}

/// With absolute paths.
struct Limits {
    root: PathBuf,
    open: Vec<PathBuf>,
}

impl Limits {
    fn shown(&self, agent: &Agent) -> String {
        let paths = self.open.iter().map(|path| from_workspace(agent, path).display().to_string());
        paths.collect::<Vec<_>>().join(", ")
    }
}

impl Bounds for Limits {
    /// What lies outside the project is the sandbox's business.
    fn forbid(&self, _: &Agent, path: &Path) -> bool {
        path.starts_with(&self.root) && !self.open.iter().any(|open| path.starts_with(open))
    }

    fn finding(&self, agent: &Agent, paths: &str) -> Concern {
        Concern::new(CODE, phrase!("freeze.frozen", paths = paths, open = self.shown(agent)))
            .hint(HINT)
    }
}

fn from_workspace<'a>(agent: &Agent, path: &'a Path) -> &'a Path {
    path.strip_prefix(agent.cwd()).ok().filter(|path| !path.as_os_str().is_empty()).unwrap_or(path)
}

#[async_trait]
impl PreStep for Freeze {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let fact = self.limits(agent)?.map(|limits| {
            format!("The user has frozen this project: change only {}.", limits.shown(agent))
        });
        Ok(inform(agent, Self::NAME, fact, "The user has lifted the freeze."))
    }
}

#[async_trait]
impl PreExecute for Freeze {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let agent = &cx.agent;
        match &cx.call.effect {
            Effect::Write { path } => {
                if let Some(limits) = self.limits(agent)?
                    && let path = landing(agent, path)
                    && limits.forbid(agent, &path)
                {
                    let shown = listed([from_workspace(agent, &path)]);
                    return self.gate.before(agent, &shown, limits.finding(agent, &shown));
                }
            }
            Effect::Shell { command, .. } => {
                if let Some(limits) = self.limits(agent)?
                    && let Some(finding) = self_service(cx).or_else(|| git::objection(cx, &limits))
                {
                    return self.gate.before(agent, command, finding);
                }
            }
            _ => {}
        }
        Ok(Decision::Allow)
    }
}

/// Under another harness, no sandbox may keep a command from the home.
fn self_service(cx: &ToolContext) -> Option<Concern> {
    let only_looks = |word: &String| is_among(word, "--list --help -h");
    let changes = own_commands(cx, "freeze").iter().any(|words| !words.iter().any(only_looks));
    changes.then(|| Concern::new(CODE, phrase!("freeze.for_user")).hint(HINT))
}

impl Fence for Freeze {
    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn bounds(&self, agent: &Agent) -> Result<Option<Arc<dyn Bounds>>> {
        Ok(self.limits(agent)?.map(|limits| Arc::new(limits) as _))
    }

    fn judges(&self, effect: &Effect) -> bool {
        effect.is_external()
    }
}
