//! Answers that this process has had, by a hash of who was asked what. The oldest go first.

use std::collections::{HashMap, VecDeque};

use blake3::Hash;
use serde_json::json;
use services::Question;

use super::backend::Odds;

/// About 1 MB.
const MAX_ANSWERS: usize = 16_384;

#[derive(Default)]
pub(super) struct Cache {
    known: HashMap<Hash, Vec<Odds>>,
    order: VecDeque<Hash>,
    answers: usize,
}

impl Cache {
    pub(super) fn key(judge: &str, state: &str, questions: &[Question]) -> Hash {
        let rest = json!([judge, questions]).to_string();
        blake3::Hasher::new().update(rest.as_bytes()).update(state.as_bytes()).finalize()
    }

    pub(super) fn get(&self, key: &Hash) -> Option<Vec<Odds>> {
        self.known.get(key).cloned()
    }

    pub(super) fn insert(&mut self, key: Hash, odds: Vec<Odds>) {
        if self.known.contains_key(&key) {
            return;
        }
        self.answers += odds.len();
        self.known.insert(key, odds);
        self.order.push_back(key);
        while self.answers > MAX_ANSWERS
            && let Some(oldest) = self.order.pop_front()
        {
            self.answers -= self.known.remove(&oldest).map_or(0, |odds| odds.len());
        }
    }
}
