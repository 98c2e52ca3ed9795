//! `edit`: replaces exact text, and no byte besides.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use kernel::tool::invalid_arguments;
use kernel::{Effect, Fault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use services::Escalation;

use super::access::cannot;
use super::change::{Changer, Extent, unknown_encoding, unmask};
use super::encoding::Stored;
use super::nearest::nearest_lines;
use super::splice::{Lines, Replacement};

const MAX_LISTED_MATCHES: usize = 10;

pub struct Edit(pub Arc<Changer>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: PathBuf,
    /// Exact text, without line numbers. It must occur once, unless replace_all.
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    #[serde(flatten)]
    escalation: Escalation,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str = "Replace text in a file that you have read.";
    type Args = Args;

    fn effect(&self, args: &Args) -> Effect {
        Effect::Write { path: args.file_path.clone() }
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let path = cx.agent.resolve(&args.file_path);
        let [old, new] =
            [&args.old_string, &args.new_string].map(|text| text.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err(
                invalid_arguments("old_string is empty").hint("Use write to create a file.")
            );
        }
        if old == new {
            return Err(invalid_arguments("old_string and new_string do not differ"));
        }
        let rewrite = |file: Option<&Stored<'_>>| {
            let file = file.ok_or_else(|| cannot("FS_NOT_FOUND", "modify", &path, "not found"))?;
            let [old, new] = [old, new].map(|text| unmask(cx, text, &path, Some(file)));
            replace(&path, file, &old?, &new?, args.replace_all == Some(true))
        };
        let changed = self.0.change(cx, &path, &args.escalation, Extent::Part, rewrite).await?;
        let done = format!("The file {} has been updated successfully.", path.display());
        Ok(Output::text(done).with_value(changed))
    }
}

fn replace(path: &Path, file: &Stored<'_>, old: &str, new: &str, all: bool) -> Result<Vec<u8>> {
    let lines = Lines::new(&file.body);
    let text = lines.text();
    let mut matches: Vec<usize> = text.find_iter(old).collect();
    match matches[..] {
        [] => return Err(not_found(path, file, text, old)),
        // A second match may begin inside the first.
        [only] if !all => matches.extend(text[only + 1..].find(old).map(|at| only + 1 + at)),
        _ => {}
    }
    if matches.len() > 1 && !all {
        return Err(ambiguous(path, text, &matches));
    }

    let replacement = Replacement::new(old.as_bytes(), new.as_bytes());
    if file.is_legacy() {
        if !replacement.inserted.is_ascii() {
            return Err(unknown_encoding(path, "the new text is not ASCII"));
        }
        if matches.iter().any(|at| may_split_character(text, at + replacement.removed.start)) {
            return Err(unknown_encoding(path, "the change may begin inside a character"));
        }
    }
    Ok(file.with_body(&lines.splice(&matches, &replacement)))
}

/// In GBK, Big5 and Shift JIS, a character's second byte can look like a letter or a backslash.
fn may_split_character(text: &[u8], at: usize) -> bool {
    at > 0 && !text[at - 1].is_ascii() && text.get(at).is_some_and(|byte| *byte >= b'@')
}

fn not_found(path: &Path, file: &Stored<'_>, text: &[u8], old: &str) -> Fault {
    let hint = if old.contains(char::REPLACEMENT_CHARACTER) && file.is_legacy() {
        "\u{FFFD} stands for bytes that are not UTF-8, and matches nothing. Edit the text around it.".into()
    } else if let Some(lines) = nearest_lines(&text.to_str_lossy(), old) {
        format!("The nearest lines, with → for a tab and · for a space:\n{lines}")
    } else {
        "Read the file again and copy the text exactly.".into()
    };
    Fault::new("FS_EDIT_NOT_FOUND", format!("old_string was not found in \"{}\"", path.display()))
        .hint(hint)
}

fn ambiguous(path: &Path, text: &[u8], matches: &[usize]) -> Fault {
    let line_at = |at: &usize| (text[..*at].find_iter("\n").count() + 1).to_string();
    let lines: Vec<String> = matches.iter().take(MAX_LISTED_MATCHES).map(line_at).collect();
    let message = format!(
        "old_string matched {} times in \"{}\"; see lines {}",
        matches.len(),
        path.display(),
        lines.join(", ")
    );
    Fault::new("FS_AMBIGUOUS_EDIT", message)
        .hint("Add nearby lines to make it unique, or set replace_all.")
}
