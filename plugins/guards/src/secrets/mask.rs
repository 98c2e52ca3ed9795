//! What stands in a secret's place: `[secret:LABEL:ID]`.
//!
//! The id is a hash under a key in the home, so it is the same in every run and no help in
//! guessing a password. Its last digits sign the first, which tells our masks from made-up ones.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use services::Launch;
use tempfile::NamedTempFile;

const OPENING: &str = "[secret:";
const KEY_FILE: &str = "mask.key";
const HASH_DIGITS: usize = 8;
const ID_DIGITS: usize = 12;
const MAX_LABEL_BYTES: usize = 64;

type Key = [u8; blake3::KEY_LEN];

pub(super) struct Mask<'a> {
    pub range: Range<usize>,
    pub label: &'a str,
    pub id: &'a str,
}

/// Everything that has the form of a mask.
pub(super) fn find(text: &str) -> impl Iterator<Item = Mask<'_>> {
    memchr::memmem::find_iter(text.as_bytes(), OPENING).filter_map(|start| {
        let rest = &text[start + OPENING.len()..];
        let (label, rest) = rest.split_at(rest.find(|c| !fits_label(c))?);
        let (id, rest) = rest.strip_prefix(':')?.split_at_checked(ID_DIGITS)?;
        let is_mask = rest.starts_with(']')
            && label.len() <= MAX_LABEL_BYTES
            && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_mask.then(|| Mask { range: start..text.len() - rest.len() + 1, label, id })
    })
}

fn fits_label(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

pub(super) struct Minter {
    launch: Option<Arc<Launch>>,
    key: OnceLock<Key>,
}

impl Minter {
    pub fn new(launch: Option<Arc<Launch>>) -> Self {
        Self { launch, key: OnceLock::new() }
    }

    pub fn mask(&self, label: &str, secret: &str) -> String {
        let label: String =
            label.chars().filter(|c| fits_label(*c)).take(MAX_LABEL_BYTES).collect();
        format!("{OPENING}{label}:{}]", self.id(secret))
    }

    pub fn id(&self, secret: &str) -> String {
        self.signed(&self.hash(secret)[..HASH_DIGITS])
    }

    pub fn has_issued(&self, id: &str) -> bool {
        id.get(..HASH_DIGITS).is_some_and(|hash| self.signed(hash) == id)
    }

    fn signed(&self, hash: &str) -> String {
        format!("{hash}{}", &self.hash(hash)[..ID_DIGITS - HASH_DIGITS])
    }

    fn hash(&self, text: &str) -> String {
        blake3::keyed_hash(self.key(), text.as_bytes()).to_hex().to_string()
    }

    /// If the home cannot keep a key, masks still work, though only for this run.
    fn key(&self) -> &Key {
        self.key.get_or_init(|| {
            let mut fresh = Key::default();
            if getrandom::fill(&mut fresh).is_err() {
                fastrand::fill(&mut fresh);
            }
            let kept = self.launch.as_ref().and_then(|launch| keep(&launch.home, fresh).ok());
            kept.unwrap_or(fresh)
        })
    }
}

/// The home's key, which is `fresh` if no other run has made one first.
fn keep(home: &Path, fresh: Key) -> io::Result<Key> {
    let path = home.join(KEY_FILE);
    if !path.exists() {
        let draft = NamedTempFile::new_in(home)?;
        fs::write(&draft, fresh)?;
        draft.as_file().sync_data()?;
        let _ = draft.persist_noclobber(&path);
    }
    Ok(*blake3::hash(&fs::read(path)?).as_bytes())
}
