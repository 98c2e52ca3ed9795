//! What a compaction keeps: the user's words, then the notes, then the newest steps.
//!
//! All sizes here are estimates. History is cut only before a reply, so a call keeps its result.

use std::sync::Arc;

use kernel::message::{Block, Message, Part, ToolResult, UserMessage, text_of};
use services::{Spill, bytes_of};

use crate::clip;

/// Removing less than this would gain little more than the notes cost.
const MIN_REMOVED_TOKENS: u64 = 600;

/// Room for the path of the whole, however many results must share the space.
const MIN_CLIPPED_TOKENS: u64 = 80;

pub(super) struct Layout {
    pub(super) messages: Vec<Arc<Message>>,
    sizes: Vec<u64>,
    /// Where the steps that are kept begin.
    pub(super) cut: usize,
    /// What the notes may take.
    pub(super) notes: u64,
    /// The user's messages that there is no room for, in order.
    omitted: Vec<usize>,
    word_cap: u64,
    step_cap: u64,
}

impl Layout {
    /// Shares out `room`, leaving part of it free to work in. `None` if too little would go.
    pub(super) fn new(messages: Vec<Arc<Message>>, room: u64, retain: u64) -> Option<Self> {
        let sizes: Vec<_> = messages.iter().map(|message| message.estimated_tokens()).collect();
        let (mut words, others): (Vec<_>, Vec<_>) =
            (0..messages.len()).partition(|index| is_human(&messages[*index]));
        let omitted = omit(&mut words, &sizes, room / 2);
        let (word_cap, in_words) = share(words.iter().map(|index| sizes[*index]), room / 2);

        let rest = room - in_words;
        let cut = cut(&messages, &sizes, retain.min(rest / 3), rest / 2);
        let (replies, said): (Vec<_>, Vec<_>) = (others.into_iter())
            .filter(|index| *index >= cut)
            .partition(|index| is_reply(&messages[*index]));
        let in_replies: u64 = replies.iter().map(|index| sizes[*index]).sum();
        let (step_cap, in_said) =
            share(said.iter().map(|index| sizes[*index]), (rest / 2).saturating_sub(in_replies));

        let total: u64 = sizes.iter().sum();
        let removed = total - in_words - in_replies - in_said;
        let notes = (rest / 4).min(removed / 2);
        (removed >= MIN_REMOVED_TOKENS.max(total / 10)).then_some(Self {
            messages,
            sizes,
            cut,
            notes,
            omitted,
            word_cap,
            step_cap: step_cap.max(MIN_CLIPPED_TOKENS),
        })
    }

    /// The longest start of history that fits in `tokens` and leaves no call open.
    pub(super) fn start_within(&self, tokens: u64) -> &[Arc<Message>] {
        let (mut end, mut sum) = (0, 0);
        for (index, size) in self.sizes.iter().enumerate() {
            sum += size;
            if sum > tokens {
                break;
            }
            if !self.messages.get(index + 1).is_some_and(|next| matches!(**next, Message::Tool(_)))
            {
                end = index + 1;
            }
        }
        &self.messages[..end]
    }

    pub(super) fn omitted_words(&self) -> impl Iterator<Item = String> {
        self.omitted.iter().filter_map(|index| match &*self.messages[*index] {
            Message::User(user) => Some(user.text()),
            Message::Assistant(_) | Message::Tool(_) => None,
        })
    }

    pub(super) fn history(&self, notes: UserMessage, spill: &Arc<dyn Spill>) -> Vec<Arc<Message>> {
        let is_kept = |index: &usize| {
            (*index >= self.cut || is_human(&self.messages[*index]))
                && self.omitted.binary_search(index).is_err()
        };
        let kept = |range: std::ops::Range<usize>| {
            range.filter(is_kept).map(|index| self.fitted(index, spill))
        };
        let notes = Arc::new(Message::User(notes));
        let end = self.messages.len();
        let steps = (self.cut..end).find(|index| is_reply(&self.messages[*index])).unwrap_or(end);
        kept(0..steps).chain([notes]).chain(kept(steps..end)).collect()
    }

    fn fitted(&self, index: usize, spill: &Arc<dyn Spill>) -> Arc<Message> {
        let message = &self.messages[index];
        let cap = if is_human(message) { self.word_cap } else { self.step_cap };
        let clipped = |content: &[Part]| {
            let mut text = text_of(content);
            if content.iter().any(|part| matches!(part, Part::Image(_))) {
                text += "\n[image left out: the context was full]";
            }
            vec![Part::Text(clip::spilled(spill, &text, bytes_of(cap)))]
        };
        Arc::new(match &**message {
            // Claude's signatures cover all that came before, which has now changed. Other models
            // want their reasoning back as they gave it.
            Message::Assistant(reply) if reply.model.contains("claude") => {
                let mut reply = reply.clone();
                reply.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
                Message::Assistant(reply)
            }
            Message::User(user) if self.sizes[index] > cap => Message::User(UserMessage {
                source: user.source.clone(),
                content: clipped(&user.content),
            }),
            Message::Tool(result) if self.sizes[index] > cap => Message::Tool(ToolResult {
                call_id: result.call_id.clone(),
                content: clipped(&result.content),
                error: result.error.clone(),
            }),
            _ => return message.clone(),
        })
    }
}

pub(super) fn is_human(message: &Message) -> bool {
    matches!(message, Message::User(user) if user.is_human())
}

pub(super) fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

/// Takes out the oldest of `words` but the first, until none need be cut to less than a quarter
/// of `budget`.
fn omit(words: &mut Vec<usize>, sizes: &[u64], budget: u64) -> Vec<usize> {
    let least = |index: &usize| sizes[*index].min(budget / 4);
    let Some((first, later)) = words.split_first() else { return Vec::new() };
    let mut sum = least(first);
    let fitting = later.iter().rev().take_while(|index| {
        sum += least(index);
        sum <= budget
    });
    let oldest_kept = words.len() - fitting.count();
    words.drain(1..oldest_kept).collect()
}

/// The highest cap on each of `sizes` that keeps them within `budget`, and what they then take.
fn share(sizes: impl Iterator<Item = u64>, budget: u64) -> (u64, u64) {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    let mut left = budget;
    for (index, size) in sizes.iter().enumerate() {
        let even = left / (sizes.len() - index) as u64;
        if *size > even {
            return (even, budget);
        }
        left -= size;
    }
    (u64::MAX, budget - left)
}

/// The earliest reply from which the steps fit in `retain`. The model has not yet seen the last
/// step's results, so that step stays unless its reply alone takes most of `most`. With no reply
/// yet, nothing is dropped.
fn cut(messages: &[Arc<Message>], sizes: &[u64], retain: u64, most: u64) -> usize {
    let (mut cut, mut sum) = (None, 0);
    for (index, message) in messages.iter().enumerate().rev() {
        sum += if is_human(message) { 0 } else { sizes[index] };
        match cut {
            _ if !is_reply(message) => {}
            None if sizes[index] > most * 3 / 4 => return messages.len(),
            Some(_) if sum > retain => break,
            _ => cut = Some(index),
        }
    }
    cut.unwrap_or(0)
}
