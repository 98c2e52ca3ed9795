//! The policy that agents work under. The `World` enforces it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{PreStep, StepDecision};
use kernel::world::{Access, Mode, Policy};
use kernel::{Agent, Context, Fault, Plugin, Result, ToolContext, World, async_trait, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Ceiling, Escalation, Launch, Sandbox};

use crate::{credentials, escalation};

pub(crate) struct SandboxPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    #[schemars(extend("x-project" = "lower"))]
    mode: Mode,
    /// The folder that `workspace-write` grants. By default, the one that the agent works in.
    workspace_root: Option<PathBuf>,
    /// More folders that may be written, in any mode.
    add_dirs: Vec<PathBuf>,
    /// Hidden paths that may be read after all.
    allow_read: Vec<PathBuf>,
    /// More paths to hide, beside Jackline's home and the usual credential folders.
    #[schemars(extend("x-project" = "append"))]
    hide: Vec<PathBuf>,
    #[schemars(extend("x-project" = {"only": "off"}))]
    network: Network,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Network {
    On,
    Off,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::WorkspaceWrite,
            workspace_root: None,
            add_dirs: Vec::new(),
            allow_read: Vec::new(),
            hide: Vec::new(),
            network: Network::On,
        }
    }
}

impl Plugin for SandboxPlugin {
    const NAME: &str = "sandbox-policy";
    const NEEDS: &[&str] = &[need::<Launch>(), need::<dyn World>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let launch = ctx.service::<Launch>()?;
        let rules = Arc::new(Rules::new(&config, &launch, ctx.service()?)?);
        if let Some(inside) = rules
            .base
            .hidden
            .iter()
            .find(|path| path.starts_with(&launch.workspace) && !rules.private.contains(path))
        {
            let inside = inside.display();
            ctx.kernel().notice(&format!(
                "To hide {inside}, commands cannot add files to the folders above it."
            ));
        }
        if let Some(private) = rules.exposed_by(rules.root.as_ref().unwrap_or(&launch.workspace)) {
            ctx.kernel().notice(&rust_i18n::t!("guards.read_only", path = private.display()));
        }
        ctx.provide::<dyn Sandbox>(rules.clone())?;
        ctx.on::<dyn PreStep>(rules.clone());
        ctx.section(10, move |agent| describe(agent, &rules.policy(agent)));
        Ok(())
    }
}

struct Rules {
    world: Arc<dyn World>,
    root: Option<PathBuf>,
    /// Jackline's home, and the credentials in the user's.
    private: Vec<PathBuf>,
    /// Its workspace is a placeholder for each agent's own.
    base: Policy,
}

impl Rules {
    fn new(config: &Config, launch: &Launch, world: Arc<dyn World>) -> Result<Self> {
        let absolute = |path: &Path| match (path.strip_prefix("~"), &launch.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => launch.workspace.join(path),
        };
        let existing = |path: &PathBuf| {
            absolute(path).canonicalize().map_err(|error| {
                Fault::new("CONFIG", format!("cannot grant {}: {error}", path.display()))
                    .hint("Check the path, or create it first.")
            })
        };
        // One look is enough for the many that do not exist.
        let resolved = |path: PathBuf| {
            path.exists().then(|| path.canonicalize().ok()).flatten().unwrap_or(path)
        };
        let mut private = vec![launch.home.clone()];
        private.extend(
            launch.user_home.iter().flat_map(|home| credentials::under(home)).map(resolved),
        );
        // A project's own toolchain folder or kubeconfig is there for its commands.
        let moved = credentials::moved().filter_map(|path| path.canonicalize().ok());
        let moved = moved.filter(|path| !path.starts_with(&launch.workspace));
        let others = moved.chain(config.hide.iter().map(|path| resolved(absolute(path))));
        let mut hidden: Vec<_> = private.iter().cloned().chain(others).collect();
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let base = Policy {
            mode: config.mode,
            workspace: launch.workspace.clone(),
            writable: config.add_dirs.iter().map(existing).collect::<Result<_>>()?,
            hidden,
            readable: config.allow_read.iter().map(existing).collect::<Result<_>>()?,
            network: config.network == Network::On,
        };
        let root = config.workspace_root.as_ref().map(existing).transpose()?;
        Ok(Self { world, root, private, base })
    }

    /// A private folder that makes `workspace` too wide to grant: next to it lie shell profiles and
    /// other files that run unconfined. What the user hides inside a project does not count.
    fn exposed_by(&self, workspace: &Path) -> Option<&PathBuf> {
        let mut private = self.private.iter().filter(|_| self.base.mode == Mode::WorkspaceWrite);
        private.find(|path| path.starts_with(workspace))
    }
}

#[async_trait]
impl Sandbox for Rules {
    fn policy(&self, agent: &Agent) -> Policy {
        let root = self.root.as_deref().filter(|_| !services::is_in_worktree(agent));
        let workspace = root.unwrap_or(agent.cwd());
        let mode =
            if self.exposed_by(workspace).is_some() { Mode::ReadOnly } else { self.base.mode };
        let mut policy = Policy { mode, workspace: workspace.into(), ..self.base.clone() };
        Ceiling::over(agent).iter().for_each(|ceiling| ceiling.lower(&mut policy));
        policy
    }

    async fn policy_for(&self, cx: &ToolContext, request: &Escalation) -> Result<Policy> {
        let policy = self.policy(&cx.agent);
        match Ceiling::over(&cx.agent).pop() {
            Some(ceiling) if request.sandbox_permissions > Some(policy.mode) => {
                Err(ceiling.refusal)
            }
            Some(_) => Ok(policy),
            None => escalation::grant(cx, &*self.world, policy, request).await,
        }
    }

    fn denied(&self, cx: &ToolContext, path: &Path, access: Access) -> String {
        match Ceiling::over(&cx.agent).pop().filter(|_| access == Access::Write) {
            Some(ceiling) => ceiling.refusal.report(),
            None => escalation::note_denial(cx, &self.policy(&cx.agent), path, access),
        }
    }
}

#[async_trait]
impl PreStep for Rules {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        Ok(agent.keep_informed(SandboxPlugin::NAME, &describe(agent, &self.policy(agent))))
    }
}

fn describe(agent: &Agent, policy: &Policy) -> String {
    let mut limits = String::from(match policy.mode {
        Mode::ReadOnly => "you can change no files",
        Mode::WorkspaceWrite => "you can write only in the workspace and temporary folders",
        Mode::DangerFullAccess => "nothing confines your writes, so take care",
    });
    for extra in &policy.writable {
        limits += &format!("; {} is writable too", extra.display());
    }
    if !policy.network {
        limits += "; there is no network";
    }
    format!("Working directory: {}\nSandbox ({}): {limits}.", agent.cwd().display(), policy.mode)
}
