//! The YAML at the top of a skill's file.

use serde::Deserialize;
use serde_saphyr::UserMessageFormatter;

/// Keys whose values are sentences, which people write without regard to YAML's `: ` and ` #`.
const PROSE: [&str; 5] =
    ["description", "whenToUse", "when_to_use", "when-to-use", "argument-hint"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct FrontMatter {
    pub(super) name: Option<String>,
    pub(super) description: Option<String>,
    #[serde(alias = "whenToUse", alias = "when_to_use")]
    pub(super) when_to_use: Option<String>,
    pub(super) disable_model_invocation: Option<bool>,
    pub(super) user_invocable: Option<bool>,
    pub(super) triggers: serde_json::Value,
}

/// The front matter and the body, if there is a pair of `---` lines.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.trim_start().split_once('\n').filter(|(first, _)| is_fence(first))?;
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if is_fence(line) {
            return Some((&rest[..end], rest[end + line.len()..].trim()));
        }
        end += line.len();
    }
    None
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

pub(super) fn parse(yaml: &str) -> Result<FrontMatter, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: 16, max_nodes: 2000 },
    };
    let parsed: Result<Option<FrontMatter>, _> =
        serde_saphyr::from_str_with_options(&quote_prose(yaml), options);
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        format!(
            "its front matter is not valid: {}",
            error.render_with_formatter(&UserMessageFormatter)
        )
    })
}

/// Lines keep their numbers in the file, for errors.
fn quote_prose(yaml: &str) -> String {
    let lines: Vec<_> = yaml.lines().collect();
    let continues = |line: &str| line.is_empty() || line.starts_with([' ', '\t']);
    let entries = lines.chunk_by(|_, next| continues(next)).map(|entry| {
        let text = entry.join("\n");
        match text.split_once(':') {
            Some((key, value)) if PROSE.contains(&key.trim_end()) && is_bare(value.trim()) => {
                let sentence = serde_json::Value::from(value.trim());
                format!("{key}: {sentence}{}", "\n".repeat(entry.len()))
            }
            _ => text + "\n",
        }
    });
    ["\n".to_owned()].into_iter().chain(entries).collect()
}

fn is_bare(value: &str) -> bool {
    let is_quoted = |quote: char| {
        let after = value.strip_prefix(quote).and_then(|rest| rest.rsplit_once(quote));
        after.is_some_and(|(_, after)| after.is_empty() || after.trim_start().starts_with('#'))
    };
    !(value.is_empty() || value.starts_with(['|', '>']) || is_quoted('"') || is_quoted('\''))
}
