//! Skills, and the service that gathers them from every source.

mod catalog;
mod filesystem;
mod front_matter;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;

use kernel::points::{Observer, OnResult};
use kernel::{
    Agent, Catalog, Context, Effect, Entry, Event, Fault, NoConfig, Output, Plugin, Record, Result,
    ToolContext, async_trait,
};
use parking_lot::Mutex;
use services::{Skill, SkillScreen, SkillSource, Skills};

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(Registry).add(filesystem::SkillFilesystem).add(tool::SkillTools);
}

struct Registry;

impl Plugin for Registry {
    const NAME: &str = "skill";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.on::<dyn Observer>(Arc::new(Self));
        ctx.on::<dyn OnResult>(Arc::new(Self));
        ctx.provide::<dyn Skills>(Arc::new(Self))
    }
}

#[derive(Clone)]
struct Gathered {
    skills: Arc<[Skill]>,
    /// By the skill's name.
    sources: Arc<HashMap<String, Arc<Entry<dyn SkillSource>>>>,
}

/// An agent's skills, until the turn ends or it writes one.
type Kept = Mutex<Option<Gathered>>;

fn forget(agent: &Agent) {
    *agent.local::<Kept>().lock() = None;
}

async fn gather(agent: &Agent) -> Gathered {
    let kept = agent.local::<Kept>();
    if let Some(gathered) = kept.lock().clone() {
        return gathered;
    }
    let (mut skills, mut sources) = (Vec::new(), HashMap::new());
    for source in agent.kernel().all::<dyn SkillSource>().iter() {
        let found = source.skills(agent).await.unwrap_or_else(|fault| {
            agent.kernel().notice(&format!("{} gave no skills: {fault}.", source.owner));
            Vec::new()
        });
        for skill in found {
            if !sources.contains_key(&skill.name) {
                sources.insert(skill.name.clone(), source.clone());
                skills.push(skill);
            }
        }
    }
    kept.lock().insert(Gathered { skills: skills.into(), sources: sources.into() }).clone()
}

#[async_trait]
impl Skills for Registry {
    async fn list(&self, agent: &Agent) -> Result<Arc<[Skill]>> {
        Ok(gather(agent).await.skills)
    }

    async fn body(&self, agent: &Agent, skill: &Skill) -> Result<String> {
        let gone = || Fault::new("UNKNOWN_SKILL", format!("the skill {:?} is gone", skill.name));
        let sources = gather(agent).await.sources;
        let body = sources.get(&skill.name).ok_or_else(gone)?.body(agent, skill).await?;
        for screen in agent.kernel().all::<dyn SkillScreen>().iter() {
            screen.admit(agent, skill, &body).await?;
        }
        Ok(body)
    }
}

impl Observer for Registry {
    fn event(&self, agent: &Agent, record: &Record) {
        if let Event::TurnEnd(_) = record.event {
            forget(agent);
        }
    }
}

#[async_trait]
impl OnResult for Registry {
    async fn observe(&self, cx: &ToolContext, _: &Output) -> Result<()> {
        if let Effect::Write { path } = &cx.call.effect
            && (path.ends_with("SKILL.md")
                || path.parent().is_some_and(|it| it.ends_with("skills")))
        {
            forget(&cx.agent);
        }
        Ok(())
    }
}
