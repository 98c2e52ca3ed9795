//! `skill-scan`: pattern rules over a skill and the scripts beside it, at the moment it is loaded.
//! So a thousand skills that are never loaded cost nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::{Agent, Context, Fault, Result, async_trait};
use services::{Skill, SkillScreen};

use super::patterns::{self, Rule};
use super::{Scan, Scanner};
use crate::gate::Level;
use crate::phrase::phrase;

const MAX_FILES: usize = 40;
const MAX_FILE_BYTES: u64 = 256 << 10;

pub(super) struct SkillScan;

impl Scan for SkillScan {
    const NAME: &str = "skill-scan";

    fn listen(&self, ctx: &Context, scanner: Arc<Scanner>) {
        ctx.register::<dyn SkillScreen>(scanner);
    }
}

#[async_trait]
impl SkillScreen for Scanner {
    async fn admit(&self, agent: &Agent, skill: &Skill, body: &str) -> Result<()> {
        let own = [&skill.description, body].into_iter().find_map(patterns::in_instructions);
        let found = match own {
            Some(rule) => Some((skill.path.clone(), rule)),
            None => self.in_scripts(agent, skill).await,
        };
        let Some((file, rule)) = found else { return Ok(()) };
        if !self.flag(agent, skill, file.as_deref(), rule)? {
            return Ok(());
        }
        let message = format!("the skill {:?} is refused: it {}", skill.name, rule.describe());
        Err(Fault::new("SKILL_REFUSED", message)
            .hint("Go on without it. Only the user can clear it."))
    }

    /// Descriptions reach the model unasked, so they get the one rule that costs next to nothing.
    fn may_list(&self, agent: &Agent, skill: &Skill) -> bool {
        !patterns::has_hidden_text(&skill.description)
            || matches!(self.flag(agent, skill, skill.path.as_deref(), Rule::HiddenText), Ok(false))
    }
}

impl Scanner {
    /// Tells the person, and returns whether the skill is refused.
    fn flag(&self, agent: &Agent, skill: &Skill, file: Option<&Path>, rule: Rule) -> Result<bool> {
        let is_refused = self.gate.level == Level::Block;
        let key = if is_refused { "scans.skill_refused" } else { "scans.skill_flagged" };
        let file = file.map_or(skill.name.clone(), |file| format!("{:?}", file.display()));
        let message = phrase!(key, name = &skill.name, file = file, rule = rule.describe());
        self.gate.warn(agent, &message, is_refused)?;
        Ok(is_refused)
    }

    async fn in_scripts(&self, agent: &Agent, skill: &Skill) -> Option<(Option<PathBuf>, Rule)> {
        let folder = skill.path.as_ref().filter(|path| path.ends_with("SKILL.md"))?.parent()?;
        let (policy, mut files) = (self.sandbox.policy(agent), Vec::new());
        for folder in [folder.join("scripts"), folder.into()] {
            let mut names = self.world.list(&policy, &folder).await.unwrap_or_default();
            names.retain(|name| {
                syntax::is_source(name) || name.extension().is_none_or(|it| it == "ps1")
            });
            names.sort();
            files.extend(names.iter().map(|name| folder.join(name)));
        }
        for file in files.into_iter().take(MAX_FILES) {
            if let Some(text) = self.read(agent, &file, MAX_FILE_BYTES).await
                && let Some(rule) = patterns::in_instructions(&text)
            {
                return Some((Some(file), rule));
            }
        }
        None
    }
}
