//! Finding a phrase in logs. Lines are sifted as raw bytes, and only likely ones are parsed.

use kernel::event::Position;
use kernel::{Fault, OrFault, Result};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use services::{Passage, Sighting, Voice};

use crate::stored::{Stored, first_words};

const MAX_PHRASE_CHARS: usize = 500;
const MATCHES_SHOWN: usize = 3;
const CHARS_BEFORE: usize = 30;
const SNIPPET_CHARS: usize = 100;

pub(crate) struct Query {
    phrase: Regex,
    /// Matches every line of a log that holds the phrase, or moves the position.
    sieve: Regex,
}

impl Query {
    pub(crate) fn new(phrase: &str) -> Result<Self> {
        if !(1..=MAX_PHRASE_CHARS).contains(&phrase.trim().chars().count()) {
            let message = format!("a search takes 1 to {MAX_PHRASE_CHARS} characters");
            return Err(Fault::new("USAGE", message));
        }
        let words: Vec<_> = phrase.split_whitespace().map(literal).collect();
        let is_escaped = |c: char| c.is_whitespace() || c.is_control() || "\"\\/".contains(c);
        let plain = phrase.split(is_escaped).max_by_key(|run| run.len()).unwrap_or_default();
        // A model may write any character of its arguments as `\u…`.
        let sieve = format!(r#"{}|(?-i:\\\\u|"step/start")"#, literal(plain));
        Ok(Self { phrase: compile(&words.join(r"\s+"))?, sieve: compile(&sieve)? })
    }

    pub(crate) fn look_in(&self, log: Stored) -> Result<Option<Sighting>> {
        let (mut at, mut count, mut matches) = (Position::default(), 0, Vec::new());
        log.for_each_line(|line| {
            let likely = self.sieve.is_match(line.0).then(|| line.record()).flatten();
            for passage in likely.into_iter().flat_map(|record| Passage::of(record.event, &mut at))
            {
                let Some(text) = self.snippet(&passage) else { continue };
                count += 1;
                if matches.len() < MATCHES_SHOWN {
                    matches.push(Passage { text, ..passage });
                }
            }
            Ok(true)
        })?;
        Ok((count > 0).then_some(Sighting { session: log.summary, count, matches }))
    }

    fn snippet(&self, passage: &Passage) -> Option<String> {
        let tool = match passage.voice {
            Voice::Note => return None,
            Voice::Call => passage.name.clone(),
            _ => None,
        };
        passage.fields().into_iter().map(|(_, text)| text).chain(tool).find_map(|text| {
            let found = self.phrase.find(&text)?.start();
            let start = text[..found].char_indices().nth_back(CHARS_BEFORE).map_or(0, |(at, _)| at);
            let ellipsis = if start > 0 { "…" } else { "" };
            Some(format!("{ellipsis}{}", first_words(&text[start..], SNIPPET_CHARS)))
        })
    }
}

/// Russian is written both with and without the dots on `ё`.
fn literal(text: &str) -> String {
    regex_syntax::escape(text).replace(['е', 'ё', 'Е', 'Ё'], "[её]")
}

fn compile(pattern: &str) -> Result<Regex> {
    let regex =
        Regex::builder().syntax(syntax::Config::new().case_insensitive(true)).build(pattern);
    regex.or_fault("USAGE", || "cannot search for that".into())
}
