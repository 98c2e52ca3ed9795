//! `skill-selection`: of a large catalog, the model is shown the skills that fit the request.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::{Agent, Context, Fault, Plugin, Result, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Keywords, Skill, SkillSelector};

use super::{Focus, completed, weighed};
use crate::evidence::{excerpt, requests};
use crate::switch;

const MAX_SUMMARY_BYTES: usize = 600;

pub(super) struct SkillSelection;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// A catalog whose names and descriptions take no more than this is shown whole.
    whole_bytes: usize,
    /// How many skills one request may bring up.
    max_shown: usize,
    /// Whether a judge, if there is one, chooses in place of the rule.
    judged: bool,
    /// How many skills it is asked about, the best by rule first.
    max_judged: usize,
    /// The least probability at which its choice is shown.
    min_probability: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            whole_bytes: 8000,
            max_shown: 12,
            judged: true,
            max_judged: 1000,
            min_probability: 0.5,
        }
    }
}

impl Plugin for SkillSelection {
    const NAME: &str = "skill-selection";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if !(0.0..=1.0).contains(&config.min_probability) {
            return Err(Fault::new("CONFIG", "`minProbability` must be from 0 to 1"));
        }
        ctx.register::<dyn SkillSelector>(Arc::new(config));
        Ok(())
    }
}

#[async_trait]
impl SkillSelector for Config {
    async fn select(
        &self,
        agent: &Agent,
        incoming: &[UserMessage],
        shown: &mut Vec<&Skill>,
    ) -> Result<()> {
        let sizes = shown.iter().map(|skill| skill.name.len() + skill.description.len());
        if sizes.sum::<usize>() <= self.whole_bytes {
            return Ok(());
        }
        // Earlier requests have had their skills, and would crowd out those of a new one.
        let said: Vec<_> = incoming.iter().filter(|it| it.is_human()).map(|it| it.text()).collect();
        let focus = Focus::new(agent, &if said.is_empty() { requests(agent) } else { said });
        let summaries = shown.iter().map(|skill| skill.summary());
        let mut chosen = Keywords::of(&focus.request.join("\n")).matches(summaries);

        if let Some(judge) = switch::judge(agent, self.judged && self.max_judged > 0) {
            let mut best = completed(chosen.clone(), shown.len());
            best.truncate(self.max_judged);
            let question = |at: usize| {
                let summary = excerpt(agent, &shown[at].summary(), MAX_SUMMARY_BYTES);
                format!("Would this skill help an agent with `request`?\n{summary}")
            };
            let (feature, state) = (SkillSelection::NAME, focus.into_state());
            if let Some(judged) = weighed(&*judge, agent, feature, state, &best, question).await {
                let likely = judged.into_iter().filter(|(_, yes)| *yes >= self.min_probability);
                chosen = likely.map(|(at, _)| at).collect();
            }
        }
        *shown = chosen.into_iter().take(self.max_shown).map(|at| shown[at]).collect();
        Ok(())
    }
}
