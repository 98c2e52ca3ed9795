//! Noticing that a stream has fallen into a cycle.

/// The longest cycle that is noticed is a quarter of this.
const WINDOW_BYTES: usize = 32 * 1024;
const CHECK_EVERY_BYTES: usize = 4 * 1024;
const MIN_STRETCH_BYTES: usize = 4 * 1024;
const MIN_ROUNDS: usize = 4;

/// A cycle repeats any piece of itself, so a piece that occurs only once rules it out cheaply.
const PROBE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Repetition {
    tail: Vec<u8>,
    unchecked: usize,
}

impl Repetition {
    /// Whether the stream now ends in a long stretch of one passage, over and over.
    pub(super) fn push(&mut self, text: &str) -> bool {
        self.tail.extend(text.as_bytes());
        self.unchecked += text.len();
        if self.unchecked < CHECK_EVERY_BYTES {
            return false;
        }
        self.unchecked = 0;
        self.tail.drain(..self.tail.len().saturating_sub(WINDOW_BYTES));
        let probe = &self.tail[self.tail.len() - PROBE_BYTES..];
        memchr::memmem::find_iter(&self.tail, probe).nth(MIN_ROUNDS - 2).is_some()
            && self.ends_in_cycle()
    }

    /// The prefix function of the reversed tail gives the shortest period of every ending at once.
    fn ends_in_cycle(&self) -> bool {
        let reversed: Vec<u8> = self.tail.iter().rev().copied().collect();
        let mut borders = vec![0; reversed.len()];
        (1..reversed.len()).any(|end| {
            let mut border = borders[end - 1];
            while border > 0 && reversed[end] != reversed[border] {
                border = borders[border - 1];
            }
            borders[end] = border + usize::from(reversed[end] == reversed[border]);
            let (length, period) = (end + 1, end + 1 - borders[end]);
            length >= MIN_STRETCH_BYTES && length >= MIN_ROUNDS * period
        })
    }
}
