//! The rules, by family. They stay text, and a program's own are found by searching for its name,
//! so a fresh process has nothing to load.
//!
//! In a file, `@name` lines open a block, `! loss | alternative` heads the patterns below it,
//! `> language` says what the programs' arguments and input are written in, and `= letters` names
//! short options that take a value. Each loss and alternative has a line in `zh.phrases`.

use std::borrow::Cow;

use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use syntax::shell::{Args, Command, UNKNOWN};

use super::wording::shipped;
use super::{Hazard, pattern, stores};
use crate::phrase::{Phrase, phrase};

pub(super) const FAMILIES: [(&str, &str); 6] = [
    ("git", include_str!("../../rules/git.rules")),
    ("data", include_str!("../../rules/data.rules")),
    ("containers", include_str!("../../rules/containers.rules")),
    ("clouds", include_str!("../../rules/clouds.rules")),
    ("disks", include_str!("../../rules/disks.rules")),
    GENERAL,
];
const GENERAL: (&str, &str) = ("general", include_str!("../../rules/general.rules"));

/// A rule from the config.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Rule {
    /// A program and a pattern for its arguments, such as `acmectl tenant wipe|reset`.
    command: String,
    /// What would be lost, such as `a tenant's data`.
    loses: String,
    /// What to do instead.
    #[serde(default)]
    instead: Option<String>,
}

impl Rule {
    pub(super) fn judge(&self, command: &Command) -> Option<Hazard> {
        let rule = self.command.trim();
        let (programs, rest) = rule.split_once(' ').unwrap_or((rule, ""));
        let is_named = programs.split('|').any(|name| pattern::fits(name, command.program()));
        let instead = || self.instead.clone().map_or(phrase!("hazard.safer.ask"), Phrase::Verbatim);
        (is_named && pattern::matches(rest, command.arguments())).then(|| {
            Hazard::new("custom", Phrase::Verbatim(self.loses.clone()), instead()).by_rule(rule)
        })
    }
}

pub(super) fn judge(command: &Command) -> Option<Hazard> {
    let program = command.program().to_ascii_lowercase();
    // As in `mkfs.ext4` and `kafka-topics.sh`.
    let stem = program.split_once('.').map(|(stem, _)| stem);
    // The everyday programs are named in the smallest file, which spares them the rest.
    let mut found = blocks(&program, &[GENERAL]);
    if found.is_empty() {
        found = blocks(&program, &FAMILIES);
    }
    if found.is_empty() {
        found = stem.map(|stem| blocks(stem, &FAMILIES)).unwrap_or_default();
    }
    if found.is_empty() && !command.arguments().is_empty() {
        found = blocks("*", &[GENERAL]);
    }
    found.into_iter().find_map(|(family, block)| {
        judge_by(family, block, command)
            .filter(|_| family != "data" || !stores::is_throwaway(command))
    })
}

/// The family and the text of each block that names `program`.
fn blocks(
    program: &str,
    families: &[(&'static str, &'static str)],
) -> Vec<(&'static str, &'static str)> {
    let name = format!("@{program}");
    let (finder, mut found) = (Finder::new(&name), Vec::new());
    for &(family, text) in families {
        let rests = finder.find_iter(text.as_bytes()).map(|at| &text[at + name.len()..]);
        let rests = rests.filter(|rest| rest.starts_with([' ', '\n']));
        found.extend(rests.map(|rest| (family, rest)));
    }
    found
}

fn judge_by(family: &'static str, block: &'static str, command: &Command) -> Option<Hazard> {
    let (mut heading, mut typed) = (("", ""), Vec::new());
    let mut arguments = Cow::Borrowed(command.arguments());
    // The first line is the rest of the one that named the program.
    let lines = block.lines().skip(1).take_while(|line| !line.is_empty());
    lines.filter(|line| !line.starts_with('@')).find_map(|line| match line.split_at_checked(2) {
        Some(("> ", "sql")) => stores::judge_sql(command),
        Some(("> ", "script")) => stores::judge_scripts(command),
        Some(("> ", "lines")) => {
            let words = |line: &str| line.split_whitespace().map(String::from).collect::<Vec<_>>();
            typed = command.input.iter().flat_map(|input| input.lines()).map(words).collect();
            None
        }
        Some(("> ", "jobs")) => replaces_jobs(command).then(|| {
            Hazard::new(family, phrase!("hazard.loss.jobs"), phrase!("hazard.safer.jobs"))
        }),
        Some(("= ", letters)) => {
            pattern::part_values(&mut arguments, letters);
            None
        }
        Some(("! ", text)) => {
            heading = text.split_once(" | ")?;
            None
        }
        _ => {
            let mut forms = typed.iter().map(Vec::as_slice).chain([&*arguments]);
            let rule = || format!("{} {line}", command.program());
            forms.any(|arguments| pattern::matches(line, arguments)).then(|| {
                Hazard::new(family, shipped(heading.0), shipped(heading.1)).by_rule(&rule())
            })
        }
    })
}

/// Whether `crontab` is fed a table that does not come from the present one.
fn replaces_jobs(command: &Command) -> bool {
    let args = Args::parse(command.arguments(), "u");
    let input = command.input.as_deref();
    let is_fed = args.operands == ["-"] || args.operands.is_empty() && input.is_some();
    is_fed
        && !args.has("l e r T n")
        && !input.is_some_and(|table| table.contains(&format!("{UNKNOWN}crontab")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_stands_under_programs_and_a_heading() {
        for (_, text) in FAMILIES {
            for block in text.split("\n\n") {
                let lines: Vec<&str> = block.lines().filter(|it| !it.starts_with('#')).collect();
                let first = lines.iter().find(|line| !line.starts_with(['@', '>', '=']));
                assert!(lines.first().is_none_or(|line| line.starts_with('@')), "{block}");
                assert!(first.is_none_or(|line| line.starts_with("! ")), "{block}");
                assert!(
                    lines.iter().all(|it| !it.starts_with("! ") || it.contains(" | ")),
                    "{block}"
                );
            }
        }
    }

    #[test]
    fn every_command_that_is_offered_instead_passes() {
        let headings = FAMILIES.iter().flat_map(|(_, text)| text.lines());
        let offered = headings.filter(|line| line.starts_with("! "));
        let offered: Vec<&str> =
            offered.flat_map(|line| line.split('`').skip(1).step_by(2)).collect();

        assert!(offered.len() > 10);
        for line in offered {
            let start =
                syntax::shell::Start { folder: "/", home: None, root: "/", variable: &|_| None };
            let commands = syntax::shell::analyse(line, start).commands;
            let mut acting = commands.iter().filter(|it| !super::super::judge::only_shows(it));
            assert!(acting.all(|command| judge(command).is_none()), "{line}");
        }
    }
}
