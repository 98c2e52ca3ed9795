//! A request body, at the cost of what it adds to the one before.
//!
//! The encoded start of the body stays with the transcript, in chunks that requests share. Only
//! the last run of messages, which may still grow, and the output limit are encoded each time.

use std::mem::discriminant;
use std::sync::Arc;

use bytes::Bytes;
use kernel::message::Message;
use kernel::{Prompt, Transcript};
use parking_lot::Mutex;
use serde_json::Value;

use crate::wire::Shape;

/// Bounds both what a request copies and how many writes it takes.
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Memo(Mutex<Option<Prefix>>);

struct Prefix {
    shape: Shape,
    prompt: Arc<Prompt>,
    /// How many of the transcript's messages it holds.
    messages: usize,
    chunks: Vec<Bytes>,
    /// What follows the chunks, up to where the next message would start.
    rest: Vec<u8>,
}

pub fn encode(
    shape: &Shape,
    prompt: &Arc<Prompt>,
    transcript: &Transcript,
    max_tokens: u64,
) -> serde_json::Result<Vec<Bytes>> {
    let memo = transcript.memo::<Memo>();
    let mut kept = memo.0.lock();
    let fits = |prefix: &Prefix| {
        prefix.shape == *shape
            && Arc::ptr_eq(&prefix.prompt, prompt)
            && prefix.messages < transcript.len()
    };
    let mut prefix = kept.take().filter(fits).map_or_else(|| Prefix::new(shape, prompt), Ok)?;

    let mut runs = transcript[prefix.messages..].chunk_by(|a, b| {
        discriminant(&**a) == discriminant(&**b) && !matches!(**a, Message::Assistant(_))
    });
    let last = runs.next_back();
    for run in runs {
        prefix.append(run)?;
    }

    let mut tail = prefix.rest.clone();
    write_items(&mut tail, &last.map(|run| shape.items(run)).unwrap_or_default())?;
    tail.pop_if(|byte| *byte == b',');
    tail.extend(format!("],\"{}\":{max_tokens}}}", shape.limit_key()).as_bytes());
    let chunks = prefix.chunks.iter().cloned().chain([tail.into()]).collect();
    *kept = Some(prefix);
    Ok(chunks)
}

impl Prefix {
    fn new(shape: &Shape, prompt: &Arc<Prompt>) -> serde_json::Result<Self> {
        // The head ends with the list of messages, which is reopened here.
        let mut rest = serde_json::to_vec(&shape.head(prompt))?;
        rest.truncate(rest.len() - "]}".len());
        if !rest.ends_with(b"[") {
            rest.push(b',');
        }
        Ok(Self { shape: shape.clone(), prompt: prompt.clone(), messages: 0, chunks: vec![], rest })
    }

    fn append(&mut self, run: &[Arc<Message>]) -> serde_json::Result<()> {
        write_items(&mut self.rest, &self.shape.items(run))?;
        self.messages += run.len();
        if self.rest.len() >= CHUNK_BYTES {
            self.chunks.push(Bytes::copy_from_slice(&self.rest));
            self.rest.clear();
        }
        Ok(())
    }
}

fn write_items(bytes: &mut Vec<u8>, items: &[Value]) -> serde_json::Result<()> {
    items
        .iter()
        .try_for_each(|item| serde_json::to_writer(&mut *bytes, item).map(|()| bytes.push(b',')))
}

#[cfg(test)]
mod tests;
