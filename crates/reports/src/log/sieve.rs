//! One pass over a stream of any length, in bounded memory.
//!
//! The stream is cut into blocks of whole lines. The latest are all held. An older one stays if it
//! is the first, or if it or a neighbour reports a failure of a shape not seen before. Most blocks
//! cost a copy, a count and one vectorised search: no line of theirs is looked at.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memchr_iter, memrchr};

use super::kind::{self, Kind};
use super::{Line, Log};
use crate::text::visible;

const BLOCK_BYTES: usize = 4096;
const RECENT_BYTES: usize = 384 * 1024;
const RECENT_LINES: u64 = 10_000;
const OLDER_BYTES: usize = 256 * 1024;
/// Of a block with an endless line, this much of the start and of the end is held.
const START_BYTES: usize = 4 * BLOCK_BYTES;
const END_BYTES: usize = 2048;
const MAX_SHAPES: usize = 4096;

/// Parts of what `kind` takes for a failure. They only say which lines are worth its time.
static SIGNS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let signs = "rror|ERR|fail|Fail|FAIL|atal|FATAL|anic|PANIC|xception|Traceback|ssert|not ok|\
        Segm|Abort|Killed|undefined|not found|No such|denied|*** |exit|✖|✗|✕|✘|错误|失败";
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(signs.split('|')).ok()
});

#[derive(Default)]
pub struct Sieve {
    older: Vec<Block>,
    older_bytes: usize,
    recent: VecDeque<Block>,
    recent_bytes: usize,
    open: Vec<u8>,
    ended_lines: u64,
    shapes: HashSet<u64>,
    /// The weights of the last block to leave `recent`, and of the next, once they are known.
    left_weight: u8,
    next_weight: Option<u8>,
}

struct Block {
    first_line: u64,
    bytes: Vec<u8>,
    weight: u8,
}

impl Sieve {
    /// How the stream is split among calls makes no difference.
    pub fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = BLOCK_BYTES.saturating_sub(self.open.len()).min(bytes.len());
            let end = memchr(b'\n', &bytes[room..]).map(|at| room + at + 1);
            let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            self.open.extend_from_slice(piece);
            if self.open.len() > START_BYTES + END_BYTES {
                self.open.drain(START_BYTES..self.open.len() - END_BYTES);
                self.open[START_BYTES - 5..START_BYTES].copy_from_slice(" … ".as_bytes());
                self.open.shrink_to(2 * START_BYTES);
            }
            if end.is_some() {
                self.seal();
            }
            bytes = rest;
        }
    }

    /// What has come so far.
    pub fn log(&self) -> Log<'_> {
        let blocks = self.older.iter().chain(&self.recent);
        let blocks = blocks.map(|block| (block.first_line, &block.bytes));
        let mut lines = Vec::new();
        for (first_line, bytes) in blocks.chain([(self.ended_lines + 1, &self.open)]) {
            let mut start = 0;
            let unended = bytes.last().filter(|last| **last != b'\n').map(|_| bytes.len());
            for (end, number) in memchr_iter(b'\n', bytes).chain(unended).zip(first_line..) {
                let text = shown(&bytes[start..end]);
                lines.push(Line { number, kind: kind::of(&text), text });
                start = end + 1;
            }
        }
        Log { total_lines: lines.last().map_or(0, |line| line.number), lines }
    }

    fn seal(&mut self) {
        let (first_line, bytes) = (self.ended_lines + 1, std::mem::take(&mut self.open));
        self.ended_lines += memchr_iter(b'\n', &bytes).count() as u64;
        self.recent_bytes += bytes.len();
        self.recent.push_back(Block { first_line, bytes, weight: 0 });
        while let Some(block) = self.recent.pop_front_if(|oldest| {
            self.recent_bytes > RECENT_BYTES || first_line - oldest.first_line > RECENT_LINES
        }) {
            self.recent_bytes -= block.bytes.len();
            self.retire(block);
        }
    }

    fn retire(&mut self, mut block: Block) {
        let own = self.next_weight.unwrap_or_else(|| weigh(&block.bytes, &mut self.shapes));
        self.next_weight = self.recent.front().map(|next| weigh(&next.bytes, &mut self.shapes));
        let beside =
            std::mem::replace(&mut self.left_weight, own).max(self.next_weight.unwrap_or(0));
        block.weight = if block.first_line == 1 { u8::MAX } else { own.max(beside / 2) };
        // Among equals the earlier stays, since later failures tend to follow from it.
        while block.weight > 0 && self.older_bytes + block.bytes.len() > OLDER_BYTES {
            let weights = self.older.iter().map(|held| held.weight).enumerate().rev();
            match weights.min_by_key(|(_, weight)| *weight) {
                Some((at, least)) if least < block.weight => {
                    self.older_bytes -= self.older.remove(at).bytes.len();
                }
                _ => block.weight = 0,
            }
        }
        if block.weight > 0 {
            self.older_bytes += block.bytes.len();
            self.older.push(block);
        } else {
            self.open = block.bytes;
            self.open.clear();
        }
    }
}

/// How grave the gravest new report in a block is.
fn weigh(block: &[u8], shapes: &mut HashSet<u64>) -> u8 {
    let (mut weight, mut rest) = (0, block);
    while let Some(sign) = SIGNS.as_ref().and_then(|signs| signs.find(rest)) {
        let start = memrchr(b'\n', &rest[..sign.start()]).map_or(0, |at| at + 1);
        let end = memchr(b'\n', &rest[sign.end()..]).map_or(rest.len(), |at| sign.end() + at);
        let line = &rest[start..end];
        rest = &rest[end..];
        if shapes.len() == MAX_SHAPES {
            shapes.clear();
        }
        if shapes.insert(kind::shape(line)) {
            weight = weight.max(match kind::of(&shown(line)) {
                kind if kind.is_failure() => 8,
                Kind::Trouble => 2,
                _ => 0,
            });
        }
    }
    weight
}

fn shown(line: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(line) {
        Ok(text) => without_redraws(text),
        Err(_) => without_redraws(&String::from_utf8_lossy(line)).into_owned().into(),
    }
}

/// A carriage return or two, with nothing erased, is not an animation and may hide a message.
fn without_redraws(line: &str) -> Cow<'_, str> {
    let line = line.trim_end();
    let returns = memchr_iter(b'\r', line.as_bytes()).count();
    if matches!(returns, 1 | 2) && !line.contains('\x1b') { line.into() } else { visible(line) }
}
