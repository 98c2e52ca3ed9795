//! `protected-files`: git's hooks, git config that runs programs, and the project's own config.
//!
//! They run later, outside the sandbox, which cannot make part of a writable folder read-only.
//! So a file tool is asked about before it writes one, and anything else is checked afterwards.

mod git_config;
mod ledger;
mod sentry;
mod survey;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::{Part, UserMessage};
use kernel::points::{
    AroundExecute, Decision, NextExecute, PreExecute, SessionEnd, SessionStart, Start,
    StopDecision, Stopping, TurnStopping,
};
use kernel::world::{Mode, Policy};
use kernel::{
    Agent, Context, Effect, Fault, NoConfig, Output, Plugin, Result, Terms, ToolContext, World,
    async_trait, need,
};
use services::{Launch, PROJECT_FILES, Sandbox, allow_flag};
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard};

use self::ledger::Ledger;
use self::sentry::{Change, Sentry};
use self::survey::{Role, is_sample, joined};

const CODE: &str = "PROTECTED_FILE";
const STAKES: &str = "can make programs run outside the sandbox";

pub(crate) struct ProtectedPlugin;

impl Plugin for ProtectedPlugin {
    const NAME: &str = "protected-files";
    const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>(), need::<Launch>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let (world, sandbox, launch) =
            (services::HostWorld::of(ctx.kernel())?, ctx.service()?, ctx.service()?);
        let protector = Arc::new(Protector { world, sandbox, launch });
        ctx.on_terms::<dyn SessionStart>(Terms::SAFETY, protector.clone());
        ctx.register::<dyn services::Protection>(protector.clone());
        ctx.on::<dyn PreExecute>(protector.clone());
        ctx.on::<dyn AroundExecute>(protector.clone());
        ctx.on::<dyn TurnStopping>(protector.clone());
        ctx.on_terms::<dyn SessionEnd>(Terms::SAFETY, protector);
        Ok(())
    }
}

struct Protector {
    world: Arc<dyn World>,
    sandbox: Arc<dyn Sandbox>,
    launch: Arc<Launch>,
}

/// By workspace. They are kept on the root agent, so that they outlast a reload of this row.
type Sentries = HashMap<PathBuf, Sentry>;

async fn sentries(agent: &Agent) -> OwnedMutexGuard<Sentries> {
    agent.root().local::<Mutex<Sentries>>().lock_owned().await
}

impl Protector {
    /// Even a read-only run has to put back what an approved call or a killed run changed.
    fn policy(&self, agent: &Agent) -> Policy {
        let policy = self.sandbox.policy(agent);
        Policy { mode: policy.mode.max(Mode::WorkspaceWrite), ..policy }
    }

    /// It is posted before the first call that could change anything.
    async fn sentry(&self, agent: &Agent) -> Result<OwnedMappedMutexGuard<Sentries, Sentry>> {
        let (mut sentries, policy) = (sentries(agent).await, self.policy(agent));
        let workspace = policy.workspace.clone();
        match sentries.entry(workspace.clone()) {
            Entry::Occupied(sentry) => {
                let sentry = sentry.into_mut();
                (sentry.world, sentry.policy) = (self.world.clone(), policy);
            }
            Entry::Vacant(place) => {
                place.insert(Sentry::post(self.world.clone(), policy, &self.launch).await?);
            }
        }
        OwnedMutexGuard::try_map(sentries, |sentries| sentries.get_mut(&workspace))
            .map_err(|_| Fault::new(CODE, "the workspace is not being watched"))
    }

    /// Whether the call is a file tool's, and names a protected file.
    async fn writes_protected(&self, cx: &ToolContext) -> Result<bool> {
        let Effect::Write { path } = &cx.call.effect else { return Ok(false) };
        let path = joined(cx.agent.cwd(), path.as_os_str().as_encoded_bytes());
        Ok(has_protected_name(&path) || self.sentry(&cx.agent).await?.guards(&path))
    }

    /// Returns what to tell the model, if the call's changes were put back.
    async fn after_call(&self, cx: &ToolContext, was_approved: bool) -> Result<Option<String>> {
        let mut sentry = self.sentry(&cx.agent).await?;
        let changes = sentry.changes().await?;
        if changes.is_empty() {
            return Ok(None);
        }
        let what = format!("changed {}, which {STAKES}", listed(&changes));
        let answer = if was_approved { Ok(()) } else { cx.ask(concern(cx, &what)).await };
        let Err(refusal) = answer else { return sentry.accept().await.map(|()| None) };
        let outcome = put_back(&cx.agent, &sentry, &changes).await?;
        let hint = refusal.hint.unwrap_or_default();
        let flag = allow_flag(&cx.subject());
        cx.agent.kernel().notice(&format!("A call {what}. {outcome} To permit it: {flag}"));
        Ok(Some(format!(
            "[protected: {} That change was put back, and the call's other effects stand. {hint}]",
            refusal.message
        )))
    }
}

