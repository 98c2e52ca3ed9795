//! `read`: a window of numbered lines from a text file of any size.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use kernel::world::{Access, WorldError};
use kernel::{Effect, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Limits;
use super::access::{Files, MAX_CHANGE_BYTES, cannot, envelope};
use super::encoding::is_binary;
use super::window::{Line, Window};

const CHUNK_BYTES: u64 = 4 << 20;

pub struct Read {
    pub files: Files,
    pub limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: PathBuf,
    /// First line, from 1.
    offset: Option<u64>,
    /// Number of lines.
    limit: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    path: PathBuf,
    offset: u64,
    pub lines: Vec<Line>,
    /// Unknown for a file too large to be worth reading to its end.
    pub total_lines: Option<u64>,
    /// The file's path with links resolved, and the hash of the bytes that the lines came from.
    #[serde(skip)]
    pub version: Option<(PathBuf, blake3::Hash)>,
    #[serde(skip)]
    is_lossy: bool,
}

impl Tool for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str = "Read a text file as numbered lines.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let most = self.limits.read_limit;
        let read_limit =
            args.limit.and_then(NonZeroUsize::new).map_or(most, |asked| asked.min(most));
        let (path, offset) = (cx.agent.resolve(&args.file_path), args.offset.unwrap_or(1).max(1));
        let bytes = services::Window::bound(&cx.agent, self.limits.read_max_bytes.get());
        let read_max_bytes = NonZeroUsize::new(bytes).unwrap_or(NonZeroUsize::MIN);
        let limits = Limits { read_limit, read_max_bytes, ..self.limits };
        let page = self.scan(cx, path, offset, limits).await?;
        if let Some(total) = page.total_lines.filter(|total| offset > (*total).max(1)) {
            let why = format_args!("offset {offset} is past its end ({total} lines)");
            return Err(cannot("FS_NOT_FOUND", "read", &page.path, why));
        }
        Ok(Output::text(page.render(self.limits.read_max_line_length)).with_value(page))
    }
}

impl Read {
    async fn scan(
        &self,
        cx: &ToolContext,
        path: PathBuf,
        offset: u64,
        limits: Limits,
    ) -> Result<Page> {
        let policy = self.files.sandbox.policy(&cx.agent);
        let fault = |error| self.files.fault(cx, Access::Read, &path, error);
        let mut window = Window::new(offset, limits);
        let (mut decoder, mut hasher) = (encoding_rs::UTF_8.new_decoder(), blake3::Hasher::new());
        let (mut text, mut is_lossy) = (String::new(), false);
        let version = loop {
            let position = hasher.count();
            let chunk = self
                .files
                .world
                .read(&policy, &path, position, CHUNK_BYTES)
                .await
                .map_err(fault)?;
            hasher.update(&chunk.bytes);
            text.clear();
            text.reserve(decoder.max_utf8_buffer_length(chunk.bytes.len()).unwrap_or_default());
            is_lossy |= decoder.decode_to_string(&chunk.bytes, &mut text, chunk.at_end).2;
            if position == 0 && is_binary(text.as_bytes()) {
                return Err(cannot("FS_NOT_TEXT", "read", &path, "binary file"));
            }
            window.push(&text);
            if chunk.at_end {
                break Some((chunk.path, hasher.finalize()));
            }
            // A file that is too large to change needs no version.
            if window.is_full() && hasher.count() > MAX_CHANGE_BYTES {
                break None;
            }
            tokio::task::yield_now().await;
            if cx.cancel.is_cancelled() {
                return Err(fault(WorldError::Cancelled));
            }
        };
        let (lines, total) = window.finish();
        Ok(Page {
            path,
            offset,
            lines,
            total_lines: version.is_some().then_some(total),
            version,
            is_lossy,
        })
    }
}

impl Page {
    fn render(&self, max_line_length: NonZeroUsize) -> String {
        let mut text = String::new();
        for line in &self.lines {
            let _ = write!(text, "{}: {}", line.number, line.text);
            if line.is_cut {
                let _ = write!(text, "... (line truncated to {max_line_length} chars)");
            }
            text.push('\n');
        }
        if !self.lines.is_empty() {
            text.push('\n');
        }
        if self.lines.iter().any(|line| line.is_cut) {
            text += "(See more of a truncated line with bash: sed -n 'Np' FILE | cut -c FROM-TO)\n";
        }
        if self.is_lossy {
            text += "(Not valid UTF-8: \u{FFFD} stands for bytes that cannot be shown. edit keeps them.)\n";
        }
        let (first, last) = (self.offset, self.lines.last().map_or(0, |line| line.number));
        text += &match self.total_lines {
            Some(total) if total == last => format!("(End of file - total {total} lines)"),
            total => {
                let total =
                    total.map_or_else(|| "a very large file".into(), |total| total.to_string());
                format!(
                    "(Showing lines {first}-{last} of {total}. Use offset={} to continue.)",
                    last + 1
                )
            }
        };
        envelope(&self.path, "file", &text)
    }
}
