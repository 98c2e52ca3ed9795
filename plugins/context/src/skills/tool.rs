//! Skills as the model meets them: a catalog, two tools, and `/name` in the user's words.

use std::collections::HashSet;
use std::sync::Arc;

use kernel::message::{Message, Part, Source, UserMessage};
use kernel::points::{PreStep, SessionStart, Start, StepDecision};
use kernel::{
    Agent, Context, Effect, Fault, Output, Plugin, Result, Terms, Tool, ToolContext, async_trait,
    closest, need,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Skill, SkillScreen, SkillSelector, Skills, Spill, Window};

use super::catalog;
use crate::clip;

const CATALOG: &str = "skill-catalog";
const INVOCATION: &str = "skill-invocation";

const MAX_INVOKED: usize = 8;
const MAX_INVOKED_BYTES: usize = 100_000;

pub(super) struct SkillTools;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// And at most a sixteenth of the model's window.
    max_catalog_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_catalog_bytes: 16_000 }
    }
}

impl Plugin for SkillTools {
    const NAME: &str = "tool-skill";
    const NEEDS: &[&str] = &[need::<dyn Skills>(), need::<dyn Spill>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let skills = ctx.service::<dyn Skills>()?;
        let herald = Arc::new(Herald { skills: skills.clone(), config });
        ctx.tool(CatalogTool(herald.clone()))?;
        ctx.on::<dyn SessionStart>(herald.clone());
        ctx.on_terms::<dyn PreStep>(Terms::ADVISORY, herald);
        ctx.on::<dyn PreStep>(Arc::new(Invoker { skills: skills.clone(), spill: ctx.service()? }));
        ctx.tool(SkillTool(skills))
    }
}

/// What one agent is offered.
#[derive(Default)]
struct Offer {
    has_skills: bool,
}

/// The list and the budget that a history's catalog is up to date with.
type Heralded = Mutex<Option<(Arc<[Skill]>, usize)>>;

struct Herald {
    skills: Arc<dyn Skills>,
    config: Config,
}

impl Herald {
    async fn list(&self, agent: &Agent) -> Result<(Arc<[Skill]>, bool)> {
        let skills = self.skills.list(agent).await?;
        let has_skills = skills.iter().any(|skill| skill.for_model);
        agent.local::<Mutex<Offer>>().lock().has_skills = has_skills;
        Ok((skills, has_skills))
    }

    fn budget(&self, agent: &Agent) -> usize {
        Window::bound(agent, self.config.max_catalog_bytes.saturating_mul(2)) / 2
    }
}

/// The skills that the model may be told of.
fn listable<'a>(agent: &Agent, skills: &'a [Skill]) -> Vec<&'a Skill> {
    let screens = agent.kernel().all::<dyn SkillScreen>();
    let passes = |skill: &Skill| screens.iter().all(|screen| screen.may_list(agent, skill));
    skills.iter().filter(|skill| skill.for_model && passes(skill)).collect()
}

fn catalogs_in(history: &[Arc<Message>]) -> Vec<String> {
    let source = Source::Plugin(CATALOG.into());
    let catalogs = history.iter().filter_map(|message| match &**message {
        Message::User(news) if news.source == source => Some(news.text()),
        _ => None,
    });
    catalogs.collect()
}

/// The tool list is frozen before the first step.
#[async_trait]
impl SessionStart for Herald {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        self.list(agent).await.map(drop)
    }
}

#[async_trait]
impl PreStep for Herald {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let (skills, has_skills) = self.list(agent).await?;
        if !has_skills {
            return Ok(match agent.state(|state| state.history.latest_news(CATALOG).is_some()) {
                true => agent.keep_informed(CATALOG, catalog::NONE_LEFT),
                false => StepDecision::Enter,
            });
        }
        let bytes = self.budget(agent);
        let heralded = agent.state(|state| state.history.transcript().memo::<Heralded>());
        if let Some((listed, budget)) = &*heralded.lock()
            && Arc::ptr_eq(listed, &skills)
            && *budget == bytes
            && !incoming.iter().any(UserMessage::is_human)
        {
            return Ok(StepDecision::Enter);
        }
        let all = listable(agent, &skills);
        let mut shown = all.clone();
        for selector in agent.kernel().all::<dyn SkillSelector>().iter() {
            if let Err(fault) = selector.select(agent, incoming, &mut shown).await {
                agent.kernel().notice(&format!("{} chose no skills: {fault}.", selector.owner));
            }
        }
        let said = agent.state(|state| catalogs_in(state.history.transcript()));
        let news = catalog::news(&said, &shown, &all, bytes);
        *heralded.lock() = Some((skills, bytes));
        Ok(news.map_or(StepDecision::Enter, |text| agent.keep_informed(CATALOG, &text)))
    }
}

