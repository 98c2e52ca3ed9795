//! Skills in folders: `NAME/SKILL.md` or `NAME.md` under each root.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Policy, WorldError};
use kernel::{Agent, Context, Fault, OrFault, Plugin, Result, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Skill, SkillSource, project_root};

use super::front_matter;
use crate::clip::one_line;
use crate::documents::{self, Documents};

const MAX_ENTRIES_IN_A_ROOT: usize = 2000;
const MAX_FRONT_MATTER_BYTES: u64 = 16 << 10;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

pub(super) struct SkillFilesystem;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// More roots, after the project's and before the user's.
    custom_skill_dirs: Vec<PathBuf>,
}

impl Plugin for SkillFilesystem {
    const NAME: &str = "skill-filesystem";
    const NEEDS: &[&str] = documents::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.register::<dyn SkillSource>(Arc::new(Roots {
            documents: Documents::new(ctx)?,
            config,
        }));
        Ok(())
    }
}

struct Roots {
    documents: Documents,
    config: Config,
}

#[async_trait]
impl SkillSource for Roots {
    async fn skills(&self, agent: &Agent) -> Result<Vec<Skill>> {
        let mut skills = Vec::new();
        for (root, is_named) in self.roots(agent) {
            if self.documents.world.stat(std::slice::from_ref(&root)).await != [None] {
                self.scan(agent, &root, &mut skills).await;
            } else if is_named {
                self.documents.complain(
                    agent,
                    format!("There is no folder of skills at {}.", root.display()),
                );
            }
        }
        Ok(skills)
    }

    async fn body(&self, agent: &Agent, skill: &Skill) -> Result<String> {
        let path = skill.path.clone().unwrap_or_default();
        let attempt = || format!("cannot load {}", path.display());
        let file = self.documents.read(&self.documents.policy(agent), &path, MAX_FILE_BYTES).await;
        let file = file.or_fault("SKILL", attempt)?;
        if !file.is_whole {
            return Err(Fault::new(
                "SKILL",
                format!("{}: it is over the limit of 1 MiB", attempt()),
            ));
        }
        Ok(front_matter::split(&file.text).map_or(&*file.text, |(_, body)| body).into())
    }
}

impl Roots {
    /// By priority, each with whether the config names it.
    fn roots(&self, agent: &Agent) -> Vec<(PathBuf, bool)> {
        let (project, launch) = (project_root(agent.cwd()), &self.documents.launch);
        let absolute = |path: &Path| match (path.strip_prefix("~"), &launch.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => launch.workspace.join(path),
        };
        let of_user = |(variable, usual): (&str, &str)| {
            let set = std::env::var_os(variable).filter(|value| !value.is_empty());
            let home = set.map(|path| absolute(path.as_ref()));
            Some((
                home.or_else(|| Some(launch.user_home.as_ref()?.join(usual)))?.join("skills"),
                false,
            ))
        };
        let of_project = [".dsh/skills", ".agents/skills"].map(|root| (project.join(root), false));
        let custom = self.config.custom_skill_dirs.iter().map(|root| (absolute(root), true));
        let of_user = [("DSH_HOME", ".dsh"), ("DSH_AGENTS_HOME", ".agents")].map(of_user);
        of_project.into_iter().chain(custom).chain(of_user.into_iter().flatten()).collect()
    }

    async fn scan(&self, agent: &Agent, root: &Path, skills: &mut Vec<Skill>) {
        let skip = |what: &Path, why: &dyn std::fmt::Display| {
            self.documents.complain(agent, format!("Skipped {}: {why}.", what.display()));
        };
        let policy = self.documents.policy(agent);
        let mut names = match self.documents.world.list(&policy, root).await {
            Ok(names) => names,
            Err(error) => return skip(root, &error),
        };
        names.retain(|name| !name.to_string_lossy().starts_with('.') && name != "README.md");
        names.sort_unstable();
        if names.len() > MAX_ENTRIES_IN_A_ROOT {
            let limit = format!("only {MAX_ENTRIES_IN_A_ROOT} skills are read from one folder");
            skip(&root.join(&names[MAX_ENTRIES_IN_A_ROOT]), &limit);
            names.truncate(MAX_ENTRIES_IN_A_ROOT);
        }
        for name in names {
            let (path, name) = (root.join(&name), name.to_string_lossy());
            let (path, name) = match name.strip_suffix(".md") {
                Some(stem) => (path, stem),
                None => (path.join("SKILL.md"), &*name),
            };
            match self.read(&policy, &path, name).await {
                Ok(skill) => skills.extend(skill),
                Err(problem) => skip(&path, &problem),
            }
        }
    }

    /// `None` if there is no such file. A skill that gives no name takes its folder's.
    async fn read(
        &self,
        policy: &Policy,
        path: &Path,
        folder_name: &str,
    ) -> Result<Option<Skill>, String> {
        let start = match self.documents.read(policy, path, MAX_FRONT_MATTER_BYTES).await {
            Err(WorldError::NotFound) => return Ok(None),
            start => start.map_err(|error| error.to_string())?,
        };
        let (yaml, _) = front_matter::split(&start.text)
            .ok_or("it must open with front matter between two `---` lines, of 16 KiB at most")?;
        let front = front_matter::parse(yaml)?;
        let name = front.name.as_deref().unwrap_or(folder_name).trim();
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || !name.chars().all(is_plain) {
            return Err(format!(
                "its `name` must be up to {MAX_NAME_CHARS} letters, digits, `-` and `_`"
            ));
        }
        let summary = front.description.filter(|text| !text.trim().is_empty());
        let summary = summary.ok_or("it has no `description`")?;
        let description = one_line(&format!("{summary} {}", front.when_to_use.unwrap_or_default()));
        Ok(Some(Skill {
            name: name.into(),
            description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
            path: Some(start.path),
            for_model: front.disable_model_invocation != Some(true),
            for_user: front.user_invocable != Some(false),
            triggers: front.triggers,
        }))
    }
}