/// Covers the repositories that no sentry knows of, too.
fn has_protected_name(path: &Path) -> bool {
    // On macOS, names are the same in any case.
    let path = PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let inside: Vec<_> = path.iter().skip_while(|name| *name != ".git").collect();
    let is_hook = inside.iter().any(|name| *name == "hooks") && !is_sample(&path);
    let names = [".git", "commondir", "config", "config.worktree"];
    is_hook
        || inside.last().is_some_and(|last| names.iter().any(|name| last == name))
        || PROJECT_FILES.iter().any(|name| path.ends_with(name))
}

fn concern(cx: &ToolContext, what: &str) -> Fault {
    Fault::new(CODE, format!("this call {what}")).hint(format!(
        "The user can permit it with `{}`. Go on without it, or say that you need it.",
        allow_flag(&cx.subject())
    ))
}

fn listed(changes: &[Change]) -> String {
    changes.iter().map(Change::to_string).collect::<Vec<_>>().join(", ")
}

/// Returns what to tell the person. If it fails, the run must not go on.
async fn put_back(agent: &Agent, sentry: &Sentry, changes: &[Change]) -> Result<String> {
    match sentry.put_back(changes).await {
        Ok(Some(kept)) => Ok(format!("It was put back; the change is kept in {}.", kept.display())),
        Ok(None) => Ok("It was put back.".into()),
        Err(fault) => {
            agent.root().stop(&fault.message);
            Err(fault)
        }
    }
}

/// Puts back what changed outside any call, where there is no call to ask about.
async fn sweep(agent: &Agent, sentry: &mut Sentry, when: &str) -> Result<Vec<Change>> {
    let changes = sentry.changes().await?;
    if !changes.is_empty() {
        let outcome = put_back(agent, sentry, &changes).await?;
        let news = format!("{} changed {when}, and {STAKES}.", listed(&changes));
        agent.kernel().notice(&format!("{news} {outcome}"));
        agent.inject(UserMessage::news(ProtectedPlugin::NAME, news + " It was put back."))?;
    }
    Ok(changes)
}

const IN_BACKGROUND: &str = "in the background";

#[async_trait]
impl SessionStart for Protector {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        let workspace = self.sandbox.policy(agent).workspace;
        if agent.parent().is_some() || !Ledger::is_open(&self.launch.home, &workspace) {
            return Ok(());
        }
        let when = "during or after a run that did not finish";
        let changes = sweep(agent, &mut *self.sentry(agent).await?, when).await?;
        if changes.iter().all(|change| change.role != Role::ProjectConfig) {
            return Ok(());
        }
        let message = "this run was set up from a project config that has now been put back";
        Err(Fault::new(CODE, message).hint("Run it again."))
    }
}

#[async_trait]
impl services::Protection for Protector {
    async fn places(&self, agent: &Agent) -> Vec<PathBuf> {
        survey::survey(&*self.world, &self.policy(agent), None).await.places.into_iter().collect()
    }
}

#[async_trait]
impl PreExecute for Protector {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        Ok(match &cx.call.effect {
            Effect::Write { path } if self.writes_protected(cx).await? => {
                Decision::Ask(concern(cx, &format!("changes {}, which {STAKES}", path.display())))
            }
            _ => Decision::Allow,
        })
    }
}

#[async_trait]
impl AroundExecute for Protector {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        if !cx.call.effect.is_external() {
            return next.run(cx).await;
        }
        let was_approved = self.writes_protected(cx).await?;
        // This call must neither run what a job has planted, nor get it approved.
        sweep(&cx.agent, &mut *self.sentry(&cx.agent).await?, IN_BACKGROUND).await?;
        let outcome = next.run(cx).await;
        let Some(note) = self.after_call(cx, was_approved).await? else { return outcome };
        let mut output = outcome.unwrap_or_else(Output::from);
        match output.content.last_mut() {
            Some(Part::Text(text)) => *text = format!("{}\n{note}", text.trim_end()),
            _ => output.content.push(Part::Text(note)),
        }
        Ok(output)
    }
}

#[async_trait]
impl TurnStopping for Protector {
    async fn decide(&self, agent: &Agent, _: &Stopping) -> Result<StopDecision> {
        for sentry in sentries(agent).await.values_mut() {
            sweep(agent, sentry, IN_BACKGROUND).await?;
        }
        Ok(StopDecision::Allow)
    }
}

#[async_trait]
impl SessionEnd for Protector {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        if let Some(parent) = agent.parent() {
            // A worktree may be about to go, and nothing must be put back into it then.
            let mut sentries = sentries(agent).await;
            let own = (parent.cwd() != agent.cwd()).then(|| sentries.remove(agent.cwd()));
            let Some(mut sentry) = own.flatten() else { return Ok(()) };
            sweep(agent, &mut sentry, IN_BACKGROUND).await?;
            return sentry.leave().map(|()| Ledger::tidy(&self.launch.home, agent.cwd()));
        }
        let sentries = std::mem::take(&mut *sentries(agent).await);
        // A detached process would have the last word otherwise.
        if !sentries.is_empty() && agent.kernel().agents().is_empty() {
            self.world.end_processes().await;
        }
        for mut sentry in sentries.into_values() {
            sweep(agent, &mut sentry, IN_BACKGROUND).await?;
            sentry.leave()?;
        }
        if services::is_in_worktree(agent) {
            Ledger::tidy(&self.launch.home, agent.cwd());
        }
        Ok(())
    }
}
