//! `write`: creates a file, or replaces one and keeps the form in which it was stored.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Effect, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use services::Escalation;

use super::access::envelope;
use super::change::{Changer, Extent, Operation, unknown_encoding, unmask};
use super::encoding::Stored;

pub struct Write(pub Arc<Changer>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: PathBuf,
    content: String,
    #[serde(flatten)]
    escalation: Escalation,
}

impl Tool for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str =
        "Create a file and its folders, or replace one that you have read in full.";
    type Args = Args;

    fn effect(&self, args: &Args) -> Effect {
        Effect::Write { path: args.file_path.clone() }
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let Args { file_path, content, escalation } = args;
        let path = cx.agent.resolve(&file_path);
        let rewrite =
            |old: Option<&Stored<'_>>| {
                let content = unmask(cx, content, &path, old)?;
                match old {
                    None => Ok(content.into_bytes()),
                    Some(old) if !content.is_ascii() && old.is_legacy() => {
                        Err(unknown_encoding(&path, "the content is not ASCII"))
                    }
                    Some(old) if old.prefers_crlf() => Ok(old
                        .with_body(content.replace("\r\n", "\n").replace('\n', "\r\n").as_bytes())),
                    Some(old) => Ok(old.with_body(content.as_bytes())),
                }
            };
        let changed = self.0.change(cx, &path, &escalation, Extent::Whole, rewrite).await?;
        let done = match changed.operation {
            Operation::Create => "Created file",
            Operation::Update => "Updated file",
        };
        Ok(Output::text(envelope(&path, "file", done)).with_value(changed))
    }
}