async fn content(skills: &dyn Skills, agent: &Agent, skill: &Skill) -> Result<String> {
    let body = skills.body(agent, skill).await?;
    let folder = skill.path.as_ref().and_then(|path| path.parent());
    let folder =
        folder.map(|folder| format!("Its relative paths start at {}\n\n", folder.display()));
    let (name, folder) = (&skill.name, folder.unwrap_or_default());
    Ok(format!("<skill_content name={name:?}>\n{folder}{body}\n</skill_content>"))
}

struct Invoker {
    skills: Arc<dyn Skills>,
    spill: Arc<dyn Spill>,
}

#[async_trait]
impl PreStep for Invoker {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let said: Vec<_> = incoming.iter().filter(|it| it.is_human()).map(|it| it.text()).collect();
        let named = said.iter().flat_map(|text| text.split_whitespace()).filter_map(|word| {
            let name = word.strip_prefix('/')?;
            Some(name.trim_end_matches(['.', ',', ';', ':', '!', '?', '。', '，']))
        });
        let named: HashSet<_> = named.collect();
        if named.is_empty() {
            return Ok(StepDecision::Enter);
        }
        let skills = self.skills.list(agent).await?;
        let invoked = skills.iter().filter(|skill| skill.for_user && named.contains(&*skill.name));
        let mut parts = vec![Part::Text("The user's message calls for this. Follow it.".into())];
        for skill in invoked.take(MAX_INVOKED).collect::<Vec<_>>() {
            let bytes = Window::bound(agent, MAX_INVOKED_BYTES);
            parts.push(Part::Text(clip::spilled(
                &self.spill,
                &content(&*self.skills, agent, skill).await?,
                bytes,
            )));
        }
        Ok(match parts.len() {
            1 => StepDecision::Enter,
            _ => StepDecision::Add(UserMessage {
                source: Source::Plugin(INVOCATION.into()),
                content: parts,
            }),
        })
    }
}

struct SkillTool(Arc<dyn Skills>);

#[derive(Deserialize, JsonSchema)]
struct SkillArgs {
    name: String,
}

impl Tool for SkillTool {
    const NAME: &str = "skill";
    const DESCRIPTION: &str =
        "Load a skill's instructions by its name. Other words search for one.";
    type Args = SkillArgs;

    fn effect(&self, _: &SkillArgs) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        has_skills(agent)
    }

    async fn call(&self, cx: &ToolContext, args: SkillArgs) -> Result<Output> {
        let (skills, name) =
            (self.0.list(&cx.agent).await?, args.name.trim().trim_start_matches('/'));
        match skills.iter().find(|skill| skill.name == name) {
            Some(skill) if skill.for_model => {
                content(&*self.0, &cx.agent, skill).await.map(Output::text)
            }
            Some(_) => Err(Fault::new("SKILL", format!("only the user can call for {name:?}"))),
            None => Err(unknown(&listable(&cx.agent, &skills), name)),
        }
    }
}

struct CatalogTool(Arc<Herald>);

#[derive(Deserialize, JsonSchema)]
struct CatalogArgs {
    /// Only skills with some of these words, best first.
    query: Option<String>,
    /// How many to skip.
    offset: Option<usize>,
}

impl Tool for CatalogTool {
    const NAME: &str = "skill_catalog";
    const DESCRIPTION: &str = "List or search all skills, those not shown so far included.";
    type Args = CatalogArgs;

    fn effect(&self, _: &CatalogArgs) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        has_skills(agent)
    }

    async fn call(&self, cx: &ToolContext, args: CatalogArgs) -> Result<Output> {
        let Self(herald) = self;
        let skills = herald.skills.list(&cx.agent).await?;
        let mut listed = listable(&cx.agent, &skills);
        if let Some(query) = args.query.filter(|query| !query.trim().is_empty()) {
            listed = catalog::matching(&listed, &query);
        }
        let offset = args.offset.unwrap_or_default();
        Ok(Output::text(catalog::page(&listed, offset, herald.budget(&cx.agent))))
    }
}

fn has_skills(agent: &Agent) -> bool {
    agent.local::<Mutex<Offer>>().lock().has_skills
}

fn unknown(skills: &[&Skill], name: &str) -> Fault {
    let fault = Fault::new("UNKNOWN_SKILL", format!("no skill is called {name:?}"));
    let matches = catalog::search(skills, name);
    if !matches.is_empty() {
        return fault.hint(format!("These match:\n{}", matches.trim_end()));
    }
    match closest(name, skills.iter().map(|skill| skill.name.as_str())) {
        Some(meant) => fault.hint(format!("Did you mean `{meant}`?")),
        None => fault,
    }
}
