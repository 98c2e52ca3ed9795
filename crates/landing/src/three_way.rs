//! Joining two changes to one path.

use kernel::world::Node;

/// Merging lines is quadratic at worst.
const MAX_TEXT_BYTES: usize = 2 << 20;

pub struct Conflict;

/// What is to be at a path that `ours` and `theirs` both made out of `base`.
pub(crate) fn join(
    base: Option<&Node>,
    ours: Option<&Node>,
    theirs: Option<&Node>,
) -> Result<Option<Node>, Conflict> {
    if is_same(ours, theirs) {
        return Ok(ours.cloned());
    }
    match [base, ours, theirs].map(as_file) {
        [Some((base, base_mode)), Some((ours, our_mode)), Some((theirs, their_mode))] => {
            let mode = match (runs(base_mode), runs(their_mode)) {
                (false, true) => our_mode | (our_mode & 0o444) >> 2,
                (true, false) => our_mode & !0o111,
                _ => our_mode,
            };
            Ok(Some(Node::File { bytes: join_bytes(base, ours, theirs)?, mode }))
        }
        _ if is_same(base, ours) => Ok(theirs.cloned()),
        _ => Err(Conflict),
    }
}

fn join_bytes(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Conflict> {
    let is_text = |bytes: &[u8]| bytes.len() <= MAX_TEXT_BYTES && !bytes.contains(&0);
    if base == ours {
        Ok(theirs.into())
    } else if base == theirs || ours == theirs {
        Ok(ours.into())
    } else if [base, ours, theirs].into_iter().all(is_text) {
        diffy::merge_bytes(base, ours, theirs).map_err(|_| Conflict)
    } else {
        Err(Conflict)
    }
}

/// As git sees it.
fn is_same(one: Option<&Node>, other: Option<&Node>) -> bool {
    match as_file(one).zip(as_file(other)) {
        Some((one, other)) => one.0 == other.0 && runs(one.1) == runs(other.1),
        None => one == other,
    }
}

fn as_file(node: Option<&Node>) -> Option<(&[u8], u32)> {
    match node? {
        Node::File { bytes, mode } => Some((bytes, *mode)),
        Node::Link(_) => None,
    }
}

fn runs(mode: u32) -> bool {
    mode & 0o100 != 0
}
