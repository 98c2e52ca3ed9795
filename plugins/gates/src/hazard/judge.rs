//! Judges each command of a line in turn. It runs nothing, and leaves what depends on the state of
//! a checkout to the survey.

use syntax::shell::{Analysis, Command, is_among};

use super::git::Saving;
use super::places::Places;
use super::rules::{self, Rule};
use super::survey::Selection;
use super::{Hazard, stores};
use crate::phrase::phrase;

/// Each path costs a look at the disk, so a line may name only so many.
const MAX_PATHS: usize = 2000;

/// A hazard, unless it has a selection and nothing in that turns out to be worth keeping.
pub(super) type Suspect = (Hazard, Option<Selection>);

pub(super) struct Judge<'a> {
    pub(super) places: &'a Places,
    /// Folders that earlier commands of the line create.
    pub(super) made: Vec<String>,
    /// The folder in which they stash all changes, and whether untracked files went too.
    pub(super) stashed: Option<(String, bool)>,
    /// Whether they apply a stash, after which dropping it loses nothing.
    pub(super) has_applied: bool,
    /// The `&&` chain and the folder in which they save all changes, and how far they have got.
    pub(super) saving: Option<(usize, String, Saving)>,
    /// The folder and the paths whose uncommitted changes the last `git diff` printed.
    pub(super) diffed: Option<(String, Vec<String>)>,
    suspects: Vec<Suspect>,
    current: usize,
    paths: usize,
}

pub(super) fn judge(analysis: &Analysis, places: &Places, custom: &[Rule]) -> Vec<Suspect> {
    let mut judge = Judge {
        places,
        made: Vec::new(),
        stashed: None,
        has_applied: false,
        saving: None,
        diffed: None,
        suspects: Vec::new(),
        current: 0,
        paths: 0,
    };
    for (index, command) in analysis.commands.iter().enumerate() {
        judge.current = index;
        judge.redirections(command);
        if !command.argv.is_empty() && !only_shows(command) {
            judge.command(command, custom);
        }
    }
    if analysis.is_cut_short || judge.paths > MAX_PATHS {
        let loses = phrase!("hazard.loss.anything");
        judge.suspects.push((Hazard::new("limits", loses, phrase!("hazard.safer.split")), None));
    }
    judge.suspects
}

impl Judge<'_> {
    fn command(&mut self, command: &Command, custom: &[Rule]) {
        let is_git = command.program() == "git";
        if is_git {
            self.git(command);
        } else {
            self.files(command);
        }
        let is_pop =
            is_git && self.has_applied && command.argv.ends_with(&["stash".into(), "drop".into()]);
        let hazard =
            custom.iter().find_map(|rule| rule.judge(command)).or_else(|| match &command.code {
                Some(code) => stores::script(code),
                None => rules::judge(command).filter(|_| !is_pop),
            });
        if let Some(hazard) = hazard {
            self.report(hazard);
        }
    }

    pub(super) fn report(&mut self, hazard: Hazard) {
        self.suspects.push((Hazard { command: Some(self.current), ..hazard }, None));
    }

    pub(super) fn suspect(&mut self, hazard: Hazard, selection: Selection) {
        self.suspects.push((Hazard { command: Some(self.current), ..hazard }, Some(selection)));
    }

    /// Counts one more path, and says whether it is within the limit.
    pub(super) fn has_room(&mut self) -> bool {
        self.paths += 1;
        self.paths <= MAX_PATHS
    }
}

/// Whether it is a dry run, or asks for help.
pub(super) fn only_shows(command: &Command) -> bool {
    let arguments = command.arguments();
    let is_preview = |word: &String| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let names = "--help -help --dry-run -dry-run --dryrun --dry --dryRun --what-if --noop \
            --pretend --simulate --list-only";
        name.starts_with('-') && is_among(name, names) && !is_among(value, "false none")
    };
    arguments.iter().take_while(|word| *word != "--").any(is_preview)
        || arguments
            .last()
            .is_some_and(|word| word == "-h" || word == "help" && command.program() == "aws")
        || arguments.first().is_some_and(|word| word == "help" && command.program() != "rm")
        || arguments == ["--version"]
}
