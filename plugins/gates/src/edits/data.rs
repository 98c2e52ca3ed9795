//! Syntax errors in JSON, YAML and TOML.

use std::path::Path;

use jsonc_parser::ParseOptions;
use serde::de::IgnoredAny;

use super::edit::{extension, file_name, is_under};
use super::problem::{Lines, Problem};
use super::yaml;

/// The starts of the names of `.json` files whose readers take comments and trailing commas.
const COMMENTED: &[&str] = &[
    ".babelrc",
    ".devcontainer",
    ".eslintrc",
    ".markdownlint",
    ".mocharc",
    ".oxlintrc",
    ".swcrc",
    "api-extractor",
    "appsettings",
    "babel.config",
    "biome",
    "cspell",
    "deno",
    "devcontainer",
    "jsconfig",
    "language-configuration",
    "launchSettings",
    "nx.",
    "pyrightconfig",
    "renovate",
    "rush",
    "tsconfig",
    "tslint",
    "turbo",
    "typedoc",
    "wrangler",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Jsonc,
    Toml,
    Yaml,
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let takes_comments = || {
            is_under(path, &[".vscode", ".devcontainer", ".zed", "tsconfig"])
                || COMMENTED.iter().any(|start| file_name(path).starts_with(start))
        };
        Some(match extension(path) {
            "json" if !takes_comments() => Self::Json,
            "json" | "jsonc" => Self::Jsonc,
            "toml" => Self::Toml,
            "yml" | "yaml" => Self::Yaml,
            _ => return None,
        })
    }

    /// A parser stops at its first error, so nothing can be said of a file that was broken before.
    pub(super) fn new_error(self, old: Option<&str>, new: &str) -> Option<Problem> {
        let error = self.error(new)?;
        match old.and_then(|old| self.error(old)) {
            None => Some(error),
            // Its reader evidently takes comments.
            Some(_) if self == Self::Json => Self::Jsonc.new_error(old, new),
            Some(_) => None,
        }
    }

    fn error(self, text: &str) -> Option<Problem> {
        match self {
            Self::Json => json_error(text),
            Self::Jsonc => jsonc_error(text),
            Self::Toml => toml::de::DeTable::parse(text).err().map(|error| {
                let line = Lines::of(text).at(error.span().unwrap_or_default().start);
                Problem::new(line, error.message())
            }),
            Self::Yaml => yaml::parse(text).err(),
        }
    }
}

fn json_error(text: &str) -> Option<Problem> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    // An empty file, or JSON Lines.
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    if lines.all(|line| serde_json::from_str::<IgnoredAny>(line).is_ok()) {
        return None;
    }
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    Some(Problem::new(error.line(), message))
}

fn jsonc_error(text: &str) -> Option<Problem> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let error = jsonc_parser::parse_to_value(text, &options).err()?;
    Some(Problem::new(error.line_display(), error.kind().to_string()))
}
