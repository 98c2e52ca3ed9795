//! Whose code a plugin is, and so what it may reach.

use kernel::tool::DynTool;
use kernel::{Agent, Effect, Fault, Kernel, Result, Store, ToolContext};
use services::Agents;

use super::CODE;

/// Starts the scope id of each of the model's plugins.
pub(super) const MODEL_SCOPE: &str = "cordis:";

const SERVICES: [&str; 8] =
    ["tools", "systemPrompt", "agents", "logger", "timer", "commands", "jobs", "storage"];
const MODEL_SERVICES: usize = 5;

pub(super) enum Author {
    User,
    /// The model, as this agent. Its plugin meets no other, so it cannot sway a reviewer.
    Model(Agent),
}

impl Author {
    pub(super) fn is_model(&self) -> bool {
        matches!(self, Self::Model(_))
    }

    pub(super) fn reaches(&self, agent: &Agent) -> bool {
        match self {
            Self::User => true,
            Self::Model(owner) => owner.id() == agent.id(),
        }
    }

    /// The model's plugin has no say in the harness's own calls, such as checks, whose tools are
    /// not registered. Nor can it keep itself from being stopped.
    pub(super) fn hears(&self, cx: &ToolContext) -> bool {
        let name = cx.call.name.as_str();
        let is_models_own = || {
            let tools = cx.agent.kernel().all::<dyn DynTool>();
            cx.call.effect == Effect::Session
                || tools
                    .iter()
                    .any(|tool| tool.name() == name && !tool.owner.starts_with(MODEL_SCOPE))
        };
        let is_way_out = name == "more_tools" || name.starts_with("cordis_");
        !self.is_model() || (self.reaches(&cx.agent) && !is_way_out && is_models_own())
    }

    pub(super) fn services(&self) -> &'static [&'static str] {
        if self.is_model() { &SERVICES[..MODEL_SERVICES] } else { &SERVICES }
    }

    pub(super) fn inject(&self, kernel: &Kernel, service: &str) -> Result<()> {
        match service {
            _ if !self.services().contains(&service) => Err(Fault::new(
                "NO_SERVICE",
                format!("there is no service `{service}` for this plugin"),
            )
            .hint(format!("It can inject: {}.", self.services().join(", ")))),
            "agents" => kernel.service::<dyn Agents>().map(drop),
            "storage" => kernel.service::<dyn Store>().map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn must_be_user(&self, to: &str) -> Result<()> {
        if self.is_model() {
            return Err(Fault::new(CODE, format!("a plugin that the model defined cannot {to}"))
                .hint("See what it can do with cordis_inspect_query."));
        }
        Ok(())
    }
}
