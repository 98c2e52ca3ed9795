//! Skills as the model meets them: a catalog, the `skill` tool, and `/name` in the user's words.

use std::collections::HashSet;
use std::sync::Arc;

use kernel::message::{Part, Source, UserMessage};
use kernel::points::{PreStep, SessionStart, Start, StepDecision};
use kernel::{
    Agent, Context, Effect, Fault, Output, Plugin, Result, Terms, Tool, ToolContext, async_trait,
    closest, need,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Skill, SkillSelector, Skills, Spill, Window};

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
    /// With the list and the budget that it was made for.
    catalog: Option<(Arc<[Skill]>, usize, Arc<str>)>,
}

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
                true => agent.keep_informed(CATALOG, "There are no skills any more."),
                false => StepDecision::Enter,
            });
        }
        let bytes = Window::bound(agent, self.config.max_catalog_bytes.saturating_mul(2)) / 2;
        let offer = agent.local::<Mutex<Offer>>();
        if let Some((listed, budget, text)) = offer.lock().catalog.clone()
            && Arc::ptr_eq(&listed, &skills)
            && budget == bytes
            && !incoming.iter().any(UserMessage::is_human)
        {
            return Ok(agent.keep_informed(CATALOG, &text));
        }
        let mut shown: Vec<_> = skills.iter().filter(|skill| skill.for_model).collect();
        let total = shown.len();
        for selector in agent.kernel().all::<dyn SkillSelector>().iter() {
            if let Err(fault) = selector.select(agent, incoming, &mut shown).await {
                agent.kernel().notice(&format!("{} chose no skills: {fault}.", selector.owner));
            }
        }
        let text = catalog::render(&shown, total, bytes);
        // Masked once here, or else at every step.
        let text = Arc::from(agent.kernel().redact(&text).unwrap_or(text));
        let decision = agent.keep_informed(CATALOG, &text);
        offer.lock().catalog = Some((skills, bytes, text));
        Ok(decision)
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
        agent.local::<Mutex<Offer>>().lock().has_skills
    }

    async fn call(&self, cx: &ToolContext, args: SkillArgs) -> Result<Output> {
        let (skills, name) =
            (self.0.list(&cx.agent).await?, args.name.trim().trim_start_matches('/'));
        match skills.iter().find(|skill| skill.name == name) {
            Some(skill) if skill.for_model => {
                content(&*self.0, &cx.agent, skill).await.map(Output::text)
            }
            Some(_) => Err(Fault::new("SKILL", format!("only the user can call for {name:?}"))),
            None => Err(unknown(&skills, name)),
        }
    }
}

fn unknown(skills: &[Skill], name: &str) -> Fault {
    let open = || skills.iter().filter(|skill| skill.for_model);
    let fault = Fault::new("UNKNOWN_SKILL", format!("no skill is called {name:?}"));
    let matches = catalog::search(open(), name);
    if !matches.is_empty() {
        return fault.hint(format!("These match:\n{}", matches.trim_end()));
    }
    match closest(name, open().map(|skill| skill.name.as_str())) {
        Some(meant) => fault.hint(format!("Did you mean `{meant}`?")),
        None => fault,
    }
}
