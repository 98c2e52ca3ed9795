//! The list of skills as the model reads it. What history already says is not said again.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use services::{Keywords, Skill};

pub(super) const NONE_LEFT: &str = "There are no skills any more.";
const GONE: &str = "These skills are gone: ";

/// Descriptions get shorter before any skill is left out.
const DESCRIPTION_CHARS: [usize; 3] = [500, 200, 80];

/// Skills that are left out are still named, if all their names fit in this.
const MAX_NAMES_BYTES: usize = 2000;
const MAX_MATCHES: usize = 15;

/// What the model has to be told after the catalogs `said`, in about `bytes`, so that it knows the
/// `chosen` among `all`.
pub(super) fn news(
    said: &[String],
    chosen: &[&Skill],
    all: &[&Skill],
    bytes: usize,
) -> Option<String> {
    let known = lines_by_name(said);
    let is_known = |skill: &Skill| {
        let is_line = |said: &&str| DESCRIPTION_CHARS.iter().any(|it| line(skill, *it) == *said);
        known.get(&*skill.name).is_some_and(is_line)
    };
    let lines = fitting(chosen, bytes);
    let fresh = chosen.iter().zip(&lines).filter(|(skill, _)| !is_known(skill));
    let fresh: String = fresh.map(|(_, line)| &**line).collect();
    let list = format!("<available_skills>\n{fresh}</available_skills>");
    if said.last().is_none_or(|last| last == NONE_LEFT) {
        let rest = rest(&chosen[..lines.len()], all, bytes.saturating_sub(fresh.len()));
        return Some(format!(
            "Before work that one of these skills fits, load it with the `skill` tool.\n{list}{rest}"
        ));
    }
    let names: HashSet<_> = all.iter().map(|skill| &*skill.name).collect();
    let gone: Vec<_> = known.keys().copied().filter(|name| !names.contains(name)).collect();
    let added = (!fresh.is_empty()).then(|| format!("More skills that you can load:\n{list}"));
    let gone = (!gone.is_empty()).then(|| format!("{GONE}{}", gone.join(", ")));
    [added, gone].into_iter().flatten().reduce(|added, gone| format!("{added}\n{gone}"))
}

/// History is the only record, so this holds after a resume, a fork or a compaction.
fn lines_by_name(said: &[String]) -> BTreeMap<&str, &str> {
    let mut known = BTreeMap::new();
    for line in said.iter().flat_map(|text| text.split_inclusive('\n')) {
        if let Some((name, _)) = line.strip_prefix("- ").and_then(|it| it.split_once(": ")) {
            known.insert(name, line);
        } else if let Some(names) = line.strip_prefix(GONE) {
            names.split(", ").for_each(|name| _ = known.remove(name));
        } else if line == NONE_LEFT {
            known.clear();
        }
    }
    known
}

fn rest(listed: &[&Skill], all: &[&Skill], room: usize) -> String {
    let listed: HashSet<_> = listed.iter().map(|skill| &*skill.name).collect();
    let names = all.iter().map(|skill| &*skill.name).filter(|name| !listed.contains(name));
    let names: Vec<_> = names.collect();
    if names.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{} more are not listed", names.len());
    let names = names.join(", ");
    if names.len() <= MAX_NAMES_BYTES.min(room) {
        let _ = write!(text, " ({names})");
    }
    text + ". To search all, give `skill` a few words."
}

/// The lines of as many of `skills` as fit in `bytes`, from the first on.
fn fitting(skills: &[&Skill], bytes: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for chars in DESCRIPTION_CHARS {
        let mut sum = 0;
        let fits = |line: &String| {
            sum += line.len();
            sum <= bytes
        };
        lines = skills.iter().map(|skill| line(skill, chars)).take_while(fits).collect();
        if lines.len() == skills.len() {
            break;
        }
    }
    lines
}

/// The skills after the first `offset`, in about `bytes`, and how to get the next.
pub(super) fn page(skills: &[&Skill], offset: usize, bytes: usize) -> String {
    let lines = fitting(skills.get(offset..).unwrap_or_default(), bytes);
    let (end, total) = (offset.saturating_add(lines.len()), skills.len());
    match lines.concat() {
        text if text.is_empty() => format!("No skills here; {total} in all."),
        text if end < total => format!("{text}({end} of {total}. Go on with offset {end}.)"),
        text => text.trim_end().into(),
    }
}

/// The skills that have words of `query`, best first.
pub(super) fn matching<'a>(skills: &[&'a Skill], query: &str) -> Vec<&'a Skill> {
    let matches = Keywords::of(query).matches(skills.iter().map(|skill| skill.summary()));
    matches.into_iter().map(|position| skills[position]).collect()
}

/// The lines of the few best matches.
pub(super) fn search(skills: &[&Skill], query: &str) -> String {
    let best = matching(skills, query).into_iter().take(MAX_MATCHES);
    best.map(|skill| line(skill, DESCRIPTION_CHARS[1])).collect()
}

fn line(Skill { name, description, .. }: &Skill, chars: usize) -> String {
    match description.char_indices().nth(chars) {
        Some((end, _)) => format!("- {name}: {}…\n", &description[..end]),
        None => format!("- {name}: {description}\n"),
    }
}
