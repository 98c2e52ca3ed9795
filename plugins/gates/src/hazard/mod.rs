//! Holds back commands that would destroy work or data for good, until a person agrees.
//!
//! It guards against mistakes. Against a model that hides what it does there is the sandbox.

mod copies;
mod explain;
mod files;
mod git;
mod judge;
mod names;
mod own;
mod pattern;
mod places;
mod rules;
mod stores;
mod survey;
mod wording;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::points::{Decision, PreExecute};
use kernel::{Agent, Context, Effect, Fault, OrFault, Plugin, Result, ToolContext, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Launch, Sandbox, project_root};
use syntax::shell::{self, Analysis, Start};

pub use self::explain::{Explanation, explain};
use self::judge::Suspect;
use self::places::Places;
use self::rules::Rule;
use self::survey::{Loss, Survey};
use crate::gate::{Concern, Gate, Level};
use crate::phrase::{Phrase, phrase};

/// How many hazards, or files of one hazard, a message names.
const MAX_NAMED: usize = 3;
/// Longer commands are not repeated in a message.
const MAX_QUOTED_BYTES: usize = 600;

pub(crate) struct HazardPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Config {
    #[schemars(extend("x-project" = "lower"))]
    level: Level,
    /// More commands to hold back.
    #[schemars(extend("x-project" = "append"))]
    rules: Vec<Rule>,
}

impl Default for Config {
    fn default() -> Self {
        Self { level: Level::Block, rules: Vec::new() }
    }
}

impl Plugin for HazardPlugin {
    const NAME: &str = "hazard-guard";
    type Config = Config;

    async fn apply(&self, ctx: &Context, Config { level, rules }: Config) -> Result<()> {
        if let Some(gate) = Gate::open(ctx, Self::NAME, level) {
            let guard = Arc::new(HazardGuard { gate, rules });
            ctx.register(guard.clone());
            ctx.on::<dyn PreExecute>(guard);
        }
        Ok(())
    }
}

#[derive(Debug, Serialize)]
struct Hazard {
    /// Which of the line's commands it is, from 0.
    command: Option<usize>,
    family: &'static str,
    /// Ends the sentence "It could destroy …".
    #[serde(serialize_with = "wording::in_english")]
    loses: Phrase,
    #[serde(serialize_with = "wording::in_english")]
    instead: Phrase,
    rule: Option<String>,
}

impl Hazard {
    fn new(family: &'static str, loses: Phrase, instead: Phrase) -> Self {
        Self { command: None, family, loses, instead, rule: None }
    }

    fn by_rule(self, rule: &str) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }

    fn sentence(&self, analysis: &Analysis) -> Phrase {
        let argv = self.command.map(|index| spell(&analysis.commands[index].argv));
        let argv = argv.filter(|argv| !argv.is_empty() && argv.len() <= MAX_QUOTED_BYTES / 4);
        let who = argv.map_or(phrase!("hazard.this_command"), |argv| format!("`{argv}`").into());
        phrase!("hazard.sentence", command = who, what = &self.loses)
    }
}

struct HazardGuard {
    gate: Gate,
    rules: Vec<Rule>,
}

#[async_trait]
impl PreExecute for HazardGuard {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        let Effect::Shell { command, workdir } = &cx.call.effect else {
            return Ok(Decision::Allow);
        };
        let (analysis, hazards) = self.assess(&cx.agent, command, workdir.as_deref()).await?;
        let Some(first) = hazards.first() else { return Ok(Decision::Allow) };
        let sentences = hazards.iter().take(MAX_NAMED).map(|hazard| hazard.sentence(&analysis));
        let concern = Concern::new("HAZARD", Phrase::joined("list.semicolon", sentences));
        // The concern is English, for the model. A person with another language gets a notice too.
        let notice = phrase!("hazard.notice", loss = &concern.message, instead = &first.instead);
        if notice.for_person() != notice.to_string() {
            cx.agent.kernel().notice(&notice.for_person());
        }
        let instead = first.instead.to_string();
        if self.gate.level != Level::Block {
            return self.gate.before(&cx.agent, command, concern.hint(instead));
        }
        self.gate.record(&cx.agent, &concern.message, true)?;
        let flag = allow_flag(&cx.subject());
        Ok(Decision::Ask(Fault::from(concern).hint(format!(
            "{instead} If the loss is needed, do not find another way to it, but say so: the user \
             can permit it with {flag}"
        ))))
    }
}

