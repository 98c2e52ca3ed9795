//! Skills: instructions that the model loads when a task calls for them.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::{Agent, Result, Service, async_trait};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    /// What it does and when to use it, on one line.
    pub description: String,
    /// Its own file, if it has one. Its resources lie beside that.
    pub path: Option<PathBuf>,
    /// Whether the model is told of it and may load it.
    pub for_model: bool,
    /// Whether `/name` in the user's words loads it.
    pub for_user: bool,
    /// When it asks to be suggested, as its front matter says. Usually null.
    pub triggers: serde_json::Value,
}

impl Skill {
    /// All that is searched or judged of it.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.name, self.description)
    }
}

#[async_trait]
pub trait Skills: Send + Sync {
    /// Every skill, as of the start of this turn. Of two with one name, the earlier row's wins.
    async fn list(&self, agent: &Agent) -> Result<Arc<[Skill]>>;

    /// The instructions of a skill on the list.
    async fn body(&self, agent: &Agent, skill: &Skill) -> Result<String>;
}

impl Service for dyn Skills {
    const NAME: &str = "skills";
}

/// Contributes skills. Register one with `ctx.register::<dyn SkillSource>(…)`.
#[async_trait]
pub trait SkillSource: Send + Sync {
    async fn skills(&self, agent: &Agent) -> Result<Vec<Skill>>;

    async fn body(&self, agent: &Agent, skill: &Skill) -> Result<String>;
}

/// Sees a skill's instructions before the model does. A fault refuses the skill.
#[async_trait]
pub trait SkillScreen: Send + Sync {
    async fn admit(&self, agent: &Agent, skill: &Skill, body: &str) -> Result<()>;

    /// Whether its name and description may be shown, in the catalog or by a search.
    fn may_list(&self, _agent: &Agent, _skill: &Skill) -> bool {
        true
    }
}

/// Orders or narrows the catalog that the model is shown. What it leaves out can still be loaded.
#[async_trait]
pub trait SkillSelector: Send + Sync {
    async fn select(
        &self,
        agent: &Agent,
        incoming: &[UserMessage],
        shown: &mut Vec<&Skill>,
    ) -> Result<()>;
}
