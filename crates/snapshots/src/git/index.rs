//! Git's index, compared and merged by what it stages. `git status` rewrites its bytes.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use bstr::BStr;
use gix_hash::Kind;
use gix_index::entry::Flags;
use gix_index::{Entry, File, State};

const MEANT: Flags = Flags::STAGE_MASK
    .union(Flags::ASSUME_VALID)
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::SKIP_WORKTREE);

pub(crate) fn open(path: &Path) -> Option<File> {
    let at = |hash| File::at(path, hash, true, Default::default()).ok();
    path.is_file().then(|| at(Kind::Sha1).or_else(|| at(Kind::Sha256)))?
}

/// A split index says nothing by itself.
fn parse(bytes: &[u8]) -> Option<State> {
    let parse = |hash| State::from_bytes(bytes, UNIX_EPOCH.into(), hash, Default::default()).ok();
    let (state, _) = parse(Kind::Sha1).or_else(|| parse(Kind::Sha256))?;
    state.link().is_none().then_some(state)
}

fn by_path(state: &State) -> BTreeMap<&BStr, &[Entry]> {
    let stages = state.entries().chunk_by(|one, other| one.path(state) == other.path(state));
    stages.map(|stages| (stages[0].path(state), stages)).collect()
}

fn alike(one: Option<&&[Entry]>, other: Option<&&[Entry]>) -> bool {
    let meaning = |entry: &Entry| (entry.id, entry.mode, entry.flags & MEANT);
    let [one, other] =
        [one, other].map(|stages| stages.copied().unwrap_or_default().iter().map(meaning));
    one.eq(other)
}

pub(crate) fn stages_the_same(one: &[u8], other: &[u8]) -> bool {
    let Some((one, other)) = parse(one).zip(parse(other)) else { return false };
    let (one, other) = (by_path(&one), by_path(&other));
    one.len() == other.len()
        && one.iter().all(|(path, stages)| alike(Some(stages), other.get(path)))
}

/// `now`, with each path that was staged between `before` and `after`, and not since, as before.
pub(crate) fn revert(before: &[u8], after: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    let states = [parse(before)?, parse(after)?, parse(now)?];
    if states.iter().any(|state| state.is_sparse()) {
        return None;
    }
    let [before, after, now] = states.each_ref().map(by_path);
    let mut merged = now.clone();
    for path in
        before.keys().chain(after.keys()).filter(|path| alike(after.get(*path), now.get(*path)))
    {
        match before.get(path) {
            Some(stages) => merged.insert(path, stages),
            None => merged.remove(path),
        };
    }
    let mut state = State::new(states[2].object_hash());
    for (path, stages) in &merged {
        // One side has a file where the other has a folder.
        if (0..path.len()).any(|end| path[end] == b'/' && merged.contains_key(&path[..end])) {
            return None;
        }
        stages.iter().for_each(|entry| {
            state.dangerously_push_entry(entry.stat, entry.id, entry.flags, entry.mode, path)
        });
    }
    let mut bytes = Vec::new();
    File::from_state(state, "").write_to(&mut bytes, Default::default()).ok().map(|_| bytes)
}
