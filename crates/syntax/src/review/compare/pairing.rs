//! Which new test each old one has become.

use std::collections::HashMap;

use super::{MAX_CANDIDATES, Placed};
use crate::review::outline::Test;
use crate::review::tokens::hash;

/// In percent, the likeness from which a test with a new name is taken for an old one.
const MIN_LIKENESS: usize = 60;

/// For each old test, the new one that it has become. The surest signs are tried first.
pub(super) fn pair(old: &[Placed], new: &[Placed]) -> Vec<Option<usize>> {
    let keys: [fn(&Placed) -> u64; 7] = [
        |placed| {
            hash((placed.file.path, &placed.test.scope, &placed.test.name, placed.test.digest))
        },
        |placed| hash((placed.file.path, &placed.test.name, placed.test.digest)),
        |placed| hash((&placed.test.name, placed.test.digest)),
        |placed| hash((placed.file.path, placed.test.digest)),
        |placed| hash((placed.file.path, &placed.test.scope, &placed.test.name)),
        |placed| hash((placed.file.path, &placed.test.name)),
        |placed| {
            hash((
                placed.test.digest,
                placed.test.assertions.is_empty().then_some(&placed.test.name),
            ))
        },
    ];
    let (mut successors, mut free) =
        (vec![None; old.len()], (0..new.len()).collect::<std::collections::BTreeSet<_>>());
    for key in keys {
        let mut waiting = HashMap::<_, Vec<_>>::new();
        free.iter()
            .rev()
            .for_each(|index| waiting.entry(key(&new[*index])).or_default().push(*index));
        for (old, successor) in
            old.iter().zip(&mut successors).filter(|(_, successor)| successor.is_none())
        {
            *successor =
                waiting.get_mut(&key(old)).and_then(Vec::pop).filter(|index| free.remove(index));
        }
    }
    let mut near = HashMap::<_, Vec<_>>::new();
    for index in free.iter().copied() {
        [hash(new[index].file.path), hash(&new[index].test.name)]
            .into_iter()
            .for_each(|key| near.entry(key).or_default().push(index));
    }
    let mut offers = Vec::new();
    for (at, old) in old.iter().enumerate().filter(|(at, _)| successors[*at].is_none()) {
        let candidates = [hash(old.file.path), hash(&old.test.name)]
            .into_iter()
            .filter_map(|key| near.get(&key))
            .flatten();
        offers.extend(
            candidates
                .take(MAX_CANDIDATES)
                .map(|index| (likeness(old.test, new[*index].test), at, *index))
                .filter(|offer| offer.0 >= MIN_LIKENESS),
        );
    }
    offers.sort_by_key(|(likeness, ..)| std::cmp::Reverse(*likeness));
    for (_, at, index) in offers {
        if successors[at].is_none() && free.remove(&index) {
            successors[at] = Some(index);
        }
    }
    successors
}

/// Tests of one function have most of their words in common, so values weigh more.
fn likeness(old: &Test, new: &Test) -> usize {
    let words = old.words.likeness(&new.words);
    let values = if old.values.is_empty() && new.values.is_empty() {
        words
    } else {
        old.values.likeness(&new.values)
    };
    (2 * values + words) / 3 + if old.name == new.name { 30 } else { 0 }
}