impl HazardGuard {
    fn off() -> Self {
        Self { gate: Gate { name: HazardPlugin::NAME, level: Level::Off }, rules: Vec::new() }
    }

    async fn assess(
        &self,
        agent: &Agent,
        line: &str,
        workdir: Option<&Path>,
    ) -> Result<(Analysis, Vec<Hazard>)> {
        let places = places_of(agent);
        let folder = workdir.map_or_else(|| agent.cwd().into(), |folder| agent.resolve(folder));
        // Only paths are taken from the environment, so that no secret can reach a message.
        let variable = |name: &str| std::env::var(name).ok().filter(|value| value.starts_with('/'));
        let start = Start {
            folder: &folder.to_string_lossy(),
            home: places.home.as_deref().and_then(Path::to_str),
            root: &places.root.to_string_lossy(),
            variable: &variable,
        };
        let analysis = shell::analyse(line, start);
        let suspects = judge::judge(&analysis, &places, &self.rules);
        Ok((analysis, confirm(agent, &places, suspects).await?))
    }
}

fn places_of(agent: &Agent) -> Places {
    let kernel = agent.kernel();
    let policy = kernel.service::<dyn Sandbox>().ok().map(|sandbox| sandbox.policy(agent));
    Places {
        root: project_root(agent.cwd()).into(),
        home: kernel.service::<Launch>().ok().and_then(|launch| launch.user_home.clone()),
        granted: policy.map(|policy| policy.writable).unwrap_or_default(),
    }
}

/// Drops the suspects that would take only what git, a build or the agent itself can make again.
async fn confirm(agent: &Agent, places: &Places, suspects: Vec<Suspect>) -> Result<Vec<Hazard>> {
    if suspects.iter().all(|(_, selection)| selection.is_none()) {
        return Ok(suspects.into_iter().map(|(hazard, _)| hazard).collect());
    }
    let surveyed = tokio::task::spawn_blocking(move || {
        let mut survey = Survey::default();
        let losses =
            suspects.into_iter().map(|(hazard, it)| (hazard, it.map(|it| survey.loss(&it))));
        losses.collect::<Vec<_>>()
    });
    let surveyed = surveyed.await.or_fault("HAZARD", || "cannot see what would be lost".into())?;
    let has_files =
        surveyed.iter().any(|(_, loss)| matches!(loss, Some(Loss::Files(it)) if !it.is_empty()));
    let own = if has_files { own::files(agent).await } else { HashSet::new() };
    let confirmed = surveyed.into_iter().filter_map(|(hazard, loss)| match loss {
        Some(Loss::Files(mut files)) => {
            files.retain(|file| !own.contains(file));
            (!files.is_empty()).then(|| Hazard { loses: name_files(places, &files), ..hazard })
        }
        Some(Loss::Presumed) | None => Some(hazard),
    });
    Ok(confirmed.collect())
}

fn name_files(places: &Places, files: &[PathBuf]) -> Phrase {
    let names = files.iter().take(MAX_NAMED).map(|file| places.show(&file.to_string_lossy()));
    let more = files.len().saturating_sub(MAX_NAMED);
    let key = if more == 0 { "hazard.loss.work" } else { "hazard.loss.more_work" };
    phrase!(key, name = names.collect::<Vec<_>>().join(", "), more = more)
}

fn spell(argv: &[String]) -> String {
    let word = |word: &String| {
        if word.is_empty() || word.contains(char::is_whitespace) {
            services::quoted(word)
        } else {
            word.clone()
        }
    };
    argv.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn allow_flag(subject: &str) -> Phrase {
    match subject.len() <= MAX_QUOTED_BYTES {
        true => services::allow_flag(subject).into(),
        false => phrase!("hazard.whole_command"),
    }
}
