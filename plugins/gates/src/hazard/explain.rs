//! The guard's reasoning about one line, for a person or a program.

use kernel::{Agent, Result};
use rust_i18n::t;
use serde::Serialize;
use syntax::shell::{Command, Host, Mode};

use super::{Hazard, HazardGuard, allow_flag, spell};
use crate::gate::Level;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub is_hazard: bool,
    /// What the row does about a hazard.
    level: Level,
    commands: Vec<Step>,
    /// Whether some part was not valid shell.
    is_guessed: bool,
    hazards: Vec<Hazard>,
    /// The flag that would permit it.
    allow: Option<String>,
    #[serde(skip)]
    line: String,
}

#[derive(Serialize)]
struct Step {
    argv: Vec<String>,
    /// `None` on another machine or in a container.
    folder: Option<String>,
    via: Vec<String>,
    writes: Vec<String>,
}

/// Judges `line` as the configured guard would in the agent's folder. It runs none of it.
pub async fn explain(agent: &Agent, line: &str) -> Result<Explanation> {
    let (guards, off) = (agent.kernel().all::<HazardGuard>(), HazardGuard::off());
    let guard = guards.first().map_or(&off, |guard| guard);
    let (analysis, hazards) = guard.assess(agent, line, None).await?;
    let step = |command: Command| Step {
        argv: command.argv,
        folder: (command.host == Host::Local).then_some(command.folder),
        via: command.via,
        writes: command
            .redirections
            .into_iter()
            .filter(|it| it.mode != Mode::Read)
            .map(|it| it.path)
            .collect(),
    };
    Ok(Explanation {
        is_hazard: !hazards.is_empty(),
        level: guard.gate.level,
        commands: analysis.commands.into_iter().map(step).collect(),
        is_guessed: analysis.is_guessed,
        allow: (!hazards.is_empty()).then(|| allow_flag(line).to_string()),
        line: line.into(),
        hazards,
    })
}

impl Explanation {
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let tell = |lines: &mut Vec<String>, command| {
            for hazard in self.hazards.iter().filter(|hazard| hazard.command == command) {
                lines.push(
                    t!("hazard.loses", what = hazard.loses.for_person(), family = hazard.family)
                        .into(),
                );
                lines.extend(hazard.rule.iter().map(|rule| t!("hazard.rule", rule = rule).into()));
                lines.push(t!("hazard.instead", text = hazard.instead.for_person()).into());
            }
        };
        for (index, step) in self.commands.iter().enumerate() {
            lines.push(format!("{}. {}", index + 1, spell(&step.argv)));
            lines.push(match &step.folder {
                Some(folder) => t!("hazard.folder", folder = folder).into(),
                None => t!("hazard.elsewhere").into(),
            });
            if !step.via.is_empty() {
                lines.push(t!("hazard.via", programs = step.via.join(", ")).into());
            }
            lines.extend(step.writes.iter().map(|path| t!("hazard.writes", path = path).into()));
            tell(&mut lines, Some(index));
        }
        tell(&mut lines, None);
        lines.extend(self.is_guessed.then(|| t!("hazard.guessed").into()));
        let verdict = match (&self.allow, self.level) {
            (None, _) => t!("hazard.passes"),
            (Some(_), Level::Block) => {
                t!("hazard.held", flag = allow_flag(&self.line).for_person())
            }
            (Some(_), Level::Advise) => t!("hazard.advised"),
            (Some(_), Level::Off) => t!("hazard.off"),
        };
        lines.push(verdict.into());
        lines
    }
}
