//! Tells which files a plain `cat` showed to the model.
//!
//! The command only names candidates. They count if the output is exactly their content.

use std::path::Path;

use bstr::ByteSlice;
use kernel::message::text_of;
use kernel::world::Content;
use kernel::{Agent, Output};
use services::ShellResult;

use super::access::Files;
use super::encoding::is_binary;

const MAX_FILES: usize = 32;

pub async fn shown(
    files: &Files,
    agent: &Agent,
    command: &str,
    workdir: Option<&Path>,
    output: &Output,
) -> Vec<Content> {
    let (Some(names), Some(ShellResult { stdout, .. })) = (operands(command), output.value())
    else {
        return Vec::new();
    };
    if stdout.truncated || !text_of(&output.content).contains(stdout.text.trim_end()) {
        return Vec::new();
    }
    let (policy, folder) = (files.sandbox.policy(agent), workdir.unwrap_or(Path::new("")));
    let mut contents = Vec::new();
    for name in names {
        let path = agent.resolve(&folder.join(name));
        // `cat` prints nothing for a file that it cannot read, and goes on.
        contents.extend(files.world.read(&policy, &path, 0, stdout.text.len() as u64 + 1).await);
    }
    let joined = bstr::concat(contents.iter().map(|file| &file.bytes));
    if joined.to_str_lossy() != stdout.text {
        return Vec::new();
    }
    contents.retain(|file| file.at_end && !is_binary(&file.bytes));
    contents
}

/// The words after `cat`, if the command is nothing but `cat`s.
fn operands(command: &str) -> Option<Vec<String>> {
    let mut operands = Vec::new();
    let parts = command.split("&&").flat_map(|part| part.split([';', '\n']));
    for part in parts.map(str::trim).filter(|part| !part.is_empty()) {
        operands.extend(shlex::split(part.strip_prefix("cat ")?)?);
    }
    let is_plain = !command.contains(['<', '>', '|']) && operands.len() <= MAX_FILES;
    is_plain.then_some(operands)
}
