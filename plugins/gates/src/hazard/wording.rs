//! A hazard's loss and alternative, as phrases.

use serde::Serializer;

use super::places::THE_PROJECT;
use crate::phrase::{Phrase, phrase};

/// Lines of `English | Chinese`, for the losses and alternatives of the shipped rules.
const CHINESE: &str = include_str!("../../rules/zh.phrases");

/// A message that mentions a path, or a kind of thing.
pub(super) fn naming(key: &'static str, name: &str) -> Phrase {
    phrase!(key, name = if name == THE_PROJECT { phrase!("hazard.project") } else { name.into() })
}

/// The words of a shipped rule. They are looked up only once it has matched.
pub(super) fn shipped(english: &str) -> Phrase {
    let chinese = CHINESE.lines().find_map(|line| line.strip_prefix(english)?.strip_prefix(" | "));
    Phrase::translated(|locale| chinese.filter(|_| locale == "zh").unwrap_or(english).into())
}

pub(super) fn in_english<S: Serializer>(phrase: &Phrase, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(phrase)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rust_i18n::t;

    use super::*;
    use crate::hazard::rules::FAMILIES;

    #[test]
    fn every_loss_and_alternative_of_a_rule_has_its_chinese_with_the_same_commands() {
        let lines = FAMILIES.iter().flat_map(|(_, text)| text.lines());
        let headings = lines.filter_map(|line| line.strip_prefix("! ")?.split_once(" | "));
        let shipped: BTreeSet<_> = headings.flat_map(<[&str; 2]>::from).collect();
        let pairs = CHINESE.lines().filter(|line| !line.starts_with('#'));
        let pairs: Vec<_> = pairs.map(|line| line.split_once(" | ").unwrap()).collect();
        let commands = |text: &'static str| text.split('`').skip(1).step_by(2).collect::<Vec<_>>();

        assert_eq!(pairs.iter().map(|pair| pair.0).collect::<BTreeSet<_>>(), shipped);
        for (english, chinese) in pairs {
            assert!(!chinese.is_ascii(), "{english}");
            assert_eq!(commands(english), commands(chinese));
        }
    }

    #[test]
    fn every_loss_and_alternative_in_the_code_has_both_languages() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/hazard")).unwrap();
        let code: String =
            folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        let is_key = |text: &&str| {
            text.strip_prefix("hazard.")
                .and_then(|key| key.split_once('.'))
                .is_some_and(|(kind, name)| matches!(kind, "loss" | "safer") && !name.is_empty())
        };
        let keys: Vec<&str> = code.split('"').filter(is_key).collect();

        assert!(keys.len() > 30);
        for key in keys {
            assert_ne!(t!(key, locale = "en"), key);
            assert!(!t!(key, locale = "zh").is_ascii(), "{key}");
        }
    }
}
