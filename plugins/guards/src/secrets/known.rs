//! The secrets whose values are known, and finding them whole or cut in two.
//!
//! One pass looks for the first and last bytes of each. A hit is then followed as far as it goes.

use aho_corasick::{AhoCorasick, MatchKind};

use super::Found;
use super::words::{MIN_SECRET_BYTES, is_ordinary};

/// Begins the label of a piece of a secret.
pub(super) const PART: &str = "part-of-";

const ANCHOR_BYTES: usize = MIN_SECRET_BYTES;

/// A piece is masked from a third of its secret's length on, and always from this length.
const ALWAYS_MASKED_BYTES: usize = 40;

#[derive(Default)]
pub(super) struct Known {
    /// Labels and values, oldest first.
    secrets: Vec<(String, String)>,
    /// Built on the first search after a change.
    anchors: Option<AhoCorasick>,
}

impl Known {
    /// A value keeps its first label, and is never forgotten: a retired key is still a key.
    pub fn learn(&mut self, label: &str, value: &str) {
        if value.len() >= ANCHOR_BYTES && self.secrets.iter().all(|(_, known)| known != value) {
            self.secrets.push((label.into(), value.into()));
            self.anchors = None;
        }
    }

    pub fn find(&mut self, text: &str) -> Vec<Found> {
        if self.secrets.is_empty() || text.len() < ANCHOR_BYTES {
            return Vec::new();
        }
        if self.anchors.is_none() {
            let anchors = self.secrets.iter().flat_map(|(_, value)| {
                let value = value.as_bytes();
                [&value[..ANCHOR_BYTES], &value[value.len() - ANCHOR_BYTES..]]
            });
            let mut builder = AhoCorasick::builder();
            // Only the leftmost kinds get the SIMD search. The DFA would be slow to build.
            builder.match_kind(MatchKind::LeftmostFirst);
            builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
            self.anchors = builder.build(anchors).ok();
        }
        let (mut whole, mut pieces, mut from) = (Vec::new(), Vec::new(), 0);
        let next = |from| self.anchors.as_ref()?.find(&text.as_bytes()[from..]);
        while let Some(hit) = next(from) {
            let at = from + hit.start();
            for (label, value) in &self.secrets {
                for range in extents(text, at, value) {
                    if range.len() == value.len() {
                        whole.push(Found { range, label: label.clone().into() });
                    } else if is_telling(&text[range.clone()], value) {
                        pieces.push(Found { range, label: format!("{PART}{label}").into() });
                    }
                }
            }
            from = at + 1;
        }
        whole.append(&mut pieces);
        whole
    }
}

/// How far the text at `at` goes on as the start of `secret`, and back as its end.
fn extents(text: &str, at: usize, secret: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (bytes, secret, end) = (text.as_bytes(), secret.as_bytes(), at + ANCHOR_BYTES);
    let ahead = bytes[at..].iter().zip(secret).take_while(|(a, b)| a == b).count();
    let back = bytes[..end].iter().rev().zip(secret.iter().rev()).take_while(|(a, b)| a == b);
    [at..at + ahead, end - back.count()..end]
        .into_iter()
        .filter(|range| range.len() >= ANCHOR_BYTES)
        .map(|range| text.ceil_char_boundary(range.start)..text.floor_char_boundary(range.end))
}

/// A shorter piece may be a vendor's prefix, and a plain word may be there by chance.
fn is_telling(piece: &str, secret: &str) -> bool {
    piece.len() >= (secret.len() / 3).min(ALWAYS_MASKED_BYTES) && !is_ordinary(piece)
}
