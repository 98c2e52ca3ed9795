//! Noticing a run that fills its context again and again with what it has already seen.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use kernel::message::Message;

use super::layout::is_human;
use super::notes::exchanges;

/// Past this many, the memory starts afresh.
const MAX_REMEMBERED: usize = 8192;

#[derive(Default)]
pub(super) struct Headway {
    seen: HashSet<u64>,
    /// How many messages the last compaction left.
    kept: usize,
    /// Compactions in a row before which nothing new had happened.
    pub(super) idle: usize,
}

impl Headway {
    /// Judges the history that is being replaced by `kept` messages.
    pub(super) fn note(&mut self, messages: &[Arc<Message>], kept: usize) {
        let since = messages.get(std::mem::replace(&mut self.kept, kept)..).unwrap_or_default();
        let mut is_new = since.iter().any(|message| is_human(message));
        for (call, result) in exchanges(since) {
            let mut hasher = DefaultHasher::new();
            (&call.name, &call.arguments).hash(&mut hasher);
            // A spill file has a new name every time.
            let text = result.text();
            let lines = text.lines().filter(|line| !line.starts_with("[output truncated;"));
            lines.for_each(|line| line.hash(&mut hasher));
            if self.seen.len() >= MAX_REMEMBERED {
                self.seen.clear();
            }
            is_new |= self.seen.insert(hasher.finish());
        }
        self.idle = if is_new { 0 } else { self.idle + 1 };
    }
}
