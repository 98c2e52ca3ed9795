//! The list of skills as the model reads it.

use services::Skill;

/// Descriptions get shorter before any skill is left out.
const DESCRIPTION_CHARS: [usize; 3] = [500, 200, 80];

const MAX_MATCHES: usize = 15;

/// Lists `shown` in about `bytes`, and says how many of `total` it leaves out.
pub(super) fn render(shown: &[&Skill], total: usize, bytes: usize) -> String {
    let fitting = |chars: usize| {
        let mut sum = 0;
        let lines = shown.iter().map(|skill| line(skill, chars)).take_while(|line| {
            sum += line.len();
            sum <= bytes
        });
        lines.collect::<Vec<_>>()
    };
    let mut lines = Vec::new();
    for chars in DESCRIPTION_CHARS {
        lines = fitting(chars);
        if lines.len() == shown.len() {
            break;
        }
    }
    let rest = match total.saturating_sub(lines.len()) {
        0 => String::new(),
        more => format!("\n{more} more are not listed. To search all, give `skill` a few words."),
    };
    format!(
        "Before work that one of these skills fits, load it with the `skill` tool.\n\
         <available_skills>\n{}</available_skills>{rest}",
        lines.concat()
    )
}

/// The skills that have most of the words in `query`.
pub(super) fn search<'a>(skills: impl Iterator<Item = &'a Skill>, query: &str) -> String {
    let query = query.to_lowercase();
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(32).collect();
    let scored = skills.map(|skill| {
        let text = format!("{} {}", skill.name, skill.description).to_lowercase();
        (words.iter().filter(|word| text.contains(**word)).count(), skill)
    });
    let mut matches: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
    matches.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    matches.iter().take(MAX_MATCHES).map(|(_, skill)| line(skill, DESCRIPTION_CHARS[1])).collect()
}

fn line(Skill { name, description, .. }: &Skill, chars: usize) -> String {
    match description.char_indices().nth(chars) {
        Some((end, _)) => format!("- {name}: {}…\n", &description[..end]),
        None => format!("- {name}: {description}\n"),
    }
}
