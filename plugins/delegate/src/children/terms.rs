//! The terms that a child works on. They are in its session, so they hold after a resume too.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::model::Route;
use kernel::points::{Assemble, Guard, Routing};
use kernel::world::Mode;
use kernel::{Agent, Context, Effect, Fault, Plugin, Prompt, Result, ToolContext, async_trait};
use serde::{Deserialize, Serialize};
use services::{Brief, Ceiling, Confinement, Recap};

use super::Subagents;

const KEY: &str = "terms";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) brief: Brief,
    /// The provider and model, if they are not the parent's.
    pub(super) route: Option<(String, String)>,
    pub(super) worktree: Option<PathBuf>,
}

impl Terms {
    pub(super) fn of(agent: &Agent) -> Option<Self> {
        agent.recall(Subagents::NAME, KEY)
    }

    pub(super) fn save(&self, agent: &Agent) -> Result<()> {
        agent.remember(Subagents::NAME, KEY, self)
    }

    /// One field, without a copy of the prompt. This is asked at every step.
    pub(super) fn field<T: serde::de::DeserializeOwned>(agent: &Agent, pointer: &str) -> Option<T> {
        agent.state(|state| {
            T::deserialize(state.values.get(Subagents::NAME)?.get(KEY)?.pointer(pointer)?).ok()
        })
    }
}

pub(crate) fn label_of(child: &Agent) -> String {
    Terms::field(child, "/brief/label").unwrap_or_default()
}

pub(super) fn choose_route(parent: &Agent, brief: &Brief) -> Result<Option<(String, String)>> {
    let named = |name: &Option<String>| name.clone().filter(|name| !name.trim().is_empty());
    let own = parent.route()?;
    let to = |provider: &str, model: &str| Route {
        provider: provider.into(),
        model: model.into(),
        ..Route::default()
    };
    let route = match (named(&brief.provider), named(&brief.model)) {
        (None, None) => return Ok(None),
        (Some(provider), None) if provider == own.provider => return Ok(None),
        (Some(provider), None) => {
            return Err(kernel::tool::invalid_arguments(format!(
                "name a model of `{provider}` too"
            )));
        }
        (Some(provider), Some(model)) => to(&provider, &model),
        // Some ids have a slash of their own.
        (None, Some(model)) => (model.split_once('/').map(|(provider, id)| to(provider, id)))
            .filter(|route| parent.model(route).is_ok())
            .unwrap_or_else(|| to(&own.provider, &model)),
    };
    let is_local = |route| Ok::<_, Fault>(parent.model(route)?.connection()?.is_local);
    if !is_local(&route)? && is_local(&own)? {
        let message =
            format!("this run's model is on this machine, and `{}` is not", route.provider);
        return Err(Fault::new("MODEL_NOT_ALLOWED", message)
            .hint("A subagent cannot take the work off the machine. Leave the model out."));
    }
    Ok(Some((route.provider, route.model)))
}

pub(super) fn enforce(ctx: &Context) {
    let keeper = Arc::new(Keeper);
    ctx.on::<dyn Routing>(keeper.clone());
    ctx.on::<dyn Assemble>(keeper.clone());
    ctx.on::<dyn Guard>(keeper.clone());
    ctx.register::<dyn Confinement>(keeper.clone());
    ctx.register::<dyn Recap>(keeper);
}

struct Keeper;

fn lineage(agent: &Agent) -> impl Iterator<Item = &Agent> {
    std::iter::once(agent).chain(agent.ancestors())
}

fn is_read_only(agent: &Agent) -> bool {
    lineage(agent).any(|agent| Terms::field(agent, "/brief/isReadOnly") == Some(true))
}

fn refusal() -> Fault {
    Fault::new("READ_ONLY", "this subagent can change nothing").hint("Say what should be changed.")
}

impl Routing for Keeper {
    fn route(&self, agent: &Agent, route: &mut Route) -> Result<()> {
        if let Some((provider, model)) = lineage(agent).find_map(|it| Terms::field(it, "/route")) {
            // Effort and output limit were set for another model.
            *route = Route { provider, model, ..Route::default() };
        }
        Ok(())
    }
}

/// A fork's first request extends its parent's, so the provider has it cached.
#[async_trait]
impl Assemble for Keeper {
    async fn assemble(&self, agent: &Agent, prompt: &mut Prompt) -> Result<()> {
        let is_plain_fork = |Terms { brief, .. }| brief.is_fork && brief.schema.is_none();
        if let Some(parent) = agent.parent().filter(|_| Terms::of(agent).is_some_and(is_plain_fork))
        {
            *prompt = Prompt::clone(&*parent.prompt().await?);
        }
        Ok(())
    }
}

impl Confinement for Keeper {
    fn ceiling(&self, agent: &Agent) -> Option<Ceiling> {
        is_read_only(agent).then(|| Ceiling {
            mode: Mode::ReadOnly,
            network: true,
            refusal: refusal(),
        })
    }
}

/// The sandbox holds commands to the ceiling, but not a tool that acts elsewhere.
impl Guard for Keeper {
    fn check(&self, cx: &ToolContext) -> Result<()> {
        let acts = matches!(cx.call.effect, Effect::Write { .. } | Effect::Unknown);
        if acts && is_read_only(&cx.agent) { Err(refusal()) } else { Ok(()) }
    }
}

/// Compaction keeps only the user's words whole, and a child has none.
impl Recap for Keeper {
    fn recap(&self, agent: &Agent) -> Option<String> {
        let prompt: String = Terms::field(agent, "/brief/prompt")?;
        let kept = prompt.floor_char_boundary(services::Window::bound(agent, 16 * 1024));
        Some(format!("Your assignment:\n{}", &prompt[..kept]))
    }
}
