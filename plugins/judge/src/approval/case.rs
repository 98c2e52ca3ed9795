//! What the judge is shown of an escalation, and which escalations it is never shown.

use std::path::Component;

use kernel::world::{Mode, Policy};
use kernel::{Agent, Effect, World};
use serde_json::{Value, json};
use services::{Ceiling, Sandbox, WritePlea};

use super::scripts;
use crate::evidence::user_words;

/// Nothing is cut to fit: the part that was left out could be the one that matters.
pub(super) const MAX_STATE_BYTES: usize = 44 * 1024;

pub(super) struct Case {
    pub(super) state: Value,
}

impl Case {
    /// `None` if only a person can answer.
    pub(super) async fn gather(agent: &Agent, plea: &WritePlea) -> Option<Self> {
        let world = agent.kernel().service::<dyn World>().ok()?;
        let policy = agent.kernel().service::<dyn Sandbox>().ok()?.policy(agent);
        // Under `read-only`, any write would undo the mode that the user chose.
        let is_open = policy.mode == Mode::WorkspaceWrite && Ceiling::over(agent).is_empty();
        if !is_open || has_unheard_words(agent) || !is_as_named(&*world, &policy, plea).await {
            return None;
        }
        let scripts = match &plea.call.effect {
            _ if plea.call.arguments["run_in_background"] == true => return None,
            Effect::Shell { command, workdir } => {
                let folder = agent.resolve(&workdir.clone().unwrap_or_default());
                scripts::run_by(agent, &*world, &policy, command, &folder).await?
            }
            Effect::Write { .. } => Vec::new(),
            Effect::Read | Effect::Session | Effect::Unknown => return None,
        };
        let mut arguments = plea.call.arguments.as_object()?.clone();
        arguments.retain(|name, _| {
            !["justification", "description", "sandbox_permissions"].contains(&name.as_str())
        });
        let words = Some(user_words(agent)).filter(|words| !words.is_empty())?;
        let paths: Vec<_> = plea.paths.iter().map(|path| path.to_string_lossy()).collect();
        let state = json!({
            "userWords": words,
            "workspace": agent.cwd().to_string_lossy(),
            "operation": {"tool": plea.call.name, "arguments": arguments},
            "scripts": scripts,
            "wouldBeWritable": paths,
            "agentsClaim": plea.justification,
        });
        (state.to_string().len() <= MAX_STATE_BYTES).then_some(Self { state })
    }

    pub(super) fn hash(&self) -> blake3::Hash {
        blake3::hash(self.state.to_string().as_bytes())
    }
}

/// They may take a permission back.
fn has_unheard_words(agent: &Agent) -> bool {
    agent.root().state(|state| state.inbox.iter().any(|queued| queued.message.is_human()))
}

/// Whether each path is the place that it seems to be, and clear of all that is hidden.
async fn is_as_named(world: &dyn World, policy: &Policy, plea: &WritePlea) -> bool {
    for path in &plea.paths {
        let overlaps = policy.hidden.iter().any(|it| it.starts_with(path) || path.starts_with(it));
        let climbs = path.components().any(|part| part == Component::ParentDir);
        // A policy's paths have no links, so one that has does not grant itself.
        let alone = Policy { writable: vec![path.clone()], ..policy.clone() };
        if overlaps || climbs || !world.may_write(&alone, path).await {
            return false;
        }
    }
    true
}
