//! `skill-trigger`: suggests a skill, once, when what its front matter declares comes to pass.

mod declared;

use std::sync::Arc;

use kernel::message::{UserMessage, text_of};
use kernel::points::{Decision, OnResult, PreExecute, PreStep, StepDecision};
use kernel::{
    Agent, Catalog, Context, Effect, Output, Plugin, Result, Terms, ToolContext, async_trait,
};
use parking_lot::Mutex;
use services::{ShellResult, Skill, Skills};

use self::declared::Triggers;
use crate::edits::{Advising, Edit, is_by_model, runs_tests};
use crate::gate::{Concern, Gate, Level};
use crate::phrase::{Phrase, phrase};

const CODE: &str = "SKILL_DUE";
const TOOL: &str = "skill";
/// At one time.
const MAX_SUGGESTED: usize = 3;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(SkillTrigger);
}

struct SkillTrigger;

impl Plugin for SkillTrigger {
    const NAME: &str = "skill-trigger";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if let Some(gate) = Gate::open(ctx, Self::NAME, config.level) {
            let prompter = Arc::new(Prompter { gate });
            ctx.on_terms::<dyn PreStep>(Terms::ADVISORY, prompter.clone());
            ctx.on::<dyn OnResult>(prompter.clone());
            if config.level == Level::Block {
                ctx.on::<dyn PreExecute>(prompter);
            }
        }
        Ok(())
    }
}

struct Prompter {
    gate: Gate,
}

/// The triggers that a list of skills declares, for as long as that list stands.
type Declared = Mutex<Option<(Arc<[Skill]>, Arc<[Triggers]>)>>;

/// None where the model has no tool to load a skill with.
async fn declared(agent: &Agent) -> Result<Arc<[Triggers]>> {
    let Ok(skills) = agent.kernel().service::<dyn Skills>() else { return Ok(Arc::default()) };
    if agent.is_hosted() {
        return Ok(Arc::default());
    }
    let (skills, kept) = (skills.list(agent).await?, agent.local::<Declared>());
    let mut kept = kept.lock();
    kept.take_if(|(listed, _)| !Arc::ptr_eq(listed, &skills));
    let read = || (skills.clone(), skills.iter().filter_map(Triggers::of).collect());
    Ok(kept.get_or_insert_with(read).1.clone())
}

#[async_trait]
impl PreStep for Prompter {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let said = incoming.iter().filter(|it| it.is_human()).map(|it| it.text().to_lowercase());
        let said = said.collect::<Vec<_>>().join("\n");
        if said.is_empty() {
            return Ok(StepDecision::Enter);
        }
        let triggers = declared(agent).await?;
        for invoked in triggers.iter().filter(|it| it.is_invoked_by(&said)) {
            self.note_loaded(agent, &invoked.skill)?;
        }
        let fitting = triggers.iter().filter(|it| it.has_keyword_in(&said));
        Ok(self
            .suggest(agent, fitting, "trigger.request")?
            .map_or(StepDecision::Enter, StepDecision::Add))
    }
}

#[async_trait]
impl OnResult for Prompter {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let agent = &cx.agent;
        if cx.call.name == TOOL {
            let name = cx.call.arguments["name"].as_str().unwrap_or_default();
            let triggers = declared(agent).await?;
            let loaded = triggers.iter().find(|it| it.skill == name.trim().trim_start_matches('/'));
            return loaded.map_or(Ok(()), |loaded| self.note_loaded(agent, &loaded.skill));
        }
        if !cx.call.effect.is_external() || output.was_denied {
            return Ok(());
        }
        let triggers = declared(agent).await?;
        if triggers.is_empty() || !is_by_model(cx) {
            return Ok(());
        }
        let mut suggestions = Vec::new();
        if let Some(edit) = Edit::of(cx)? {
            let fitting =
                triggers.iter().filter(|it| edit.changes().any(|change| it.covers(&change.path)));
            suggestions.extend(self.suggest(agent, fitting, "trigger.file")?);
        }
        let mut fitting = triggers.iter().filter(|it| it.on_test_failure).peekable();
        if fitting.peek().is_some() && is_failed_test(cx, output) {
            suggestions.extend(self.suggest(agent, fitting, "trigger.test")?);
        }
        suggestions.into_iter().try_for_each(|message| agent.inject(message).map(drop))
    }
}

/// At `block`, the first change after a suggestion waits for the skill. It is refused only once,
/// as the skill may turn out not to load.
#[async_trait]
impl PreExecute for Prompter {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let due = self.recall(&cx.agent, "due");
        if due.is_empty() || !cx.call.effect.is_external() || !is_by_model(cx) {
            return Ok(Decision::Allow);
        }
        cx.agent.remember(self.gate.name, "due", &[""; 0])?;
        let concern = Concern::new(CODE, phrase!("trigger.due", skills = names(&due)))
            .hint("Load it with the `skill` tool, then make this call again.");
        self.gate.before(&cx.agent, "", concern)
    }
}

impl Prompter {
    /// For those of `fitting` that were neither suggested nor loaded before.
    fn suggest<'a>(
        &self,
        agent: &Agent,
        fitting: impl Iterator<Item = &'a Triggers>,
        key: &'static str,
    ) -> Result<Option<UserMessage>> {
        let known = self.recall(agent, "known");
        let fresh = fitting.map(|it| it.skill.clone()).filter(|name| !known.contains(name));
        let fresh: Vec<_> = fresh.take(MAX_SUGGESTED).collect();
        if fresh.is_empty() {
            return Ok(None);
        }
        agent.remember(self.gate.name, "known", &[known, fresh.clone()].concat())?;
        let concern = Concern::new(CODE, phrase!(key, skills = names(&fresh)))
            .hint("Load it with the `skill` tool.");
        if self.gate.level == Level::Block {
            agent.remember(self.gate.name, "due", &[self.recall(agent, "due"), fresh].concat())?;
        }
        self.gate.advice(agent, &concern).map(Some)
    }

    fn note_loaded(&self, agent: &Agent, skill: &String) -> Result<()> {
        let (mut known, mut due) = (self.recall(agent, "known"), self.recall(agent, "due"));
        if !known.contains(skill) {
            known.push(skill.clone());
            agent.remember(self.gate.name, "known", &known)?;
        }
        if due.contains(skill) {
            due.retain(|name| name != skill);
            agent.remember(self.gate.name, "due", &due)?;
        }
        Ok(())
    }

    fn recall(&self, agent: &Agent, key: &str) -> Vec<String> {
        agent.recall(self.gate.name, key).unwrap_or_default()
    }
}

fn names(skills: &[String]) -> Phrase {
    Phrase::joined("list.and", skills.iter().map(|name| phrase!("trigger.skill", name = name)))
}

/// A pipe hides the exit code, but not the counts.
fn is_failed_test(cx: &ToolContext, output: &Output) -> bool {
    let has_failures = || {
        let report = reports::read(&text_of(&output.content), &[], cx.agent.cwd(), true);
        report.counts.is_some_and(|counts| counts.failed > 0)
    };
    let code = output.value::<ShellResult>().and_then(|shell| shell.exit_code);
    matches!(&cx.call.effect, Effect::Shell { command, .. } if runs_tests(command))
        && (code.is_some_and(|code| code != 0 && code != 127) || has_failures())
}
