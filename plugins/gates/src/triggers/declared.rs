//! What a skill's `triggers` say. A part that is malformed says nothing.

use std::path::Path;
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};
use serde_json::Value;
use services::Skill;

/// Of keywords, and of globs.
const MAX_ITEMS: usize = 32;

pub(super) struct Triggers {
    pub(super) skill: String,
    pub(super) on_test_failure: bool,
    for_user: bool,
    /// In lower case.
    keywords: Vec<String>,
    files: Vec<String>,
    /// Compiled at the first edit.
    globs: OnceLock<GlobSet>,
}

impl Triggers {
    pub(super) fn of(skill: &Skill) -> Option<Self> {
        let declared = Some(&skill.triggers).filter(|it| skill.for_model && !it.is_null())?;
        let keywords = texts(declared.get("keywords").unwrap_or(declared));
        Some(Self {
            skill: skill.name.clone(),
            on_test_failure: declared["test-failure"] == true,
            for_user: skill.for_user,
            keywords: keywords.map(str::to_lowercase).collect(),
            files: texts(&declared["files"]).map(String::from).collect(),
            globs: OnceLock::new(),
        })
    }

    /// `said` is in lower case.
    pub(super) fn has_keyword_in(&self, said: &str) -> bool {
        self.keywords.iter().any(|keyword| has_word(said, keyword))
    }

    pub(super) fn is_invoked_by(&self, said: &str) -> bool {
        self.for_user && has_word(said, &format!("/{}", self.skill.to_lowercase()))
    }

    /// A glob without `/` matches at any depth.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let compile = || {
            let globs = self.files.iter().filter_map(|glob| {
                let glob = if glob.contains('/') { glob.clone() } else { format!("**/{glob}") };
                GlobBuilder::new(glob.trim_start_matches("./")).literal_separator(true).build().ok()
            });
            GlobSet::new(globs).unwrap_or_default()
        };
        self.globs.get_or_init(compile).is_match(path)
    }
}

/// Those of a list, or the one text.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter_map(Value::as_str)
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .take(MAX_ITEMS)
}

/// Chinese and Japanese have no spaces, so any place in them is a word's edge.
fn has_word(text: &str, word: &str) -> bool {
    let joins = |c: char| (c.is_alphanumeric() && c < '\u{2e80}') || c == '_';
    text.match_indices(word).any(|(at, _)| {
        let is_tail = text[..at].ends_with(joins) && word.starts_with(|c| joins(c) || c == '/');
        let is_head = text[at + word.len()..].starts_with(joins) && word.ends_with(joins);
        !is_tail && !is_head
    })
}
